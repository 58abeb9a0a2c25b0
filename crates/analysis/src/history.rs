//! What is remembered about a host beyond its latest inventory.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use railsight_model::{Inventory, LinkState, Nic, NicName, NodeName, PathId, Transport};
use serde::{Deserialize, Serialize};

/// Of each NIC's link losses, the latest so many are kept.
const MAX_LINK_DOWNS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostHistory {
    been_up: BTreeSet<NicName>,
    been_addressed: BTreeSet<NicName>,
    carried_probes: BTreeSet<NicName>,
    link_downs: BTreeMap<NicName, Vec<Timestamp>>,
    /// The planned paths from this host that have ever been answered.
    pub answered_paths: BTreeSet<PathId>,
    /// The hosts of greater name that an overlay has joined this one to directly.
    pub been_direct: BTreeSet<NodeName>,
    /// When a second agent last tried to report under this host's name.
    pub name_clash_at: Option<Timestamp>,
}

impl HostHistory {
    /// Takes in a new inventory. `before` is the last one from the same run of the agent, and when it
    /// was last known to hold: across runs the counters mean nothing, and a link that bounces while
    /// its host boots is not flapping.
    pub fn observe(
        &mut self,
        before: Option<(&Inventory, Timestamp)>,
        inventory: &Inventory,
        now: Timestamp,
    ) {
        for nic in &inventory.nics {
            self.been_up.extend((nic.state == LinkState::Up).then(|| nic.name.clone()));
            self.been_addressed.extend(nic.is_addressed().then(|| nic.name.clone()));
            if let Some((before, since)) = before
                && let Some(old) = before.nic(&nic.name)
            {
                self.note_link_downs(&nic.name, downs_between(old, nic), since, now);
            }
        }
        let present = |name: &NicName| inventory.nic(name).is_some();
        for names in [&mut self.been_up, &mut self.been_addressed, &mut self.carried_probes] {
            names.retain(present);
        }
        self.link_downs.retain(|name, downs| present(name) && !downs.is_empty());
    }

    /// Only their number is known, so they are spread evenly over the time in which they fell.
    fn note_link_downs(&mut self, nic: &NicName, count: usize, since: Timestamp, now: Timestamp) {
        let gap = now.duration_since(since).unsigned_abs().div_f64(count.max(1) as f64);
        let downs = self.link_downs.entry(nic.clone()).or_default();
        downs.extend((0..count.min(MAX_LINK_DOWNS) as u32).rev().map(|back| now - gap * back));
        downs.drain(..downs.len().saturating_sub(MAX_LINK_DOWNS));
    }

    /// Links bounce when somebody works on them.
    pub fn forget_link_downs(&mut self, worked_on: impl Fn(&NicName) -> bool) {
        self.link_downs.retain(|name, _| !worked_on(name));
    }

    /// Whether `nic` is meant to work. An empty cage on a two-port card is no fault.
    pub fn expects(&self, nic: &Nic) -> bool {
        nic.state != LinkState::Down || self.been_up.contains(&nic.name) || nic.is_addressed()
    }

    /// InfiniBand works as well without one.
    pub(crate) fn misses_address(&self, nic: &Nic) -> bool {
        self.been_addressed.contains(&nic.name)
            && !nic.is_addressed()
            && nic.technology() != Transport::InfiniBand
    }

    pub(crate) fn has_carried_probes(&self, nic: &NicName) -> bool {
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
