//! Deals a fat tree's uplinks out to the adapters in turn ("D-mod-k"), so that in an intact tree no
//! two flows of a shift share a link.
//!
//! The uplinks of a level are numbered by the plane that they lead into, not by their place on the
//! switch. A lost link then leaves a gap, and every other link keeps its number and its routes.

use std::collections::BTreeMap;

use railsight_model::ib::{PortNumber, Tables};
use rustc_hash::FxHashMap;

use super::levels::{Level, Levels};
use super::paths::Paths;
use super::seats::{self, Ticket};
use crate::graph::{Graph, Link, Switch};

/// An uplink's place among those into one plane.
#[derive(Clone, Copy)]
struct Lane {
    link: Option<Link>,
    index: u32,
    of: u32,
}

pub(crate) struct Lanes {
    /// By switch.
    uplinks: Vec<Vec<Lane>>,
    /// By level, then by target. A switch sends it by uplink `ticket % uplinks`.
    tickets: Vec<Vec<Option<Ticket>>>,
    /// The links down from the top to each target, which are its own.
    descents: Vec<(usize, Link)>,
    /// No switch that carries traffic lacks an uplink.
    pub is_intact: bool,
}

impl Lanes {
    pub(crate) fn new(graph: &Graph, levels: &Levels) -> Self {
        let mut lanes = Self {
            uplinks: graph.per_switch(Vec::new()),
            tickets: vec![vec![None; graph.targets.len()]; levels.top() as usize],
            descents: Vec::new(),
            is_intact: true,
        };
        let planes_from = |level| {
            graph.components(|ends| {
                let (near, far) = (levels.of(ends.near), levels.of(ends.far));
                near.min(far) >= level && near.abs_diff(far) == 1
            })
        };
        let mut planes = planes_from(0);
        for level in 0..levels.top() {
            let above = planes_from(level + 1);
            let mut row = graph.switches.clone();
            row.retain(|&switch| levels.of(switch) == level);
            row.sort_by_key(|&switch| planes[switch]);
            for peers in row.chunk_by(|&a, &b| planes[a] == planes[b]) {
                lanes.number(graph, levels, peers, &above);
            }
            planes = above;
        }
        for (target, ticket) in seats::tickets(graph, levels, |leaf| lanes.uplinks[leaf].len()) {
            lanes.climb(graph, target, ticket);
        }
        lanes
    }

    /// Numbers the uplinks of the switches of one level in one plane, all alike.
    fn number(&mut self, graph: &Graph, levels: &Levels, peers: &[Switch], above: &[Switch]) {
        let plane = |link: Link| graph.rank[above[graph.far(link).index()]];
        let sorted_uplinks = |&switch: &Switch| {
            let mut links = graph.links[switch].clone();
            links.retain(|&link| levels.climbs(graph.ends[link]));
            links.sort_by_key(|&link| plane(link));
            (switch, links)
        };
        let uplinks: Vec<_> = peers.iter().map(sorted_uplinks).collect();
        let carries = |switch| levels.of(switch) > 0 || graph.adapters[switch] > 0;
        let mut widths: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (_, links) in uplinks.iter().filter(|(switch, _)| carries(*switch)) {
            for lanes in links.chunk_by(|&a, &b| plane(a) == plane(b)) {
                widths.entry(plane(lanes[0])).or_default().push(lanes.len());
            }
        }
        // The upper quartile: neither damage nor one better cabled switch sets the width.
        let usual = |(plane, mut widths): (usize, Vec<usize>)| {
            widths.sort_unstable();
            (plane, widths[widths.len() * 3 / 4] as u32)
        };
        let widths: Vec<_> = widths.into_iter().map(usual).collect();
        for (switch, links) in uplinks {
            let mut links = links.into_iter().peekable();
            for &(into, of) in &widths {
                while links.next_if(|&link| plane(link) < into).is_some() {}
                for index in 0..of {
                    let link = links.next_if(|&link| plane(link) == into);
                    self.is_intact &= link.is_some() || !carries(switch);
                    self.uplinks[switch].push(Lane { link, index, of });
                }
            }
        }
    }

    /// Follows a target's uplinks from its leaf. Above a gap it has no tickets, so its routes are spread.
    fn climb(&mut self, graph: &Graph, target: usize, mut ticket: Ticket) {
        let mut at = graph.targets[target].switch;
        for tickets in &mut self.tickets {
            let count = self.uplinks[at].len() as u32;
            let lane = ticket.checked_rem(count).map(|place| self.uplinks[at][place as usize]);
            let Some(Lane { link: Some(link), index, of }) = lane else { return };
            tickets[target] = Some(ticket);
            self.descents.push((target, graph.reverse(link)));
            (at, ticket) = (graph.far(link), ticket / count * of + index);
        }
    }

    /// Writes the routes that the pattern gives and `paths` allows. The others are left to go by load.
    pub(crate) fn fill(&self, graph: &Graph, levels: &Levels, paths: &Paths, tables: &mut Tables) {
        let lids: Vec<_> = graph.targets.iter().map(|target| target.lid).collect();
        let runs =
            graph.targets.chunk_by(|a, b| (a.switch, a.is_adapter()) == (b.switch, b.is_adapter()));
        let runs: Vec<_> = runs.map(|run| (run[0], run.len())).collect();
        let mut picks = FxHashMap::default();
        let port =
            |link: Option<Link>| link.map_or(PortNumber::NO_ROUTE, |link| graph.ends[link].port).0;
        for &switch in &graph.switches {
            let entries = tables.of_mut(graph.nodes[switch]).entries_mut();
            let (level, first) = (levels.of(switch), paths.first_bundles(graph, switch));
            let uplinks = || self.uplinks[switch].iter().map(|lane| lane.link);
            let all_lead = paths.all_lead(uplinks().flatten());
            let up_ports: Vec<_> = uplinks().map(port).collect();
            let (mut span, mut some_ports) = (0..0, Vec::new());
            for &(target, length) in &runs {
                span = span.end..span.end + length;
                let (lids, bundle) = (&lids[span.clone()], first[target.switch]);
                let Some(&any) = bundle.first() else { continue };
                let descends = levels.of(graph.far(any)) < level;
                if !target.is_adapter() || (descends && bundle.len() == 1) {
                    let port = port(Some(any));
                    lids.iter().for_each(|lid| entries[lid.index()] = port);
                    continue;
                }
                some_ports.clear();
                let ports = if descends {
                    some_ports.extend(bundle.iter().copied().map(Some).map(port));
                    &some_ports
                } else if all_lead(target.switch) {
                    &up_ports
                } else {
                    let leads = |&link: &Link| paths.leads(link, target.switch);
                    some_ports.extend(uplinks().map(|link| port(link.filter(leads))));
                    &some_ports
                };
                let key = (level - Level::from(descends), ports.len());
                let picks = picks.entry(key).or_insert_with(|| self.picks(key.0, key.1));
                for (lid, &pick) in lids.iter().zip(picks.get(span.clone()).unwrap_or_default()) {
                    entries[lid.index()] =
                        *ports.get(usize::from(pick)).unwrap_or(&PortNumber::NO_ROUTE.0);
                }
            }
        }
        for &(target, link) in &self.descents {
            let (target, ends) = (graph.targets[target], graph.ends[link]);
            if paths.leads(link, target.switch) {
                graph.set(tables, ends.near, target.lid, ends.port);
            }
        }
    }

    /// Which of `count` links above `level` each target takes, or a number past them all.
    fn picks(&self, level: Level, count: usize) -> Vec<u16> {
        let tickets = usize::try_from(level).ok().and_then(|level| self.tickets.get(level));
        let pick =
            |ticket: &Option<Ticket>| u16::try_from((*ticket)?.checked_rem(count as u32)?).ok();
        tickets.into_iter().flatten().map(|ticket| pick(ticket).unwrap_or(u16::MAX)).collect()
    }
}
