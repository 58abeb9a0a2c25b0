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
    pending: Vec<Switch>,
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
            pending: Vec::new(),
        }
    }

    pub(crate) fn follow(&mut self, graph: &Graph, tables: &Tables, target: &Target) {
        for &switch in &graph.switches {
            let link = graph.link(switch, graph.entry(tables, switch, target.lid));
            (self.out[switch], self.next[switch]) = (link, graph.far(link));
        }
        self.arriving.clear();
        self.hops.fill(Self::UNSEEN);
        self.hops[Switch::NOWHERE] = Self::BROKEN;
        if graph.entry(tables, target.switch, target.lid) == target.port {
            self.hops[target.switch] = 0;
            self.arriving.push(target.switch);
        }
        for &start in &graph.switches {
            let mut at = start;
            // Marked on the way, so that a forwarding loop ends at a broken switch.
            while self.hops[at] == Self::UNSEEN {
                self.hops[at] = Self::BROKEN;
                self.pending.push(at);
                at = self.next[at];
            }
            let mut hops = self.hops[at];
            if hops == Self::BROKEN {
                self.pending.clear();
            }
            while let Some(switch) = self.pending.pop() {
                hops += 1;
                self.hops[switch] = hops;
                self.arriving.push(switch);
            }
        }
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
