//! Finds the levels of a fat tree, however damaged or uneven.

use std::cmp::Reverse;
use std::collections::VecDeque;

use crate::graph::{Ends, Graph, Switch};

/// Leaves are at 0 and their spines at 1. What hangs below a leaf is negative.
pub(crate) type Level = i32;

const UNPLACED: Level = Level::MIN / 2;

pub(crate) struct Levels(Vec<Level>);

impl Levels {
    /// Every switch on one level.
    pub(crate) fn flat(graph: &Graph) -> Self {
        Self(graph.per_switch(0))
    }

    /// Builds upwards from the switches that are surely leaves.
    pub(crate) fn find(graph: &Graph) -> Self {
        let mut levels = Self(graph.per_switch(UNPLACED));
        let mut row = levels.place_leaves(graph);
        // The leaves under each switch, one bit each.
        let mut below = graph.per_switch(vec![0_u64; row.len().div_ceil(64)]);
        for (bit, &leaf) in row.iter().enumerate() {
            below[leaf][bit / 64] = 1 << (bit % 64);
        }
        let mut level = 0;
        while !row.is_empty() {
            row.clear();
            for &switch in graph.switches.iter().filter(|&&switch| levels.of(switch) == UNPLACED) {
                let children = graph.neighbours(switch).filter(|&far| levels.of(far) == level);
                let children: Vec<_> = children.map(|child| &below[child]).collect();
                // An empty leaf is beyond the spines just as a core is, but it joins nothing new.
                if !children.is_empty() && (level == 0 || has_disjoint(&children)) {
                    let word = |index| children.iter().fold(0, |all, set| all | set[index]);
                    below[switch] = (0..children[0].len()).map(word).collect();
                    row.push(switch);
                }
            }
            level += 1;
            for &switch in &row {
                levels.0[switch] = level;
            }
        }
        levels.hang_the_rest(graph);
        levels
    }

    /// Counts downwards from `roots`. The level with the most adapters is that of the leaves.
    pub(crate) fn under(graph: &Graph, roots: &[Switch]) -> Self {
        let mut levels = Self(graph.per_switch(UNPLACED));
        for &root in roots {
            levels.0[root] = 0;
        }
        levels.hang_the_rest(graph);
        let mut adapters = graph.per_switch(0);
        for switch in graph.sources().filter(|&switch| levels.of(switch) != UNPLACED) {
            adapters[levels.of(switch).unsigned_abs() as usize] += graph.adapters[switch];
        }
        let depth = (0..adapters.len()).max_by_key(|&depth| (adapters[depth], Reverse(depth)));
        levels.0.iter_mut().for_each(|level| *level += depth.unwrap_or(0) as Level);
        levels
    }

    /// A leaf has over half the usual number of adapters, and is not mostly cabled to leaves.
    /// That passes over managers, storage and aggregation nodes higher up.
    fn place_leaves(&mut self, graph: &Graph) -> Vec<Switch> {
        let mut leaves: Vec<_> = graph.sources().collect();
        leaves.sort_by_key(|&switch| Reverse(graph.adapters[switch]));
        let (total, mut seen) = (graph.adapters.iter().sum::<u32>(), 0);
        let usual = leaves.iter().map(|&switch| graph.adapters[switch]).find(|count| {
            seen += count;
            2 * seen >= total
        });
        leaves.retain(|&switch| {
            let links = &graph.links[switch];
            let to_leaves = links.iter().filter(|&&link| self.of(graph.far(link)) == 0).count();
            let is_leaf = Some(2 * graph.adapters[switch]) > usual && 2 * to_leaves <= links.len();
            if is_leaf {
                self.0[switch] = 0;
            }
            is_leaf
        });
        leaves
    }

    /// Puts each switch that has no level one below its highest neighbour.
    fn hang_the_rest(&mut self, graph: &Graph) {
        let mut placed = graph.switches.clone();
        placed.retain(|&switch| self.of(switch) != UNPLACED);
        placed.sort_by_key(|&switch| Reverse(self.of(switch)));
        let mut pending = VecDeque::from(placed);
        while let Some(switch) = pending.pop_front() {
            for far in graph.neighbours(switch) {
                if self.of(far) == UNPLACED {
                    self.0[far] = self.of(switch) - 1;
                    pending.push_back(far);
                }
            }
        }
    }

    pub(crate) fn of(&self, switch: Switch) -> Level {
        self.0[switch]
    }

    pub(crate) fn top(&self) -> Level {
        self.0.iter().copied().max().unwrap_or(0)
    }

    /// Whether the link goes up by one level.
    pub(crate) fn climbs(&self, ends: Ends) -> bool {
        self.of(ends.far) == self.of(ends.near) + 1
    }

    /// Why this is no fat tree, if it is none.
    pub(crate) fn objection(&self, graph: &Graph) -> Option<&'static str> {
        let links = || graph.links.iter().flatten().map(|&link| graph.ends[link]);
        let sideways = links().filter(|ends| self.of(ends.near) == self.of(ends.far)).count();
        let leaves = graph.sources().filter(|&switch| self.of(switch) == 0);
        let on_leaves: u32 = leaves.map(|leaf| graph.adapters[leaf]).sum();
        if links().next().is_none() {
            Some("no cable joins two switches")
        } else if on_leaves == 0 {
            Some("no switch has adapters")
        } else if self.top() < 1 || 4 * sideways > links().count() {
            Some("too many cables join switches of one level")
        } else if 2 * on_leaves <= graph.adapters.iter().sum() {
            Some("the adapters are not on one level")
        } else {
            None
        }
    }
}

/// Whether some set has nothing in common with the largest.
fn has_disjoint(sets: &[&Vec<u64>]) -> bool {
    let size = |set: &&&Vec<u64>| set.iter().map(|word| word.count_ones()).sum::<u32>();
    sets.iter().max_by_key(size).is_some_and(|largest| {
        sets.iter().any(|set| set.iter().zip(*largest).all(|(a, b)| a & b == 0))
    })
}
