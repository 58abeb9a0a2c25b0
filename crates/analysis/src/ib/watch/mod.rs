//! A subnet from sweep to sweep: what has changed, and what has stayed wrong.

mod activity;
mod cables;
mod inquiries;
mod missing;
mod tally;
#[cfg(test)]
mod tests;
mod timeline;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::ib::{Counter, CounterSweep, PortId, Snapshot, SubnetId, SweepPort};
use railsight_model::{
    DeviceRef, Diagnosis, Event, Finding, FindingKind, Guid, NodeName, PortLabel, Subject, text,
};
use serde::{Deserialize, Serialize};

pub use self::activity::Activity;
pub use self::cables::{Cable, End, LostCable};
pub(crate) use self::inquiries::Conduct;
use self::tally::Tally;
use crate::Thresholds;

/// The worst are kept. A subnet with more has a few causes, and nobody reads the rest.
const MAX_SUSPICIONS: usize = 500;
/// How the identity of a finding about a cable's health begins. A cable has one such finding.
const OF_A_CABLE: &str = "cable ";

#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    /// How long errors count against a cable.
    pub error_window: Duration,
    /// In place of the usual limits.
    pub errors_per_hour: BTreeMap<Counter, f64>,
}

impl Default for Rules {
    fn default() -> Self {
        Self { error_window: Duration::from_secs(600), errors_per_hour: BTreeMap::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sweeper {
    pub node: NodeName,
    pub port: SweepPort,
}

/// What an agent saw in one pass.
pub struct Sweep {
    pub by: Sweeper,
    pub took: Duration,
    /// Without forwarding tables, which only the agent holds.
    pub snapshot: Snapshot,
    /// What the agent found wrong in those. None while the manager is changing them.
    pub routes: Option<Vec<Diagnosis>>,
    /// How many routes have moved, and on how many switches.
    pub rerouted: Option<(u64, u32)>,
}

/// What is stored of a subnet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubnetRecord {
    pub id: SubnetId,
    pub sweeper: Sweeper,
    pub swept_at: Timestamp,
    /// Without counters.
    pub snapshot: Arc<Snapshot>,
    pub lost: Vec<LostCable>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Suspect {
    pub diagnosis: Diagnosis,
    /// Two sweeps agree. One may have caught the manager half-way through a repair.
    pub is_confirmed: bool,
}

/// A subnet as of its latest sweep.
#[derive(Clone, Debug, PartialEq)]
pub struct Watch {
    pub record: SubnetRecord,
    pub counters: Arc<CounterSweep>,
    /// Of the ports that both this sweep and the one before have read.
    pub activity: Arc<BTreeMap<PortId, Activity>>,
    pub took: Option<Duration>,
    /// Since the server started.
    pub sweeps: u64,
    /// The first of those.
    counting_since: Option<Timestamp>,
    tally: Tally,
    pub(crate) suspects: BTreeMap<String, Suspect>,
}

/// What a sweep is held against.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub rules: &'a Rules,
    pub thresholds: &'a Thresholds,
    pub now: Timestamp,
}

impl Watch {
    pub fn restore(record: SubnetRecord) -> Self {
        let (counters, activity, tally, suspects) = Default::default();
        let (took, counting_since) = (None, None);
        Self { record, counters, activity, took, sweeps: 0, counting_since, tally, suspects }
    }

    /// A subnet's first sweep, in which nothing is news.
    pub fn begin(id: SubnetId, sweep: Sweep, setting: Setting) -> Self {
        let snapshot = Arc::new(Snapshot { sweeps: Vec::new(), ..sweep.snapshot.clone() });
        let (sweeper, swept_at) = (sweep.by.clone(), setting.now);
        let record = SubnetRecord { id, sweeper, swept_at, snapshot, lost: Vec::new() };
        Self::restore(record).advance(sweep, setting).0
    }

    pub fn advance(&self, sweep: Sweep, setting: Setting) -> (Self, Vec<Event>) {
        let (Sweep { by, took, mut snapshot, routes, rerouted }, now) = (sweep, setting.now);
        let counters = std::mem::take(&mut snapshot.sweeps).pop().unwrap_or_default();
        let SubnetRecord { id, snapshot: before, lost, .. } = &self.record;
        let (changes, lost) = cables::compare(&before.topology, lost, &snapshot, now);
        let (tally, bounced) = self.tally.advance(&snapshot.topology, &counters, &changes, setting);
        let news = timeline::news(before, &snapshot, &changes, &bounced, rerouted);

        let mut states =
            super::diagnose_with_names(&snapshot, &cables::behind_dead_ends(&snapshot, &lost));
        // A cable that flaps is told as such, whether or not it is down just now.
        states.extend(tally.check(&snapshot.topology, &counters, setting));
        states.extend(missing::check(&snapshot, &lost));
        let are_routes_known = routes.is_some();
        states.extend(routes.into_iter().flatten().filter(|found| is_of_routes(found.kind)));
        let mut suspects = self.confirm(states);
        if !are_routes_known {
            let old = self.suspects.iter().filter(|(_, old)| is_of_routes(old.diagnosis.kind));
            suspects.extend(old.map(|(key, old)| (key.clone(), old.clone())));
        }

        let activity = activity::since(self, &snapshot.topology, &counters, now).into();
        let snapshot = Arc::new(snapshot);
        let watch = Self {
            record: SubnetRecord { id: *id, sweeper: by, swept_at: now, snapshot, lost },
            counters: Arc::new(counters),
            activity,
            took: Some(took),
            sweeps: self.sweeps + 1,
            counting_since: self.counting_since.or(Some(now)),
            tally,
            suspects,
        };
        let event = |(kind, summary): (_, String)| Event::in_subnet(now, kind, *id, &summary);
        (watch, news.into_iter().map(event).collect())
    }

    /// Whether `snapshot` has a link that is up and leads nowhere, and the last sweep had not.
    pub fn has_new_dead_ends(&self, snapshot: &Snapshot) -> bool {
        !cables::dead_ends(snapshot).is_subset(&cables::dead_ends(&self.record.snapshot))
    }

    /// The errors behind a finding from before the server started are not in the tally, and may
    /// still be within their window.
    pub(crate) fn may_still_hold(&self, finding: &Finding, setting: Setting) -> bool {
        let window = match finding.diagnosis.kind {
            FindingKind::LinkFlapping => setting.thresholds.flap_window,
            kind if is_a_rate(kind) => setting.rules.error_window,
            _ => return false,
        };
        self.counting_since
            .is_none_or(|since| finding.opened_at < since && setting.now < since + window)
    }

    /// The switches and cables that are missing were taken away on purpose.
    pub fn without_lost(&self) -> Self {
        let mut watch = self.clone();
        let topology = &self.record.snapshot.topology;
        // A host that is switched off keeps its seat, and so its leaf group.
        watch.record.lost.retain(|LostCable { cable, .. }| {
            !cable.joins_switches() && topology.find(cable.ends[0].guid).is_some()
        });
        watch.suspects.retain(|_, suspect| !missing::is_of_this_check(suspect.diagnosis.kind));
        watch
    }

    fn confirm(&self, mut found: Vec<Diagnosis>) -> BTreeMap<String, Suspect> {
        super::worst_first(&mut found);
        if found.len() > MAX_SUSPICIONS {
            let (id, more) = (self.record.id, found.split_off(MAX_SUSPICIONS).len());
            let rest =
                format!("{id} has {more} more findings than are shown: run `railsight ib diag`");
            found[0].evidence.push(rest.into());
        }
        let mut suspects = BTreeMap::<_, Suspect>::new();
        for mut diagnosis in found {
            let mut key = identity(diagnosis.kind, &diagnosis.subject);
            if let Some(first) = suspects.get_mut(&key).filter(|_| key.starts_with(OF_A_CABLE)) {
                first.diagnosis.evidence.push(diagnosis.summary.into());
                continue;
            }
            while suspects.contains_key(&key) {
                key.push('+');
            }
            if let Subject::Subnet { subnet } = &mut diagnosis.subject {
                *subnet = Some(self.record.id);
                diagnosis.summary = format!("{}: {}", self.record.id, diagnosis.summary);
            }
            let is_confirmed = self.suspects.contains_key(&key) || is_a_rate(diagnosis.kind);
            suspects.insert(key, Suspect { diagnosis, is_confirmed });
        }
        suspects
    }
}

/// An agent's word is taken for these alone.
fn is_of_routes(kind: FindingKind) -> bool {
    use FindingKind::{CreditLoop, RoutesUnbalanced, Unreachable};
    matches!(kind, Unreachable | CreditLoop | RoutesUnbalanced)
}

/// These rest on two sweeps already.
pub(crate) fn is_a_rate(kind: FindingKind) -> bool {
    use FindingKind::{LinkErrors, LinkFlapping, PacketDiscards, SymbolErrors};
    matches!(kind, SymbolErrors | LinkErrors | PacketDiscards | LinkFlapping)
}

/// What makes it the same finding from sweep to sweep, whatever its nodes are called.
fn identity(kind: FindingKind, subject: &Subject) -> String {
    let place = |end: &DeviceRef| {
        let port = end.port.as_ref().unwrap_or(&PortLabel::Number(0));
        format!("{}:{port}", end.guid.map_or(0, |guid| guid.0))
    };
    match (subject, kind) {
        // Its root moves about, and a subnet has one such finding.
        (_, FindingKind::Congestion | FindingKind::Unreachable) => kind.to_string(),
        // A cable that goes from bad to worse keeps its finding.
        (Subject::Link { ends }, _) if is_a_rate(kind) || is_of_a_spent_cable(kind) => {
            format!("{OF_A_CABLE}{}", text::list(ends.iter().map(place)))
        }
        (Subject::Link { ends }, _) => format!("{kind} {}", text::list(ends.iter().map(place))),
        (Subject::Device(device), _) => format!("{kind} {}", place(device)),
        _ => kind.to_string(),
    }
}

pub(crate) fn key_of_missing_switch(guid: Guid) -> String {
    let switch = DeviceRef { guid: Some(guid), ..DeviceRef::default() };
    identity(FindingKind::SwitchMissing, &Subject::Device(switch))
}

fn is_of_a_spent_cable(kind: FindingKind) -> bool {
    matches!(kind, FindingKind::CounterSaturated | FindingKind::LinkMissing)
}
