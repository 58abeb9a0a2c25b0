//! What this machine has: RDMA ports, interfaces, LLDP neighbours and overlays.
//!
//! Everything here only reads, and a file that cannot be read costs only the field it would fill.

mod announcements;
mod attachment;
pub mod ethernet;
mod interface;
mod inventory;
mod jobs;
mod lldp;
mod machine;
mod netdev;
mod netlink;
mod overlay;
mod pci;
mod port;
mod route;
mod selection;
mod sysfs;
mod tables;
mod watcher;

pub use interface::{Interface, interfaces, primary_address};
pub use inventory::{cabled_interfaces, plain_nics, rdma_nics};
pub use jobs::{job_service_level, job_traffic_class};
pub use lldp::Lldp;
pub use overlay::{OverlayState, Overlays};
pub use pci::Closeness;
pub use route::{Egress, RouteWatcher};
pub use selection::Selection;
pub use sysfs::Sysfs;
pub use watcher::Watcher;
