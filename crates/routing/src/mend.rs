//! Gives routes to the switches that have none, or a broken one, and leaves the others alone.

use railsight_model::Lid;
use railsight_model::ib::{PortNumber, Tables};

use crate::engine::Paths;
use crate::graph::{Graph, Link, Switch, Target};
use crate::trace::Trace;
use crate::traffic::Traffic;
use crate::turns::{Depths, Turn};

/// An entry stays while its path is at most one part in this many busier than the best.
const TOLERANCE: u32 = 8;

/// Lower is better, field by field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    hops: u16,
    /// How many of the port's other LIDs go to the same switch, and by the same link.
    shared: (u8, u8),
    busiest_link: u32,
    total_load: u64,
}

pub(crate) struct Mender<'a> {
    graph: &'a Graph,
    paths: &'a Paths,
    /// Has the routes that arrive, and gains each mended one.
    traffic: &'a mut Traffic,
    /// Refuses turns that would close a credit loop.
    guard: Option<Depths>,
    /// What the switches hold. An entry that stays costs no write.
    held: Option<&'a Tables>,
    /// Routes to take before any other, where they arrive.
    wanted: Option<&'a Tables>,
    trace: Trace,
    wanted_trace: Trace,
    flows: Vec<u32>,
    options: Vec<(Cost, Link)>,
}

impl<'a> Mender<'a> {
    /// Makes no credit loop if `paths` and the routes that arrive keep to one order.
    pub(crate) fn new(graph: &'a Graph, paths: &'a Paths, traffic: &'a mut Traffic) -> Self {
        let (trace, wanted_trace) = (Trace::new(graph), Trace::new(graph));
        let (guard, held, wanted, flows, options) = Default::default();
        Self { graph, paths, traffic, guard, held, wanted, trace, wanted_trace, flows, options }
    }

    pub(crate) fn guarded(self, guard: Option<Depths>) -> Self {
        Self { guard, ..self }
    }

    pub(crate) fn preferring(self, wanted: &'a Tables, held: &'a Tables) -> Self {
        Self { wanted: Some(wanted), held: Some(held), ..self }
    }

    /// Whether every switch now reaches every one of `targets` in its part.
    pub(crate) fn mend(mut self, tables: &mut Tables, targets: &[Target]) -> bool {
        targets.iter().all(|target| {
            self.trace.follow(self.graph, tables, target);
            self.trace.count_flows(self.graph, &mut self.flows);
            self.take_wanted(tables, target);
            self.take_least_loaded(tables, target);
            // An entry that was refused is still in the tables, and may arrive by now.
            let all_joined = self.trace.is_whole(self.graph, target);
            self.trace.follow(self.graph, tables, target);
            all_joined && self.trace.is_whole(self.graph, target)
        })
    }

    fn take_wanted(&mut self, tables: &mut Tables, target: &Target) {
        let Some(wanted) = self.wanted else { return };
        self.wanted_trace.follow(self.graph, wanted, target);
        for index in 1..self.wanted_trace.arriving.len() {
            let (trace, wanted) = (&self.trace, &self.wanted_trace);
            let switch = wanted.arriving[index];
            let as_wanted = |at| trace.arrives(at) && trace.out[at] == wanted.out[at];
            if !trace.arrives(switch) && wanted.path(switch).skip(1).all(as_wanted) {
                self.join(tables, target, wanted.out[switch]);
            }
        }
    }

    fn take_least_loaded(&mut self, tables: &mut Tables, target: &Target) {
        let paths = self.paths;
        let mut broken: Vec<_> = self.trace.broken(self.graph, target).collect();
        broken.sort_by_key(|&switch| paths.distance(switch, target.switch));
        broken.retain(|&switch| {
            !self.choose(tables, target, switch, |link| paths.leads(link, target.switch))
        });
        // Routes of another engine may rule out this one's paths, and leave others open.
        while self.guard.is_some() && !broken.is_empty() {
            let before = broken.len();
            broken.retain(|&switch| !self.choose(tables, target, switch, |_| true));
            if broken.len() == before {
                break;
            }
        }
    }

    /// Routes `switch` by the best link that is `allowed`, if there is one.
    fn choose(
        &mut self,
        tables: &mut Tables,
        target: &Target,
        switch: Switch,
        allowed: impl Fn(Link) -> bool,
    ) -> bool {
        let graph = self.graph;
        let usable = |link| allowed(link) && self.trace.arrives(graph.far(link));
        let port = match (graph.entry(tables, switch, target.lid), self.held) {
            (PortNumber::NO_ROUTE, Some(held)) => graph.entry(held, switch, target.lid),
            (port, _) => port,
        };
        let present = graph.link(switch, port);
        let carries_nothing = graph.adapters[switch] == 0 || !target.is_adapter();
        let is_shortest =
            |link| self.trace.hops[graph.far(link)] < self.paths.distance(switch, target.switch);
        if carries_nothing && usable(present) && is_shortest(present) {
            return self.join(tables, target, present);
        }

        let mut options = std::mem::take(&mut self.options);
        options.clear();
        let links = graph.links[switch].iter().copied().filter(|&link| usable(link));
        options.extend(links.map(|link| (self.cost(tables, target, link), link)));
        let mut joined = false;
        while !joined && let Some(index) = best(&options, present) {
            joined = self.join(tables, target, options.remove(index).1);
        }
        self.options = options;
        joined
    }

    fn cost(&self, tables: &Tables, target: &Target, link: Link) -> Cost {
        let (graph, load) = (self.graph, &self.traffic.load);
        let ends = graph.ends[link];
        let mut cost = Cost {
            hops: self.trace.hops[ends.far],
            shared: (0, 0),
            busiest_link: load[link],
            total_load: load[link].into(),
        };
        for onward in self.trace.path(ends.far).map(|at| load[self.trace.out[at]]) {
            cost.busiest_link = cost.busiest_link.max(onward);
            cost.total_load += u64::from(onward);
        }
        for lid in target.range.iter().filter(|&lid: &Lid| lid != target.lid) {
            let other = graph.link(ends.near, graph.entry(tables, ends.near, lid));
            cost.shared.0 += u8::from(graph.far(other) == ends.far);
            cost.shared.1 += u8::from(other == link);
        }
        cost
    }

    /// Routes the near end of `link` through it, unless that closes a credit loop.
    fn join(&mut self, tables: &mut Tables, target: &Target, link: Link) -> bool {
        let ends = self.graph.ends[link];
        let flow = if target.is_adapter() { self.graph.adapters[ends.near] } else { 0 };
        if flow > 0 && !self.add_turns(link) {
            return false;
        }
        self.trace.join(self.graph, link);
        self.graph.set(tables, ends.near, target.lid, ends.port);
        for at in self.trace.path(ends.near) {
            self.traffic.load[self.trace.out[at]] += flow;
            self.flows[at] += flow;
        }
        true
    }

    /// Adds all the turns from `link` up to the first switch that has traffic already, or none.
    fn add_turns(&mut self, link: Link) -> bool {
        let (graph, trace, turns) = (self.graph, &self.trace, &mut self.traffic.turns);
        let new_turns = || {
            trace.path(graph.far(link)).scan(Some(link), |entering, at| {
                let turn = Turn { from: (*entering)?, to: trace.out[at] };
                *entering = (self.flows[at] == 0).then_some(turn.to);
                Some(turn)
            })
        };
        for (added, turn) in new_turns().enumerate() {
            if let Some(guard) = &mut self.guard
                && *turns.count(graph, turn) == 0
                && !guard.admit(graph, turns, turn)
            {
                new_turns().take(added).for_each(|turn| *turns.count(graph, turn) -= 1);
                return false;
            }
            *turns.count(graph, turn) += 1;
        }
        true
    }
}

/// The place of the cheapest option, or of `present` if that is nearly as good.
fn best(options: &[(Cost, Link)], present: Link) -> Option<usize> {
    let (cheapest, (least, _)) = options.iter().enumerate().min_by_key(|(_, (cost, _))| cost)?;
    let tolerable = |&(cost, link): &(Cost, Link)| {
        link == present
            && (cost.hops, cost.shared) == (least.hops, least.shared)
            && cost.busiest_link - least.busiest_link <= least.busiest_link / TOLERANCE
    };
    Some(options.iter().position(tolerable).unwrap_or(cheapest))
}
