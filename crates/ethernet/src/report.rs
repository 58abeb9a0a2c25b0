//! What a host or a switch says of its ports at one moment. All text in it comes from outside.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use railsight_model::{NicName, NodeName, Transport, text};
use serde::{Deserialize, Serialize};

use crate::{PortSettings, Readings};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Device {
    Host(NodeName),
    Switch(String),
}

impl Device {
    pub fn name(&self) -> &str {
        match self {
            Self::Host(node) => node.as_str(),
            Self::Switch(name) => name,
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&text::printable(self.name()))
    }
}

/// It replaces the device's last report: a port that is left out is gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceReport {
    pub device: Device,
    /// Other names by which LLDP may know it: its system name and its chassis id.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// A switch's addresses, by which its flow exports and its answers to traces are known.
    #[serde(default)]
    pub addresses: Vec<IpAddr>,
    /// The name of a switch's vendor file, which tells whose commands mend it.
    #[serde(default)]
    pub vendor: Option<String>,
    pub ports: Vec<PortReport>,
}

impl DeviceReport {
    pub fn new(device: Device, ports: Vec<PortReport>) -> Self {
        Self { device, aliases: Vec::new(), addresses: Vec::new(), vendor: None, ports }
    }

    /// Its aliases, and last its own name.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.aliases.iter().map(String::as_str).chain([self.device.name()])
    }
}

/// One physical port. A bond's members each have their own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PortReport {
    pub name: String,
    /// Other names by which LLDP may know it, such as its MAC address.
    pub aliases: Vec<String>,
    /// SNMP's ifIndex, by which flow exports know it.
    pub if_index: Option<u32>,
    /// Those of a switch's routed port.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<IpAddr>,
    pub is_up: Option<bool>,
    pub rate_gbit_per_s: Option<f64>,
    pub neighbour: Option<Peer>,
    /// A source that knows a counter to wrap passes it through an [`crate::Odometer`].
    #[serde(deserialize_with = "crate::metric::those_understood")]
    pub readings: Readings,
    /// How long before the report they were read.
    pub age_ms: u32,
    pub settings: PortSettings,
    /// What the far end says of itself by DCBX.
    pub advertised: Option<PortSettings>,
    /// Only a host's RDMA port has these.
    pub nic: Option<NicFacts>,
}

/// The far end of a cable, as LLDP names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    pub device: String,
    pub port: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NicFacts {
    pub name: NicName,
    /// `roce_v2` for a port that has both versions.
    pub technology: Transport,
    /// Soft RoCE or soft iWARP.
    #[serde(default)]
    pub software: bool,
    pub driver: Option<String>,
    /// Cards with the same board id take the same firmware.
    pub board: Option<String>,
    pub firmware: Option<String>,
    pub pci_address: Option<String>,
    pub pcie: Option<PcieLink>,
    #[serde(default)]
    pub addresses: Vec<IpNet>,
    /// The versions of RoCE that its addresses have GIDs for.
    #[serde(default)]
    pub gid_types: Vec<Transport>,
    /// The version that rdma_cm connects with.
    pub default_gid_type: Option<Transport>,
    /// The type of service that jobs here send with: the DSCP, and two bits of ECN.
    pub traffic_class: Option<u8>,
    /// The largest RDMA payload of one packet.
    pub active_mtu_bytes: Option<u32>,
    /// Whether a route by way of a gateway leaves through it.
    pub is_routed: Option<bool>,
}

impl NicFacts {
    /// A NIC about which nothing else is known yet.
    pub fn new(name: NicName, technology: Transport) -> Self {
        let (driver, board, firmware, pci_address, pcie, addresses, gid_types) = Default::default();
        let (default_gid_type, traffic_class, active_mtu_bytes, is_routed) = Default::default();
        Self {
            name,
            technology,
            software: false,
            driver,
            board,
            firmware,
            pci_address,
            pcie,
            addresses,
            gid_types,
            default_gid_type,
            traffic_class,
            active_mtu_bytes,
            is_routed,
        }
    }
}

/// What the link has trained at, and what the card can do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PcieLink {
    pub lanes: u8,
    pub max_lanes: u8,
    pub gigatransfers_per_s: f64,
    pub max_gigatransfers_per_s: f64,
}
