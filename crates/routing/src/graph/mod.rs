//! A topology as routing sees it: switches, the links between them, and where each LID is.
//!
//! Indices follow the `NodeId`s, so they stay the same from one update to the next. Every choice
//! goes by names, GUIDs and port numbers instead, so the order of discovery makes no difference.

mod names;

use railsight_model::Lid;
use railsight_model::ib::{NodeId, PortId, PortNumber, Tables, Topology};

use crate::error::{MAX_SWITCHES, RouteError};
pub(crate) use names::{Ends, Link, Switch, Target};

pub(crate) struct Graph {
    pub nodes: Vec<NodeId>,
    /// Each switch's port 0, and then the number of links.
    first_link: Vec<Link>,
    pub ends: Vec<Ends>,
    /// The other direction of each link.
    reverse: Vec<Link>,
    /// The switches that are in the subnet, by name and then GUID.
    pub switches: Vec<Switch>,
    /// Each switch's place in `switches`.
    pub rank: Vec<usize>,
    /// Each switch's links to other switches, by the rank of the far end and then by port.
    pub links: Vec<Vec<Link>>,
    /// The first switch of each switch's connected part.
    pub part: Vec<Switch>,
    /// By the rank of their switch, then by port.
    pub targets: Vec<Target>,
    /// The number of adapters on each switch.
    pub adapters: Vec<u32>,
}

impl Graph {
    pub(crate) fn new(topology: &Topology) -> Result<Self, RouteError> {
        let mut graph = Self::cabled(topology)?;
        for (port, range) in topology.addressed() {
            if let Some((switch, port)) = graph.seat(topology, port) {
                graph.targets.extend(range.iter().map(|lid| Target { lid, range, switch, port }));
            }
        }
        graph.arrange_targets();
        Ok(graph)
    }

    fn cabled(topology: &Topology) -> Result<Self, RouteError> {
        let mut nodes = vec![NodeId(u32::MAX)];
        nodes.extend(topology.switches().map(|(id, _)| id));
        if nodes.len() - 1 > MAX_SWITCHES {
            return Err(RouteError::TooManySwitches(nodes.len() - 1));
        }
        let mut switch_of = vec![Switch::NOWHERE; topology.node_count()];
        for (index, node) in nodes.iter().enumerate().skip(1) {
            switch_of[node.index()] = Switch::new(index);
        }
        let unplugged = |near, port| Ends { near, far: Switch::NOWHERE, port, far_port: port };
        let mut ends = vec![unplugged(Switch::NOWHERE, PortNumber::MANAGEMENT)];
        let (mut first_link, mut switches) = (vec![Link(0)], Vec::new());
        for (id, node) in topology.switches() {
            let near = switch_of[id.index()];
            first_link.push(Link::new(ends.len()));
            ends.extend(node.port_numbers().map(|port| {
                let peer = topology[id.port(port)].peer();
                match peer.map(|peer| (switch_of[peer.node.index()], peer.number)) {
                    None | Some((Switch::NOWHERE, _)) => unplugged(near, port),
                    Some((far, far_port)) => Ends { near, far, port, far_port },
                }
            }));
            let has_lid = topology[id.port(PortNumber::MANAGEMENT)].lids.is_some();
            if has_lid || node.cables().next().is_some() {
                switches.push(near);
            }
        }
        first_link.push(Link::new(ends.len()));

        switches.sort_by_cached_key(|&switch| {
            let node = &topology[nodes[switch]];
            (railsight_model::text::natural_key(&node.description), node.guid)
        });
        let mut rank = vec![usize::MAX; nodes.len()];
        for (place, &switch) in switches.iter().enumerate() {
            rank[switch] = place;
        }
        let mut links = vec![Vec::new(); nodes.len()];
        for (index, link) in ends.iter().enumerate() {
            if link.far != Switch::NOWHERE && link.far != link.near {
                links[link.near].push(Link::new(index));
            }
        }
        for links in &mut links {
            links.sort_by_key(|&link| rank[ends[link].far]);
        }
        let back = |ends: &Ends| match ends.far {
            Switch::NOWHERE => Link(0),
            far => Link::new(first_link[far].index() + ends.far_port.index()),
        };
        let reverse = ends.iter().map(back).collect();
        let (part, targets, adapters) = Default::default();
        let mut graph = Self {
            nodes,
            first_link,
            ends,
            reverse,
            switches,
            rank,
            links,
            part,
            targets,
            adapters,
        };
        graph.part = graph.components(|_| true);
        Ok(graph)
    }

    /// Keeps the LIDs of adapters that have gone, while nothing else has their LIDs or their port.
    pub(crate) fn keep_departed(&mut self, before: &Self) {
        let mut lid_taken = vec![false; self.top_lid().max(before.top_lid()).index() + 1];
        let mut port_taken: Vec<_> = self.ends.iter().map(|e| e.far != Switch::NOWHERE).collect();
        for target in &self.targets {
            lid_taken[target.lid.index()] = true;
            port_taken[self.link(target.switch, target.port)] = true;
        }
        for target in &before.targets {
            if target.is_adapter()
                && self.has(target.switch)
                && !port_taken[self.link(target.switch, target.port)]
                && !target.range.iter().any(|lid| lid_taken[lid.index()])
            {
                self.targets.push(*target);
            }
        }
        self.arrange_targets();
    }

    fn arrange_targets(&mut self) {
        self.targets.sort_by_key(|target| (self.rank[target.switch], target.port, target.lid));
        self.adapters = self.per_switch(0);
        for target in self.targets.iter().filter(|t| t.is_adapter() && t.offset() == 0) {
            self.adapters[target.switch] += 1;
        }
    }

    /// The switch port that delivers the LIDs of `port`.
    pub(crate) fn seat(&self, topology: &Topology, port: PortId) -> Option<(Switch, PortNumber)> {
        let seat = if topology[port.node].is_switch() { port } else { topology[port].peer()? };
        let index = self.nodes[1..].binary_search(&seat.node).ok()?;
        Some((Switch::new(index + 1), seat.number))
    }

    /// Whether the indices of `before` mean the same here.
    pub(crate) fn extends(&self, before: &Self) -> bool {
        self.nodes.starts_with(&before.nodes) && self.first_link.starts_with(&before.first_link)
    }

    /// For each switch, the first of those that it is joined to by links that `counts`.
    pub(crate) fn components(&self, counts: impl Fn(Ends) -> bool) -> Vec<Switch> {
        let mut component = self.per_switch(Switch::NOWHERE);
        for &first in &self.switches {
            if component[first] != Switch::NOWHERE {
                continue;
            }
            component[first] = first;
            let mut pending = vec![first];
            while let Some(switch) = pending.pop() {
                for ends in self.links[switch].iter().map(|&link| self.ends[link]) {
                    if component[ends.far] == Switch::NOWHERE && counts(ends) {
                        component[ends.far] = first;
                        pending.push(ends.far);
                    }
                }
            }
        }
        component
    }

    pub(crate) fn per_switch<T: Clone>(&self, value: T) -> Vec<T> {
        vec![value; self.nodes.len()]
    }

    pub(crate) fn has(&self, switch: Switch) -> bool {
        self.rank[switch] != usize::MAX
    }

    /// The switches in the connected part of `member`.
    pub(crate) fn part_of(&self, member: Switch) -> impl Iterator<Item = Switch> {
        self.switches.iter().copied().filter(move |&switch| self.part[switch] == self.part[member])
    }

    /// The switches that have adapters.
    pub(crate) fn sources(&self) -> impl Iterator<Item = Switch> {
        self.switches.iter().copied().filter(|&switch| self.adapters[switch] > 0)
    }

    /// The links of `switch`, grouped by the switch that they lead to.
    pub(crate) fn bundles(&self, switch: Switch) -> impl Iterator<Item = &[Link]> {
        self.links[switch].chunk_by(|&a, &b| self.far(a) == self.far(b))
    }

    pub(crate) fn neighbours(&self, switch: Switch) -> impl Iterator<Item = Switch> {
        self.bundles(switch).map(|bundle| self.far(bundle[0]))
    }

    /// The number of ports, with port 0.
    pub(crate) fn width(&self, switch: Switch) -> usize {
        self.first_link[switch.index() + 1].index() - self.first_link[switch].index()
    }

    /// A port that the switch lacks stands for its port 0, which leads nowhere too.
    pub(crate) fn link(&self, switch: Switch, port: PortNumber) -> Link {
        let port = if port.index() < self.width(switch) { port.index() } else { 0 };
        Link::new(self.first_link[switch].index() + port)
    }

    pub(crate) fn far(&self, link: Link) -> Switch {
        self.ends[link].far
    }

    pub(crate) fn reverse(&self, link: Link) -> Link {
        self.reverse[link]
    }

    /// The links into `switch`, by its port.
    pub(crate) fn entering(&self, switch: Switch) -> &[Link] {
        &self.reverse[self.first_link[switch].index()..][..self.width(switch)]
    }

    /// The link that the entry for `lid` names, for each switch in the order of their indices.
    pub(crate) fn column(&self, tables: &Tables, lid: Lid) -> impl Iterator<Item = Link> {
        self.nodes.iter().zip(self.first_link.array_windows()).map(move |(&node, [first, end])| {
            let port = tables.of(node).entries().get(lid.index()).copied().unwrap_or(0);
            let link = first.0 + u32::from(port);
            if link < end.0 { Link(link) } else { *first }
        })
    }

    pub(crate) fn port_id(&self, link: Link) -> PortId {
        self.nodes[self.ends[link].near].port(self.ends[link].port)
    }

    pub(crate) fn entry(&self, tables: &Tables, switch: Switch, lid: Lid) -> PortNumber {
        tables.of(self.nodes[switch]).get(lid).unwrap_or(PortNumber::NO_ROUTE)
    }

    pub(crate) fn set(&self, tables: &mut Tables, switch: Switch, lid: Lid, port: PortNumber) {
        tables.of_mut(self.nodes[switch]).set(lid, port);
    }

    pub(crate) fn top_lid(&self) -> Lid {
        self.targets.iter().map(|target| target.lid).max().unwrap_or(Lid(0))
    }

    /// Gives every switch room for every LID.
    pub(crate) fn grow(&self, tables: &mut Tables) {
        let top = self.top_lid();
        for &switch in &self.switches {
            tables.of_mut(self.nodes[switch]).grow_to(top);
        }
    }
}
