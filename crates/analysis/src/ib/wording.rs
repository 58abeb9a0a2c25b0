//! What all the checks share in putting a finding into words.

use std::collections::BTreeMap;

use railsight_model::ib::{Node, NodeId, PortId, PortNumber, Topology};
use railsight_model::{DeviceRef, Evidence, Subject};

const MOST_EVIDENCE: usize = 12;

/// The first few facts, and how many more there are.
pub(crate) fn evidence(facts: impl IntoIterator<Item = String>) -> Vec<Evidence> {
    let mut facts = facts.into_iter();
    let mut shown: Vec<_> = facts.by_ref().take(MOST_EVIDENCE).map(Evidence::from).collect();
    match facts.count() {
        0 => {}
        more => shown.push(format!("and {more} more").into()),
    }
    shown
}

/// The known ends of the cable in `port`, in an order that does not depend on that of discovery.
pub(super) fn ends(topology: &Topology, port: PortId) -> Vec<PortId> {
    let mut ends: Vec<_> = [port].into_iter().chain(topology[port].peer()).collect();
    ends.sort_by_key(|end| (!topology[end.node].is_switch(), topology[end.node].guid, end.number));
    ends
}

/// `leaf03[17] ↔ host12 mlx5_0[1]`, or one end if the other is unknown.
pub(super) fn cable(topology: &Topology, port: PortId) -> String {
    let names: Vec<_> = ends(topology, port).iter().map(|&end| topology.port_name(end)).collect();
    names.join(" ↔ ")
}

/// A port that has a LID: a switch, or an adapter's port and where it is plugged in.
pub(super) fn place(topology: &Topology, port: PortId) -> String {
    match topology[port].peer() {
        _ if port.number == PortNumber::MANAGEMENT => topology[port.node].name(),
        Some(far) => format!("{} (at {})", topology.port_name(port), topology.port_name(far)),
        None => topology.port_name(port),
    }
}

pub(super) fn link(topology: &Topology, port: PortId) -> Subject {
    let ends = ends(topology, port).into_iter().map(|end| DeviceRef::port(topology, end));
    Subject::Link { ends: ends.collect() }
}

pub(super) fn device(topology: &Topology, node: NodeId) -> Subject {
    Subject::Device(DeviceRef::node(topology, node))
}

pub(super) fn grouped<K: Ord, V>(pairs: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups = BTreeMap::<K, Vec<V>>::new();
    for (key, value) in pairs {
        groups.entry(key).or_default().push(value);
    }
    groups
}

/// What faulty cables have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Culprit {
    /// Most of its cables have the fault.
    Switch(NodeId),
    Cable(PortId),
}

/// `faults` has one end of each faulty cable.
pub(super) fn by_culprit<T>(
    topology: &Topology,
    faults: Vec<(PortId, T)>,
) -> BTreeMap<Culprit, Vec<(PortId, T)>> {
    const FEWEST_CABLES: usize = 3;
    let mut faulty = vec![0; topology.node_count()];
    for end in faults.iter().flat_map(|&(port, _)| ends(topology, port)) {
        faulty[end.node.index()] += 1;
    }
    let is_culprit = |&(id, node): &(NodeId, &Node)| {
        let (count, cables) = (faulty[id.index()], node.cables().count());
        count >= FEWEST_CABLES && count <= cables && 2 * count > cables
    };
    let culprits: Vec<_> = topology.switches().filter(is_culprit).map(|(id, _)| id).collect();
    grouped(faults.into_iter().map(|(port, fault)| {
        let nodes = ends(topology, port).into_iter().map(|end| end.node);
        let blamed = nodes.filter(|node| culprits.binary_search(node).is_ok());
        let switch = blamed.max_by_key(|node| faulty[node.index()]);
        (switch.map_or(Culprit::Cable(port), Culprit::Switch), (port, fault))
    }))
}
