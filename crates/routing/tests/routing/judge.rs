//! A slow and plain judge of tables, which follows each route by itself and shares nothing with the crate.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use railsight_model::Lid;
use railsight_model::ib::{NodeId, PortId, PortNumber, Tables, Topology};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Arrives,
    Dropped,
    Circles,
}

pub(crate) struct Judge<'a> {
    pub topology: &'a Topology,
    pub tables: &'a Tables,
}

impl Judge<'_> {
    /// The links between switches that a packet crosses, and what becomes of it.
    pub(crate) fn route(&self, mut at: NodeId, to: PortId, lid: Lid) -> (Vec<PortId>, End) {
        let mut links: Vec<PortId> = Vec::new();
        while !links.iter().any(|link| link.node == at) {
            let port = self.tables.of(at).get(lid).filter(|&n| self.topology[at].port(n).is_some());
            let Some(out) = port.map(|port| at.port(port)) else { return (links, End::Dropped) };
            let peer = self.topology[out].peer();
            if peer == Some(to) || (out == to && out.number == PortNumber::MANAGEMENT) {
                return (links, End::Arrives);
            }
            match peer.filter(|peer| self.topology[peer.node].is_switch()) {
                Some(peer) => at = peer.node,
                None => return (links, End::Dropped),
            }
            links.push(out);
        }
        (links, End::Circles)
    }

    pub(crate) fn switch_of(&self, port: PortId) -> Option<NodeId> {
        let ends = [Some(port), self.topology[port].peer()].into_iter().flatten();
        ends.map(|end| end.node).find(|&node| self.topology[node].is_switch())
    }

    pub(crate) fn distances(&self, from: NodeId) -> BTreeMap<NodeId, usize> {
        let (mut distances, mut pending) = (BTreeMap::from([(from, 0)]), VecDeque::from([from]));
        while let Some(switch) = pending.pop_front() {
            for (_, far) in self.topology[switch].cables() {
                if self.topology[far.node].is_switch() && !distances.contains_key(&far.node) {
                    distances.insert(far.node, distances[&switch] + 1);
                    pending.push_back(far.node);
                }
            }
        }
        distances
    }

    /// Each switch with each port and LID that it could reach, and the fewest links on the way.
    pub(crate) fn possible_routes(&self) -> Vec<(NodeId, PortId, Lid, usize)> {
        let mut routes = Vec::new();
        for (to, lids) in self.topology.addressed() {
            for (from, distance) in
                self.switch_of(to).map(|s| self.distances(s)).unwrap_or_default()
            {
                routes.extend(lids.iter().map(|lid| (from, to, lid, distance)));
            }
        }
        routes
    }

    /// The adapters in the order of their names, each with its switch and base LID.
    pub(crate) fn hosts(&self) -> Vec<(PortId, NodeId, Lid)> {
        let adapters =
            self.topology.addressed().filter(|(p, _)| !self.topology[p.node].is_switch());
        let seated = |(port, lids): (PortId, _)| Some((port, self.switch_of(port)?, lids));
        let mut hosts: Vec<_> =
            adapters.filter_map(seated).map(|(p, s, l)| (p, s, l.base())).collect();
        hosts.sort_by_key(|(port, ..)| &self.topology[port.node].description);
        hosts
    }

    /// The possible routes from switches that have adapters, to adapters.
    pub(crate) fn adapter_routes(&self) -> Vec<(NodeId, PortId, Lid, usize)> {
        let sources: BTreeSet<_> = self.hosts().into_iter().map(|(_, switch, _)| switch).collect();
        let mut routes = self.possible_routes();
        routes
            .retain(|(from, to, ..)| sources.contains(from) && !self.topology[to.node].is_switch());
        routes
    }

    pub(crate) fn count(&self, end: End) -> usize {
        let routes = self.possible_routes().into_iter();
        routes.filter(|&(from, to, lid, _)| self.route(from, to, lid).1 == end).count()
    }

    pub(crate) fn reaches_everything(&self) -> bool {
        self.count(End::Arrives) == self.possible_routes().len()
    }

    pub(crate) fn detours(&self) -> usize {
        let routes = self.adapter_routes().into_iter();
        routes.filter(|&(from, to, lid, fewest)| self.route(from, to, lid).0.len() > fewest).count()
    }

    /// Packets that are dropped hold buffers on their way too, so they count.
    pub(crate) fn turns(
        &self,
        routes: Vec<(NodeId, PortId, Lid, usize)>,
    ) -> BTreeSet<(PortId, PortId)> {
        let mut turns = BTreeSet::new();
        for (from, to, lid, _) in routes {
            turns.extend(self.route(from, to, lid).0.windows(2).map(|pair| (pair[0], pair[1])));
        }
        turns
    }

    pub(crate) fn has_credit_loop(&self) -> bool {
        has_cycle(self.turns(self.adapter_routes()))
    }

    pub(crate) fn loads(
        &self,
        flows: impl Iterator<Item = (NodeId, PortId, Lid)>,
    ) -> BTreeMap<PortId, u32> {
        let mut loads = BTreeMap::new();
        for (links, end) in flows.map(|(from, to, lid)| self.route(from, to, lid)) {
            for link in links.into_iter().filter(|_| end == End::Arrives) {
                *loads.entry(link).or_default() += 1;
            }
        }
        loads
    }

    pub(crate) fn routes_per_link(&self) -> BTreeMap<PortId, u32> {
        let hosts = self.hosts();
        self.loads(hosts.iter().flat_map(|from| hosts.iter().map(|to| (from.1, to.0, to.2))))
    }

    pub(crate) fn shift_contention(&self) -> u32 {
        let hosts = self.hosts();
        let busiest = |shift| {
            let pairs = hosts.iter().zip(hosts.iter().cycle().skip(shift));
            self.loads(pairs.map(|(from, to)| (from.1, to.0, to.2))).into_values().max()
        };
        (1..hosts.len()).filter_map(busiest).max().unwrap_or(0)
    }
}

pub(crate) fn has_cycle(mut turns: BTreeSet<(PortId, PortId)>) -> bool {
    loop {
        let waiting: BTreeSet<_> = turns.iter().map(|turn| turn.0).collect();
        let before = turns.len();
        turns.retain(|turn| waiting.contains(&turn.1));
        if turns.len() == before {
            return before > 0;
        }
    }
}
