//! All that the server knows, and what it makes of it. No IO, and no clock but `now`.
//!
//! The methods that decide take `&self` and return [`Change`]s; [`Fleet::apply`] takes those in
//! once they are stored.

mod bandwidth;
mod coverage;
mod crossings;
mod ethernet;
mod events;
mod explain;
mod figures;
mod hosts;
mod latency;
mod locating;
mod operator;
mod overview;
mod planning;
mod retests;
mod review;
mod status;
mod subnets;
mod sync;
#[cfg(test)]
mod tests;
mod topology;
mod views;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use railsight_analysis::{Baselines, Ledger, Measurements, Opinions, Stranded};
use railsight_api::{Secret, StoredReport};
use railsight_model::{BootId, Event, EventKind, Fabric, Layout, NodeName, PathKind};
use railsight_store::{Change, Cursor, HostRecord, StoreError};

use self::bandwidth::Bandwidths;
pub use self::bandwidth::{Day, SizeFigure};
pub(crate) use self::bandwidth::{check_requirement, expand};
use self::coverage::Gaps;
pub(crate) use self::ethernet::Cables;
pub(crate) use self::events::decide_events;
pub(crate) use self::explain::USUAL_WINDOW;
pub use self::figures::PathFigure;
pub(crate) use self::latency::latency_history;
use self::locating::Locating;
use self::overview::Overview;
pub(crate) use self::review::{Hold, review};
use self::subnets::Subnets;
pub(crate) use self::subnets::take_forwarding;
use crate::Policy;

/// Why a request was not carried out.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("the server has more requests waiting than it can store. Try again shortly")]
    Busy,
    #[error("{0}")]
    Unavailable(String),
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

pub(crate) type Decision = Result<Vec<Change>, Refusal>;

pub(crate) struct Fleet {
    policy: Policy,
    probe_key: Secret,
    records: BTreeMap<NodeName, HostRecord>,
    cursors: BTreeMap<NodeName, Cursor>,
    ledger: Ledger,
    baselines: Baselines,
    measurements: Measurements,
    bandwidths: Bandwidths,
    subnets: Subnets,
    opinions: Opinions,
    cables: Cables,
    locating: Locating,
    /// This run of the server.
    boot_id: BootId,
    /// As of the last review.
    stranded: Stranded,
    latencies: latency::Latencies,
    retests: retests::Retests,

    /// The hosts in service as of the last plan, and their shape.
    fabric: Fabric,
    layout: Layout,
    plan_is_stale: bool,
    seating_is_stale: bool,
    /// Only a large fleet keeps these two.
    overview: Option<Overview>,
    gaps: Option<Gaps>,

    /// Records whose history has grown by reports, which the next review stores.
    unsaved: BTreeSet<NodeName>,
    /// No agent is blamed for silence from before this.
    listening_since: Timestamp,
    reviewed_at: Timestamp,
    tidied_at: Timestamp,
    reports_stored: u64,
}

impl Fleet {
    pub(crate) fn restore(policy: Policy, stored: Vec<Change>, now: Timestamp) -> Self {
        let mut fleet = Self {
            policy,
            probe_key: Secret::random(),
            records: BTreeMap::new(),
            cursors: BTreeMap::new(),
            ledger: Ledger::default(),
            baselines: Baselines::default(),
            measurements: Measurements::default(),
            bandwidths: Bandwidths::default(),
            subnets: Subnets::default(),
            opinions: Opinions::new(now),
            cables: Cables::new(),
            locating: Locating::default(),
            boot_id: BootId(now.as_nanosecond() as u64),
            stranded: Stranded::new(),
            latencies: latency::Latencies::default(),
            retests: retests::Retests::new(),
            fabric: Fabric::default(),
            layout: Layout::default(),
            plan_is_stale: true,
            seating_is_stale: true,
            overview: None,
            gaps: None,
            unsaved: BTreeSet::new(),
            listening_since: now,
            reviewed_at: now,
            tidied_at: now,
            reports_stored: 0,
        };
        stored.into_iter().for_each(|change| fleet.apply(change, now));
        planning::replan(&mut &mut fleet);
        fleet
    }

    /// What a server stores as it starts.
    pub(crate) fn opening_changes(&self, now: Timestamp) -> Vec<Change> {
        let (version, strategy) = (env!("CARGO_PKG_VERSION"), self.policy.plan.strategy);
        let summary = format!(
            "server {version} started: strategy {strategy}, every {}",
            self.policy.probes.interval
        );
        let started = Event::new(now, EventKind::ServerStarted, summary);
        vec![Change::ProbeKey(self.probe_key.clone()), Change::Event(started)]
    }

    pub(crate) fn apply(&mut self, change: Change, now: Timestamp) {
        match change {
            Change::Host(record) => {
                let old = self.records.get(&record.host.name);
                self.plan_is_stale |= old.is_none_or(|old| !planning::is_alike(old, &record));
                self.records.insert(record.host.name.clone(), *record);
            }
            Change::Cursor(node, cursor) => self.move_cursor(node, cursor, now),
            Change::Report(report) => {
                self.reports_stored += 1;
                self.take_in(&report);
                self.roll_up(&report);
            }
            Change::Finding(entry) => self.ledger.put(*entry),
            Change::Baselines(baselines) => self.baselines.extend(baselines),
            Change::ProbeKey(key) => self.probe_key = key,
            Change::Bandwidth(entry) => self.bandwidths.apply(entry),
            Change::RunTotals(totals) => self.bandwidths.matrix.restore_totals(totals),
            Change::Spending(spending) => self.bandwidths.spending = spending,
            Change::Prune { bandwidth, .. } => self.bandwidths.matrix.forget_before(bandwidth),
            Change::Subnet { watch, has_news } => {
                self.seating_is_stale |= has_news;
                self.subnets.put(watch.record.id, Some(watch));
            }
            Change::SubnetGone(id) => {
                self.seating_is_stale = true;
                self.subnets.put(id, None);
            }
            Change::Latency(change) => self.apply_latency(&change),
            Change::Event(_) | Change::Notices { .. } => {}
        }
    }

    /// Takes in a report that is stored.
    pub(crate) fn take_in(&mut self, report: &StoredReport) {
        if report.stalled {
            self.excuse(&report.node, report.measured_at);
        }
        for result in &report.results {
            let path = self.measurements.record(&report.node, result, report.measured_at);
            let Some(path) =
                path.filter(|path| result.answered() > 0 && path.kind != PathKind::Loopback)
            else {
                continue;
            };
            for end in [&path.source, &path.target] {
                let Some(HostRecord { history, .. }) = self.records.get_mut(&end.node) else {
                    continue;
                };
                let is_new_path = *end == path.source
                    && !self.locating.cover.has_added(path.id)
                    && history.answered_paths.insert(path.id);
                if history.note_carried_probes(&end.nic) || is_new_path {
                    self.unsaved.insert(end.node.clone());
                }
            }
        }
    }

    fn move_cursor(&mut self, node: NodeName, cursor: Cursor, now: Timestamp) {
        let was_away = self.cursors.get(&node).is_some_and(|old| {
            old.boot_id != cursor.boot_id
                || old.last_seen.max(self.listening_since) + self.sync_interval() * 4 < now
        });
        if was_away {
            self.excuse(&node, now);
        }
        self.cursors.insert(node, cursor);
    }

    /// The host's peers lost probes while its agent was away or its ports were under test, and need a
    /// moment to find it again.
    pub(crate) fn excuse(&mut self, node: &NodeName, back_at: Timestamp) {
        let until = back_at + self.sync_interval() * 2;
        if let Some(host) = self.fabric.hosts.get(node) {
            host.probed_nics().for_each(|nic| self.measurements.excuse(host.nic_id(nic), until));
        }
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.policy
    }

    pub(crate) fn host_count(&self) -> usize {
        self.records.len()
    }

    /// The reports from this long before a restart are read back, so that judging goes on where it
    /// stopped.
    pub(crate) fn replay_span(&self) -> Duration {
        (self.cadence() * 6).max(Duration::from_secs(60))
    }

    pub(crate) fn was_deaf_until(&mut self, time: Timestamp) {
        self.listening_since = self.listening_since.max(time);
    }

    /// Longer than the policy's in a large fleet, so that the server takes about 400 reports a second.
    pub(crate) fn sync_interval(&self) -> Duration {
        let usual =
            self.policy.probes.interval.0.clamp(Duration::from_millis(500), Duration::from_secs(2));
        let wanted = self.policy.report_interval.map_or(usual, |interval| interval.0);
        wanted.max(Duration::from_secs(self.fabric.hosts.len() as u64 / 400))
    }

    /// How often each path is reported on.
    fn cadence(&self) -> Duration {
        self.sync_interval().max(self.policy.probes.interval.0)
    }

    fn silent_after(&self) -> Duration {
        self.policy.thresholds.silent_after.max(self.sync_interval() * 3)
    }

    fn is_silent(&self, cursor: &Cursor, now: Timestamp) -> bool {
        cursor.last_seen.max(self.listening_since) + self.silent_after() < now
    }

    fn record(&self, node: &NodeName) -> Result<&HostRecord, Refusal> {
        let unknown = || {
            Refusal::NotFound(format!(
                "no host named {node} has ever reported. `railsight status` lists those that have"
            ))
        };
        self.records.get(node).ok_or_else(unknown)
    }
}
