//! The devices and their cables, as they are at one moment.

use std::ops::{Index, IndexMut};

use railsight_model::ib::{LaneShare, Node, NodeId, PortId, PortNumber, SlToVl, Tables, Topology};
use railsight_model::{Guid, Pkey};
use railsight_wire::mad::{NodeInfo, PhysicalState, PortInfo, PortState, SwitchInfo};

use super::device::{Device, Registers, show_rate};

const NVIDIA: u32 = 0x2c9;

/// Looking at it sends no MAD and needs no key.
pub struct Hardware {
    /// Every cable that is plugged in, whether or not its link is up.
    pub(super) cabling: Topology,
    pub(super) devices: Devices,
}

impl Hardware {
    pub(super) fn new(topology: &Topology) -> Self {
        let devices = Devices(topology.nodes().map(|(_, node)| Device::new(node)).collect());
        let mut hardware = Self { cabling: topology.clone(), devices };
        for (port, _) in topology.links() {
            hardware.retrain(port);
        }
        hardware
    }

    pub(super) fn add(&mut self, node: Node) -> NodeId {
        assert!(node.cables().next().is_none(), "a new node has no cables");
        self.devices.0.push(Device::new(&node));
        self.cabling.add(node)
    }

    /// Takes the link at `port` down, and up again if it can be. Returns the ends that noticed.
    pub(super) fn retrain(&mut self, port: PortId) -> Vec<PortId> {
        let ends: Vec<_> = [Some(port), self.cabling[port].peer()].into_iter().flatten().collect();
        let is_disabled =
            |end: PortId| self.devices[end].info.physical_state() == PhysicalState::DISABLED;
        let comes_up = ends.len() == 2
            && ends.iter().all(|&end| self.devices[end.node].is_powered && !is_disabled(end));
        let rate = self.cabling[port].rate;
        let mut noticed = Vec::new();
        for end in ends {
            let info = &mut self.devices[end].info;
            let was_up = info.is_up();
            if comes_up {
                info.set_state(PortState::INITIALIZE).set_physical_state(PhysicalState::LINK_UP);
                show_rate(info, rate);
            } else if info.set_state(PortState::DOWN).physical_state() != PhysicalState::DISABLED {
                info.set_physical_state(PhysicalState::POLLING);
            }
            if was_up || comes_up {
                self.devices[end.node].switch.set_port_state_changed(true);
                noticed.push(end);
            }
        }
        noticed
    }

    /// The far end of a link that is up.
    pub(super) fn neighbour(&self, port: PortId) -> Option<PortId> {
        let far = self.cabling[port.node].port(port.number)?.peer()?;
        self.devices[port].info.is_up().then_some(far)
    }

    /// The far end of a link that is Active at both ends.
    pub(super) fn active_neighbour(&self, port: PortId) -> Option<PortId> {
        self.neighbour(port).filter(|&far| self.is_active(port) && self.is_active(far))
    }

    pub(super) fn is_active(&self, port: PortId) -> bool {
        self.devices[port].info.state() == PortState::ACTIVE
    }

    pub(super) fn is_switch(&self, node: NodeId) -> bool {
        self.cabling[node].is_switch()
    }

    /// A management port that is not enhanced has no link, lanes or states of its own.
    pub(super) fn is_base_port_0(&self, port: PortId) -> bool {
        port.number == PortNumber::MANAGEMENT && !self.cabling[port.node].enhanced_port_0
    }

    pub(super) fn is_end_port(&self, port: PortId) -> bool {
        self.cabling.end_port(port) == port
    }

    pub(super) fn pkey_cap(&self, port: PortId) -> usize {
        let features = &self.devices[port.node].features;
        if self.is_end_port(port) { features.partition_cap } else { features.enforcement_cap }
            .into()
    }

    /// As told to an SMP that came in by `port`.
    pub fn node_info(&self, port: PortId) -> NodeInfo {
        let (node, features) = (&self.cabling[port.node], &self.devices[port.node].features);
        let end = self.cabling.end_port(port);
        let derived = Guid(node.guid.0.wrapping_add(end.number.0.into()));
        let mut info = NodeInfo::default();
        info.set_base_version(1).set_class_version(1).set_kind(node.kind);
        info.set_port_count(node.port_count()).set_local_port(port.number);
        info.set_system_guid(node.system_guid).set_node_guid(node.guid);
        info.set_port_guid(self.cabling[end].guid.unwrap_or(derived));
        info.set_partition_cap(features.partition_cap).set_device_id(node.device_id);
        *info.set_vendor_id(features.adaptive_routing.map_or(node.vendor_id, |_| NVIDIA))
    }

    pub fn port_info(&self, port: PortId) -> PortInfo {
        self.devices[port].info
    }

    pub fn switch_info(&self, switch: NodeId) -> SwitchInfo {
        let Device { features, switch: mut info, .. } = self.devices[switch];
        let enforces = features.enforcement_cap > 0;
        info.set_linear_cap(features.linear_cap).set_multicast_cap(features.multicast_cap);
        info.set_optimised_sl_to_vl(features.optimised_sl_to_vl);
        info.set_enforcement_cap(features.enforcement_cap);
        info.set_can_enforce_inbound(enforces).set_can_enforce_outbound(enforces);
        *info.set_enhanced_port_0(self.cabling[switch].enhanced_port_0)
    }

    /// The table up to its last entry that is not empty.
    pub fn pkeys(&self, port: PortId) -> Vec<Pkey> {
        let keys = &self.devices[port].pkeys;
        keys[..keys.iter().rposition(|key| !key.is_empty()).map_or(0, |last| last + 1)].to_vec()
    }

    /// For packets that leave by `output`. An adapter ignores `input`.
    pub fn sl_to_vl(&self, input: PortNumber, output: PortId) -> SlToVl {
        self.devices[output].lanes_from(if self.is_switch(output.node) {
            input
        } else {
            PortNumber(0)
        })
    }

    pub fn arbitration(&self, port: PortId, high: bool) -> Vec<LaneShare> {
        self.devices[port].arbitration[usize::from(high)].0[..Registers::ARBITRATION_CAP.into()]
            .to_vec()
    }

    /// The linear tables in force: without routes above each switch's LinearFDBTop.
    pub fn tables(&self) -> Tables {
        let mut tables = Tables::default();
        for (id, _) in self.cabling.switches() {
            let (top, memory) =
                (self.devices[id].switch.linear_top(), self.devices[id].linear.entries());
            let table = tables.of_mut(id);
            table.grow_to(top);
            if let Some(in_force) = memory.get(1..=top.index()) {
                table.entries_mut()[1..=top.index()].copy_from_slice(in_force);
            }
        }
        tables
    }

    /// The links that are Active, and the LIDs of switches and of adapters' ports that have one.
    pub fn topology(&self) -> Topology {
        let mut topology = self.cabling.clone();
        for (id, node) in self.cabling.nodes() {
            let is_linked = |number| self.active_neighbour(id.port(number)).is_some();
            for port in node.port_numbers().map(|number| id.port(number)) {
                let is_present = match port.number {
                    PortNumber::MANAGEMENT => node.port_numbers().any(is_linked),
                    number => is_linked(number),
                };
                topology[port].lids = self.devices[port].info.lids().filter(|_| is_present);
                if !is_present {
                    topology.disconnect(port);
                }
            }
        }
        topology
    }
}

pub(super) struct Devices(Vec<Device>);

impl Index<NodeId> for Devices {
    type Output = Device;

    fn index(&self, node: NodeId) -> &Device {
        &self.0[node.index()]
    }
}

impl IndexMut<NodeId> for Devices {
    fn index_mut(&mut self, node: NodeId) -> &mut Device {
        &mut self.0[node.index()]
    }
}

impl Index<PortId> for Devices {
    type Output = Registers;

    fn index(&self, port: PortId) -> &Registers {
        &self[port.node].ports[port.number.index()]
    }
}

impl IndexMut<PortId> for Devices {
    fn index_mut(&mut self, port: PortId) -> &mut Registers {
        &mut self[port.node].ports[port.number.index()]
    }
}
