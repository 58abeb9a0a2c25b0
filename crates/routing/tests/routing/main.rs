//! The router drives imagined switches, and an independent judge watches what they hold.

#![allow(clippy::unwrap_used, reason = "a failed step fails the test")]

mod engines;
mod judge;
mod multicast;
mod repair;
mod subnet;
mod takeover;
mod verification;
