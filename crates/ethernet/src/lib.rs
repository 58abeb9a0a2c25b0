//! One vocabulary for the counters and settings of Ethernet ports, on hosts and switches.
//!
//! Every source makes [`DeviceReport`]s. The [`Observatory`] takes them in, and gives a [`Scene`]:
//! the graph of ports with their recent rates, which is all that the checks look at.

mod metric;
mod names;
mod observatory;
mod odometer;
mod priority;
mod report;
mod scene;
mod settings;
mod wiring;

pub use metric::{Metric, Readings, Series, figure};
pub use names::{SwitchNames, device_key, port_key};
pub use observatory::{MAX_PORTS, Observatory, Refused};
pub use odometer::Odometer;
pub use priority::{Priorities, Priority};
pub use report::{Device, DeviceReport, NicFacts, PcieLink, Peer, PortReport};
pub use scene::{PortIndex, PortState, Scene};
pub use settings::{Dcbx, Ets, PortSettings, QueueSettings, Scheduling, Trust};
pub use wiring::WiringMemory;
