//! Orders the writes from one set of tables to the next, so that no state between them has a
//! forwarding loop or a credit loop.
//!
//! An entry changes only after those further along its new route. A packet then follows old entries
//! and after them new ones, never old ones again. If old and new routes together could deadlock, the
//! entries that change are cleared first instead.

use railsight_model::ib::{Block, NodeId, PortNumber, Table, Tables};

use crate::graph::{Graph, Link, Switch, Target};
use crate::trace::Trace;
use crate::turns::{Turn, Turns};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub switch: NodeId,
    pub block: u16,
    pub ports: Block,
}

type Wave = u16;

/// The targets that have another entry in `new` than in `old`, where the old one names a link that `counts`.
pub(crate) fn differing(
    graph: &Graph,
    old: &Tables,
    new: &Tables,
    counts: impl Fn(Link) -> bool,
) -> Vec<Target> {
    let mut differs = vec![[false; Table::BLOCK_LIDS]; Table::blocks_for(graph.top_lid())];
    for &switch in &graph.switches {
        let node = graph.nodes[switch];
        let blocks = old.of(node).blocks().iter().zip(new.of(node).blocks());
        for ((old, new), differs) in blocks.zip(&mut differs).filter(|((old, new), _)| old != new) {
            for ((&old, &new), differs) in old.iter().zip(new).zip(differs) {
                *differs |= old != new && counts(graph.link(switch, PortNumber(old)));
            }
        }
    }
    let differs = differs.as_flattened();
    graph.targets.iter().copied().filter(|target| differs[target.lid.index()]).collect()
}

pub(crate) struct Transition<'a> {
    graph: &'a Graph,
    old: &'a Tables,
    new: &'a Tables,
    /// A LID whose changing entries all led nowhere is not among these: any order is safe for it.
    rerouted: Vec<Target>,
}

impl<'a> Transition<'a> {
    pub(crate) fn new(graph: &'a Graph, old: &'a Tables, new: &'a Tables) -> Self {
        let rerouted = differing(graph, old, new, |link| graph.far(link) != Switch::NOWHERE);
        Self { graph, old, new, rerouted }
    }

    /// Whether the new routes, which have `turns`, make no credit loop even together with the old
    /// ones and with those that begin as old and end as new.
    pub(crate) fn is_seamless(&self, turns: &mut Turns) -> bool {
        let graph = self.graph;
        let mut passing = Vec::new();
        let mut add = |from: Link, to: Link| {
            if graph.far(to) != Switch::NOWHERE && *turns.count(graph, Turn { from, to }) == 0 {
                *turns.count(graph, Turn { from, to }) = 1;
                passing.push(Turn { from, to });
            }
        };
        let (mut old, mut new) = (Trace::new(graph), Trace::new(graph));
        for target in self.rerouted.iter().filter(|target| target.is_adapter()) {
            old.follow(graph, self.old, target);
            new.follow(graph, self.new, target);
            let (mut seen_old, mut seen_new) = (graph.per_switch(false), graph.per_switch(false));
            for mut at in graph.sources().filter(|&source| new.arrives(source)) {
                while at != Switch::NOWHERE && !std::mem::replace(&mut seen_old[at], true) {
                    for on in
                        new.path(at).take_while(|&on| !std::mem::replace(&mut seen_new[on], true))
                    {
                        add(new.out[on], new.out[new.next[on]]);
                    }
                    let next = old.next[at];
                    if next != Switch::NOWHERE {
                        add(old.out[at], old.out[next]);
                        add(old.out[at], new.out[next]);
                    }
                    at = next;
                }
            }
        }
        let is_seamless = turns.sort(graph).is_ok();
        for turn in passing {
            *turns.count(graph, turn) = 0;
        }
        is_seamless
    }

    /// The waves, and the number of entries that move. With `drain`, the first wave clears the
    /// entries for adapters that change, and the second sets them.
    pub(crate) fn waves(&self, drain: bool) -> (Vec<Vec<Write>>, usize) {
        let graph = self.graph;
        let schedule = self.schedule(drain);
        let mut drained = vec![[false; Table::BLOCK_LIDS]; Table::blocks_for(graph.top_lid())];
        for target in graph.targets.iter().filter(|target| drain && target.is_adapter()) {
            drained.as_flattened_mut()[target.lid.index()] = true;
        }
        let (mut waves, mut moved) = (vec![Vec::new()], 0);
        for &switch in &graph.switches {
            let node = graph.nodes[switch];
            let mut due = &schedule[switch][..];
            for (index, new) in self.new.of(node).blocks().iter().enumerate() {
                let held = self.old.of(node).blocks().get(index);
                if held == Some(new) {
                    continue;
                }
                let mut write = |wave: Wave, ports| {
                    waves.resize_with(waves.len().max(usize::from(wave) + 1), Vec::new);
                    waves[usize::from(wave)].push(Write {
                        switch: node,
                        block: index as u16,
                        ports,
                    });
                };
                let old = held.unwrap_or(&Table::EMPTY_BLOCK);
                let moves =
                    |(&old, &new): (&u8, &u8)| old != new && old.max(new) != PortNumber::NO_ROUTE.0;
                moved +=
                    held.map_or(0, |old| old.iter().zip(new).filter(|&pair| moves(pair)).count());

                let late;
                (late, due) =
                    due.split_at(due.partition_point(|entry| usize::from(entry.block) <= index));
                let mut ports = *new;
                for at in late.iter().map(|entry| usize::from(entry.offset)) {
                    ports[at] = if drained[index][at] { PortNumber::NO_ROUTE.0 } else { old[at] };
                }
                if held != Some(&ports) {
                    write(0, ports);
                }
                for entries in late.chunk_by(|a, b| a.wave == b.wave) {
                    entries
                        .iter()
                        .map(|entry| usize::from(entry.offset))
                        .for_each(|at| ports[at] = new[at]);
                    write(entries[0].wave, ports);
                }
            }
        }
        waves.retain(|wave| !wave.is_empty());
        (waves, moved)
    }

    /// For each switch, the entries that must wait for a later wave than the first.
    fn schedule(&self, drain: bool) -> Vec<Vec<LateEntry>> {
        let graph = self.graph;
        let mut schedule = graph.per_switch(Vec::new());
        let mut trace = Trace::new(graph);
        // The first wave in which a switch's new route has no old entry that leads on, and the first
        // in which it is all written.
        let mut ready: Vec<(Wave, Wave)> = graph.per_switch((0, 0));
        for target in if drain { &graph.targets } else { &self.rerouted } {
            trace.follow(graph, self.new, target);
            for &switch in &trace.arriving {
                let (safe, complete) = ready[trace.next[switch]];
                let old = graph.entry(self.old, switch, target.lid);
                if old == graph.ends[trace.out[switch]].port {
                    ready[switch] = (safe, complete);
                    continue;
                }
                // An entry that leads on may be in use, and waits until its new route works.
                let leads_on = graph.far(graph.link(switch, old)) != Switch::NOWHERE;
                let wave = match (drain && target.is_adapter(), leads_on) {
                    (true, _) => 1,
                    (false, true) => complete,
                    (false, false) => safe,
                };
                ready[switch] = (if leads_on { wave + 1 } else { safe }, complete.max(wave + 1));
                if wave > 0 {
                    let block = (target.lid.index() / Table::BLOCK_LIDS) as u16;
                    let offset = (target.lid.index() % Table::BLOCK_LIDS) as u8;
                    schedule[switch].push(LateEntry { block, wave, offset });
                }
            }
        }
        schedule.iter_mut().for_each(|entries| entries.sort_unstable());
        schedule
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LateEntry {
    block: u16,
    wave: Wave,
    offset: u8,
}
