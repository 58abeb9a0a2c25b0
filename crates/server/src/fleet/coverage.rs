//! What is not measured, and what would change that.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use railsight_analysis::Track;
use railsight_api::{Coverage, CoverageCounts, HostState, PathState, RailCoverage, Unmeasured};
use railsight_locate::PATHS_WANTED;
use railsight_model::{
    Certainty, Host, LinkCoverage, LinkState, Nic, NicId, PathId, PathKind, RailName, Strategy,
    Transport,
};

use super::Fleet;

/// New paths are planned all the time, and are not held against the coverage for this long.
const REPORTS_TO_TRACE: usize = 10;

type ByRail = BTreeMap<Option<RailName>, CoverageCounts>;

/// What a walk through all paths, links and NICs finds. A large fleet keeps one with its overview.
#[derive(Clone)]
pub(super) struct Gaps {
    rails: ByRail,
    unmeasured: Vec<Unmeasured>,
    links: Vec<LinkCoverage>,
    vague: Vec<PathId>,
    advice: Vec<String>,
}

impl Fleet {
    /// `limit` applies to each list, and not to the counts.
    pub(crate) fn coverage(&self, limit: usize, now: Timestamp) -> Coverage {
        let gaps =
            self.gaps.as_ref().map_or_else(|| Cow::Owned(self.find_gaps(now)), Cow::Borrowed);
        let Gaps { rails, unmeasured, links, vague, advice } = &*gaps;
        let by_rail =
            rails.iter().map(|(rail, &counts)| RailCoverage { rail: rail.clone(), counts });
        let vague = vague.iter().filter_map(|&path| self.measurements.track(path));
        Coverage {
            paths_wanted: PATHS_WANTED,
            totals: rails.values().copied().sum(),
            rails: by_rail.collect(),
            links: links.iter().take(limit).cloned().collect(),
            paths: vague.take(limit).map(|track| self.path_status(track, now)).collect(),
            unmeasured: unmeasured.iter().take(limit).cloned().collect(),
            unmeasured_total: unmeasured.len(),
            advice: advice.clone(),
        }
    }

    pub(super) fn find_gaps(&self, now: Timestamp) -> Gaps {
        let mut rails = ByRail::new();
        let unmeasured = self.unmeasured(&mut rails, now);
        let (links, vague) = (self.thin_links(&mut rails), self.vague_paths(&mut rails));
        let advice = self.advice(&rails.values().copied().sum(), &vague);
        let vague = vague.iter().map(|(_, track)| track.path.id).collect();
        Gaps { rails, unmeasured, links, vague, advice }
    }

    fn on_rail_of<'a>(&self, nic: &NicId, rails: &'a mut ByRail) -> &'a mut CoverageCounts {
        rails.entry(self.layout.rails.get(nic).cloned()).or_default()
    }

    /// The paths that go beyond their NIC, and are meant to arrive.
    fn crossing(&self) -> impl Iterator<Item = &Track> {
        let tracks = self.measurements.tracks().iter();
        tracks.filter(|track| track.path.kind != PathKind::Loopback && !track.is_isolated())
    }

    /// A NIC whose probes all fail is measured: it has a finding.
    fn unmeasured(&self, rails: &mut ByRail, now: Timestamp) -> Vec<Unmeasured> {
        let freshness = self.freshness(now);
        let fresh = self.crossing().filter(|track| freshness.state_of(track) != PathState::Unknown);
        let probed: HashSet<_> = self.measurements.ends_of(fresh).collect();
        let (mut hosts, mut nics) = (Vec::new(), Vec::new());
        for status in self.status(now).hosts.into_iter().filter(|it| it.state != HostState::Retired)
        {
            let Some(record) = self.records.get(&status.node) else { continue };
            let host = self.as_planned(record);
            let is_of_interest = |nic: &&Nic| {
                nic.network.is_some() || nic.rdma.is_some() && nic.state == LinkState::Up
            };
            for nic in host.inventory.nics.iter().filter(is_of_interest) {
                let id = host.nic_id(nic);
                let is_probed =
                    status.reason.is_none() && nic.state == LinkState::Up && probed.contains(&id);
                let counts = self.on_rail_of(&id, rails);
                counts.nics += 1;
                counts.nics_unmeasured += usize::from(!is_probed);
                if !is_probed && status.reason.is_none() {
                    let reason = self.why_unprobed(host, nic);
                    nics.push(Unmeasured { node: id.node, nic: Some(nic.label().into()), reason });
                }
            }
            hosts.extend(status.reason.map(|reason| Unmeasured {
                node: status.node,
                nic: None,
                reason,
            }));
        }
        [hosts, nics].concat()
    }

    fn why_unprobed(&self, host: &Host, nic: &Nic) -> String {
        let id = host.nic_id(nic);
        let is_its = |track: &&Track| {
            track.path.kind != PathKind::Loopback
                && [&track.path.source, &track.path.target].contains(&&id)
        };
        let is_unused =
            self.records.get(&id.node).is_some_and(|it| it.unused_ports.contains(&id.nic));
        match nic.state {
            _ if is_unused => "it is marked unused".into(),
            _ if nic.network.is_none() => {
                "the agent's --nics, or plan.networks, leaves it out".into()
            }
            LinkState::Up if self.measurements.tracks_touching(&id.node).iter().any(is_its) => {
                "none of its paths has been reported on lately".into()
            }
            LinkState::Up => "no other host has a NIC that it can reach on the same rail".into(),
            state => format!("its link is {state}"),
        }
    }

    /// Worst first.
    fn thin_links(&self, rails: &mut ByRail) -> Vec<LinkCoverage> {
        let fewest = |link: &LinkCoverage| link.paths[0].min(link.paths[1]);
        let mut links = self.atlas().links();
        for link in &links {
            let counts = rails.entry(link.rail.clone()).or_default();
            counts.links += 1;
            counts.links_unmeasured += usize::from(fewest(link) == 0);
            counts.links_thin += usize::from((1..PATHS_WANTED).contains(&fewest(link)));
        }
        links.retain(|link| fewest(link) < PATHS_WANTED);
        links.shrink_to_fit();
        links.sort_by_key(|link| (fewest(link), link.paths[0] + link.paths[1]));
        links
    }

    /// Those whose course is unknown, and then those that have only candidates.
    fn vague_paths(&self, rails: &mut ByRail) -> Vec<(Certainty, &Track)> {
        let mut vague = Vec::new();
        let tracks: Vec<_> = self.crossing().collect();
        for of_a_nic in tracks.chunk_by(|a, b| a.path.source == b.path.source) {
            let counts = self.on_rail_of(&of_a_nic[0].path.source, rails);
            for &track in of_a_nic {
                let certainty = self.atlas().certainty(track.path.id);
                if certainty == Certainty::Candidates && track.samples().count() < REPORTS_TO_TRACE
                {
                    continue;
                }
                *match certainty {
                    Certainty::Exact => &mut counts.paths_exact,
                    Certainty::Candidates => &mut counts.paths_candidates,
                    Certainty::Sprayed => &mut counts.paths_sprayed,
                    Certainty::Unknown => &mut counts.paths_unknown,
                } += 1;
                if matches!(certainty, Certainty::Candidates | Certainty::Unknown) {
                    vague.push((certainty, track));
                }
            }
        }
        vague.sort_by_key(|&(certainty, _)| std::cmp::Reverse(certainty));
        vague
    }

    fn advice(&self, totals: &CoverageCounts, vague: &[(Certainty, &Track)]) -> Vec<String> {
        let any = |wanted, is_infiniband: bool| {
            vague.iter().any(|&(certainty, track)| {
                certainty == wanted
                    && (track.path.route.transport == Transport::InfiniBand) == is_infiniband
            })
        };
        let is_thin = totals.links_unmeasured + totals.links_thin > 0;
        let covers = self.policy.plan.strategy == Strategy::Cover;
        let advice = [
            (
                totals.nics_unmeasured > 0,
                "NICs: remove the cause that is given for each. `railsight doctor` on the host checks its set-up.",
            ),
            (is_thin && !covers, "Links: only `--strategy cover` steers probes onto every link."),
            (
                is_thin && covers && totals.paths_sprayed == 0,
                "Links: the server keeps trying other flow labels and destinations. One that stays at 0 \
                 carries no route between hosts with agents: check that it is up and in its ECMP group.",
            ),
            (
                any(Certainty::Unknown, false),
                "Unknown courses on Ethernet: new paths are traced within a minute. If these stay, leave \
                 probes.trace on, let routers send ICMP Time Exceeded, and run LLDP on the hosts' ports.",
            ),
            (
                any(Certainty::Unknown, true),
                "Unknown courses on InfiniBand: they are read from the forwarding tables. `railsight subnet \
                 list` shows whether an agent sweeps the subnet.",
            ),
            (
                totals.paths_candidates > 0,
                "Candidates: a path is not traced yet, a router stays silent, or bridges have several \
                 ways between them. A fault there is narrowed to a few links, and the switches' \
                 counters (see [[switches]]) can single one out.",
            ),
            (
                totals.paths_sprayed > 0,
                "Sprayed paths: each packet may take another link, so only a link's own counters can name \
                 it. Have the server read the switches, or sweep the subnet.",
            ),
        ];
        advice.into_iter().filter(|&(applies, _)| applies).map(|(_, text)| text.into()).collect()
    }
}
