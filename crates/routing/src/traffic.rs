//! What the routes between adapters ask of each link and each turn.

use railsight_model::ib::Tables;

use crate::graph::{Graph, Target};
use crate::trace::Trace;
use crate::turns::{Turn, Turns};

/// Only routes that arrive count.
pub(crate) struct Traffic {
    /// The routes on each link.
    pub load: Vec<u32>,
    pub turns: Turns,
    flows: Vec<u32>,
}

impl Traffic {
    pub(crate) fn new(graph: &Graph) -> Self {
        Self { load: vec![0; graph.ends.len()], turns: Turns::new(graph), flows: Vec::new() }
    }

    /// Adds the routes to `targets`. Returns those that some switch could reach and does not, in their order.
    pub(crate) fn survey(
        &mut self,
        graph: &Graph,
        tables: &Tables,
        targets: &[Target],
    ) -> Vec<Target> {
        // Neighbouring LIDs share cache lines.
        let mut by_lid: Vec<_> = (0..targets.len()).collect();
        by_lid.sort_unstable_by_key(|&index| targets[index].lid);
        let mut trace = Trace::new(graph);
        by_lid.retain(|&index| {
            let target = &targets[index];
            trace.follow(graph, tables, target);
            if target.is_adapter() {
                self.add(graph, &trace);
            }
            !trace.is_whole(graph, target)
        });
        by_lid.sort_unstable();
        by_lid.into_iter().map(|index| targets[index]).collect()
    }

    /// Takes back what [`Self::survey`] added for `targets`.
    pub(crate) fn withdraw(&mut self, graph: &Graph, tables: &Tables, targets: &[Target]) {
        let mut trace = Trace::new(graph);
        for target in targets.iter().filter(|target| target.is_adapter()) {
            trace.follow(graph, tables, target);
            self.tally(graph, &trace, -1, -1);
        }
    }

    /// Whether a count from nothing gives the same, and finds no broken route.
    pub(crate) fn is_that_of(&self, graph: &Graph, tables: &Tables) -> bool {
        let mut recount = Self::new(graph);
        recount.survey(graph, tables, &graph.targets).is_empty()
            && (&recount.load, &recount.turns) == (&self.load, &self.turns)
    }

    pub(crate) fn add(&mut self, graph: &Graph, trace: &Trace) {
        self.tally(graph, trace, 1, 1);
    }

    pub(crate) fn add_turns_only(&mut self, graph: &Graph, trace: &Trace) {
        self.tally(graph, trace, 0, 1);
    }

    fn tally(&mut self, graph: &Graph, trace: &Trace, per_route: i32, per_turn: i16) {
        self.flows.clone_from(&graph.adapters);
        let (flows, load) = (&mut self.flows[..], &mut self.load[..]);
        let Some((&last, others)) = trace.arriving.split_first() else { return };
        for &switch in others.iter().rev() {
            let flow = flows[switch.index()];
            if flow == 0 {
                continue;
            }
            let (link, next) = (trace.out[switch], trace.next[switch]);
            flows[next.index()] += flow;
            load[link.index()] = load[link.index()].wrapping_add_signed(per_route * flow as i32);
            if next != last {
                let count = self.turns.count(graph, Turn { from: link, to: trace.out[next] });
                *count = count.wrapping_add_signed(per_turn);
            }
        }
    }
}
