//! Follows the routes to one LID from every switch.

use railsight_model::ib::Tables;

use crate::graph::{Graph, Link, Switch, Target};

/// One LID's routes. Made once and filled again for each LID.
pub(crate) struct Trace {
    /// The link that each switch's entry names.
    pub out: Vec<Link>,
    pub next: Vec<Switch>,
    /// The links left to cross, or [`Self::BROKEN`].
    pub hops: Vec<u16>,
    /// The switches whose route arrives, each after the next on its route.
    pub arriving: Vec<Switch>,
    /// The order in which to look at the switches. That of the last LID mostly suits the next.
    agenda: Vec<Switch>,
}

impl Trace {
    pub(crate) const BROKEN: u16 = u16::MAX;
    const UNSEEN: u16 = u16::MAX - 1;

    pub(crate) fn new(graph: &Graph) -> Self {
        Self {
            out: graph.per_switch(Link::default()),
            next: graph.per_switch(Switch::NOWHERE),
            hops: graph.per_switch(Self::BROKEN),
            arriving: Vec::new(),
            agenda: graph.switches.clone(),
        }
    }

    pub(crate) fn follow(&mut self, graph: &Graph, tables: &Tables, target: &Target) {
        let steps = self.out.iter_mut().zip(&mut self.next);
        for ((out, next), link) in steps.zip(graph.column(tables, target.lid)) {
            (*out, *next) = (link, graph.far(link));
        }
        if self.arriving.len() == self.agenda.len() {
            std::mem::swap(&mut self.arriving, &mut self.agenda);
        }
        self.arriving.resize(self.agenda.len(), Switch::NOWHERE);
        let (next, arriving) = (&self.next[..], &mut self.arriving[..]);
        let hops = &mut self.hops[..next.len()];
        hops.fill(Self::UNSEEN);
        hops[Switch::NOWHERE.index()] = Self::BROKEN;
        let mut count = 0;
        if graph.entry(tables, target.switch, target.lid) == target.port {
            (hops[target.switch.index()], arriving[0], count) = (0, target.switch, 1);
        }
        for &start in &self.agenda {
            if hops[start.index()] != Self::UNSEEN {
                continue;
            }
            let onward = hops[next[start.index()].index()];
            if onward < Self::UNSEEN {
                (hops[start.index()], arriving[count]) = (onward + 1, start);
                count += 1;
            } else {
                count += Self::walk(start, next, hops, &mut arriving[count..]);
            }
        }
        self.arriving.truncate(count);
    }

    /// Goes on to a switch that has been seen. Returns how many it has put in `arriving`.
    fn walk(start: Switch, next: &[Switch], hops: &mut [u16], arriving: &mut [Switch]) -> usize {
        let (mut at, mut count) = (start, 0);
        // Marked on the way, so that a forwarding loop ends at a broken switch.
        while hops[at.index()] == Self::UNSEEN {
            (hops[at.index()], arriving[count]) = (Self::BROKEN, at);
            (at, count) = (next[at.index()], count + 1);
        }
        let rest = hops[at.index()];
        if rest == Self::BROKEN {
            return 0;
        }
        arriving[..count].reverse();
        for (switch, distance) in arriving[..count].iter().zip(rest + 1..) {
            hops[switch.index()] = distance;
        }
        count
    }

    pub(crate) fn arrives(&self, switch: Switch) -> bool {
        self.hops[switch] != Self::BROKEN
    }

    /// The switches that could reach `target`, and do not.
    pub(crate) fn broken(&self, graph: &Graph, target: &Target) -> impl Iterator<Item = Switch> {
        let all_arrive = self.arriving.len() == graph.switches.len();
        let suspects = graph.part_of(target.switch).take(if all_arrive { 0 } else { usize::MAX });
        suspects.filter(|&switch| !self.arrives(switch))
    }

    pub(crate) fn is_whole(&self, graph: &Graph, target: &Target) -> bool {
        self.broken(graph, target).next().is_none()
    }

    /// The switches that send on a packet from `start`, whose route arrives. The last, which delivers it, is left out.
    pub(crate) fn path(&self, start: Switch) -> impl Iterator<Item = Switch> {
        std::iter::successors(Some(start), |&at| Some(self.next[at])).take(self.hops[start].into())
    }

    /// Gives a broken switch the route through `link`, whose far end arrives.
    pub(crate) fn join(&mut self, graph: &Graph, link: Link) {
        let ends = graph.ends[link];
        (self.out[ends.near], self.next[ends.near]) = (link, ends.far);
        self.hops[ends.near] = self.hops[ends.far] + 1;
        self.arriving.push(ends.near);
    }

    /// The number of adapters whose route passes each switch and arrives.
    pub(crate) fn count_flows(&self, graph: &Graph, flows: &mut Vec<u32>) {
        flows.clone_from(&graph.adapters);
        for &switch in self.arriving.iter().skip(1).rev() {
            let flow = flows[switch];
            flows[self.next[switch]] += flow;
        }
    }
}
