//! The routes as they were before anything broke, to which they go back as links return.
//!
//! Remembering them, rather than computing them again, moves only the routes that were displaced,
//! and works as well for tables that another manager made.

use railsight_model::ib::{PortNumber, Tables};

use crate::engine::Plan;
use crate::graph::{Ends, Graph, Link, Switch, Target};
use crate::trace::Trace;

#[derive(Default)]
pub(crate) struct Home {
    pub tables: Tables,
    /// Where each link last led.
    cables: Vec<Option<Ends>>,
    /// Where each LID last was.
    seats: Vec<Option<(Switch, PortNumber)>>,
    /// The routes were made for a tree that lacked links, so a whole one has better.
    makeshift: bool,
}

impl Home {
    pub(crate) fn new(graph: &Graph, plan: &Plan, tables: Tables) -> Self {
        let mut home = Self { tables, makeshift: !plan.is_intact_tree(), ..Self::default() };
        home.note_cables(graph);
        home.note_seats(graph);
        home
    }

    /// Makes room for cables and LIDs that the routes were not made for.
    pub(crate) fn learn(&mut self, graph: &Graph, plan: &Plan, links_gained: bool) {
        let new_links = self.note_cables(graph);
        self.note_seats(graph);
        let any_new = new_links.contains(&true);
        self.makeshift |= any_new;
        if links_gained && self.makeshift && plan.is_intact_tree() {
            self.graft(graph, plan, |_| true);
            self.makeshift = false;
        } else if any_new {
            self.graft(graph, plan, |link| new_links[link]);
        }
    }

    /// Marks the links that never led where they lead now.
    fn note_cables(&mut self, graph: &Graph) -> Vec<bool> {
        self.cables.resize(graph.ends.len(), None);
        let is_new = |(known, &ends): (&mut Option<Ends>, &Ends)| {
            ends.far != Switch::NOWHERE && known.replace(ends) != Some(ends)
        };
        self.cables.iter_mut().zip(&graph.ends).map(is_new).collect()
    }

    /// Forgets the routes to LIDs that have moved.
    fn note_seats(&mut self, graph: &Graph) {
        self.seats.resize(self.seats.len().max(graph.top_lid().index() + 1), None);
        for target in &graph.targets {
            let seat = (target.switch, target.port);
            if self.seats[target.lid.index()].replace(seat).is_some_and(|before| before != seat) {
                for &switch in &graph.switches {
                    graph.set(&mut self.tables, switch, target.lid, PortNumber::NO_ROUTE);
                }
            }
        }
    }

    /// Takes the engine's own routes between adapters, where they cross a link that is `wanted`.
    fn graft(&mut self, graph: &Graph, plan: &Plan, wanted: impl Fn(Link) -> bool) {
        let (ideal, ..) = plan.route(graph);
        let mut trace = Trace::new(graph);
        for target in graph.targets.iter().filter(|target| target.is_adapter()) {
            trace.follow(graph, &ideal, target);
            for source in graph.sources().filter(|&source| trace.arrives(source)) {
                if trace.path(source).any(|at| wanted(trace.out[at])) {
                    for at in trace.path(source) {
                        graph.set(&mut self.tables, at, target.lid, graph.ends[trace.out[at]].port);
                    }
                }
            }
        }
    }

    /// Takes from `tables` the entries that it lacks.
    pub(crate) fn complete(&mut self, graph: &Graph, tables: &Tables) {
        graph.grow(&mut self.tables);
        for node in graph.switches.iter().map(|&switch| graph.nodes[switch]) {
            let entries = self.tables.of_mut(node).entries_mut();
            for (own, &other) in entries.iter_mut().zip(tables.of(node).entries()) {
                *own = if *own == PortNumber::NO_ROUTE.0 { other } else { *own };
            }
        }
    }

    /// Clears the displaced entries that can go back, or can at least be shorter.
    pub(crate) fn recall(
        &self,
        graph: &Graph,
        plan: &Plan,
        tables: &mut Tables,
        targets: &[Target],
    ) {
        let (mut now, mut home) = (Trace::new(graph), Trace::new(graph));
        for target in targets {
            now.follow(graph, tables, target);
            home.follow(graph, &self.tables, target);
            for &switch in now.arriving.iter().skip(1) {
                let is_long = now.hops[switch] > plan.paths.distance(switch, target.switch);
                let can_return = home.arrives(switch) && home.out[switch] != now.out[switch];
                if can_return || (is_long && !home.arrives(switch)) {
                    graph.set(tables, switch, target.lid, PortNumber::NO_ROUTE);
                }
            }
        }
    }
}
