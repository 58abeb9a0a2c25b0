//! Unifabric's `FabricNode` and `ScaleoutLeafGroup` objects.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use railsight_api::{Client, HostState, HostStatus, Status};
use railsight_model::{LeafGroup, LinkState, Network, Nic, NodeName};
use serde_json::{Value, json};

use crate::Settings;
use crate::cluster::{Change, Cluster};
use crate::controller::when;
use crate::error::{Error, carry_on};
use crate::mirror::{Mirror, Objects};
use crate::objects::{Kind, Node, NodeSpec, parts};

/// Only the objects with this label are ever deleted.
const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "railsight");
/// Besides those whose summary has changed, so many hosts' NICs are read again in each round.
const REREAD: usize = 64;

parts! {
    FabricNode {}
    ScaleoutLeafGroup {}
}

impl Kind for FabricNode {
    const KIND: &str = "FabricNode";
    const PLURAL: &str = "fabricnodes";
    const GROUP: &str = "unifabric.io";
    const VERSION: &str = "v1beta1";
    type Status = Value;
}

impl Kind for ScaleoutLeafGroup {
    const KIND: &str = "ScaleoutLeafGroup";
    const PLURAL: &str = "scaleoutleafgroups";
    const GROUP: &str = FabricNode::GROUP;
    const VERSION: &str = FabricNode::VERSION;
    type Status = Value;
}

struct Host {
    summary: (HostState, usize, usize),
    /// Those in use.
    nics: Vec<Nic>,
    read_at: jiff::Timestamp,
}

pub(crate) struct Unifabric<'a> {
    cluster: &'a Cluster,
    server: &'a Client,
    settings: &'a Settings,
    fabric_nodes: Mirror<'a, FabricNode>,
    groups: Mirror<'a, ScaleoutLeafGroup>,
    hosts: Mutex<BTreeMap<NodeName, Host>>,
}

impl<'a> Unifabric<'a> {
    pub(crate) fn new(cluster: &'a Cluster, server: &'a Client, settings: &'a Settings) -> Self {
        let (fabric_nodes, groups) = (Mirror::new(cluster), Mirror::new(cluster));
        Self { cluster, server, settings, fabric_nodes, groups, hosts: Mutex::default() }
    }

    pub(crate) async fn follow(&self) {
        tokio::join!(
            when(self.settings.unifabric, self.fabric_nodes.follow("")),
            when(self.settings.unifabric_groups, self.groups.follow("")),
        );
    }

    pub(crate) async fn round(
        &self,
        status: &Status,
        nodes: &Objects<NodeSpec>,
    ) -> Result<(), Error> {
        if !(self.settings.unifabric || self.settings.unifabric_groups) {
            return Ok(());
        }
        let is_wanted = |host: &&HostStatus| {
            host.state != HostState::Retired && nodes.contains_key(host.node.as_str())
        };
        self.read(status.hosts.iter().filter(is_wanted).collect(), status.at).await?;
        let (fabric_nodes, groups) = {
            let hosts = self.hosts.lock();
            let fabric_node = |(name, host): (&NodeName, _)| {
                Some((name.to_string(), node_status(host, nodes.get(name.as_str())?)))
            };
            let group = |it: &LeafGroup| Some((it.name.to_string(), group_status(it, &hosts)?));
            (
                hosts.iter().filter_map(fabric_node).collect(),
                status.groups.iter().filter_map(group).collect(),
            )
        };
        let outcome = self.write(&self.fabric_nodes, fabric_nodes).await;
        self.write(&self.groups, groups).await.and(outcome)
    }

    async fn read(&self, mut wanted: Vec<&HostStatus>, now: jiff::Timestamp) -> Result<(), Error> {
        let summary = |host: &HostStatus| (host.state, host.nics, host.nics_up);
        {
            let mut hosts = self.hosts.lock();
            let names: BTreeSet<_> = wanted.iter().map(|host| &host.node).collect();
            hosts.retain(|name, _| names.contains(name));
            let read_at = |host: &&HostStatus| {
                Some(hosts.get(&host.node).filter(|known| known.summary == summary(host))?.read_at)
            };
            wanted.sort_by_cached_key(read_at);
            wanted.truncate(wanted.partition_point(|host| read_at(host).is_none()) + REREAD);
        }
        for host in wanted {
            let detail = self.server.host(&host.node).await?;
            let mut nics = detail.inventory.nics;
            nics.retain(|nic| nic.network.is_some() && !detail.unused_ports.contains(&nic.name));
            let read = Host { summary: summary(&detail.status), nics, read_at: now };
            self.hosts.lock().insert(host.node.clone(), read);
        }
        Ok(())
    }

    /// Does nothing for a kind that is not followed.
    async fn write<K: Kind<Status = Value>>(
        &self,
        mirror: &Mirror<'_, K>,
        wanted: BTreeMap<String, Value>,
    ) -> Result<(), Error> {
        let Some(objects) = mirror.snapshot() else { return Ok(()) };
        for (name, status) in &wanted {
            let action = format!("write {} {name}", K::KIND);
            let writing = async {
                let object = match objects.get(name) {
                    Some(object) if holds(&object.status, status) => None,
                    Some(object) => Some((**object).clone()),
                    None => {
                        let metadata =
                            json!({"name": name, "labels": {MANAGED_BY.0: MANAGED_BY.1}});
                        let new = json!({"metadata": metadata, "spec": {}});
                        self.cluster.create(&action, new, false).await?
                    }
                };
                let Some(object) = object else { return Ok(()) };
                mirror.patch(&action, &object, Change::Status(status.clone())).await.map(drop)
            };
            carry_on(writing.await)?;
        }
        for (name, object) in &objects {
            if !wanted.contains_key(name) && object.label(MANAGED_BY.0) == Some(MANAGED_BY.1) {
                carry_on(self.cluster.delete(&format!("delete {} {name}", K::KIND), object).await)?;
            }
        }
        Ok(())
    }
}

/// Another's CRD may add keys of its own.
fn holds(stored: &Value, wanted: &Value) -> bool {
    wanted.as_object().into_iter().flatten().all(|(key, value)| stored[key] == *value)
}

impl Host {
    fn is_reporting(&self) -> bool {
        self.summary.0 != HostState::Silent
    }

    fn on(&self, network: Network) -> impl Iterator<Item = &Nic> {
        self.nics.iter().filter(move |nic| nic.network == Some(network))
    }
}

fn node_status(host: &Host, node: &Node) -> Value {
    let works = |nic: &Nic| nic.rdma.is_some() && nic.state == LinkState::Up;
    let address = node.status.addresses.iter().find(|address| address.r#type == "InternalIP");
    json!({
        "gpuNics": Vec::from_iter(host.on(Network::Gpu).map(nic_status)),
        "storageNics": Vec::from_iter(host.on(Network::Storage).map(nic_status)),
        "totalNics": host.nics.len(),
        "rdmaHealthy": host.is_reporting() && !host.nics.is_empty() && host.nics.iter().all(works),
        "nodeIP": address.map_or("", |address| &address.address),
    })
}

fn nic_status(nic: &Nic) -> Value {
    let address = |is_ipv4| {
        let mut addresses = nic.addresses.iter().map(|address| address.ip);
        addresses.find(|ip| ip.addr().is_ipv4() == is_ipv4).map(|ip| ip.to_string())
    };
    let neighbour = nic.neighbours.first().cloned().unwrap_or_default();
    json!({
        "name": nic.label(),
        "rdmaDeviceName": nic.rdma.as_ref().map_or("", |rdma| &rdma.device),
        "rdma": nic.rdma.is_some(),
        "ipv4": address(true).unwrap_or_default(),
        "ipv6": address(false).unwrap_or_default(),
        "state": if nic.state == LinkState::Up { "up" } else { "down" },
        "lldpNeighbor": {
            "hostname": neighbour.switch.unwrap_or_default(),
            "mgmtIP": neighbour.management_ip.map(|ip| ip.to_string()).unwrap_or_default(),
            "mac": neighbour.chassis_id,
            "port": neighbour.port,
            "description": neighbour.description.unwrap_or_default(),
        },
    })
}

/// None for a group without a Node of this cluster.
fn group_status(group: &LeafGroup, hosts: &BTreeMap<NodeName, Host>) -> Option<Value> {
    let is_healthy = |host: &Host| {
        let up = host.on(Network::Gpu).filter(|nic| nic.state == LinkState::Up);
        let leaves: BTreeSet<_> = up.flat_map(Nic::leaves).collect();
        host.is_reporting() && leaves.into_iter().eq(&group.switches)
    };
    let members: Vec<_> =
        group.nodes.iter().filter_map(|name| Some((name, is_healthy(hosts.get(name)?)))).collect();
    let healthy = members.iter().filter(|(_, healthy)| *healthy).count();
    let nodes = members.iter().map(|(name, healthy)| json!({"name": name, "healthy": healthy}));
    (!members.is_empty()).then(|| {
        json!({
            "healthy": healthy == members.len(),
            "healthyNodes": healthy,
            "totalNodes": members.len(),
            "nodes": Vec::from_iter(nodes),
            "switches": group.switches,
        })
    })
}
