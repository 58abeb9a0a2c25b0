//! What a finding is about, by the names that an operator knows.

use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ib::{NodeId, PortId, SubnetId, Topology};
use crate::{Guid, Host, Nic, NicId, NicName, NodeName, RailName, text};

/// A NIC by every name that an operator may know it by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PortRef {
    pub node: NodeName,
    pub nic: NicName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interface: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub address: Option<IpAddr>,
    /// The switch at the far end of its cable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub switch: Option<String>,
    /// That switch's port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<String>,
}

impl PortRef {
    pub fn new(host: &Host, nic: &Nic) -> Self {
        // Of a bond's several cables, none can be singled out.
        let neighbour = nic.neighbours.first().filter(|_| nic.neighbours.len() == 1);
        Self {
            node: host.name.clone(),
            nic: nic.name.clone(),
            interface: nic.interface.clone(),
            address: nic.addresses.first().map(|address| address.ip.addr()),
            switch: neighbour.map(|n| n.switch.clone().unwrap_or_else(|| n.chassis_id.clone())),
            port: neighbour.map(|n| n.port.clone()),
        }
    }

    pub fn id(&self) -> NicId {
        NicId { node: self.node.clone(), nic: self.nic.clone() }
    }
}

impl fmt::Display for PortRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.node, self.interface.as_deref().unwrap_or(self.nic.as_str()))
    }
}

/// A number on InfiniBand, and a name on Ethernet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum PortLabel {
    Number(u8),
    Name(String),
}

impl fmt::Display for PortLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => f.pad(&text::printable(name)),
        }
    }
}

/// An adapter or a switch, or one of its ports. An InfiniBand node goes by its description, else
/// its GUID. A router that only traces have met has nothing but an `address`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DeviceRef {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub switch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<PortLabel>,
    /// The node's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guid: Option<Guid>,
    /// What the port, or else its router, answers traces from.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub address: Option<IpAddr>,
}

impl DeviceRef {
    pub fn node(topology: &Topology, id: NodeId) -> Self {
        let (name, is_switch) = (topology[id].name(), topology[id].is_switch());
        let (node, switch) = if is_switch { (None, Some(name)) } else { (Some(name), None) };
        Self { node, switch, guid: Some(topology[id].guid), ..Self::default() }
    }

    pub fn port(topology: &Topology, port: PortId) -> Self {
        Self { port: Some(PortLabel::Number(port.number.0)), ..Self::node(topology, port.node) }
    }
}

/// `leaf1[17]`, `leaf1 Ethernet1/7`, `leaf1 (10.2.1.4)` or `10.2.1.4`, safe to print.
impl fmt::Display for DeviceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.switch.as_ref().or(self.node.as_ref()).map(|name| text::printable(name));
        match (name, &self.port, self.address) {
            (Some(name), Some(PortLabel::Number(number)), _) => write!(f, "{name}[{number}]"),
            (Some(name), Some(port), _) => write!(f, "{name} {port}"),
            (Some(name), None, Some(address)) => write!(f, "{name} ({address})"),
            (Some(name), None, None) => f.write_str(&name),
            (None, _, Some(address)) => address.fmt(f),
            (None, _, None) => f.write_str("a silent router"),
        }
    }
}

/// The thing to fix. Its victims are in the evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Subject {
    Host {
        node: NodeName,
    },
    Nic(PortRef),
    /// Two NICs, and what lies between them, where the probes cannot tell which is at fault.
    Path {
        ends: Vec<PortRef>,
    },
    Rail {
        rail: RailName,
    },
    /// Two hosts, and what lies between them.
    Pair {
        nodes: Vec<NodeName>,
    },
    /// All the pairs of hosts that should be alike in bandwidth.
    Class {
        class: String,
    },
    /// Whatever runs the bandwidth tests.
    Pipeline,
    /// A cable. It has one end if the other is unknown.
    Link {
        ends: Vec<DeviceRef>,
    },
    /// An InfiniBand switch or adapter, or one of its ports; or a router without a known name.
    Device(DeviceRef),
    /// A whole InfiniBand subnet.
    Subnet {
        /// Where the server watches it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        subnet: Option<SubnetId>,
    },
    /// An Ethernet switch.
    Switch {
        switch: String,
    },
    /// A port of one, and the host or switch at the far end of its cable.
    SwitchPort {
        switch: String,
        port: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        peer: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        peer_port: Option<String>,
    },
    /// Some of the traffic, where `scope` is `conversation`, `service`, `endpoint` or the like.
    Traffic {
        scope: String,
        name: String,
    },
    File {
        file: String,
    },
    /// A type from a later release.
    #[serde(other)]
    Other,
}

impl Subject {
    /// The subnet in question.
    pub const SUBNET: Self = Self::Subnet { subnet: None };

    /// Unlike a summary it has no figures, whose every change would make a new series of a metric.
    pub fn name(&self) -> String {
        match self {
            Self::Host { node } => node.to_string(),
            Self::Nic(port) => port.to_string(),
            Self::Path { ends } => text::between(ends),
            Self::Rail { rail } => format!("rail {rail}"),
            Self::Pair { nodes } => text::between(nodes),
            Self::Pipeline => "the bandwidth tests".into(),
            Self::Link { ends } => text::between(ends),
            Self::Device(device) => device.to_string(),
            Self::Subnet { subnet: Some(subnet) } => format!("subnet {subnet}"),
            Self::Subnet { subnet: None } => "a subnet".into(),
            Self::SwitchPort { switch, port, .. } => format!("{switch} {port}"),
            Self::Traffic { scope, name } => format!("{scope} {name}"),
            Self::Class { class: name }
            | Self::Switch { switch: name }
            | Self::File { file: name } => name.clone(),
            Self::Other => String::new(),
        }
    }

    pub fn nodes(&self) -> Vec<&NodeName> {
        match self {
            Self::Host { node } => vec![node],
            Self::Nic(port) => vec![&port.node],
            Self::Path { ends } => ends.iter().map(|end| &end.node).collect(),
            Self::Pair { nodes } => nodes.iter().collect(),
            _ => Vec::new(),
        }
    }
}
