//! The NICs to plan for, each with its place in the fabric.

use railsight_model::{Fabric, GroupName, Layout, Network, Nic, NicId, PathKind, RailName};

use crate::Settings;
use crate::tally::{group_by, most_common};

pub(crate) struct Endpoint<'a> {
    /// Its place among all endpoints, which are sorted by id.
    pub(crate) index: usize,
    /// Its host's place among all hosts, which are sorted by name.
    pub(crate) host: usize,
    pub(crate) id: NicId,
    pub(crate) nic: &'a Nic,
    pub(crate) network: Network,
    pub(crate) rail: &'a RailName,
    /// None is planned as one more group. Groups say nothing about the storage network.
    pub(crate) group: Option<&'a GroupName>,
    pub(crate) leaf: Leaf<'a>,
}

/// Where a NIC's cables end.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Leaf<'a> {
    /// Sorted switch names. A bond has several.
    Heard(Vec<&'a str>),
    /// The group is all that there is to go by.
    Unheard(Option<&'a GroupName>),
}

pub(crate) fn all<'a>(
    fabric: &'a Fabric,
    layout: &'a Layout,
    settings: &Settings,
) -> Vec<Endpoint<'a>> {
    let mut endpoints = Vec::with_capacity(layout.rails.len());
    for (host_index, host) in fabric.hosts.values().enumerate() {
        let mut nics: Vec<_> = host.probed_nics().collect();
        nics.sort_by_key(|nic| &nic.name);
        nics.dedup_by_key(|nic| &nic.name);
        for nic in nics {
            let id = host.nic_id(nic);
            let network = nic.network.filter(|network| settings.networks.contains(network));
            let (Some(network), Some(rail)) = (network, layout.rails.get(&id)) else { continue };
            let group = layout.group_of.get(&host.name).filter(|_| network == Network::Gpu);
            let (index, leaf) = (endpoints.len(), Leaf::of(nic, group));
            endpoints.push(Endpoint {
                index,
                host: host_index,
                id,
                nic,
                network,
                rail,
                group,
                leaf,
            });
        }
    }
    assume_usual_leaves(&mut endpoints);
    endpoints
}

/// Takes a NIC that is still listening for LLDP to be cabled like its group's others on its rail.
fn assume_usual_leaves(endpoints: &mut [Endpoint]) {
    let grouped = endpoints.iter_mut().filter(|endpoint| endpoint.group.is_some());
    for alike in group_by(grouped, |endpoint| (endpoint.group, endpoint.rail)).into_values() {
        let heard = alike.iter().map(|endpoint| &endpoint.leaf).filter(|leaf| leaf.is_heard());
        let Some(usual) = most_common(heard).map(|(leaf, _)| leaf.clone()) else { continue };
        for endpoint in alike {
            if endpoint.leaf.switches().iter().all(|switch| usual.switches().contains(switch)) {
                endpoint.leaf.clone_from(&usual);
            }
        }
    }
}

impl Endpoint<'_> {
    pub(crate) fn kind_of_path_to(&self, target: &Self) -> PathKind {
        let apart = match self.network {
            Network::Gpu => self.group != target.group,
            Network::Storage => self.leaf.is_apart_from(&target.leaf),
        };
        if self.index == target.index {
            PathKind::Loopback
        } else if self.rail != target.rail {
            PathKind::SameLeafCrossRail
        } else if apart {
            PathKind::CrossGroupSameRail
        } else {
            PathKind::SameLeafSameRail
        }
    }

    /// A well-mixed number that depends on the NIC's id alone: FNV-1a, then MurmurHash3's finish.
    pub(crate) fn fingerprint(&self) -> u64 {
        let bytes = self.id.node.as_str().bytes().chain([0]).chain(self.id.nic.as_str().bytes());
        let hash = bytes.fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        let hash = (hash ^ hash >> 33).wrapping_mul(0xff51_afd7_ed55_8ccd);
        let hash = (hash ^ hash >> 33).wrapping_mul(0xc4ce_b9fe_1a85_ec53);
        hash ^ hash >> 33
    }
}

impl<'a> Leaf<'a> {
    fn of(nic: &'a Nic, group: Option<&'a GroupName>) -> Self {
        let mut switches: Vec<_> = nic.leaves().collect();
        switches.sort_unstable();
        switches.dedup();
        if switches.is_empty() { Self::Unheard(group) } else { Self::Heard(switches) }
    }

    pub(crate) fn is_heard(&self) -> bool {
        matches!(self, Self::Heard(_))
    }

    fn switches(&self) -> &[&'a str] {
        match self {
            Self::Heard(switches) => switches,
            Self::Unheard(_) => &[],
        }
    }

    /// Whether the two are known to share no switch.
    fn is_apart_from(&self, other: &Self) -> bool {
        let shares = self.switches().iter().any(|switch| other.switches().contains(switch));
        self.is_heard() && other.is_heard() && !shares
    }
}
