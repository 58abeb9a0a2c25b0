//! InfiniBand discovery, subnet management and administration.
//!
//! Everything here reaches the fabric and the clock through a [`railsight_wire::mad::MadPort`],
//! so the same code runs on the kernel's device and in a simulation.

pub mod manager;
pub mod sa;
mod subnet;

pub use subnet::{Device, PortFacts, Subnet};
