//! Which physical ports there are to read, and what seldom changes about them.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use railsight_ethernet::PortReport;
use railsight_model::{LinkState, Nic};

use super::facts::{nic_facts, settings_in_sysfs};
use super::kernel::Kernel;
use crate::attachment::cables_of;
use crate::netdev::Netdev;
use crate::port::{Family, Port};
use crate::{Interface, Selection, Sysfs, cabled_interfaces, interfaces, plain_nics, rdma_nics};

const MAX_PORTS: usize = 256;

pub(super) struct Place {
    /// The report as far as it stands between scans.
    pub(super) known: PortReport,
    /// None for InfiniBand, and for a port without an interface.
    pub(super) cable: Option<Netdev>,
    pub(super) rdma: Option<Port>,
    /// A bonded device counts for all its members together. That goes with the first.
    pub(super) holds_rdma_counters: bool,
    /// That of the VLAN or bond that has the addresses.
    pub(super) upper_mtu_bytes: Option<u32>,
}

/// The ports behind RDMA devices, or where `selection` takes none, those of plain interfaces.
pub(super) fn find(
    sysfs: &Sysfs,
    selection: &Selection,
    kernel: Option<&mut Kernel>,
) -> Vec<Place> {
    let is_live = kernel.is_some();
    let interfaces = if is_live { interfaces().unwrap_or_default() } else { Vec::new() };
    let mut nics = rdma_nics(sysfs, &interfaces, selection, &[]);
    // Of several devices on one cable, the physical function speaks for it.
    nics.sort_by_key(|nic| {
        nic.rdma.as_ref().map(|it| (it.software, it.physical_function.is_some()))
    });
    let places_of =
        |nic| behind(sysfs, nic, selection, is_live).into_iter().map(move |it| (it, nic));
    let mut names = BTreeSet::new();
    let mut found: Vec<_> = nics.iter().flat_map(places_of).collect();
    found.retain(|(place, _)| names.insert(place.known.name.clone()));
    found.truncate(MAX_PORTS);

    let mut kernel = kernel;
    let routed =
        kernel.as_mut().filter(|_| !found.is_empty()).and_then(|it| it.routed_interfaces());
    let with_routes = |(mut place, nic): (Place, &Nic)| {
        if let Some((facts, routed)) = place.known.nic.as_mut().zip(routed.as_ref()) {
            let mut own = interfaces.iter().filter(|interface| carries(nic, &interface.name));
            facts.is_routed = Some(own.any(|interface| routed.contains(&interface.index)));
        }
        place
    };
    let mut places: Vec<_> = found.into_iter().map(with_routes).collect();
    if places.is_empty() {
        let cables = plain_cables(sysfs, selection, &interfaces).into_iter().take(MAX_PORTS);
        places.extend(cables.map(|name| Place::new(name.clone(), Some(sysfs.netdev(&name)))));
    }
    places.sort_by(|a, b| a.known.name.cmp(&b.known.name));
    places
}

impl Place {
    fn new(name: String, cable: Option<Netdev>) -> Self {
        let known = PortReport {
            name,
            aliases: Vec::from_iter(cable.as_ref().and_then(Netdev::mac_address)),
            if_index: cable.as_ref().and_then(|cable| cable.dir.parse("ifindex")),
            settings: cable.as_ref().map(settings_in_sysfs).unwrap_or_default(),
            ..PortReport::default()
        };
        Self { known, cable, rdma: None, holds_rdma_counters: false, upper_mtu_bytes: None }
    }
}

fn behind(sysfs: &Sysfs, nic: &Nic, selection: &Selection, is_live: bool) -> Vec<Place> {
    let Some(rdma) = &nic.rdma else { return Vec::new() };
    let port = sysfs.rdma_port(&rdma.device, rdma.port);
    // No probe goes through EFA, so it is on no network whatever the filters say.
    let is_taken_anyway = port.family == Family::Foreign
        && selection
            .gpu
            .as_ref()
            .is_none_or(|filter| filter.matches(&[nic.label(), &rdma.device], &[]));
    if nic.network.is_none() && !is_taken_anyway {
        return Vec::new();
    }
    let cables = cables_of(sysfs, nic);
    let is_bonded = cables.len() > 1;
    let on = |(member, cable): (usize, Option<Netdev>)| {
        let name = cable.as_ref().map_or_else(|| nic.name.to_string(), |cable| cable.name.clone());
        let mut place = Place::new(name, cable.filter(|_| port.family != Family::InfiniBand));
        place.known.nic = Some(nic_facts(sysfs, nic, rdma, &port, place.cable.as_ref(), is_live));
        // A soft device's rate is made up, and a bond's is not its members'.
        let has_own_rate = !is_bonded && !rdma.software && nic.state != LinkState::Down;
        place.known.rate_gbit_per_s = nic.rate_gbit_per_s.filter(|_| has_own_rate);
        let (rdma, upper_mtu_bytes) = (Some(port.clone()), nic.mtu_bytes);
        Place { rdma, holds_rdma_counters: member == 0, upper_mtu_bytes, ..place }
    };
    let none = cables.is_empty().then_some(None);
    cables.into_iter().map(Some).chain(none).enumerate().map(on).collect()
}

fn carries(nic: &Nic, interface: &str) -> bool {
    nic.interface.as_deref() == Some(interface)
        || nic.addresses.iter().any(|address| address.interface == interface)
}

/// What the filter takes; without one, every physical port; and in a container, which has none,
/// whatever has an address.
fn plain_cables(sysfs: &Sysfs, selection: &Selection, interfaces: &[Interface]) -> Vec<String> {
    if selection.gpu.is_some() {
        let nics = plain_nics(sysfs, interfaces, selection, &[], Ipv4Addr::UNSPECIFIED.into());
        return cabled_interfaces(sysfs, &nics);
    }
    let mut netdevs: Vec<_> = sysfs.netdevs().filter(Netdev::is_physical).collect();
    if netdevs.is_empty() {
        let addressed = interfaces.iter().filter(|interface| !interface.addresses.is_empty());
        netdevs.extend(addressed.flat_map(|interface| sysfs.netdev(&interface.name).cables()));
    }
    let names = netdevs.into_iter().filter(Netdev::is_ethernet).map(|netdev| netdev.name);
    BTreeSet::from_iter(names).into_iter().collect()
}
