//! The UDP probe, for hosts without RDMA.
//!
//! The kernel stamps each datagram as it arrives, and the responder says how long it held one. So
//! neither side's scheduling is in the result, and neither need hurry to read its socket.

mod doors;
mod prober;
mod responder;
mod socket;

pub(crate) use doors::interface_for;
pub(crate) use prober::Prober;
pub(crate) use responder::answer;
pub(crate) use socket::StampedSocket;

/// Both sides rest this long between visits to their sockets, so that one wake-up takes many datagrams.
const PAUSE: std::time::Duration = std::time::Duration::from_millis(2);
