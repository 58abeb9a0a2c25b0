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

/// The links from one switch to another, which all lead to the same destinations.
#[derive(Clone, Copy)]
struct Bundle {
    row: usize,
    far: usize,
    descends: bool,
}

/// Any choice among these links gives routes that arrive and keep to the order.
pub(crate) struct Paths {
    /// By bundle. The first row is empty, for ports that lead to no other switch.
    leads: Sets,
    /// Each link's row in `leads`.
    rows: Vec<u32>,
    /// By switch, then by destination. Zero between parts.
    distances: Vec<Vec<u16>>,
}

impl Paths {
    /// The shortest paths that keep to `order`, or without one the shortest of all.
    pub(crate) fn new(graph: &Graph, order: Option<&Order>) -> Self {
        let (mut bundles, mut rows) = (graph.per_switch(Vec::new()), vec![0; graph.ends.len()]);
        let mut row = 0;
        for &switch in &graph.switches {
            for links in graph.bundles(switch) {
                row += 1;
                links.iter().for_each(|&link| rows[link] = row as u32);
                let ends = graph.ends[links[0]];
                let descends = order.is_some_and(|order| order.descends(ends));
                bundles[switch].push(Bundle { row, far: ends.far.index(), descends });
            }
        }
        let distances = graph.per_switch(graph.per_switch(0));
        let mut paths = Self { leads: Sets::new(graph, row + 1), rows, distances };
        paths.search(graph, &bundles);
        if let Some(order) = order {
            paths.keep_descending(graph, order, &bundles);
        }
        paths
    }

    fn search(&mut self, graph: &Graph, bundles: &[Vec<Bundle>]) {
        let mut reached = Sets::new(graph, graph.nodes.len());
        let mut searching: Vec<_> = graph.switches.iter().map(|switch| switch.index()).collect();
        for &switch in &searching {
            reached.row_mut(switch)[switch / 64] = 1 << (switch % 64);
        }
        // What each switch reached in the last round: at all, and by going down all the way.
        let mut last = [reached.clone(), reached.clone()];
        let (mut fresh, mut distance) = (last.clone(), 0);
        while !searching.is_empty() {
            distance += 1;
            fresh.iter_mut().for_each(|sets| sets.bits.fill(0));
            for &switch in &searching {
                let known = reached.row(switch);
                for bundle in &bundles[switch] {
                    let way = usize::from(bundle.descends);
                    let offered = last[way].row(bundle.far).iter().zip(known);
                    let sets =
                        self.leads.row_mut(bundle.row).iter_mut().zip(fresh[way].row_mut(switch));
                    for ((leads, fresh), (offered, known)) in sets.zip(offered) {
                        *leads |= offered & !known;
                        *fresh |= offered & !known;
                    }
                }
                let [any, down] = &mut fresh;
                unite(any.row_mut(switch), down.row(switch));
                unite(reached.row_mut(switch), any.row(switch));
                let distances = &mut self.distances[switch];
                for (index, &word) in any.row(switch).iter().enumerate() {
                    members(index, word).for_each(|to| distances[to] = distance);
                }
            }
            let progress = fresh[0].bits.iter().any(|&word| word != 0);
            let size = |switch| reached.row(switch).iter().map(|w| w.count_ones()).sum::<u32>();
            searching.retain(|&switch| progress && (size(switch) as usize) < graph.switches.len());
            std::mem::swap(&mut last, &mut fresh);
        }
    }

    /// A switch has one entry for a LID, wherever the packet came from. So one that is entered from
    /// above must not go up. It gives up its ways up only if the switch above has no other way.
    fn keep_descending(&mut self, graph: &Graph, order: &Order, bundles: &[Vec<Bundle>]) {
        let mut climbing = Sets::new(graph, graph.nodes.len());
        let going =
            |switch: usize, down| bundles[switch].iter().filter(move |b| b.descends == down);
        for switch in 0..bundles.len() {
            for up in going(switch, false) {
                unite(climbing.row_mut(switch), self.leads.row(up.row));
            }
        }
        for switch in order.switches.iter().map(|switch| switch.index()) {
            let mut served = climbing.row(switch).to_vec();
            for up in going(switch, false) {
                let leads = self.leads.row_mut(up.row);
                leads.iter_mut().zip(&served).for_each(|(leads, allowed)| *leads &= allowed);
            }
            for down in going(switch, true) {
                let sets =
                    served.iter_mut().zip(self.leads.row(down.row)).zip(climbing.row(down.far));
                sets.for_each(|((served, leads), climbing)| *served |= leads & !climbing);
            }
            for down in going(switch, true) {
                let sets = served.iter_mut().zip(self.leads.row_mut(down.row));
                for ((served, leads), climbing) in sets.zip(climbing.row_mut(down.far)) {
                    *leads &= !(*climbing & *served);
                    *climbing &= !*leads;
                    *served |= *leads;
                }
            }
        }
    }

    fn destinations(&self, link: Link) -> &[u64] {
        self.leads.row(self.rows[link] as usize)
    }

    pub(crate) fn leads(&self, link: Link, to: Switch) -> bool {
        let word = self.leads.bits[self.rows[link] as usize * self.leads.words + to.index() / 64];
        word >> (to.index() % 64) & 1 == 1
    }

    pub(crate) fn distance(&self, from: Switch, to: Switch) -> u16 {
        self.distances[from][to]
    }

    /// For each destination, the first of the bundles of `switch` that leads there.
    pub(crate) fn first_bundles<'a>(&self, graph: &'a Graph, switch: Switch) -> Vec<&'a [Link]> {
        let mut first = graph.per_switch(&[][..]);
        let mut served = vec![0; self.leads.words];
        for bundle in graph.bundles(switch) {
            for (index, &word) in self.destinations(bundle[0]).iter().enumerate() {
                members(index, word & !served[index]).for_each(|to| first[to] = bundle);
                served[index] |= word;
            }
        }
        first
    }

    /// Tells the destinations to which every one of `links` leads.
    pub(crate) fn all_lead(&self, links: impl Iterator<Item = Link>) -> impl Fn(Switch) -> bool {
        let mut common = vec![u64::MAX; self.leads.words];
        for link in links {
            common.iter_mut().zip(self.destinations(link)).for_each(|(word, other)| *word &= other);
        }
        move |to| common[to.index() / 64] >> (to.index() % 64) & 1 == 1
    }
}
