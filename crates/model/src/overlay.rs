//! An overlay network, as one of its hosts sees it.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A WireGuard or Tailscale interface that the agent probes on.
///
/// Traffic for another host is `direct` if the peer with the longest prefix for that host's address
/// has that host's key and is not relayed. If it has another key, it is a hub.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Overlay {
    pub interface: String,
    pub public_key: String,
    #[schema(value_type = Vec<String>)]
    pub addresses: Vec<IpAddr>,
    pub peers: Vec<OverlayPeer>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct OverlayPeer {
    pub public_key: String,
    /// The destinations that are sent to it.
    #[schema(value_type = Vec<String>)]
    pub allowed: Vec<IpNet>,
    /// The overlay itself passes packets for this peer through a relay, as Tailscale can.
    pub relayed: bool,
}
