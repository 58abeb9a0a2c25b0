//! The links by which each switch may send towards each other switch.
//!
//! One breadth-first search serves all destinations at once, with a bit for each.

use super::order::Order;
use crate::graph::{Graph, Link, Switch};

/// A set of destination switches in each row.
#[derive(Clone)]
struct Sets {
    words: usize,
    bits: Vec<u64>,
}

impl Sets {
    fn new(graph: &Graph, rows: usize) -> Self {
        let words = graph.nodes.len().div_ceil(64);
        Self { words, bits: vec![0; rows * words] }
    }

    fn row(&self, row: usize) -> &[u64] {
        &self.bits[row * self.words..][..self.words]
    }

    fn row_mut(&mut self, row: usize) -> &mut [u64] {
        &mut self.bits[row * self.words..][..self.words]
    }
}

fn unite(set: &mut [u64], other: &[u64]) {
    set.iter_mut().zip(other).for_each(|(word, other)| *word |= other);
}

fn members(index: usize, word: u64) -> impl Iterator<Item = Switch> {
    let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
    let bits = rests.take_while(|&rest| rest != 0).map(u64::trailing_zeros);
    bits.map(move |bit| Switch::new(index * 64 + bit as usize))
}

/// Any choice among these links gives routes that arrive and keep to the order.
pub(crate) struct Paths {
    /// By link.
    leads: Sets,
    /// By switch, then by destination. Zero between parts.
    distances: Vec<Vec<u16>>,
}

impl Paths {
    /// The shortest paths that keep to `order`, or without one the shortest of all.
    pub(crate) fn new(graph: &Graph, order: Option<&Order>) -> Self {
        let leads = Sets::new(graph, graph.ends.len());
        let mut paths = Self { leads, distances: graph.per_switch(graph.per_switch(0)) };
        paths.search(graph, order);
        if let Some(order) = order {
            paths.keep_descending(graph, order);
        }
        paths
    }

    fn search(&mut self, graph: &Graph, order: Option<&Order>) {
        let mut reached = Sets::new(graph, graph.nodes.len());
        for switch in graph.switches.iter().map(|switch| switch.index()) {
            reached.row_mut(switch)[switch / 64] = 1 << (switch % 64);
        }
        // What each switch reached in the last round: at all, and by going down all the way.
        let mut last = [reached.clone(), reached.clone()];
        let mut fresh = last.clone();
        for distance in 1.. {
            fresh.iter_mut().for_each(|sets| sets.bits.fill(0));
            for &switch in &graph.switches {
                let row = switch.index();
                let known = reached.row(row);
                if known.iter().map(|w| w.count_ones()).sum::<u32>() == graph.switches.len() as u32
                {
                    continue;
                }
                for &link in &graph.links[switch] {
                    let ends = graph.ends[link];
                    let down = usize::from(order.is_some_and(|order| order.descends(ends)));
                    let offered = last[down].row(ends.far.index()).iter().zip(known);
                    let sets = self.leads.row_mut(link.index()).iter_mut();
                    for ((leads, fresh), (offered, known)) in
                        sets.zip(fresh[down].row_mut(row)).zip(offered)
                    {
                        *leads |= offered & !known;
                        *fresh |= offered & !known;
                    }
                }
                let [any, down] = &mut fresh;
                unite(any.row_mut(row), down.row(row));
                unite(reached.row_mut(row), any.row(row));
                for (index, &word) in any.row(row).iter().enumerate() {
                    members(index, word).for_each(|to| self.distances[switch][to] = distance);
                }
            }
            if fresh[0].bits.iter().all(|&word| word == 0) {
                break;
            }
            std::mem::swap(&mut last, &mut fresh);
        }
    }

    /// A switch has one entry for a LID, wherever the packet came from. So one that is entered from
    /// above must not go up. It gives up its ways up only if the switch above has no other way.
    fn keep_descending(&mut self, graph: &Graph, order: &Order) {
        let mut climbing = Sets::new(graph, graph.nodes.len());
        let links = |switch: Switch, down| {
            let all = graph.links[switch].iter().copied();
            all.filter(move |&link| order.descends(graph.ends[link]) == down)
        };
        for &switch in &order.switches {
            for link in links(switch, false) {
                unite(climbing.row_mut(switch.index()), self.leads.row(link.index()));
            }
        }
        for &switch in &order.switches {
            let mut served = climbing.row(switch.index()).to_vec();
            for link in links(switch, false) {
                let leads = self.leads.row_mut(link.index());
                leads.iter_mut().zip(&served).for_each(|(leads, allowed)| *leads &= allowed);
            }
            for link in links(switch, true) {
                let below = climbing.row(graph.far(link).index());
                let sets = served.iter_mut().zip(self.leads.row(link.index())).zip(below);
                sets.for_each(|((served, leads), climbing)| *served |= leads & !climbing);
            }
            for link in links(switch, true) {
                let below = climbing.row_mut(graph.far(link).index());
                let sets = served.iter_mut().zip(self.leads.row_mut(link.index())).zip(below);
                for ((served, leads), climbing) in sets {
                    *leads &= !(*climbing & *served);
                    *climbing &= !*leads;
                    *served |= *leads;
                }
            }
        }
    }

    pub(crate) fn leads(&self, link: Link, to: Switch) -> bool {
        self.leads.row(link.index())[to.index() / 64] >> (to.index() % 64) & 1 == 1
    }

    pub(crate) fn distance(&self, from: Switch, to: Switch) -> u16 {
        self.distances[from][to]
    }

    /// For each destination, the first of the bundles of `switch` that leads there.
    pub(crate) fn first_bundles<'a>(&self, graph: &'a Graph, switch: Switch) -> Vec<&'a [Link]> {
        let mut first = graph.per_switch(&[][..]);
        let mut served = vec![0; self.leads.words];
        for bundle in graph.bundles(switch) {
            for (index, &word) in self.leads.row(bundle[0].index()).iter().enumerate() {
                members(index, word & !served[index]).for_each(|to| first[to] = bundle);
                served[index] |= word;
            }
        }
        first
    }
}
