//! Who may talk to whom, and the multicast groups that exist before anybody joins.

use std::net::Ipv6Addr;

use super::{Mtu, RateCode};
use crate::{Gid, Guid, Pkey};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Membership {
    /// Reaches only full members.
    Limited,
    Full,
    /// Holds both keys where `allow_both_pkeys` is set, and is a full member otherwise.
    Both,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Who {
    Port(Guid),
    All,
    Adapters,
    Switches,
    Routers,
    /// The subnet manager's own port.
    Manager,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    pub who: Who,
    pub membership: Membership,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MulticastGroup {
    /// Complete, with the scope and, in an IP group, the partition key.
    pub mgid: Gid,
    pub q_key: u32,
    pub mtu: Mtu,
    pub rate: RateCode,
    pub service_level: u8,
    pub traffic_class: u8,
    pub flow_label: u32,
}

impl MulticastGroup {
    pub const LINK_LOCAL: u8 = 2;

    /// The group that an IPoIB interface joins first (RFC 4391), with the customary parameters.
    pub fn ipoib_broadcast(partition: Pkey, scope: u8) -> Self {
        let (first, pkey) = (0xff10 | u16::from(scope), partition.full().0);
        Self {
            mgid: Gid(Ipv6Addr::new(first, 0x401b, pkey, 0, 0, 0, 0xffff, 0xffff)),
            q_key: 0x0b1b,
            mtu: Mtu::BYTES_2048,
            rate: RateCode::TEN_GIGABITS,
            service_level: 0,
            traffic_class: 0,
            flow_label: 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// Outside text. May be empty.
    pub name: String,
    /// As a limited member holds it.
    pub key: Pkey,
    /// Its members hold it first in their tables, where software that names no key looks.
    pub first_in_table: bool,
    /// Of several entries that cover a port, the last counts.
    pub members: Vec<Member>,
    pub groups: Vec<MulticastGroup>,
}

/// Each partition once. The default partition is always among them, and always covers every port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partitions(pub Vec<Partition>);

impl Default for Partitions {
    /// Everybody talks to everybody, IPoIB included.
    fn default() -> Self {
        Self(vec![Partition {
            name: "Default".into(),
            key: Pkey::DEFAULT,
            first_in_table: false,
            members: vec![Member { who: Who::All, membership: Membership::Full }],
            groups: vec![MulticastGroup::ipoib_broadcast(
                Pkey::DEFAULT,
                MulticastGroup::LINK_LOCAL,
            )],
        }])
    }
}
