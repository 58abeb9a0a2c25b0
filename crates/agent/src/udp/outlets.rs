//! The sockets that flow labels are sent from: one for each source address and label, open for as
//! long as anybody uses it.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Weak};

use nix::sys::socket::setsockopt;
use nix::{libc, setsockopt_impl, sockopt_impl};
use parking_lot::Mutex;
use railsight_model::FlowLabel;

use super::StampedSocket;
use crate::whereabouts::unspecified_like;

sockopt_impl!(Ipv4Discovery, SetOnly, libc::IPPROTO_IP, libc::IP_MTU_DISCOVER, libc::c_int);
sockopt_impl!(Ipv6Discovery, SetOnly, libc::IPPROTO_IPV6, libc::IPV6_MTU_DISCOVER, libc::c_int);
sockopt_impl!(AutoFlowLabel, SetOnly, libc::IPPROTO_IPV6, libc::IPV6_AUTOFLOWLABEL, bool);
sockopt_impl!(SendFlowLabel, SetOnly, libc::IPPROTO_IPV6, libc::IPV6_FLOWINFO_SEND, bool);

/// The UDP port that RoCE v2 drivers make of a flow label, as `ibv_flow_label_to_udp_sport` does.
fn source_port(label: FlowLabel) -> u16 {
    0xc000 | ((label.get() & 0x3fff) ^ (label.get() >> 14)) as u16
}

#[derive(PartialEq, Eq, Hash)]
enum Use {
    Udp(IpAddr, FlowLabel),
    /// Labels that fold into one port share it.
    Roce(IpAddr, u16),
}

#[derive(Default)]
pub(crate) struct Outlets(Mutex<HashMap<Use, Weak<StampedSocket>>>);

impl Outlets {
    /// On RoCE's port for that label if it is free, so that a restart moves no path.
    pub(crate) fn for_udp(&self, ip: IpAddr, label: FlowLabel) -> io::Result<Arc<StampedSocket>> {
        let bind = |ip: IpAddr| {
            StampedSocket::bind((ip, source_port(label)).into())
                .or_else(|_| StampedSocket::bind((ip, 0).into()))
        };
        // Behind NAT the address that peers know is none of ours.
        self.share(Use::Udp(ip, label), || bind(ip).or_else(|_| bind(unspecified_like(ip))))
    }

    /// One that sends as a NIC would: with the flow label that it is given, and never a fragment,
    /// whatever routers have said.
    pub(crate) fn for_roce(&self, ip: IpAddr, label: FlowLabel) -> io::Result<Arc<StampedSocket>> {
        self.share(Use::Roce(ip, source_port(label)), || {
            let socket = StampedSocket::bind((ip, source_port(label)).into())?;
            if ip.is_ipv4() {
                setsockopt(&socket, Ipv4Discovery, &libc::IP_PMTUDISC_PROBE)?;
            } else {
                setsockopt(&socket, Ipv6Discovery, &libc::IPV6_PMTUDISC_PROBE)?;
                setsockopt(&socket, AutoFlowLabel, &false)?;
                setsockopt(&socket, SendFlowLabel, &true)?;
            }
            Ok(socket)
        })
    }

    fn share(
        &self,
        key: Use,
        open: impl FnOnce() -> io::Result<StampedSocket>,
    ) -> io::Result<Arc<StampedSocket>> {
        let mut outlets = self.0.lock();
        if let Some(socket) = outlets.get(&key).and_then(Weak::upgrade) {
            return Ok(socket);
        }
        let socket = Arc::new(open()?);
        outlets.retain(|_, socket| socket.strong_count() > 0);
        outlets.insert(key, Arc::downgrade(&socket));
        Ok(socket)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_labels_high_bits_are_folded_into_its_port() {
        let port = |label: u32| source_port(label.try_into().unwrap());
        assert_eq!([1, 0x3fff, 0x4000, 0xf_ffff].map(port), [0xc001, 0xffff, 0xc001, 0xffc0]);
    }
}
