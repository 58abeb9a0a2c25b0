//! Which links wait for which: a route that enters a switch by one link and leaves by another holds
//! the first one's buffer until the second has credit. A cycle of such turns is a credit loop.

use std::collections::VecDeque;

use crate::graph::{Graph, Link};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Turn {
    pub from: Link,
    pub to: Link,
}

/// The number of LIDs whose routes take each turn.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Turns {
    /// Where the turns into each link begin. They are in the order of the port of entry.
    row: Vec<u32>,
    counts: Vec<u16>,
}

impl Turns {
    pub(crate) fn new(graph: &Graph) -> Self {
        let mut total = 0;
        let mut next_row = |width| {
            total += width;
            (total - width) as u32
        };
        let row = graph.ends.iter().map(|ends| next_row(graph.width(ends.near))).collect();
        Self { row, counts: vec![0; total] }
    }

    pub(crate) fn count(&mut self, graph: &Graph, turn: Turn) -> &mut u16 {
        &mut self.counts[self.row[turn.to] as usize + graph.ends[turn.from].far_port.index()]
    }

    /// The links into the near end of `link`, each with the count of its turn into `link`.
    fn turns_into<'a>(&'a self, graph: &'a Graph, link: Link) -> (&'a [Link], &'a [u16]) {
        let entering = graph.entering(graph.ends[link].near);
        (entering, &self.counts[self.row[link] as usize..][..entering.len()])
    }

    /// Proves that there is no credit loop, or gives one in the order in which packets travel it.
    pub(crate) fn sort(&self, graph: &Graph) -> Result<Depths, Vec<Link>> {
        const UNSEEN: i32 = -1;
        const OPEN: i32 = -2;
        let mut depths = vec![UNSEEN; graph.ends.len()];
        // Each open link, the port at which its search goes on, and its depth so far.
        let mut open: Vec<(Link, usize, i32)> = Vec::new();
        for &start in graph.switches.iter().flat_map(|&switch| &graph.links[switch]) {
            if depths[start] == UNSEEN {
                open.push((start, 0, 0));
            }
            while let Some((link, resume, mut depth)) = open.pop() {
                depths[link] = OPEN;
                let (entering, counts) = self.turns_into(graph, link);
                let mut turns = entering[resume..].iter().zip(&counts[resume..]);
                let unsorted = turns.position(|(&earlier, &count)| {
                    count != 0 && {
                        depth = depth.max(depths[earlier] + 1);
                        depths[earlier] < 0
                    }
                });
                let Some(port) = unsorted.map(|skipped| resume + skipped) else {
                    depths[link] = depth;
                    continue;
                };
                let earlier = entering[port];
                open.push((link, port, depth));
                if depths[earlier] == OPEN {
                    let cycle = open.iter().map(|step| step.0).skip_while(|&step| step != earlier);
                    return Err(cycle.collect::<Vec<_>>().into_iter().rev().collect());
                }
                open.push((earlier, 0, 0));
            }
        }
        Ok(Depths(depths))
    }
}

/// A number for each link that every turn increases.
pub(crate) struct Depths(Vec<i32>);

impl Depths {
    /// Makes room for one more turn, unless it would close a loop.
    pub(crate) fn admit(&mut self, graph: &Graph, turns: &Turns, turn: Turn) -> bool {
        let depths = &mut self.0;
        let mut lowered = Vec::new();
        let mut pending = VecDeque::from([(turn.from, depths[turn.to])]);
        while let Some((link, limit)) = pending.pop_front() {
            if depths[link] < limit {
                continue;
            }
            if link == turn.to {
                for (link, depth) in lowered.into_iter().rev() {
                    depths[link] = depth;
                }
                return false;
            }
            lowered.push((link, depths[link]));
            depths[link] = limit - 1;
            let (entering, counts) = turns.turns_into(graph, link);
            let waiting = entering.iter().zip(counts).filter(|(_, count)| **count != 0);
            pending.extend(waiting.map(|(&earlier, _)| (earlier, limit - 1)));
        }
        true
    }
}
