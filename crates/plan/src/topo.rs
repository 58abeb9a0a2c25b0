//! Unifabric's three scenarios over leaf groups.

use std::collections::HashSet;

use crate::Settings;
use crate::domain::Domain;
use crate::draft::Draft;
use crate::hosts::{Pair, by_host, limited_with_full, neighbours, ring, zip_round};
use crate::tally::group_by;

/// Up to this many groups all probe each other, which costs the square of their number.
const LARGEST_MESH: usize = 256;
/// Where there are more, each probes this many of those that follow it.
const GROUPS_BEYOND_MESH: usize = 4;

pub(crate) fn connect(draft: &mut Draft, settings: &Settings) {
    for domains in draft.rails() {
        for domain in &domains {
            for group in group_by(domain.members.iter().copied(), |nic| nic.group).values() {
                connect_both_ways(draft, neighbours(group));
            }
        }
        connect_groups(draft, &domains);
        for domain in &domains {
            connect_both_ways(draft, limited_with_full(domain, 1));
        }
    }
    if settings.cross_rail {
        for domains in draft.groups() {
            connect_rails(draft, &domains);
        }
    }
}

/// Scenario 1, for those of `pairs` that take in a NIC without a path.
fn connect_both_ways(draft: &mut Draft, pairs: Vec<Pair>) {
    for (a, b) in pairs {
        if draft.is_either_idle(a, b) {
            draft.connect(a, b);
            draft.connect(b, a);
        }
    }
}

/// Scenario 2: from each rail of a group's first host to every other rail of its last.
fn connect_rails(draft: &mut Draft, group: &[Domain]) {
    let mut joined = HashSet::new();
    for domain in group {
        let [first, .., last] = by_host(&domain.members)[..] else { continue };
        for source in first {
            for target in last.iter().filter(|target| target.rail != source.rail) {
                let rails = (source.rail, target.rail);
                if !joined.contains(&rails) && draft.connect(source, target) {
                    joined.insert(rails);
                }
            }
        }
    }
}

/// Scenario 3: from each group's first host on a rail to that of every other group.
fn connect_groups(draft: &mut Draft, rail: &[Domain]) {
    let mut joined = HashSet::new();
    for domain in rail {
        let groups = group_by(domain.members.iter().copied(), |nic| nic.group);
        let firsts: Vec<_> = groups.values().map(|group| by_host(group)[0]).collect();
        let reach = if firsts.len() <= LARGEST_MESH { firsts.len() } else { GROUPS_BEYOND_MESH };
        for (from, to) in ring(&firsts, reach) {
            let is_new = joined.insert((from[0].group, to[0].group));
            for (source, target) in zip_round(from, to) {
                if is_new || draft.is_either_idle(source, target) {
                    draft.connect(source, target);
                }
            }
        }
    }
}
