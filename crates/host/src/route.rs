//! What the routing table says of the way to an address.

use std::io;
use std::net::IpAddr;
use std::os::fd::OwnedFd;

use nix::sys::socket::SockProtocol;

use crate::announcements::{drain, subscribe};
use crate::netlink::{Netlink, Request, attributes, encoded};

/// From `linux/rtnetlink.h`. The flag asks for the whole route, with all its next hops.
const RTM_F_FIB_MATCH: u32 = 0x2000;
const GATEWAYS: [u16; 3] = [libc::RTA_GATEWAY, libc::RTA_VIA, libc::RTA_MULTIPATH];

/// The next hops of a route. Two are equal if packets leave this host in the same way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Egress(Vec<(u16, Vec<u8>)>);

impl Egress {
    /// An unspecified `source`, or an `interface` of 0, leaves that choice to the table.
    pub fn toward(target: IpAddr, source: IpAddr, interface: u32) -> io::Result<Self> {
        let octets = |ip| match ip {
            IpAddr::V4(ip) => ip.octets().to_vec(),
            IpAddr::V6(ip) => ip.octets().to_vec(),
        };
        let (family, bits) =
            if target.is_ipv4() { (libc::AF_INET, 32) } else { (libc::AF_INET6, 128) };
        // `struct rtmsg`.
        let header =
            [&[family as u8, bits, bits, 0, 0, 0, 0, 0], &RTM_F_FIB_MATCH.to_ne_bytes()[..]];
        let question = [
            encoded(libc::RTA_DST, &octets(target)),
            encoded(libc::RTA_SRC, &octets(source)),
            encoded(libc::RTA_OIF, &interface.to_ne_bytes()),
        ];
        let route = Netlink::open(SockProtocol::NetlinkRoute)?.get(&Request {
            kind: libc::RTM_GETROUTE,
            header: &header.concat(),
            attributes: question.concat(),
        })?;
        let next_hops = attributes(&route)
            .filter(|(kind, _)| *kind == libc::RTA_OIF || GATEWAYS.contains(kind))
            .map(|(kind, value)| (kind, value.to_vec()));
        Ok(Self(next_hops.collect()))
    }

    pub fn has_gateway(&self) -> bool {
        self.0.iter().any(|(kind, _)| GATEWAYS.contains(kind))
    }
}

/// Hears of changes to routes, and to the links, addresses and IPv4 rules that they depend on.
#[derive(Debug)]
pub struct RouteWatcher(OwnedFd);

impl RouteWatcher {
    pub fn new() -> io::Result<Self> {
        let routes = libc::RTMGRP_IPV4_ROUTE | libc::RTMGRP_IPV6_ROUTE | libc::RTMGRP_IPV4_RULE;
        Ok(Self(subscribe(routes)?))
    }

    /// Since the last call.
    pub fn changed(&self) -> bool {
        drain(&self.0)
    }
}
