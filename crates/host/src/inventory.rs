//! The host's NICs, put together from its ports, interfaces and neighbours.

use std::collections::{BTreeSet, VecDeque};
use std::net::IpAddr;

use ipnet::{IpNet, Ipv4Net};
use railsight_model::{Address, LinkState, Neighbour, Network, Nic, NicName, RdmaPort};

use crate::attachment::{Attachment, cables_of, own_netdev};
use crate::netdev::Netdev;
use crate::port::{Family, Port, roce_mtu_bytes};
use crate::selection::{Candidate, addresses_where};
use crate::{Interface, Selection, Sysfs};

const LOOPBACK: &str = "lo";

/// Every RDMA port of the host, sorted by name. One that is not to be probed has no `network`.
///
/// A port without RC queue pairs, such as EFA's, is never probed, and its technology is UDP.
pub fn rdma_nics(
    sysfs: &Sysfs,
    interfaces: &[Interface],
    selection: &Selection,
    neighbours: &[Neighbour],
) -> Vec<Nic> {
    let read = |port: Port| {
        let rdma = port.describe();
        (own_netdev(sysfs, &port, &rdma.gids), port, rdma)
    };
    let ports: Vec<_> = sysfs.rdma_ports().into_iter().map(read).collect();
    let claimed: Vec<_> = ports.iter().flat_map(|(own, ..)| own).map(|n| n.name.clone()).collect();

    let mut nics = Vec::new();
    for (own, port, mut rdma) in ports {
        let Attachment { base, cables } = Attachment::new(sysfs, &port, own, &claimed);
        let candidates = candidates(&rdma, base.as_ref(), interfaces);
        let (network, addresses) = assign(&port, selection, &candidates);
        let first = addresses.first().map(|address| sysfs.netdev(&address.interface));
        let interface = first.as_ref().or(base.as_ref());
        let state = state(&port, base.as_ref());
        if port.family == Family::Roce {
            rdma.active_mtu_bytes = base.as_ref().and_then(|n| roce_mtu_bytes(n.mtu_bytes()?));
        }
        nics.push(Nic {
            name: rdma.nic_name(),
            network,
            state,
            interface: interface.map(|netdev| netdev.name.clone()),
            addresses,
            // A port that is down shows its driver's default rate.
            rate_gbit_per_s: port.rate_gbit_per_s().filter(|_| state != LinkState::Down),
            mtu_bytes: interface.and_then(Netdev::mtu_bytes),
            link_downs: link_downs(&port, &cables),
            neighbours: across(&cables, neighbours),
            rdma: Some(rdma),
        });
    }
    nics.sort_by(|a, b| a.name.cmp(&b.name));
    nics
}

/// The interfaces to probe by UDP, sorted by name: those that a filter takes and that have a usable
/// address or are down. With no GPU filter, the GPU network is `own_address` alone.
pub fn plain_nics(
    sysfs: &Sysfs,
    interfaces: &[Interface],
    selection: &Selection,
    neighbours: &[Neighbour],
    own_address: IpAddr,
) -> Vec<Nic> {
    let is_own = |ip: &IpNet| ip.addr() == own_address;
    let plain_nic = |interface: &Interface| {
        let netdev = sysfs.netdev(&interface.name);
        let candidate = [Candidate {
            interface: Some(interface.name.clone()),
            names: netdev.lineage().into_iter().map(|netdev| netdev.name).collect(),
            ips: socket_addresses(interface, own_address),
        }];
        let (network, mut addresses) = selection.claim(&candidate).or_else(|| {
            let own = addresses_where(&candidate, |_, ip| is_own(ip));
            (selection.gpu.is_none() && !own.is_empty()).then_some((Network::Gpu, own))
        })?;
        addresses.sort_by_key(|address| !is_own(&address.ip));
        let state = match netdev.state() {
            // Some sandboxes show no interfaces in sysfs, and loopback has no cable to lose.
            LinkState::Unknown if interface.name == LOOPBACK => LinkState::Up,
            state => state,
        };
        // Going down may have cost it its addresses. A bond's member or a VLAN's parent had none.
        if addresses.is_empty() && (state != LinkState::Down || !netdev.uppers().is_empty()) {
            return None;
        }
        let cables = netdev.cables();
        Some(Nic {
            name: NicName::lossy(&interface.name),
            network: Some(network),
            state,
            interface: Some(interface.name.clone()),
            addresses,
            rate_gbit_per_s: netdev.rate_gbit_per_s(),
            mtu_bytes: netdev.mtu_bytes(),
            link_downs: carrier_downs(&cables).unwrap_or(0),
            neighbours: across(&cables, neighbours),
            rdma: None,
        })
    };
    let mut nics: Vec<_> = interfaces.iter().filter_map(plain_nic).collect();
    nics.sort_by(|a, b| a.name.cmp(&b.name));
    nics
}

/// The Ethernet interfaces that hold the cables of `nics`, where their LLDP frames arrive.
pub fn cabled_interfaces(sysfs: &Sysfs, nics: &[Nic]) -> Vec<String> {
    let cables = nics.iter().flat_map(|nic| cables_of(sysfs, nic));
    let names: BTreeSet<_> = cables.filter(Netdev::is_ethernet).map(|cable| cable.name).collect();
    names.into_iter().collect()
}

/// The port's base interface and all that are stacked on it, lowest first.
fn candidates(rdma: &RdmaPort, base: Option<&Netdev>, interfaces: &[Interface]) -> Vec<Candidate> {
    let names = vec![rdma.device.clone(), rdma.nic_name().to_string()];
    let Some(base) = base else {
        return vec![Candidate { interface: None, names, ips: Vec::new() }];
    };
    let mut candidates = Vec::new();
    let mut seen = BTreeSet::new();
    let mut queue = VecDeque::from([(base.clone(), names)]);
    while let Some((netdev, mut names)) = queue.pop_front() {
        if seen.insert(netdev.name.clone()) {
            names.push(netdev.name.clone());
            queue.extend(netdev.uppers().into_iter().map(|upper| (upper, names.clone())));
            let interface = interfaces.iter().find(|interface| interface.name == netdev.name);
            let ips = interface.map(|interface| interface.addresses.clone()).unwrap_or_default();
            candidates.push(Candidate { interface: Some(netdev.name), names, ips });
        }
    }
    candidates
}

fn assign(
    port: &Port,
    selection: &Selection,
    candidates: &[Candidate],
) -> (Option<Network>, Vec<Address>) {
    let all = addresses_where(candidates, |_, _| true);
    // A host may have a hundred virtual functions that wait for a container.
    let is_spare = port.has_physical_function() && all.iter().all(Address::is_link_local);
    match selection.claim(candidates) {
        _ if port.family == Family::Foreign => (None, all),
        Some((network, taken)) => (Some(network), taken),
        None if selection.gpu.is_some() || is_spare => (None, all),
        None => (Some(Network::Gpu), all),
    }
}

/// A soft device learns late that its interface has gone down. InfiniBand works without IPoIB.
fn state(port: &Port, base: Option<&Netdev>) -> LinkState {
    match base.map(Netdev::state) {
        Some(LinkState::Down) if port.family != Family::InfiniBand => LinkState::Down,
        _ => port.state(),
    }
}

/// IPoIB also loses its carrier when the subnet manager changes, so there the port's count leads.
fn link_downs(port: &Port, cables: &[Netdev]) -> u64 {
    let count = match port.family {
        Family::InfiniBand => port.link_downs().or_else(|| carrier_downs(cables)),
        _ => carrier_downs(cables).or_else(|| port.link_downs()),
    };
    count.unwrap_or(0)
}

fn carrier_downs(cables: &[Netdev]) -> Option<u64> {
    cables.iter().filter_map(Netdev::carrier_downs).reduce(u64::saturating_add)
}

fn across(cables: &[Netdev], neighbours: &[Neighbour]) -> Vec<Neighbour> {
    let is_ours = |neighbour: &&Neighbour| cables.iter().any(|c| c.name == neighbour.interface);
    neighbours.iter().filter(is_ours).cloned().collect()
}

/// The addresses that a peer's socket can reach without a scope. Loopback answers to all of
/// 127.0.0.0/8, although it lists only one.
fn socket_addresses(interface: &Interface, own_address: IpAddr) -> Vec<IpNet> {
    let mut ips = interface.addresses.clone();
    ips.retain(|ip| !matches!(ip.addr(), IpAddr::V6(ip) if ip.is_unicast_link_local()));
    if let IpAddr::V4(own) = own_address
        && own.is_loopback()
        && interface.name == LOOPBACK
        && !ips.iter().any(|ip| ip.addr() == own_address)
    {
        ips.push(Ipv4Net::new_assert(own, 8).into());
    }
    ips
}
