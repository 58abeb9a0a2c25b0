//! Gives routes to the switches that have none, or a broken one, and leaves the others alone.

use railsight_model::ib::{PortNumber, Tables};

use crate::engine::Paths;
use crate::graph::{Graph, Link, Switch, Target};
use crate::trace::Trace;
use crate::traffic::Traffic;
use crate::turns::{Depths, Turn};

/// An entry stays while its path is at most one part in this many busier than the best.
const TOLERANCE: u32 = 8;

/// The routes on a path's busiest link, and on all its links.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Load {
    busiest: u32,
    total: u32,
}

impl Load {
    fn and(self, link: u32) -> Self {
        Self { busiest: self.busiest.max(link), total: self.total.saturating_add(link) }
    }
}

/// Lower is better, field by field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    hops: u16,
    /// How many of the port's other LIDs go to the same switch, and by the same link.
    shared: (u8, u8),
    load: Load,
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
    /// The load on each switch's route when it was last looked at. It can only have grown.
    onward: Vec<Load>,
}

impl<'a> Mender<'a> {
    /// Makes no credit loop if `paths` and the routes that arrive keep to one order.
    pub(crate) fn new(graph: &'a Graph, paths: &'a Paths, traffic: &'a mut Traffic) -> Self {
        let (trace, wanted_trace) = (Trace::new(graph), Trace::new(graph));
        let (guard, held, wanted, flows) = Default::default();
        let onward = graph.per_switch(Load::default());
        Self { graph, paths, traffic, guard, held, wanted, trace, wanted_trace, flows, onward }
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
            self.onward.fill(Load::default());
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
        let graph = self.graph;
        let is_cabled = |switch| {
            graph.far(graph.link(switch, graph.entry(wanted, switch, target.lid)))
                != Switch::NOWHERE
        };
        if !self.trace.broken(graph, target).any(is_cabled) {
            return;
        }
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
        let port = match (graph.entry(tables, switch, target.lid), self.held) {
            (PortNumber::NO_ROUTE, Some(held)) => graph.entry(held, switch, target.lid),
            (port, _) => port,
        };
        let present = graph.link(switch, port);
        let carries_nothing = graph.adapters[switch] == 0 || !target.is_adapter();
        let shortest = self.paths.distance(switch, target.switch);
        if carries_nothing && allowed(present) && self.trace.hops[graph.far(present)] < shortest {
            return self.join(tables, target, present);
        }
        let others = target.range.iter().filter(|&lid| lid != target.lid);
        let others: Vec<_> =
            others.map(|lid| graph.link(switch, graph.entry(tables, switch, lid))).collect();
        let mut refused = Vec::new();
        loop {
            let links = graph.links[switch].iter().copied();
            let links = links.filter(|&link| allowed(link) && !refused.contains(&link));
            let Some(link) = self.best(links, present, &others) else { return false };
            if self.refresh(graph.far(link)) {
                continue;
            }
            if self.join(tables, target, link) {
                return true;
            }
            refused.push(link);
        }
    }

    /// The cheapest of `links`, or `present` if that is nearly as good.
    fn best(
        &self,
        links: impl Iterator<Item = Link>,
        present: Link,
        others: &[Link],
    ) -> Option<Link> {
        let graph = self.graph;
        let (mut cheapest, mut staying) = (None::<(Cost, Link)>, None);
        for (link, far) in links.map(|link| (link, graph.far(link))) {
            let shared = others.iter().fold((0, 0), |(switches, links), &other| {
                (switches + u8::from(graph.far(other) == far), links + u8::from(other == link))
            });
            let load = self.onward[far].and(self.traffic.load[link]);
            let cost = Cost { hops: self.trace.hops[far], shared, load };
            if cheapest.is_none_or(|(least, _)| cost < least) {
                cheapest = Some((cost, link));
            }
            if link == present {
                staying = Some(cost);
            }
        }
        let (least, link) = cheapest.filter(|(cost, _)| cost.hops != Trace::BROKEN)?;
        let stays = staying.is_some_and(|cost| {
            (cost.hops, cost.shared) == (least.hops, least.shared)
                && cost.load.busiest - least.load.busiest <= least.load.busiest / TOLERANCE
        });
        Some(if stays { present } else { link })
    }

    /// Looks at the load on the route from `switch` again, and tells whether it has changed.
    fn refresh(&mut self, switch: Switch) -> bool {
        let loads = self.trace.path(switch).map(|at| self.traffic.load[self.trace.out[at]]);
        let load = loads.fold(Load::default(), Load::and);
        std::mem::replace(&mut self.onward[switch], load) != load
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
        self.refresh(ends.far);
        self.refresh(ends.near);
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
