//! Leaf groups, from the switches that GPU NICs hear by LLDP.
//!
//! Hosts with the same leaves form a group. A host that is miscabled, or has yet to hear some of
//! its leaves, has a set of its own; such strays join the group that they overlap most. Only the
//! set that founded a group counts as its leaves, so no stray can tie two groups together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use railsight_model::{Fabric, GroupName, Host, LeafGroup, Network, NodeName, text};
use ring::digest::{SHA256, digest};

use crate::tally::{counts, group_by, most_common};

/// The hosts that have heard exactly these leaves.
struct Cabling<'a> {
    leaves: BTreeSet<&'a str>,
    nodes: Vec<&'a NodeName>,
}

/// The cablings that have founded a group, most popular first.
#[derive(Default)]
struct Founders<'a> {
    cablings: Vec<&'a Cabling<'a>>,
    by_leaf: HashMap<&'a str, Vec<usize>>,
}

pub(crate) fn find(fabric: &Fabric) -> BTreeMap<GroupName, LeafGroup> {
    let cablings = cablings_by_popularity(fabric);
    let mut founders = Founders::default();
    let mut strays = Vec::new();
    for cabling in &cablings {
        if founders.is_stray(cabling) {
            strays.push(cabling);
        } else {
            founders.add(cabling);
        }
    }

    let own = founders.cablings.iter().map(|&founder| (founder, founder));
    let adopted = strays.into_iter().filter_map(|stray| Some((founders.closest(stray)?, stray)));
    let mut groups = BTreeMap::new();
    for (founder, cabling) in own.chain(adopted) {
        let switches: Vec<_> = founder.leaves.iter().map(ToString::to_string).collect();
        let name = name_of(&switches);
        let group =
            groups.entry(name.clone()).or_insert(LeafGroup { name, switches, nodes: Vec::new() });
        group.nodes.extend(cabling.nodes.iter().copied().cloned());
    }
    groups.values_mut().for_each(|group| group.nodes.sort());
    groups
}

/// Unifabric's name for the group under these sorted switches.
fn name_of(switches: &[String]) -> GroupName {
    GroupName::lossy(&text::hex(&digest(&SHA256, switches.join(",").as_bytes()).as_ref()[..8]))
}

fn cablings_by_popularity(fabric: &Fabric) -> Vec<Cabling<'_>> {
    let mut cablings: Vec<_> = group_by(fabric.hosts.values(), |host| gpu_leaves(host))
        .into_iter()
        .filter(|(leaves, _)| !leaves.is_empty())
        .map(|(leaves, hosts)| Cabling { leaves, nodes: hosts.iter().map(|h| &h.name).collect() })
        .collect();
    let users = counts(cablings.iter().flat_map(|cabling| cabling.leaves.iter().copied()));
    // Among equals, a set that lacks leaves comes late, and so does one that bridges others.
    cablings.sort_by_cached_key(|Cabling { leaves, nodes }| {
        let overlaps: usize = leaves.iter().map(|leaf| users[leaf]).sum();
        (Reverse(nodes.len()), Reverse(leaves.len()), overlaps)
    });
    cablings
}

fn gpu_leaves(host: &Host) -> BTreeSet<&str> {
    let nics = host.probed_nics().filter(|nic| nic.network == Some(Network::Gpu));
    nics.flat_map(|nic| nic.leaves()).collect()
}

impl<'a> Founders<'a> {
    fn add(&mut self, cabling: &'a Cabling<'a>) {
        for leaf in &cabling.leaves {
            self.by_leaf.entry(leaf).or_default().push(self.cablings.len());
        }
        self.cablings.push(cabling);
    }

    /// The most popular of the founders that share the most leaves with `cabling`.
    fn closest(&self, cabling: &Cabling) -> Option<&'a Cabling<'a>> {
        let sharing = cabling.leaves.iter().filter_map(|&leaf| self.by_leaf.get(leaf)).flatten();
        most_common(sharing).map(|(&index, _)| self.cablings[index])
    }

    /// Whether `cabling` looks like an accident. Racks may share a switch by design.
    fn is_stray(&self, cabling: &Cabling) -> bool {
        let Some(closest) = self.closest(cabling) else { return false };
        let (hosts, rivals) = (cabling.nodes.len(), closest.nodes.len());
        // One swap of two cables can leave two hosts with the same wrong set.
        let rare = hosts < rivals && hosts <= (rivals / 4).max(2);
        let taken = cabling.leaves.iter().filter(|&&leaf| self.by_leaf.contains_key(leaf)).count();
        hosts == 1
            || cabling.leaves.is_subset(&closest.leaves)
            || (rare && 2 * taken >= cabling.leaves.len())
    }
}
