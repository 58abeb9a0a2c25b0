//! Topologies for tests and benchmarks. The trees and rings match those of the lab's `fat-tree`
//! script in wiring, names and GUIDs. A shape that cannot be built is a mistake in the test, and panics.

use railsight_model::ib::{LidRange, LinkRate, LinkSpeed, LinkWidth, Lmc};
use railsight_model::ib::{Node, NodeId, NodeKind, PortId, PortNumber, Topology};
use railsight_model::{Guid, Lid};

pub use crate::dice::Dice;

const HOST_GUID_BASE: u64 = 0x0200_0000_0010_0000;
const SWITCH_GUID_BASE: u64 = 0x0200_0000_0020_0000;
const RATE: LinkRate = LinkRate { width: LinkWidth::X4, speed: LinkSpeed::Hdr };

/// A non-blocking tree. One that is not full gets fewer top switches, and parallel links.
#[derive(Clone, Copy, Debug)]
pub struct FatTree {
    /// Ports per switch. A leaf has hosts on the lower half.
    pub radix: usize,
    /// The number of adapters.
    pub hosts: usize,
    /// Two or three.
    pub levels: usize,
    /// Adapters per server. Adapter r of every server in a group is on one leaf.
    pub rails: usize,
}

/// The hosts are the first nodes, then come the leaves, the spines and the cores.
pub fn fat_tree(FatTree { radix, hosts, levels, rails }: FatTree) -> Topology {
    assert!(radix >= 4 && radix.is_multiple_of(2), "the radix must be even, and at least 4");
    assert!(matches!(levels, 2 | 3), "a tree has two or three levels");
    assert!(hosts > 0 && hosts.is_multiple_of(rails), "every server needs all its rails");
    let half = radix / 2;
    let mut fabric = Builder::new(radix);
    let leaves = fabric.add_leaves(hosts, rails, half);
    if levels == 2 {
        fabric.add_top("spine", &[leaves]);
        return fabric.topology;
    }
    let spines = fabric.add_switches("spine", leaves.len().next_multiple_of(half));
    for (index, &leaf) in leaves.iter().enumerate() {
        for uplink in 0..half {
            let spine = spines[index / half * half + uplink];
            fabric.cable(port(leaf, half + uplink + 1), port(spine, index % half + 1));
        }
    }
    let plane = |first| spines.iter().copied().skip(first).step_by(half).collect();
    fabric.add_top("core", &(0..half).map(plane).collect::<Vec<_>>());
    fabric.topology
}

/// Leaves in a ring. From five of them, shortest paths make a credit loop.
pub fn ring(switches: usize, hosts_each: usize) -> Topology {
    assert!(switches >= 3 && hosts_each > 0, "a ring needs three leaves, with hosts");
    let half = hosts_each.max(2);
    let mut fabric = Builder::new(2 * half);
    let leaves = fabric.add_leaves(switches * hosts_each, 1, hosts_each);
    for (index, &leaf) in leaves.iter().enumerate() {
        fabric.cable(port(leaf, half + 1), port(leaves[(index + 1) % switches], half + 2));
    }
    fabric.topology
}

/// Connected switches with `hosts` strewn over them. Of the `extra_links` beyond a spanning
/// tree, some may be parallel, or join two ports of one switch.
pub fn irregular(seed: u64, switches: usize, extra_links: usize, hosts: usize) -> Topology {
    let mut dice = Dice::new(seed);
    let homes: Vec<_> = (0..hosts).map(|_| dice.below(switches)).collect();
    let mut links: Vec<_> = (1..switches).map(|switch| [switch, dice.below(switch)]).collect();
    links.extend((0..extra_links).map(|_| [dice.below(switches), dice.below(switches)]));
    let ends = || homes.iter().chain(links.as_flattened());
    let radix = (0..switches).map(|switch| ends().filter(|&&end| end == switch).count()).max();

    let mut fabric = Builder::new(radix.unwrap_or(0).max(1));
    let adapters = fabric.add_hosts(hosts, 1);
    let nodes = fabric.add_switches("switch", switches);
    let mut taken = vec![0; switches];
    let mut free_port = |switch: usize| {
        taken[switch] += 1;
        port(nodes[switch], taken[switch])
    };
    for (&adapter, &home) in adapters.iter().zip(&homes) {
        fabric.cable(port(adapter, 1), free_port(home));
    }
    for &[near, far] in &links {
        fabric.cable(free_port(near), free_port(far));
    }
    fabric.topology
}

/// Unplugs up to `count` random cables between switches, which may split the fabric, and returns them.
pub fn remove_links(topology: &mut Topology, count: usize, seed: u64) -> Vec<(PortId, PortId)> {
    let on_switch = |end: PortId| topology[end.node].is_switch();
    let mut links: Vec<_> =
        topology.links().filter(|&(near, far)| on_switch(near) && on_switch(far)).collect();
    Dice::new(seed).shuffle(&mut links);
    links.truncate(count);
    for &(near, _) in &links {
        topology.disconnect(near);
    }
    links
}

/// Gives each switch one LID and each cabled adapter port 2^`lmc`, in the order of the nodes.
pub fn assign_lids(topology: &mut Topology, lmc: Lmc) {
    let mut ports = Vec::new();
    for (id, node) in topology.nodes() {
        if node.is_switch() {
            ports.push((id.port(PortNumber::MANAGEMENT), Lmc::ZERO));
        } else {
            ports.extend(node.cables().map(|(number, _)| (id.port(number), lmc)));
        }
    }
    let mut next = 1_u16;
    for (port, lmc) in ports {
        let base = next.next_multiple_of(lmc.lid_count());
        topology[port].lids = LidRange::new(Lid(base), lmc);
        assert!(topology[port].lids.is_some(), "the fabric needs more LIDs than there are");
        next = base + lmc.lid_count();
    }
}

fn port(node: NodeId, number: usize) -> PortId {
    node.port(PortNumber(number as u8))
}

struct Builder {
    topology: Topology,
    radix: usize,
    switches: u64,
}

impl Builder {
    fn new(radix: usize) -> Self {
        assert!(radix <= Node::MAX_PORTS.into(), "a switch has at most 254 ports");
        Self { topology: Topology::default(), radix, switches: 0 }
    }

    fn cable(&mut self, near: PortId, far: PortId) {
        self.topology.connect(near, far);
        (self.topology[near].rate, self.topology[far].rate) = (Some(RATE), Some(RATE));
    }

    fn add_node(&mut self, node: Node, description: String, addressed_port: u8) -> NodeId {
        let port_guid = Guid(node.guid.0 + u64::from(addressed_port));
        let id = self.topology.add(node);
        self.topology[id].description = description;
        self.topology[id.port(PortNumber(addressed_port))].guid = Some(port_guid);
        id
    }

    fn add_hosts(&mut self, count: usize, rails: usize) -> Vec<NodeId> {
        let add = |index: usize| {
            let rail = if rails > 1 { format!("-r{}", index % rails) } else { String::new() };
            let node = Node::new(Guid(HOST_GUID_BASE + 2 * index as u64), NodeKind::Adapter, 1);
            self.add_node(node, format!("host{:05}{rail}", index / rails), 1)
        };
        (0..count).map(add).collect()
    }

    fn add_switches(&mut self, role: &str, count: usize) -> Vec<NodeId> {
        let add = |index| {
            let guid = Guid(SWITCH_GUID_BASE + self.switches);
            self.switches += 1;
            let node = Node::new(guid, NodeKind::Switch, self.radix as u8);
            self.add_node(node, format!("{role}{index:04}"), 0)
        };
        (0..count).map(add).collect()
    }

    fn add_leaves(&mut self, hosts: usize, rails: usize, per_leaf: usize) -> Vec<NodeId> {
        let adapters = self.add_hosts(hosts, rails);
        let leaves = self.add_switches("leaf", (hosts / rails).div_ceil(per_leaf) * rails);
        for (index, adapter) in adapters.into_iter().enumerate() {
            let (server, rail) = (index / rails, index % rails);
            let leaf = leaves[server / per_leaf * rails + rail];
            self.cable(port(adapter, 1), port(leaf, server % per_leaf + 1));
        }
        leaves
    }

    /// Joins the switches of each plane through as few top switches as possible.
    fn add_top(&mut self, role: &str, planes: &[Vec<NodeId>]) {
        let (half, width) = (self.radix / 2, planes[0].len());
        let fits = |lanes: &usize| half.is_multiple_of(*lanes) && lanes * width <= self.radix;
        let bundle = (1..=half).rfind(fits).expect("too many hosts for this radix and levels");
        let tops = self.add_switches(role, half / bundle * planes.len());
        for (plane, tops) in planes.iter().zip(tops.chunks(half / bundle)) {
            for (position, &switch) in plane.iter().enumerate() {
                for uplink in 0..half {
                    let far = port(tops[uplink / bundle], position * bundle + uplink % bundle + 1);
                    self.cable(port(switch, half + uplink + 1), far);
                }
            }
        }
    }
}
