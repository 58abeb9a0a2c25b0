//! The clues to a NIC's rail: its subnets, its names and its position in its host.

use std::collections::{HashMap, HashSet};

use ipnet::IpNet;
use railsight_model::{Host, Nic, SubnetMark, text};

/// A NIC in search of its rail.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub(super) host: &'a Host,
    pub(super) nic: &'a Nic,
    /// Stands for the host where comparing names would be slow.
    pub(super) host_index: usize,
    /// Its place among its host's NICs, with `mlx5_2` before `mlx5_10`.
    pub(super) position: usize,
    /// Whether its host has no other.
    pub(super) is_only_nic: bool,
}

impl<'a> Member<'a> {
    /// `nics` lists each host's NICs together.
    pub(super) fn all(nics: &[(&'a Host, &'a Nic)]) -> Vec<Self> {
        let mut members = Vec::with_capacity(nics.len());
        for (host_index, nics) in nics.chunk_by(|a, b| a.0.name == b.0.name).enumerate() {
            let is_only_nic = nics.len() == 1;
            let mut nics = nics.to_vec();
            nics.sort_by_cached_key(|(_, nic)| text::natural_key(nic.name.as_str()));
            for (position, (host, nic)) in nics.into_iter().enumerate() {
                members.push(Self { host, nic, host_index, position, is_only_nic });
            }
        }
        members
    }
}

/// The IP subnets that somebody put `nic` in, best first.
pub(super) fn subnets(nic: &Nic) -> impl Iterator<Item = IpNet> {
    nic.addresses.iter().filter(|address| !address.is_link_local()).map(|a| a.ip.trunc())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Subnet {
    InfiniBand(SubnetMark),
    Ip(IpNet),
}

/// A NIC can be in a subnet of each kind at once.
#[derive(Clone, Copy)]
pub(super) enum SubnetKind {
    InfiniBand,
    Ipv4,
    Ipv6,
}

impl SubnetKind {
    pub(super) const ALL: [Self; 3] = [Self::InfiniBand, Self::Ipv4, Self::Ipv6];

    fn of(self, nic: &Nic) -> Option<Subnet> {
        match self {
            Self::InfiniBand => nic.rdma.as_ref()?.subnet_mark().map(Subnet::InfiniBand),
            Self::Ipv4 => subnets(nic).find(|net| net.addr().is_ipv4()).map(Subnet::Ip),
            Self::Ipv6 => subnets(nic).find(|net| net.addr().is_ipv6()).map(Subnet::Ip),
        }
    }
}

/// Knows which subnets say something about rails.
pub(super) struct Subnets {
    /// Those in which hosts commonly have several NICs, and which so hold several rails.
    flat: HashSet<Subnet>,
}

impl Subnets {
    pub(super) fn of(members: &[Member]) -> Self {
        let mut host_of_each_nic = HashMap::<_, Vec<_>>::new();
        for member in members {
            for subnet in SubnetKind::ALL.iter().filter_map(|kind| kind.of(member.nic)) {
                host_of_each_nic.entry(subnet).or_default().push(member.host_index);
            }
        }
        let is_flat = |hosts: &[usize]| 2 * hosts.len() >= 3 * hosts.chunk_by(usize::eq).count();
        let flat = host_of_each_nic.into_iter().filter(|(_, hosts)| is_flat(hosts));
        Self { flat: flat.map(|(subnet, _)| subnet).collect() }
    }

    /// The member's subnet of this kind, if all of that subnet is on one rail.
    pub(super) fn telling(&self, kind: SubnetKind, member: &Member) -> Option<Subnet> {
        kind.of(member.nic).filter(|subnet| !self.flat.contains(subnet))
    }
}
