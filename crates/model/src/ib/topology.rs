//! Switches, adapters and the cables between them.

use std::collections::HashMap;
use std::fmt;
use std::ops::{Index, IndexMut};

use super::{LidRange, LinkRate};
use crate::{Guid, Lid, text, vocabulary};

/// A node's place in its [`Topology`], which it keeps for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn port(self, number: PortNumber) -> PortId {
        PortId { node: self, number }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortNumber(pub u8);

impl PortNumber {
    /// A switch's own port, which has its LID and no cable.
    pub const MANAGEMENT: Self = Self(0);
    /// In a forwarding table: drop the packet.
    pub const NO_ROUTE: Self = Self(255);

    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl fmt::Display for PortNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortId {
    pub node: NodeId,
    pub number: PortNumber,
}

vocabulary! {
    pub enum NodeKind {
        Adapter = "adapter",
        Switch = "switch",
        Router = "router",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Port {
    /// Of a switch's ports, only the management port has a GUID and LIDs.
    pub guid: Option<Guid>,
    pub lids: Option<LidRange>,
    pub rate: Option<LinkRate>,
    peer: Option<PortId>,
}

impl Port {
    pub fn peer(&self) -> Option<PortId> {
        self.peer
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub guid: Guid,
    pub kind: NodeKind,
    /// Whatever the node's owner chose: outside text.
    pub description: String,
    pub system_guid: Guid,
    pub vendor_id: u32,
    pub device_id: u16,
    /// A switch whose management port can send and receive data, like an adapter's port.
    pub enhanced_port_0: bool,
    /// By port number. An adapter has no port 0, so its first entry stays empty.
    ports: Box<[Port]>,
}

impl Node {
    pub const MAX_PORTS: u8 = 254;

    pub fn new(guid: Guid, kind: NodeKind, port_count: u8) -> Self {
        Self {
            guid,
            kind,
            description: String::new(),
            system_guid: guid,
            vendor_id: 0,
            device_id: 0,
            enhanced_port_0: false,
            ports: (0..=port_count.min(Self::MAX_PORTS)).map(|_| Port::default()).collect(),
        }
    }

    pub fn is_switch(&self) -> bool {
        self.kind == NodeKind::Switch
    }

    /// The number of ports that take a cable.
    pub fn port_count(&self) -> u8 {
        (self.ports.len() - 1) as u8
    }

    pub fn port(&self, number: PortNumber) -> Option<&Port> {
        self.ports.get(number.index())
    }

    /// Every port, with a switch's management port first.
    pub fn port_numbers(&self) -> impl Iterator<Item = PortNumber> + use<> {
        (u8::from(!self.is_switch())..=self.port_count()).map(PortNumber)
    }

    /// Each cabled port, and the port at the far end.
    pub fn cables(&self) -> impl Iterator<Item = (PortNumber, PortId)> {
        self.ports.iter().zip(0..=u8::MAX).filter_map(|(port, n)| Some((PortNumber(n), port.peer?)))
    }

    /// Its description made safe to print, or failing that its GUID.
    pub fn name(&self) -> String {
        match self.description.trim() {
            "" => format!("0x{}", self.guid),
            description => text::printable(description).into_owned(),
        }
    }
}

/// A node that leaves the subnet stays here, with neither cables nor LIDs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Topology {
    nodes: Vec<Node>,
    by_guid: HashMap<Guid, NodeId>,
}

impl Topology {
    /// Adds a node without cables. [`Self::find`] gives the latest node with a GUID.
    pub fn add(&mut self, node: Node) -> NodeId {
        let id = NodeId(self.nodes.len() as u32);
        self.by_guid.insert(node.guid, id);
        self.nodes.push(node);
        id
    }

    pub fn find(&self, node: Guid) -> Option<NodeId> {
        self.by_guid.get(&node).copied()
    }

    /// Cables two ports, unplugging whatever was in them.
    pub fn connect(&mut self, a: PortId, b: PortId) {
        self.disconnect(a);
        self.disconnect(b);
        (self[a].peer, self[b].peer) = (Some(b), Some(a));
    }

    /// Removes the cable in `port`, and returns its far end.
    pub fn disconnect(&mut self, port: PortId) -> Option<PortId> {
        let peer = self[port].peer.take()?;
        self[peer].peer = None;
        Some(peer)
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index as u32), node))
    }

    pub fn switches(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes().filter(|(_, node)| node.is_switch())
    }

    /// Each cable once.
    pub fn links(&self) -> impl Iterator<Item = (PortId, PortId)> {
        self.nodes()
            .flat_map(|(id, node)| node.cables().map(move |(number, far)| (id.port(number), far)))
            .filter(|(near, far)| near < far)
    }

    /// The ports that have LIDs.
    pub fn addressed(&self) -> impl Iterator<Item = (PortId, LidRange)> {
        self.nodes().flat_map(|(id, node)| {
            let candidates = if node.is_switch() { 1 } else { node.ports.len() };
            let ports = node.port_numbers().take(candidates);
            ports.filter_map(move |n| Some((id.port(n), node.ports[n.index()].lids?)))
        })
    }

    pub fn top_lid(&self) -> Lid {
        self.addressed().map(|(_, lids)| lids.last()).max().unwrap_or(Lid(0))
    }

    /// The port whose GUID and LIDs stand for `port`: on a switch, the management port.
    pub fn end_port(&self, port: PortId) -> PortId {
        if self[port.node].is_switch() { port.node.port(PortNumber::MANAGEMENT) } else { port }
    }

    /// `leaf03[17]`, safe to print.
    pub fn port_name(&self, port: PortId) -> String {
        format!("{}[{}]", self[port.node].name(), port.number)
    }
}

impl Index<NodeId> for Topology {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl IndexMut<NodeId> for Topology {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }
}

impl Index<PortId> for Topology {
    type Output = Port;

    fn index(&self, id: PortId) -> &Port {
        &self[id.node].ports[id.number.index()]
    }
}

impl IndexMut<PortId> for Topology {
    fn index_mut(&mut self, id: PortId) -> &mut Port {
        &mut self[id.node].ports[id.number.index()]
    }
}
