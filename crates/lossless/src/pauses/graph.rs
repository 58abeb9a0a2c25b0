//! The devices at both ends of every cable, whether or not they report, and the tiers of switches.

use std::collections::VecDeque;

use railsight_ethernet::{Metric, PortIndex, PortState, Scene, device_key};
use rustc_hash::FxHashMap;

/// Slower links are for management, and no part of the fabric.
const SLOWEST_GBIT_PER_S: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// One port of a host: nothing passes from one NIC to another.
    Host,
    /// A watched switch, by its first port.
    Switch(PortIndex),
    /// A switch that sends no reports, or a device of which nothing is known.
    Unwatched,
}

pub(crate) struct Graph {
    roles: Vec<Role>,
    /// Cables from the nearest host, where there is a way to one.
    tiers: Vec<Option<u32>>,
    /// By port.
    near: Vec<NodeId>,
    far: Vec<NodeId>,
}

impl Graph {
    pub(crate) fn new(scene: &Scene) -> Self {
        let (roles, tiers, near, far) = Default::default();
        let mut graph = Self { roles, tiers, near, far };
        // A host is known by name too, but has no one node.
        let mut by_name = FxHashMap::<String, Option<NodeId>>::default();
        let mut hears_lldp = Vec::new();
        for (index, state) in scene.iter() {
            let is_first = scene.siblings(index).next() == Some(index);
            if is_first || state.is_host() {
                graph.add(if state.is_host() { Role::Host } else { Role::Switch(index) });
                hears_lldp.push(false);
            }
            let node = NodeId(graph.roles.len() - 1);
            graph.near.push(node);
            hears_lldp[node.0] |= !state.is_host() && state.port().neighbour.is_some();
            if is_first {
                let switch = (!state.is_host()).then_some(node);
                by_name.extend(state.owner().names().map(|name| (device_key(name), switch)));
            }
        }
        for (index, state) in scene.iter() {
            let far = match (state.peer, &state.port().neighbour) {
                (Some(peer), _) => graph.near(peer),
                (None, Some(heard)) => match by_name.get(&device_key(&heard.device)) {
                    Some(&Some(switch)) => switch,
                    None if state.is_host() || is_switch_port_name(&heard.port) => {
                        let switch = graph.add(Role::Unwatched);
                        by_name.insert(device_key(&heard.device), Some(switch));
                        switch
                    }
                    _ => graph.add(Role::Host),
                },
                // Switches speak LLDP. Hosts often do not.
                (None, None) if hears_lldp[graph.near(index).0] => graph.add(Role::Host),
                (None, None) => graph.add(Role::Unwatched),
            };
            graph.far.push(far);
        }
        graph.count_tiers(scene);
        graph
    }

    fn add(&mut self, role: Role) -> NodeId {
        self.roles.push(role);
        NodeId(self.roles.len() - 1)
    }

    fn count_tiers(&mut self, scene: &Scene) {
        let mut neighbours = vec![Vec::new(); self.roles.len()];
        for (port, _) in scene.iter().filter(|(_, state)| is_in_use(state)) {
            let (near, far) = (self.near(port).0, self.far(port).0);
            neighbours[near].push(far);
            neighbours[far].push(near);
        }
        self.tiers = self.roles.iter().map(|&role| (role == Role::Host).then_some(0)).collect();
        let hosts = (0..self.roles.len()).filter(|&node| self.roles[node] == Role::Host);
        let mut queue: VecDeque<_> = hosts.map(|node| (node, 0)).collect();
        while let Some((node, tier)) = queue.pop_front() {
            for &next in &neighbours[node] {
                if self.tiers[next].is_none() {
                    self.tiers[next] = Some(tier + 1);
                    queue.push_back((next, tier + 1));
                }
            }
        }
    }

    pub(crate) fn near(&self, port: PortIndex) -> NodeId {
        self.near[port.0]
    }

    pub(crate) fn far(&self, port: PortIndex) -> NodeId {
        self.far[port.0]
    }

    pub(crate) fn role(&self, node: NodeId) -> Role {
        self.roles[node.0]
    }

    pub(crate) fn tier(&self, node: NodeId) -> Option<u32> {
        self.tiers[node.0]
    }

    /// False if in doubt. A leaf whose hosts cannot be seen looks as though it were above its
    /// spines, so a switch that does not report counts as above only where that is beyond a leaf.
    pub(crate) fn is_above(&self, upper: NodeId, lower: NodeId) -> bool {
        let is_watched = |node| matches!(self.role(node), Role::Switch(_));
        let tiers = self.tier(upper).zip(self.tier(lower));
        tiers.is_some_and(|(high, low)| {
            high > low && (low <= 1 || is_watched(upper) && is_watched(lower))
        })
    }
}

/// Whether it is part of the fabric, and has anything at its far end.
pub(crate) fn is_in_use(state: &PortState) -> bool {
    let port = state.port();
    let is_cabled = state.peer.is_some()
        || port.neighbour.is_some()
        || state.rise(Metric::TxBytes, None).is_some_and(|bytes| bytes > 0);
    let is_slow = port.rate_gbit_per_s.is_some_and(|rate| rate > 0.0 && rate < SLOWEST_GBIT_PER_S);
    is_cabled && !is_slow && port.is_up != Some(false)
}

/// Hosts name their ports as they please, or by MAC address. Switches have only a few habits.
fn is_switch_port_name(name: &str) -> bool {
    let stem = name.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    let is_index = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit());
    is_index || name.contains('/') || ["Ethernet", "Eth", "Et", "swp", "etp"].contains(&stem)
}
