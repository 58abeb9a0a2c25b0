//! Which cables lead to the same silent switch. It gives no name, but its neighbours' tables show
//! which unseen LIDs lie beyond each of their ports.

use std::collections::{BTreeMap, BTreeSet};

use railsight_model::ib::{PortId, Snapshot, Topology};
use railsight_model::{Islands, Lid};

/// Gives each of `ports` the first of those that lead to the same switch. In doubt, it joins them.
pub(super) fn tell_apart(snapshot: &Snapshot, ports: &[PortId]) -> BTreeMap<PortId, PortId> {
    let (Some(&first), topology) = (ports.first(), &snapshot.topology) else {
        return BTreeMap::new();
    };
    let seen: BTreeSet<_> = topology.addressed().flat_map(|(_, lids)| lids.iter()).collect();
    let beyond = |port: &PortId| {
        let tables = snapshot.tables.as_ref().filter(|_| topology[port.node].is_switch());
        let entries = tables.map(|tables| tables.of(port.node).entries()).unwrap_or_default();
        let lids = (0..=u16::MAX).map(Lid).zip(entries).filter(|&(_, &to)| to == port.number.0);
        Vec::from_iter(lids.map(|(lid, _)| lid).filter(|l| l.is_unicast() && !seen.contains(l)))
    };
    let hidden: Vec<_> = ports.iter().map(beyond).collect();
    // A manager has dropped the routes, or the tables are unknown.
    let is_blind = |(port, lids): (&PortId, &Vec<Lid>)| {
        let is_sibling = |other: &PortId| other.node == port.node;
        lids.is_empty() && !ports.iter().zip(&hidden).any(|(o, l)| is_sibling(o) && !l.is_empty())
    };
    if ports.iter().zip(&hidden).any(is_blind) {
        return ports.iter().map(|&port| (port, first)).collect();
    }
    // Parallel cables share out the LIDs, and look like cables to different switches.
    let may_be_parallel = has_parallel_cables(topology) || hidden.iter().any(Vec::is_empty);
    let mut groups = Islands::new(ports.len());
    let (mut by_lid, mut by_switch) = (BTreeMap::new(), BTreeMap::new());
    for (index, (port, lids)) in ports.iter().zip(hidden).enumerate() {
        for lid in lids {
            groups.join([index, *by_lid.entry(lid).or_insert(index)]);
        }
        if may_be_parallel {
            groups.join([index, *by_switch.entry(port.node).or_insert(index)]);
        }
    }
    ports.iter().enumerate().map(|(index, &port)| (port, ports[groups.find(index)])).collect()
}

/// True also if no cable between switches shows how they are cabled.
fn has_parallel_cables(topology: &Topology) -> bool {
    let trunks = topology.links().map(|(a, b)| (a.node.min(b.node), a.node.max(b.node)));
    let trunks: Vec<_> =
        trunks.filter(|&(a, b)| topology[a].is_switch() && topology[b].is_switch()).collect();
    trunks.is_empty() || BTreeSet::from_iter(&trunks).len() < trunks.len()
}
