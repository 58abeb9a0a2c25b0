//! Whether two hosts reach each other directly, by what their agents see now.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;

use ipnet::IpNet;
use railsight_model::{Host, Mesh, NodeName, Overlay, OverlayPeer};

/// Holds only the hosts that have an overlay or a `mesh` label.
#[derive(Debug, Default)]
pub struct Meshes(HashMap<NodeName, Member>);

#[derive(Debug)]
struct Member {
    label: Option<Mesh>,
    overlays: Vec<RoutingTable>,
}

#[derive(Debug)]
struct RoutingTable {
    overlay: Overlay,
    /// Indexes of peers.
    by_address: HashMap<IpAddr, usize>,
    /// Longest prefix first.
    by_prefix: Vec<(IpNet, usize)>,
}

impl RoutingTable {
    fn new(overlay: &Overlay) -> Self {
        let peers = overlay.peers.iter().enumerate();
        let (exact, mut by_prefix): (Vec<_>, Vec<_>) = peers
            .flat_map(|(index, peer)| peer.allowed.iter().map(move |&net| (net, index)))
            .partition(|(net, _)| net.prefix_len() == net.max_prefix_len());
        by_prefix.sort_by_key(|(net, _)| Reverse(net.prefix_len()));
        let by_address = exact.into_iter().map(|(net, index)| (net.addr(), index)).collect();
        Self { overlay: overlay.clone(), by_address, by_prefix }
    }

    fn next_hop(&self, address: &IpAddr) -> Option<&OverlayPeer> {
        let wider = || self.by_prefix.iter().find(|(net, _)| net.contains(address));
        let index = self.by_address.get(address).or_else(|| Some(&wider()?.1))?;
        self.overlay.peers.get(*index)
    }

    fn mesh_to(&self, target: &Overlay) -> Option<Mesh> {
        let hop = target.addresses.iter().find_map(|address| self.next_hop(address))?;
        let is_direct = hop.public_key == target.public_key && !hop.relayed;
        Some(if is_direct { Mesh::Direct } else { Mesh::HubRelay })
    }
}

impl Meshes {
    pub fn new<'a>(hosts: impl IntoIterator<Item = &'a Host>) -> Self {
        let member = |host: &Host| {
            let label = host.inventory.labels.get("mesh").and_then(|label| label.parse().ok());
            let overlays: Vec<_> = host.inventory.overlays.iter().map(RoutingTable::new).collect();
            (label.is_some() || !overlays.is_empty())
                .then(|| (host.name.clone(), Member { label, overlays }))
        };
        Self(hosts.into_iter().filter_map(member).collect())
    }

    /// None where no agent knows. One relayed direction, or one label, makes the pair relayed.
    pub fn between(&self, a: &NodeName, b: &NodeName) -> Option<Mesh> {
        if self.0.is_empty() {
            return None;
        }
        let (a, b) = (self.0.get(a), self.0.get(b));
        let seen = |from: &Member, to: &Member| {
            let towards = |table: &RoutingTable| {
                to.overlays.iter().find_map(|target| table.mesh_to(&target.overlay))
            };
            from.overlays.iter().filter_map(towards).max()
        };
        let labelled = [a, b].into_iter().flatten().filter_map(|member| member.label).max();
        labelled.max(a.zip(b).and_then(|(a, b)| seen(a, b).max(seen(b, a))))
    }

    /// The pairs that an overlay joins directly, each once, the lesser name first.
    pub fn direct_pairs(&self) -> impl Iterator<Item = (&NodeName, &NodeName)> {
        let overlays = || {
            self.0.iter().flat_map(|(node, member)| {
                member.overlays.iter().map(move |table| (node, &table.overlay))
            })
        };
        let owners: HashMap<_, _> =
            overlays().map(|(node, overlay)| (&overlay.public_key, node)).collect();
        overlays()
            .flat_map(|(node, overlay)| overlay.peers.iter().map(move |peer| (node, peer)))
            .filter_map(move |(node, peer)| Some((node, *owners.get(&peer.public_key)?)))
            .filter(|&(a, b)| a < b && self.between(a, b) == Some(Mesh::Direct))
    }
}
