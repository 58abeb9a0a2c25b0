//! What tailscaled answers at `/localapi/v0/status`, and `tailscale status --json` prints.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Deserialize;

#[derive(Debug, thiserror::Error)]
#[error("this is not Tailscale's status: {0}")]
pub struct Error(#[from] serde_json::Error);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// Without addresses while logged out.
    pub own: Node,
    /// Sorted by key.
    pub peers: Vec<Node>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// `nodekey:` and 64 hexadecimal digits.
    pub public_key: String,
    pub addresses: Vec<IpAddr>,
    /// Where the next packet for it would go. None while nothing is being sent to it.
    pub path: Option<Path>,
    pub received_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    Direct,
    /// Through a DERP server, or a peer that acts as a relay.
    Relayed,
}

pub fn status(json: &[u8]) -> Result<Status, Error> {
    let RawStatus { own, peers, .. } = serde_json::from_slice(json)?;
    Ok(Status {
        own: own.map(Node::from).unwrap_or_default(),
        peers: peers.into_iter().flatten().map(|(_, peer)| peer.into()).collect(),
    })
}

/// Go writes an empty list or map as `null`.
#[derive(Deserialize)]
struct RawStatus {
    /// Required, so that other JSON is not taken for an empty tailnet.
    #[serde(rename = "BackendState")]
    _state: String,
    #[serde(rename = "Self")]
    own: Option<RawNode>,
    #[serde(rename = "Peer")]
    peers: Option<BTreeMap<String, RawNode>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct RawNode {
    public_key: String,
    #[serde(rename = "TailscaleIPs")]
    addresses: Option<Vec<IpAddr>>,
    /// Something was sent to it lately. Without that, the three below say nothing of its path.
    active: bool,
    /// Set only while a direct path is confirmed.
    cur_addr: String,
    peer_relay: String,
    /// Its home DERP region, whether or not that is in use.
    relay: String,
    rx_bytes: u64,
}

impl From<RawNode> for Node {
    fn from(raw: RawNode) -> Self {
        let has_relay = !raw.peer_relay.is_empty() || !raw.relay.is_empty();
        let path = match raw.cur_addr.as_str() {
            _ if !raw.active => None,
            "" => has_relay.then_some(Path::Relayed),
            _ => Some(Path::Direct),
        };
        Self {
            public_key: raw.public_key,
            addresses: raw.addresses.unwrap_or_default(),
            path,
            received_bytes: raw.rx_bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_home_relay_is_in_use_only_for_an_active_peer_without_a_direct_path() {
        let peer = |active, direct, peer_relay, relay| {
            json!({
                "TailscaleIPs": ["100.64.0.2", "fd7a:115c:a1e0::2"], "Addrs": null,
                "Active": active, "CurAddr": direct, "PeerRelay": peer_relay, "Relay": relay,
            })
        };
        let answer = json!({"BackendState": "Running", "Peer": {
            "nodekey:1": peer(true, "192.0.2.2:41641", "", "fra"),
            "nodekey:2": peer(true, "", "", "fra"),
            "nodekey:3": peer(true, "", "192.0.2.9:7777:vni:4", ""),
            "nodekey:4": peer(false, "", "", "fra"),
            "nodekey:5": peer(true, "", "", ""),
        }});
        let peers = status(answer.to_string().as_bytes()).unwrap().peers;
        let paths: Vec<_> = peers.iter().map(|peer| peer.path).collect();
        let (direct, relayed) = (Some(Path::Direct), Some(Path::Relayed));
        assert_eq!(paths, [direct, relayed, relayed, None, None]);
        assert_eq!(peers[0].addresses.len(), 2);
    }

    #[test]
    fn a_logged_out_host_has_nothing_and_other_json_is_refused() {
        let answer =
            br#"{"BackendState": "NeedsLogin", "Self": {"TailscaleIPs": null}, "Peer": null}"#;
        assert_eq!(status(answer).unwrap(), Status { own: Node::default(), peers: Vec::new() });
        assert!(status(b"{}").is_err());
    }
}
