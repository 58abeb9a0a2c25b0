//! The UDP probe, for hosts without RDMA, and the sockets that it shares with traces.
//!
//! The kernel stamps each datagram as it arrives, and the responder says how long it held one. So
//! neither side's scheduling is in the result, and neither need hurry to read its socket.

mod bounce;
mod doors;
mod flight;
mod mtu;
mod outlets;
mod prober;
mod responder;
pub(crate) mod shot;
mod socket;

pub(crate) use bounce::{Bounce, Complaint};
pub(crate) use doors::{interface_for, way_out};
pub(crate) use mtu::{largest_payload, path_mtu};
pub(crate) use outlets::Outlets;
pub(crate) use prober::Prober;
pub(crate) use responder::answer;
pub(crate) use socket::{Doorway, Marks, StampedSocket};

/// Both sides rest this long between visits to their sockets, so that one wake-up takes many datagrams.
const PAUSE: std::time::Duration = std::time::Duration::from_millis(2);
