//! What is remembered about a host beyond its latest inventory.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use railsight_model::{Inventory, LinkState, Nic, NicName};
use serde::{Deserialize, Serialize};

/// Of each NIC's link losses, the latest so many are kept.
const MAX_LINK_DOWNS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostHistory {
    been_up: BTreeSet<NicName>,
    carried_probes: BTreeSet<NicName>,
    link_downs: BTreeMap<NicName, Vec<Timestamp>>,
}

impl HostHistory {
    /// Takes in a new inventory. `before` is the last one from the same run of the agent: across
    /// runs the counters mean nothing, and a link that bounces while its host boots is not flapping.
    pub fn observe(&mut self, before: Option<&Inventory>, inventory: &Inventory, now: Timestamp) {
        for nic in &inventory.nics {
            if nic.state == LinkState::Up {
                self.been_up.insert(nic.name.clone());
            }
            let count = before
                .and_then(|before| before.nic(&nic.name))
                .map_or(0, |old| downs_between(old, nic));
            if count > 0 {
                let downs = self.link_downs.entry(nic.name.clone()).or_default();
                downs.extend(std::iter::repeat_n(now, count.min(MAX_LINK_DOWNS)));
                downs.drain(..downs.len().saturating_sub(MAX_LINK_DOWNS));
            }
        }
        let present = |name: &NicName| inventory.nic(name).is_some();
        self.been_up.retain(present);
        self.carried_probes.retain(present);
        self.link_downs.retain(|name, _| present(name));
    }

    /// Whether `nic` is meant to work. An empty cage on a two-port card is no fault.
    pub fn expects(&self, nic: &Nic) -> bool {
        nic.state != LinkState::Down
            || self.been_up.contains(&nic.name)
            || nic.addresses.iter().any(|address| !address.is_link_local())
    }

    pub fn has_carried_probes(&self, nic: &NicName) -> bool {
        self.carried_probes.contains(nic)
    }

    /// Returns whether that is news.
    pub fn note_carried_probes(&mut self, nic: &NicName) -> bool {
        !self.has_carried_probes(nic) && self.carried_probes.insert(nic.clone())
    }

    pub(crate) fn link_downs(&self, nic: &NicName) -> &[Timestamp] {
        self.link_downs.get(nic).map_or(&[], Vec::as_slice)
    }
}

/// The counter catches bounces between two looks; the state, devices that have no counter.
pub(crate) fn downs_between(old: &Nic, new: &Nic) -> usize {
    if old.state == LinkState::Missing {
        return 0;
    }
    let counted =
        usize::try_from(new.link_downs.saturating_sub(old.link_downs)).unwrap_or(usize::MAX);
    counted.max(usize::from(old.state == LinkState::Up && new.state != LinkState::Up))
}

/// `inventory`, with what a failure hides filled in from the one before.
///
/// A port that is down loses its GIDs, its LID and its LLDP neighbour, just when the plan should
/// hold still and the finding should name the switch port.
pub fn with_last_known(mut inventory: Inventory, before: &Inventory) -> Inventory {
    for nic in &mut inventory.nics {
        let Some(old) = before.nic(&nic.name) else { continue };
        if nic.neighbours.is_empty() {
            nic.neighbours.clone_from(&old.neighbours);
        }
        if nic.state != LinkState::Up {
            // A filter by address stops matching when the addresses go.
            let lost_addresses = nic.addresses.len() < old.addresses.len();
            let network = nic.network.or(old.network.filter(|_| lost_addresses));
            *nic = Nic {
                state: nic.state,
                link_downs: nic.link_downs,
                network,
                ..most_telling(old, nic).clone()
            };
        }
    }
    let renamed = |old: &Nic| {
        old.interface.is_some()
            && inventory.nics.iter().any(|nic| nic.rdma.is_some() && nic.interface == old.interface)
    };
    let vanished = |old: &&Nic| {
        old.rdma.is_some()
            && old.network.is_some()
            && inventory.nic(&old.name).is_none()
            && !renamed(old)
    };
    let missing: Vec<_> = before
        .nics
        .iter()
        .filter(vanished)
        .map(|old| Nic { state: LinkState::Missing, ..old.clone() })
        .collect();
    inventory.nics.extend(missing);
    inventory
}

/// The old description of a NIC that is down, unless it has been given addresses since.
fn most_telling<'a>(old: &'a Nic, new: &'a Nic) -> &'a Nic {
    if new.addresses.iter().all(|address| old.addresses.contains(address)) { old } else { new }
}
