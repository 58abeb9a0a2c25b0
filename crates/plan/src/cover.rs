//! The default strategy: every NIC from several peers and every leaf on several flows.
//!
//! It is made of rings, which load all their members alike and mend locally when one leaves:
//!
//! 1. On each rail, the hosts under a leaf each probe the next `peers`. These paths touch one
//!    switch, so they tell a NIC's faults from the fabric's.
//! 2. On each rail, the *first* two hosts of each leaf probe those of the next leaf.
//! 3. Where a leaf has too few hosts, a ring of the whole rail makes up the number.
//! 4. In each group, the *last* two hosts probe each other from each rail to the next.
//!
//! The rings only offer pairs; one is taken if a NIC, a leaf or a rail still lacks it.
//!
//! With four or more hosts under a leaf no NIC is in both 2 and 4, so it has at most
//! `peers + flow_labels` paths each way: 6 by default. That rises to 10 under leaves with two or
//! three hosts, and to 13 where some have only one.

use std::collections::HashMap;
use std::hash::Hash;

use crate::Settings;
use crate::domain::Domain;
use crate::draft::Draft;
use crate::endpoint::{Endpoint, Leaf};
use crate::hosts::{HostNics, Pair, by_host, limited_with_full, ring, zip_round};
use crate::tally::group_by;

/// With one peer, nothing tells which end of a bad path is to blame.
const FEWEST_PEERS: usize = 2;
/// The hosts that carry the paths out of and into a leaf or a rail: two, for the same reason.
const GATEWAYS: usize = 2;
/// How far round the ring a rail looks when the next one has no host to pair with.
const RAILS_TRIED: usize = 4;

pub(crate) fn connect(draft: &mut Draft, settings: &Settings) {
    for domains in draft.rails() {
        cover_rail(draft, &domains, settings.peers.max(FEWEST_PEERS));
    }
    if settings.cross_rail {
        for domains in draft.groups() {
            cross_rails(draft, &domains);
        }
    }
}

fn cover_rail<'a>(draft: &mut Draft, domains: &[Domain<'a>], peers: usize) {
    let mut rail = RailCover { draft, nics: Quotas::new(peers), leaves: Quotas::new(GATEWAYS) };
    let domain_hosts: Vec<_> = domains.iter().map(hosts_in_leaf_order).collect();

    for leaf in domain_hosts.iter().flat_map(|hosts| by_leaf(hosts)) {
        ring(leaf, peers).for_each(|(from, to)| rail.offer_hosts(from, to));
    }
    for hosts in &domain_hosts {
        let gateways: Vec<_> =
            by_leaf(hosts).map(|leaf| &leaf[..leaf.len().min(GATEWAYS)]).collect();
        let pairs = ring(&gateways, 1).flat_map(|(leaf, next)| zip_round(leaf, next));
        pairs.for_each(|(from, to)| rail.offer_hosts(from, to));
    }
    for hosts in &domain_hosts {
        ring(hosts, peers).for_each(|(from, to)| rail.offer_hosts(from, to));
    }
    // Last, because a partition may have few full members to carry all its limited ones.
    for (limited, full) in domains.iter().flat_map(|domain| limited_with_full(domain, peers)) {
        rail.offer(limited, full);
        rail.offer(full, limited);
    }
}

fn hosts_in_leaf_order<'s, 'a>(domain: &'s Domain<'a>) -> Vec<HostNics<'s, 'a>> {
    let mut hosts = by_host(&domain.members);
    hosts.sort_by_key(|nics| &nics[0].leaf);
    hosts
}

fn by_leaf<'h, 's, 'a>(
    hosts: &'h [HostNics<'s, 'a>],
) -> impl Iterator<Item = &'h [HostNics<'s, 'a>]> {
    hosts.chunk_by(|a, b| a[0].leaf == b[0].leaf)
}

/// What one rail still lacks.
struct RailCover<'d, 'e, 'a> {
    draft: &'d mut Draft<'e>,
    /// The hosts at the far end of each NIC's paths.
    nics: Quotas<usize>,
    /// The hosts at the near end of the paths that cross each leaf.
    leaves: Quotas<&'a Leaf<'a>>,
}

impl<'a> RailCover<'_, '_, 'a> {
    fn offer_hosts(&mut self, from: HostNics<'_, 'a>, to: HostNics<'_, 'a>) {
        zip_round(from, to).for_each(|(source, target)| self.offer(source, target));
    }

    fn offer(&mut self, source: &'a Endpoint<'a>, target: &'a Endpoint<'a>) {
        let peers = [(source.index, target.host), (target.index, source.host)];
        let crossing = (source.leaf != target.leaf)
            .then_some([(&source.leaf, source.host), (&target.leaf, target.host)]);
        let is_wanted =
            self.nics.lack(peers) || crossing.is_some_and(|ends| self.leaves.lack(ends));
        if is_wanted && self.draft.connect(source, target) {
            self.nics.count(peers);
            if let Some(ends) = crossing {
                self.leaves.count(ends);
            }
        }
    }
}

fn cross_rails(draft: &mut Draft, group: &[Domain]) {
    let mut rails = Quotas::new(GATEWAYS);
    for domain in group {
        let gateways: Vec<Vec<_>> = group_by(domain.members.iter().copied(), |nic| nic.rail)
            .values()
            .map(|rail| by_host(rail).iter().rev().take(GATEWAYS).map(|nics| nics[0]).collect())
            .collect();
        for (source, target) in ring(&gateways, RAILS_TRIED).flat_map(|(a, b)| crosswise(a, b)) {
            let ends = [(source.rail, source.host), (target.rail, target.host)];
            if rails.lack(ends) && draft.connect(source, target) {
                rails.count(ends);
            }
        }
    }
}

/// Every source with every target, starting with the pairs that are usually on different hosts.
fn crosswise<'a>(
    sources: &[&'a Endpoint<'a>],
    targets: &[&'a Endpoint<'a>],
) -> impl Iterator<Item = Pair<'a>> {
    (1..=targets.len()).flat_map(move |shift| {
        sources.iter().copied().zip(targets.iter().copied().cycle().skip(shift))
    })
}

/// Sees to it that the paths out of each `K`, and those into it, involve enough different hosts.
struct Quotas<K> {
    wanted: usize,
    /// Outbound, then inbound.
    hosts: [HashMap<K, Vec<usize>>; 2],
}

/// What a path would count towards at its source and at its target, and as which host.
type Ends<K> = [(K, usize); 2];

impl<K: Eq + Hash> Quotas<K> {
    fn new(wanted: usize) -> Self {
        Self { wanted, hosts: Default::default() }
    }

    fn lack(&self, ends: Ends<K>) -> bool {
        self.hosts.iter().zip(ends).any(|(hosts, (key, host))| {
            hosts.get(&key).is_none_or(|hosts| hosts.len() < self.wanted && !hosts.contains(&host))
        })
    }

    fn count(&mut self, ends: Ends<K>) {
        for (hosts, (key, host)) in self.hosts.iter_mut().zip(ends) {
            let hosts = hosts.entry(key).or_default();
            if hosts.len() < self.wanted && !hosts.contains(&host) {
                hosts.push(host);
            }
        }
    }
}
