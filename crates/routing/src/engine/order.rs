//! The order of the switches. A route goes up it and then down, never down and then up, so routes
//! cannot wait for each other in a circle. Every switch but the first of its part has a neighbour
//! above it, so there is always such a route.
//!
//! A tree's own levels would leave no route from one spine to another. So the order begins at a
//! leaf, the hub, and a switch is followed at once by its ancestors. A spine then has one leaf above
//! it, through which it reaches the other spines, and every route that climbs the tree and then
//! descends still keeps to the order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::levels::Levels;
use crate::graph::{Ends, Graph, Switch};

pub(crate) struct Order {
    /// From the top down.
    pub switches: Vec<Switch>,
    place: Vec<usize>,
}

impl Order {
    /// Each part begins with its switch that comes first in `starts`, which has all the switches.
    pub(crate) fn new(graph: &Graph, levels: &Levels, starts: &[Switch]) -> Self {
        let mut order = Self { switches: Vec::new(), place: graph.per_switch(usize::MAX) };
        let mut offered = graph.per_switch(false);
        let mut frontier = BinaryHeap::new();
        for &start in starts {
            frontier.push((0, Reverse((0, 0)), start));
            while let Some((_, _, highest)) = frontier.pop() {
                let mut done = order.switches.len();
                order.append(highest);
                while let Some(&switch) = order.switches.get(done) {
                    done += 1;
                    for far in graph.neighbours(switch) {
                        if levels.of(far) > levels.of(switch) {
                            order.append(far);
                        } else if !std::mem::replace(&mut offered[far], true) {
                            frontier.push((levels.of(far), Reverse((done, graph.rank[far])), far));
                        }
                    }
                }
            }
        }
        order
    }

    fn append(&mut self, switch: Switch) {
        if self.place[switch] == usize::MAX {
            self.place[switch] = self.switches.len();
            self.switches.push(switch);
        }
    }

    pub(crate) fn descends(&self, ends: Ends) -> bool {
        self.place[ends.far] > self.place[ends.near]
    }
}
