//! The UDP probe, for hosts without RDMA.
//!
//! The kernel stamps each datagram as it arrives, and the responder says how long it held one. So
//! neither side's scheduling is in the result, and neither need hurry to read its socket.

mod prober;
mod responder;
mod socket;

pub(crate) use prober::Prober;
pub(crate) use responder::answer;
pub(crate) use socket::StampedSocket;

use railsight_model::Nic;

/// With several NICs, datagrams are tied to one, as a queue pair is. With one, routing decides.
fn has_several_nics(nics: &[Nic]) -> bool {
    nics.iter().filter(|nic| nic.network.is_some()).count() > 1
}
