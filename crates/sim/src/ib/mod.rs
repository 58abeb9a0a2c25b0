//! An InfiniBand subnet in memory, on a virtual clock, that is strict where real devices are strict.
//!
//! ```text
//! fabric, process   what a test holds; its threads take turns (turns)
//! kernel, rmpp      what Linux does with a host's MADs
//! world, transit    the clock, and datagrams on their way
//! agent, traps      each node's subnet management agent (port_rules, m_key)
//! performance       and its performance agent
//! hardware          cables, and the registers of each device (device, forwarding)
//! ```
//!
//! A request that makes no sense, such as for a port that does not exist, is a mistake in the test,
//! and panics.

mod agent;
mod device;
mod fabric;
mod forwarding;
mod hardware;
mod kernel;
mod m_key;
mod performance;
mod port_rules;
mod process;
mod rmpp;
#[cfg(test)]
mod tests;
mod transit;
mod traps;
mod turns;
mod world;

pub use device::Features;
pub use fabric::Fabric;
pub use forwarding::{Astray, MulticastLoop};
pub use hardware::Hardware;
pub use performance::Performance;
pub use process::{Process, SimulatedPort};
pub use world::{Counts, Faults, TableWrite};
