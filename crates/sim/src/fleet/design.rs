//! What to build.

use std::time::Duration;

use railsight_model::Network;
use railsight_model::ib::Node;

/// The address plan has room for this many NICs in a host, and hosts under a leaf.
const MAX_RAILS: usize = 16;
const MAX_HOSTS_PER_LEAF: usize = 120;
const MAX_LEAVES: usize = 4096;
/// Every host of an overlay lists every other.
const MAX_OVERLAY_HOSTS: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot simulate this fabric: {0}")]
pub struct DesignError(pub(super) String);

#[derive(Clone, Debug, PartialEq)]
pub struct Design {
    pub hosts: usize,
    pub networks: Vec<Rails>,
    pub noise: Noise,
    /// Ethernet ports differ in load and mark packets, and pauses spread. Otherwise all carry the same.
    pub has_jobs: bool,
    /// InfiniBand hosts meet in partitions of their own, and not in the default one.
    pub has_partitions: bool,
}

/// Rails that are built alike. Every host has one NIC on each.
#[derive(Clone, Debug, PartialEq)]
pub struct Rails {
    pub network: Network,
    pub count: usize,
    pub medium: Medium,
    pub tree: Tree,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Medium {
    Roce(Ethernet),
    /// A subnet for each rail.
    InfiniBand,
    /// WireGuard between regions. Each of the tree's leaves is a region, and it has nothing above them.
    Overlay {
        providers: usize,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    pub hosts_per_leaf: usize,
    /// Above each leaf.
    pub spines: usize,
    /// The cables between a leaf and one spine.
    pub parallel: usize,
    /// A third tier.
    pub pods: Option<Pods>,
    /// Switches choose an uplink for each packet: spraying, or adaptive routing.
    pub sprays: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pods {
    /// Of one rail, in each pod.
    pub leaves: usize,
    /// Above each spine.
    pub cores: usize,
}

/// How the switches are set up.
#[derive(Clone, Debug, PartialEq)]
pub struct Ethernet {
    /// Each rail is one subnet, and no trace meets a router.
    pub is_bridged: bool,
    /// The rails share their spines. Otherwise nothing leads from one rail to another.
    pub joins_rails: bool,
    /// Each host is on a /31 of its own, and not in its leaf's /24.
    pub routes_hosts: bool,
    /// Routers answer from their loopback address, and not from the port that the packet came in by.
    pub answers_from_loopback: bool,
    /// The share of routers above the leaves that send no ICMP.
    pub silent_share: f64,
    /// The most that a router sends to one host.
    pub icmp_per_s: Option<u32>,
    pub has_lldp: bool,
    /// Somebody reads the switches' counters.
    pub is_watched: bool,
}

/// What happens to probes on a fabric that has nothing wrong with it.
#[derive(Clone, Debug, PartialEq)]
pub struct Noise {
    /// The mean wait in queues, as a share of the round trip.
    pub jitter: f64,
    /// The share of probes that take up to `spike` longer.
    pub spike_share: f64,
    pub spike: Duration,
    pub loss: f64,
    /// How often each direction of each cable is swamped for a second…
    pub bursts_per_hour: f64,
    /// …in which it delays and drops.
    pub burst_delay: Duration,
    pub burst_loss: f64,
}

impl Default for Noise {
    fn default() -> Self {
        Self {
            jitter: 0.06,
            spike_share: 0.004,
            spike: Duration::from_micros(150),
            loss: 2e-5,
            bursts_per_hour: 0.5,
            burst_delay: Duration::from_micros(60),
            burst_loss: 0.02,
        }
    }
}

impl Default for Ethernet {
    fn default() -> Self {
        Self {
            is_bridged: false,
            joins_rails: false,
            routes_hosts: false,
            answers_from_loopback: false,
            silent_share: 0.0,
            icmp_per_s: None,
            has_lldp: true,
            is_watched: false,
        }
    }
}

impl Tree {
    pub fn leaf_spine(hosts_per_leaf: usize, spines: usize) -> Self {
        Self { hosts_per_leaf, spines, parallel: 1, pods: None, sprays: false }
    }

    /// As many uplinks as hosts on a leaf, which has up to 32. Past 128 leaves it takes a third tier.
    pub fn for_hosts(hosts: usize) -> Self {
        let width = (hosts / 8).next_power_of_two().clamp(4, 32);
        let pods = (hosts > 128 * width).then_some(Pods { leaves: 64, cores: 16 });
        Self { pods, ..Self::leaf_spine(width, width) }
    }
}

impl Rails {
    pub(super) fn ethernet(&self) -> Option<&Ethernet> {
        match &self.medium {
            Medium::Roce(ethernet) => Some(ethernet),
            _ => None,
        }
    }

    fn check(&self, hosts: usize) -> Result<(), String> {
        let Tree { hosts_per_leaf, spines, parallel, pods, .. } = self.tree;
        let Pods { leaves: pod, cores } = pods.unwrap_or(Pods { leaves: usize::MAX, cores: 1 });
        if [self.count, hosts_per_leaf, spines, parallel, pod, cores].contains(&0) {
            return Err("every count of rails, switches and cables must be at least 1".into());
        }
        let leaves = hosts.div_ceil(hosts_per_leaf);
        let ports = (hosts_per_leaf + spines * parallel).max(leaves.min(pod) * parallel + cores);
        match self.medium {
            _ if hosts_per_leaf > MAX_HOSTS_PER_LEAF => {
                Err(format!("a leaf takes at most {MAX_HOSTS_PER_LEAF} hosts"))
            }
            _ if leaves > MAX_LEAVES => Err(format!("a rail has at most {MAX_LEAVES} leaves")),
            Medium::InfiniBand if ports.max(leaves.div_ceil(pod)) > Node::MAX_PORTS.into() => {
                Err(format!("an InfiniBand switch has at most {} ports", Node::MAX_PORTS))
            }
            Medium::Overlay { providers } if providers == 0 || hosts > MAX_OVERLAY_HOSTS => {
                Err(format!("an overlay needs a provider, and at most {MAX_OVERLAY_HOSTS} hosts"))
            }
            _ => Ok(()),
        }
    }
}

impl Design {
    /// As many as one server holds.
    pub const MAX_HOSTS: usize = 16_384;

    /// Rail-optimised and routed, with a leaf-spine fabric for each rail.
    pub fn roce(hosts: usize, rails: usize) -> Self {
        Self::of(hosts, rails, Medium::Roce(Ethernet::default()), Tree::for_hosts(hosts))
    }

    pub fn infiniband(hosts: usize, rails: usize) -> Self {
        Self::of(hosts, rails, Medium::InfiniBand, Tree::for_hosts(hosts))
    }

    /// Each provider has two regions.
    pub fn overlay(hosts: usize, providers: usize) -> Self {
        let per_region = hosts.div_ceil(2 * providers.max(1)).min(MAX_HOSTS_PER_LEAF);
        Self::of(hosts, 1, Medium::Overlay { providers }, Tree::leaf_spine(per_region, 1))
    }

    pub fn of(hosts: usize, rails: usize, medium: Medium, tree: Tree) -> Self {
        let networks = vec![Rails { network: Network::Gpu, count: rails, medium, tree }];
        Self { hosts, networks, noise: Noise::default(), has_jobs: false, has_partitions: false }
    }

    pub(super) fn check(&self) -> Result<(), DesignError> {
        let rails: usize = self.networks.iter().map(|rails| rails.count).sum();
        if !(2..=Self::MAX_HOSTS).contains(&self.hosts) {
            return Err(DesignError(format!("it must have 2 to {} hosts", Self::MAX_HOSTS)));
        } else if !(1..=MAX_RAILS).contains(&rails) {
            return Err(DesignError(format!("it must have 1 to {MAX_RAILS} rails")));
        }
        self.networks.iter().try_for_each(|rails| rails.check(self.hosts)).map_err(DesignError)
    }
}
