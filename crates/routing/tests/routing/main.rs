//! The router drives imagined switches, and an independent judge watches what they hold.

mod engines;
mod judge;
mod multicast;
mod repair;
mod subnet;
mod takeover;
mod verification;
