//! The engines, and the choice among them.
//!
//! `minhop` allows every shortest path and `updn` those that keep to an order of the switches; both
//! take the least loaded. `ftree` is `updn` with a fixed pattern wherever the tree is whole.

mod lanes;
mod levels;
mod order;
mod paths;
mod seats;

use std::cmp::Reverse;

use railsight_model::ib::{Engine, Tables, Topology};
use railsight_model::{Guid, text};

use crate::graph::{Graph, Switch};
use crate::mend::Mender;
use crate::traffic::Traffic;
use lanes::Lanes;
use levels::Levels;
pub(crate) use order::Order;
pub(crate) use paths::Paths;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub engine: Engine,
    /// The top switches. The engines find them if none of these is in the subnet.
    pub roots: Vec<Guid>,
}

/// The engine in effect, which is never `auto`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub engine: Engine,
    pub reason: String,
}

/// An engine, applied to one graph.
pub(crate) struct Plan {
    pub choice: Choice,
    /// Multicast keeps to it under every engine.
    pub order: Order,
    pub paths: Paths,
    /// The switches at which multicast trees meet.
    pub tops: Vec<Switch>,
    /// Why the subnet is no fat tree, if it is none.
    objection: Option<&'static str>,
    tree: Option<(Levels, Lanes)>,
}

/// What the routes in the switches were made by.
#[derive(Clone, Copy)]
pub(crate) struct Precedent {
    engine: Engine,
    was_tree: bool,
    first: Option<Switch>,
}

impl Plan {
    /// Keeps to the order and the choice of `before` where it can, since its routes are in the switches.
    pub(crate) fn new(
        graph: &Graph,
        topology: &Topology,
        options: &Options,
        before: Option<Precedent>,
    ) -> Self {
        let mut roots = graph.switches.clone();
        roots.retain(|&switch| options.roots.contains(&topology[graph.nodes[switch]].guid));
        let levels =
            if roots.is_empty() { Levels::find(graph) } else { Levels::under(graph, &roots) };
        let objection = levels.objection(graph);
        let levels =
            if objection.is_some() && roots.is_empty() { Levels::flat(graph) } else { levels };

        let mut starts =
            if objection.is_none() { hubs(graph, &levels) } else { centres(graph, &levels) };
        if let Some(before) = before.filter(|before| before.was_tree == objection.is_none()) {
            let level = starts.first().map(|&start| levels.of(start));
            starts.sort_by_key(|&start| {
                Some(start) != before.first || Some(levels.of(start)) != level
            });
        }
        let order = Order::new(graph, &levels, &starts);
        let mut tops = order.switches.clone();
        tops.retain(|&switch| levels.of(switch) == levels.top());
        if objection.is_some() {
            tops.truncate(1);
        }

        let choice = choose(options.engine, objection, &levels, tops.len());
        let paths = Paths::new(graph, (choice.engine != Engine::Minhop).then_some(&order));
        let lanes = (choice.engine == Engine::Ftree).then(|| Lanes::new(graph, &levels));
        let mut plan =
            Self { choice, order, paths, tops, objection, tree: Some(levels).zip(lanes) };
        if options.engine == Engine::Auto && plan.choice.engine == Engine::Minhop {
            let loops = match before.map(|before| before.engine) {
                Some(engine @ (Engine::Minhop | Engine::Updn)) => engine == Engine::Updn,
                _ => plan.route(graph).1.turns.sort(graph).is_err(),
            };
            if loops {
                plan.rule_out_loops(graph);
            }
        }
        plan
    }

    pub(crate) fn into_precedent(self) -> Precedent {
        let first = self.order.switches.first().copied();
        Precedent { engine: self.choice.engine, was_tree: self.objection.is_none(), first }
    }

    /// Goes from the shortest paths that `auto` tries to those that keep to the order.
    pub(crate) fn rule_out_loops(&mut self, graph: &Graph) {
        if let (Engine::Minhop, Some(objection)) = (self.choice.engine, self.objection) {
            let reason = format!("{}, and shortest paths make a credit loop", no_tree(objection));
            self.choice = Choice { engine: Engine::Updn, reason };
            self.paths = Paths::new(graph, Some(&self.order));
        }
    }

    pub(crate) fn is_intact_tree(&self) -> bool {
        self.tree.as_ref().is_some_and(|(_, lanes)| lanes.is_intact)
    }

    /// The entries that do not depend on load.
    pub(crate) fn pattern(&self, graph: &Graph) -> Tables {
        let mut tables = Tables::default();
        graph.grow(&mut tables);
        if let Some((levels, lanes)) = &self.tree {
            lanes.fill(graph, levels, &self.paths, &mut tables);
        }
        for target in &graph.targets {
            graph.set(&mut tables, target.switch, target.lid, target.port);
        }
        tables
    }

    /// The engine's own tables, their traffic, and whether every route was seen to arrive.
    pub(crate) fn route(&self, graph: &Graph) -> (Tables, Traffic, bool) {
        let (mut tables, mut traffic) = (self.pattern(graph), Traffic::new(graph));
        let open = traffic.survey(graph, &tables, &graph.targets);
        let complete = Mender::new(graph, &self.paths, &mut traffic).mend(&mut tables, &open);
        (tables, traffic, complete)
    }
}

fn choose(asked: Engine, objection: Option<&str>, levels: &Levels, tops: usize) -> Choice {
    let (engine, reason) = match (asked, objection) {
        (Engine::Minhop | Engine::Updn, _) => (asked, "it was asked for".to_owned()),
        (Engine::Auto | Engine::Ftree, None) => {
            let levels = text::count(levels.top() as usize + 1, "level");
            let roots = text::count(tops, "root");
            (Engine::Ftree, format!("the subnet is a fat tree with {levels} and {roots}"))
        }
        (Engine::Ftree, Some(objection)) => {
            (Engine::Updn, format!("ftree was asked for, but {}", no_tree(objection)))
        }
        (Engine::Auto, Some(objection)) => (
            Engine::Minhop,
            format!("{}, and shortest paths make no credit loop", no_tree(objection)),
        ),
    };
    Choice { engine, reason }
}

fn no_tree(objection: &str) -> String {
    format!("the subnet is not a fat tree ({objection})")
}

/// The switches, beginning with the leaves that have the most spines.
fn hubs(graph: &Graph, levels: &Levels) -> Vec<Switch> {
    let mut switches = graph.switches.clone();
    switches.sort_by_cached_key(|&switch| {
        let spines = graph.neighbours(switch).filter(|&far| levels.of(far) == 1).count();
        (levels.of(switch) != 0, Reverse(spines))
    });
    switches
}

/// The switches, beginning with the highest and then with those nearest to the adapters.
fn centres(graph: &Graph, levels: &Levels) -> Vec<Switch> {
    let shortest = Paths::new(graph, None);
    let mut switches = graph.switches.clone();
    switches.sort_by_cached_key(|&switch| {
        let hops = |to| u64::from(shortest.distance(switch, to)) * u64::from(graph.adapters[to]);
        (Reverse(levels.of(switch)), graph.sources().map(hops).sum::<u64>())
    });
    switches
}
