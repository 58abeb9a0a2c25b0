//! Multicast trees.
//!
//! A group's tree is the part of a spanning tree that joins its members. The spanning tree does not
//! depend on them, so a member that joins or leaves changes only its own branch. Each switch has one
//! parent above it in the engine's order, so packets go up and then down, as unicast does.

use railsight_model::ib::{NodeId, PortId, PortNumber, Topology};

use crate::engine::Plan;
use crate::graph::{Graph, Link, Switch};

/// Some of a switch's ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortSet([u16; 16]);

impl PortSet {
    pub fn insert(&mut self, port: PortNumber) {
        self.0[port.index() / 16] |= 1 << (port.0 % 16);
    }

    pub fn contains(&self, port: PortNumber) -> bool {
        self.0[port.index() / 16] >> (port.0 % 16) & 1 == 1
    }

    /// Ports `16 × position` and up, as a multicast forwarding table holds them.
    pub fn mask(&self, position: usize) -> u16 {
        self.0[position]
    }
}

#[derive(Clone, Copy, Default)]
struct Census {
    members: usize,
    receivers: usize,
}

pub(crate) fn tree(
    graph: &Graph,
    plan: &Plan,
    topology: &Topology,
    members: &[(PortId, bool)],
    spread: usize,
) -> Vec<(NodeId, PortSet)> {
    let mut ports = graph.per_switch(PortSet::default());
    let (mut below, mut in_part) =
        (graph.per_switch(Census::default()), graph.per_switch(Census::default()));
    for &(member, receives) in members {
        let Some((switch, port)) = graph.seat(topology, member) else { continue };
        for census in [&mut below[switch], &mut in_part[graph.part[switch]]] {
            census.members += 1;
            census.receivers += usize::from(receives);
        }
        if receives {
            ports[switch].insert(port);
        }
    }
    let parents = spanning_tree(graph, plan, spread);
    for &switch in plan.order.switches.iter().rev() {
        let Some(ends) = parents[switch].map(|link| graph.ends[link]) else { continue };
        let (inside, all) = (below[switch], in_part[graph.part[switch]]);
        if inside.members > 0 && inside.receivers < all.receivers {
            ports[switch].insert(ends.port);
        }
        if inside.receivers > 0 && inside.members < all.members {
            ports[ends.far].insert(ends.far_port);
        }
        below[ends.far].members += inside.members;
        below[ends.far].receivers += inside.receivers;
    }
    let sets = graph.switches.iter().map(|&switch| (graph.nodes[switch], ports[switch]));
    sets.filter(|(_, ports)| *ports != PortSet::default()).collect()
}

/// Each switch's link to its parent, such that all are near to the top switch that `spread` picks.
fn spanning_tree(graph: &Graph, plan: &Plan, spread: usize) -> Vec<Option<Link>> {
    let mut parents = graph.per_switch(None);
    let Some(top) = spread.checked_rem(plan.tops.len()) else { return parents };
    let best_parent = |switch: Switch, distances: &Vec<usize>| {
        let links = &graph.links[switch];
        let (before, after) = links.split_at((spread / plan.tops.len()) % links.len().max(1));
        let up = after.iter().chain(before).filter(|&&link| !plan.order.descends(graph.ends[link]));
        up.copied().min_by_key(|&link| distances[graph.far(link)])
    };
    let mut distances = graph.per_switch(graph.nodes.len());
    let mut at = plan.tops[top];
    distances[at] = 0;
    while let Some(link) = best_parent(at, &distances) {
        (parents[at], distances[graph.far(link)]) = (Some(link), distances[at] + 1);
        at = graph.far(link);
    }
    for &switch in &plan.order.switches {
        if parents[switch].is_none()
            && let Some(link) = best_parent(switch, &distances)
        {
            (parents[switch], distances[switch]) = (Some(link), distances[graph.far(link)] + 1);
        }
    }
    parents
}
