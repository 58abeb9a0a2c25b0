//! The directed route to every port, and which ports have none.

use std::collections::VecDeque;

use railsight_model::ib::{NodeId, PortId, PortNumber};
use railsight_wire::mad::DirectedRoute;

use crate::Subnet;

#[derive(Clone, Debug, Default)]
pub(crate) struct Routes {
    /// By node. An adapter's ports are each reached through their own cable, and have no entry.
    to_switch: Vec<Option<DirectedRoute>>,
    /// Picks among equally short routes.
    variant: usize,
}

impl Subnet {
    pub fn route_to(&self, port: PortId) -> Option<DirectedRoute> {
        if self.topology[port.node].is_switch() {
            *self.routes.to_switch.get(port.node.index())?
        } else if port == self.local {
            Some(DirectedRoute::LOCAL)
        } else {
            self.route_beyond(self.topology[port].peer()?)
        }
    }

    /// The route to the far end of the cable in `port`.
    pub fn route_beyond(&self, port: PortId) -> Option<DirectedRoute> {
        self.leads_on(port).then(|| self.route_to(port)?.then(port.number))?
    }

    /// Whether an SMP can leave by `port`. Adapters pass nothing on.
    pub(crate) fn leads_on(&self, port: PortId) -> bool {
        if self.topology[port.node].is_switch() { port.number.0 != 0 } else { port == self.local }
    }

    /// Whether we are on an adapter whose cable leads nowhere.
    pub(crate) fn is_cut_off(&self) -> bool {
        !self.topology[self.local.node].is_switch() && self.topology[self.local].peer().is_none()
    }

    pub fn reaches(&self, port: PortId) -> bool {
        self.route_to(port).is_some()
    }

    /// The adapters' ports and the management ports that can be reached.
    pub fn end_ports(&self) -> impl Iterator<Item = PortId> {
        self.all_end_ports().filter(|&port| self.reaches(port))
    }

    /// The management port of each switch that can be reached.
    pub fn switches(&self) -> impl Iterator<Item = PortId> {
        let switches = self.topology.switches().map(|(id, _)| id.port(PortNumber::MANAGEMENT));
        switches.filter(|&port| self.reaches(port))
    }

    /// Both ends of every link, and the management ports.
    pub(crate) fn ports_in_use(&self) -> impl Iterator<Item = PortId> {
        self.topology.links().flat_map(<[_; 2]>::from).chain(self.switches())
    }

    fn all_end_ports(&self) -> impl Iterator<Item = PortId> {
        self.topology.nodes().flat_map(|(id, node)| {
            let count = if node.is_switch() { 1 } else { node.port_count().into() };
            node.port_numbers().take(count).map(move |number| id.port(number))
        })
    }

    pub(crate) fn set_route(&mut self, switch: NodeId, route: Option<DirectedRoute>) {
        self.routes.to_switch.resize(self.topology.node_count(), None);
        self.routes.to_switch[switch.index()] = route;
    }

    /// Finds the shortest routes anew, through mute switches only where nothing else leads.
    pub(crate) fn retrace(&mut self) {
        let mut routes = vec![None; self.topology.node_count()];
        let (mut open, mut last_resort) = (VecDeque::new(), VecDeque::new());
        let first = if self.topology[self.local.node].is_switch() {
            Some((self.local.node, DirectedRoute::LOCAL))
        } else {
            let peer = self.topology[self.local].peer().map(|peer| peer.node);
            let switch = peer.filter(|&node| self.topology[node].is_switch());
            switch.zip(DirectedRoute::LOCAL.then(self.local.number))
        };
        if let Some((switch, route)) = first {
            routes[switch.index()] = Some(route);
            open.push_back((switch, route));
        }
        let mut cables = Vec::new();
        while let Some((switch, route)) = open.pop_front().or_else(|| last_resort.pop_front()) {
            cables.extend(self.topology[switch].cables().filter(|(_, far)| {
                routes[far.node.index()].is_none() && self.topology[far.node].is_switch()
            }));
            let turn = self.routes.variant.checked_rem(cables.len()).unwrap_or(0);
            cables.rotate_left(turn);
            for (number, far) in cables.drain(..) {
                if let (slot @ None, Some(onward)) =
                    (&mut routes[far.node.index()], route.then(number))
                {
                    *slot = Some(onward);
                    let queue = if self[far.node].is_mute { &mut last_resort } else { &mut open };
                    queue.push_back((far.node, onward));
                }
            }
        }
        self.routes.to_switch = routes;
    }

    /// Takes other routes where there is a choice, in case the present ones cross a bad link.
    pub(crate) fn vary_routes(&mut self) {
        self.routes.variant += 1;
        self.retrace();
    }

    /// Removes a switch's cables, or an adapter port's one. Returns their far ends.
    pub(crate) fn unplug(&mut self, end_port: PortId) -> Vec<PortId> {
        let node = &self.topology[end_port.node];
        let numbers = node.cables().map(|(number, _)| number);
        let ports: Vec<_> = numbers.filter(|&n| node.is_switch() || n == end_port.number).collect();
        ports.into_iter().filter_map(|n| self.topology.disconnect(end_port.node.port(n))).collect()
    }

    /// Unplugs all that cannot be reached. Returns those of its end ports that still have LIDs.
    pub(crate) fn prune(&mut self) -> Vec<PortId> {
        self.retrace();
        let mut gone: Vec<_> = self.all_end_ports().filter(|&port| !self.reaches(port)).collect();
        for &port in &gone {
            self.unplug(port);
        }
        gone.retain(|&port| self.topology[port].lids.is_some());
        gone
    }
}
