//! The administrator on a subnet that is built by hand.

mod bench;
mod clients;
mod multicast;
mod noise;
mod paths;
mod queries;
