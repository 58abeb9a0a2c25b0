//! Numbers the adapters of a fat tree, pod by pod and leaf by leaf.
//!
//! The number goes by the port, so that an adapter that is missing does not renumber the others.

use std::collections::BTreeSet;

use super::levels::Levels;
use crate::graph::{Graph, Switch, Target};

/// An adapter's turn at the uplinks of one level.
pub(crate) type Ticket = u32;

/// The tickets at the leaves, each with its target's index. Adapters that cannot have an equal
/// share of their leaf's `uplinks` get none.
pub(crate) fn tickets(
    graph: &Graph,
    levels: &Levels,
    uplinks: impl Fn(Switch) -> usize,
) -> Vec<(usize, Ticket)> {
    let mut seated: Vec<Vec<(usize, &Target)>> = graph.per_switch(Vec::new());
    for (index, target) in graph.targets.iter().enumerate() {
        if target.is_adapter() && target.offset() == 0 && levels.of(target.switch) == 0 {
            seated[target.switch].push((index, target));
        }
    }
    let adapter_ports: BTreeSet<_> = seated.iter().flatten().map(|(_, t)| t.port).collect();
    let most = seated.iter().map(Vec::len).max().unwrap_or(0).max(1);

    let (mut tickets, mut start, mut sparse_seat) = (Vec::new(), 0, 0);
    for leaf in leaves_by_pod(graph, levels) {
        let (adapters, width) = (&seated[leaf], uplinks(leaf));
        if width == 0 {
            continue;
        }
        let seats = if most > width { most - most % width } else { most };
        let mut ports: Vec<_> = adapter_ports.iter().copied().collect();
        ports.retain(|&port| graph.far(graph.link(leaf, port)) == Switch::NOWHERE);
        let mut taken = vec![false; seats];
        let equal_shares =
            if adapters.len() > width { adapters.len() / width * width } else { seats };
        for &(index, target) in adapters.iter().take(equal_shares) {
            // Nearly empty leaves take turns, or they would all use the first spines.
            let wanted = if 2 * adapters.len() > seats {
                ports.partition_point(|&port| port < target.port)
            } else {
                sparse_seat += 1;
                sparse_seat - 1
            };
            let mut onward = (wanted..wanted + seats).map(|seat| seat % seats);
            let Some(seat) = onward.find(|&seat| !taken[seat]) else { break };
            taken[seat] = true;
            // A port's LIDs are evenly spaced over the uplinks, and then over those of the next level.
            let (base, lids) = (start + seat, usize::from(target.range.lmc().lid_count()));
            for offset in 0..lids {
                let uplink = (base + offset * width / lids.min(width)) % width;
                let round = base / width + offset / width;
                tickets.push((index + offset, (round * width + uplink) as Ticket));
            }
        }
        start += seats;
    }
    tickets
}

fn leaves_by_pod(graph: &Graph, levels: &Levels) -> Vec<Switch> {
    let mut leaves = graph.switches.clone();
    leaves.retain(|&switch| levels.of(switch) == 0);
    for height in 1..levels.top() {
        let pods = graph.components(|ends| {
            let (near, far) = (levels.of(ends.near), levels.of(ends.far));
            near.max(far) <= height && near != far
        });
        leaves.sort_by_key(|&leaf| graph.rank[pods[leaf]]);
    }
    leaves
}
