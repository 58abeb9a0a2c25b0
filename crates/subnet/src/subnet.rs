//! All that is known of a subnet: its graph, and the attributes as its devices last gave them.

use std::collections::BTreeSet;
use std::mem;
use std::ops::{Index, IndexMut};

use railsight_model::ib::{LidRange, Node, NodeId, NodeKind, PortId, PortNumber};
use railsight_model::ib::{PortQos, SmSettings, Topology};
use railsight_model::{Guid, Lid, Pkey};
use railsight_wire::mad::{NodeDescription, NodeInfo, PortInfo, PortState, SwitchInfo};
use rustc_hash::FxHashMap;

use crate::reach::Routes;

#[derive(Clone, Debug)]
pub struct Device {
    /// As first read, so its port GUID and local port are those of just one of its ports.
    pub info: NodeInfo,
    pub description: NodeDescription,
    /// All zeros unless it is a switch.
    pub switch: SwitchInfo,
    /// A switch that left its last SMP unanswered, and so may not pass others on.
    pub(crate) is_mute: bool,
    ports: Box<[PortFacts]>,
}

#[derive(Clone, Debug, Default)]
pub struct PortFacts {
    /// All zeros until it has been read.
    pub info: PortInfo,
    /// Its P_Key table up to the last key.
    pub pkeys: Box<[Pkey]>,
    pub(crate) done: Done,
    /// Its link is up, but is not to be followed for now.
    pub(crate) is_parked: bool,
}

/// What a port has been through since its link came up. All that is left follows from this, so work
/// that fails half-way is simply begun again.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Done {
    pub reading_pkeys: bool,
    pub pkeys: bool,
    pub port_info: bool,
    pub qos: bool,
}

#[derive(Clone, Debug)]
pub struct Subnet {
    /// Has the cables that are in use, and the LIDs of the ports that can be reached.
    pub topology: Topology,
    /// Where we are: an adapter's port, or a management port.
    pub local: PortId,
    pub(crate) routes: Routes,
    devices: Vec<Device>,
    by_guid: FxHashMap<Guid, PortId>,
    by_lid: Vec<Option<PortId>>,
}

impl Subnet {
    /// A subnet of the local node alone.
    pub fn new(local: &NodeInfo, kind: NodeKind) -> Self {
        let mut subnet = Self {
            topology: Topology::default(),
            local: NodeId(0).port(local.local_port()),
            routes: Routes::default(),
            devices: Vec::new(),
            by_guid: FxHashMap::default(),
            by_lid: Vec::new(),
        };
        subnet.add(local, kind);
        subnet.local = subnet.topology.end_port(subnet.local);
        subnet.set_guid(subnet.local, local.port_guid());
        subnet.retrace();
        subnet
    }

    pub fn add(&mut self, info: &NodeInfo, kind: NodeKind) -> NodeId {
        let mut node = Node::new(info.node_guid(), kind, info.port_count());
        node.system_guid = info.system_guid();
        (node.vendor_id, node.device_id) = (info.vendor_id(), info.device_id());
        self.devices.push(Device {
            info: *info,
            description: NodeDescription::new(""),
            switch: SwitchInfo::default(),
            is_mute: false,
            ports: (0..=node.port_count()).map(|_| PortFacts::default()).collect(),
        });
        self.topology.add(node)
    }

    pub fn set_guid(&mut self, port: PortId, guid: Guid) {
        self.topology[port].guid = Some(guid);
        self.by_guid.insert(guid, port);
    }

    pub fn set_lids(&mut self, port: PortId, lids: Option<LidRange>) {
        let old = std::mem::replace(&mut self.topology[port].lids, lids);
        for lid in old.into_iter().flat_map(LidRange::iter) {
            self.by_lid[lid.index()].take_if(|owner| *owner == port);
        }
        for lid in lids.into_iter().flat_map(LidRange::iter) {
            self.by_lid.resize(self.by_lid.len().max(lid.index() + 1), None);
            self.by_lid[lid.index()] = Some(port);
        }
    }

    /// Drops the nodes that cannot be reached, and renumbers the others. Returns the new id of each.
    pub(crate) fn compact(&mut self) -> Vec<Option<NodeId>> {
        let mut ids = vec![None; self.topology.node_count()];
        let kept: BTreeSet<_> = self.end_ports().map(|port| port.node).collect();
        kept.iter().zip(0..).for_each(|(old, new)| ids[old.index()] = Some(NodeId(new)));
        if kept.len() == ids.len() {
            return ids;
        }
        let moved = |port: PortId| Some(ids[port.node.index()]?.port(port.number));
        let links: Vec<_> = self.topology.links().collect();
        let mut old = mem::take(&mut self.topology);
        links.iter().for_each(|&(near, _)| _ = old.disconnect(near));
        kept.iter().for_each(|&node| _ = self.topology.add(old[node].clone()));
        for (near, far) in links.into_iter().filter_map(|(near, far)| moved(near).zip(moved(far))) {
            self.topology.connect(near, far);
        }
        self.devices = kept.iter().map(|&node| self[node].clone()).collect();
        self.by_guid.retain(|_, port| moved(*port).map(|new| *port = new).is_some());
        self.by_lid.iter_mut().for_each(|owner| *owner = owner.and_then(moved));
        self.local = moved(self.local).unwrap_or(self.local);
        self.retrace();
        ids
    }

    /// With a switch's management port first.
    pub(crate) fn ports_of(&self, node: NodeId) -> impl Iterator<Item = PortId> + use<> {
        self.topology[node].port_numbers().map(move |number| node.port(number))
    }

    /// Whether or not they can be reached.
    pub(crate) fn all_ports(&self) -> impl Iterator<Item = PortId> {
        self.topology.nodes().flat_map(|(node, _)| self.ports_of(node))
    }

    /// Whether `port` has a GUID and LIDs of its own: an adapter's port, or a management port.
    pub(crate) fn is_end_port(&self, port: PortId) -> bool {
        self.topology.end_port(port) == port
    }

    /// Which of the `settings` hold for `port`. `None` if they leave QoS off.
    pub(crate) fn qos<'a>(&self, settings: &'a SmSettings, port: PortId) -> Option<&'a PortQos> {
        let qos = settings.qos.as_ref()?;
        Some(match self.topology[port.node].kind {
            NodeKind::Adapter => &qos.adapter,
            NodeKind::Router => &qos.router,
            NodeKind::Switch if port.number == PortNumber::MANAGEMENT => &qos.switch_port_0,
            NodeKind::Switch => &qos.switch,
        })
    }

    /// The PortInfo that holds the LID, keys and capabilities of `port`.
    pub fn end_info(&self, port: PortId) -> &PortInfo {
        &self[self.topology.end_port(port)].info
    }

    /// Whether `port` has carried data since its link came up.
    pub fn is_running(&self, port: PortId) -> bool {
        // A basic management port claims to be active from the moment it has power.
        self[port].info.state() >= PortState::ACTIVE && self.end_info(port).lid().is_unicast()
    }

    pub fn port_with_lid(&self, lid: Lid) -> Option<PortId> {
        *self.by_lid.get(lid.index())?
    }

    /// Finds a port that has left, too: it has no LIDs.
    pub fn port_with_guid(&self, guid: Guid) -> Option<PortId> {
        self.by_guid.get(&guid).copied()
    }
}

impl Index<NodeId> for Subnet {
    type Output = Device;

    fn index(&self, node: NodeId) -> &Device {
        &self.devices[node.index()]
    }
}

impl IndexMut<NodeId> for Subnet {
    fn index_mut(&mut self, node: NodeId) -> &mut Device {
        &mut self.devices[node.index()]
    }
}

impl Index<PortId> for Subnet {
    type Output = PortFacts;

    fn index(&self, port: PortId) -> &PortFacts {
        &self[port.node].ports[port.number.index()]
    }
}

impl IndexMut<PortId> for Subnet {
    fn index_mut(&mut self, port: PortId) -> &mut PortFacts {
        &mut self[port.node].ports[port.number.index()]
    }
}
