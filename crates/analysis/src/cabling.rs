//! Hosts that are cabled unlike the rest of their leaf group.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use railsight_model::{
    Diagnosis, FindingKind, Host, LeafGroup, Network, Nic, NicId, NodeName, PortRef, RailName,
    Severity, Subject, text,
};

use crate::{Assessment, Topic, World};

/// While hosts are still joining, the majority may shift.
const PATIENCE: Duration = Duration::from_secs(5);

type Leaves<'a> = BTreeSet<&'a str>;

/// A NIC on a leaf that the group does not use for its rail.
struct Stray<'a> {
    host: &'a Host,
    nic: &'a Nic,
    expected: String,
    agreeing: usize,
}

/// Returns the NICs that are on the wrong leaf.
pub(crate) fn check(world: &World, assessment: &mut Assessment) -> HashSet<NicId> {
    let mut by_host: BTreeMap<&NodeName, Vec<Stray>> = BTreeMap::new();
    for stray in world.layout.groups.values().flat_map(|group| strays(world, group)) {
        by_host.entry(&stray.host.name).or_default().push(stray);
    }
    for (&node, strays) in &by_host {
        assessment.suspect(Topic::Cabling(node.clone()), PATIENCE, diagnose(node, strays));
    }
    by_host.values().flatten().map(|stray| stray.host.nic_id(stray.nic)).collect()
}

/// Compares rail by rail: two swapped cables leave a host's set of leaves as it should be.
fn strays<'a>(world: &World<'a>, group: &LeafGroup) -> Vec<Stray<'a>> {
    let mut rails: BTreeMap<&RailName, BTreeMap<&NodeName, Vec<&Nic>>> = BTreeMap::new();
    for host in group.nodes.iter().filter_map(|node| world.fabric.hosts.get(node)) {
        let heard = |nic: &&Nic| nic.network == Some(Network::Gpu) && nic.leaves().next().is_some();
        for nic in host.probed_nics().filter(heard) {
            if let Some(rail) = world.layout.rails.get(&host.nic_id(nic)) {
                rails.entry(rail).or_default().entry(&host.name).or_default().push(nic);
            }
        }
    }
    let mut strays = Vec::new();
    for hosts in rails.values() {
        let Some((usual, agreeing)) = usual_leaves(hosts) else { continue };
        for (&node, nics) in hosts {
            // Hearing fewer leaves than the others is missing LLDP, not a wrong cable.
            let astray = nics.iter().filter(|nic| nic.leaves().any(|leaf| !usual.contains(leaf)));
            strays.extend(astray.map(|nic| Stray {
                host: &world.fabric.hosts[node],
                nic,
                expected: text::list(&usual),
                agreeing,
            }));
        }
    }
    strays
}

/// The leaves that at least two thirds of a rail's hosts agree on, and how many do.
fn usual_leaves<'a>(hosts: &BTreeMap<&NodeName, Vec<&'a Nic>>) -> Option<(Leaves<'a>, usize)> {
    let mut votes: BTreeMap<Leaves, usize> = BTreeMap::new();
    for nics in hosts.values() {
        *votes.entry(nics.iter().flat_map(|nic| nic.leaves()).collect()).or_default() += 1;
    }
    votes.into_iter().find(|(_, count)| count * 3 >= hosts.len() * 2)
}

fn diagnose(node: &NodeName, strays: &[Stray]) -> Diagnosis {
    let found = |stray: &Stray| text::list(stray.nic.leaves());
    let evidence = |stray: &Stray| {
        let ports = text::list(stray.nic.neighbours.iter().map(|neighbour| &neighbour.port));
        let Stray { nic, expected, agreeing, .. } = stray;
        format!(
            "{} is on {} port {ports}; {agreeing} hosts of its group have that rail on {expected}",
            nic.label(),
            found(stray)
        )
    };
    let moves = strays
        .iter()
        .map(|stray| format!("{} from {} to {}", stray.nic.label(), found(stray), stray.expected));
    Diagnosis {
        kind: FindingKind::HostMiscabled,
        severity: Severity::Warning,
        subject: match strays {
            [only] => Subject::Nic(PortRef::new(only.host, only.nic)),
            _ => Subject::Host { node: node.clone() },
        },
        summary: format!(
            "{node} is cabled unlike its leaf group: {}",
            text::list(strays.iter().map(|stray| stray.nic.label()))
        ),
        evidence: strays.iter().map(|stray| evidence(stray).into()).collect(),
        action: format!("Move the cable of {}.", moves.collect::<Vec<_>>().join(", and of ")),
    }
}
