//! What the watchers of Ethernet think is wrong. Each runs at its own pace, and has its say anew
//! every time.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{Diagnosis, FindingKind, Subject};
use serde::{Deserialize, Serialize};

use crate::ib::worst_first;
use crate::{Assessment, Ledger, Topic};

/// A finding whose device is out of sight stays open this long, and is then no longer watched.
const GIVEN_UP_AFTER: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Watcher {
    Congestion,
    Settings,
    /// Whether switches answer.
    Switches,
    Traffic,
}

/// What makes a watcher's finding the same one from moment to moment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Concern {
    pub watcher: Watcher,
    /// The host or switch whose reports can clear it.
    pub device: Option<String>,
    what: String,
}

impl Concern {
    fn of(watcher: Watcher, Diagnosis { kind, subject, .. }: &Diagnosis) -> Self {
        let (device, part) = match subject {
            Subject::Host { node } => (Some(node.to_string()), String::new()),
            Subject::Nic(port) => (Some(port.node.to_string()), port.to_string()),
            Subject::Switch { switch } if watcher == Watcher::Switches => (None, switch.clone()),
            Subject::Switch { switch } => (Some(switch.clone()), String::new()),
            Subject::SwitchPort { switch, port, .. } => (Some(switch.clone()), port.clone()),
            Subject::Traffic { scope, name } => (None, format!("{scope} {name}")),
            Subject::Class { class } => (None, class.clone()),
            _ => (None, String::new()),
        };
        // A root of pauses keeps its finding as the trace learns more about it.
        let kind = if is_pause_root(*kind) { FindingKind::Paused } else { *kind };
        Self { watcher, device, what: format!("{kind} {part}") }
    }
}

pub fn is_pause_root(kind: FindingKind) -> bool {
    use FindingKind::{HostStorm, Incast, Paused, PfcDeadlock, SlowReceiver};
    matches!(kind, Incast | SlowReceiver | HostStorm | PfcDeadlock | Paused)
}

struct Opinion {
    diagnoses: Vec<Diagnosis>,
    /// How long one of them must last to become a finding.
    patience: Duration,
}

pub struct Opinions {
    latest: BTreeMap<Watcher, Opinion>,
    /// When each device last had rates. Those in sight have `looked_at`.
    seen_at: HashMap<String, Timestamp>,
    looked_at: Timestamp,
    started_at: Timestamp,
}

impl Opinions {
    pub fn new(now: Timestamp) -> Self {
        Self { latest: BTreeMap::new(), seen_at: HashMap::new(), looked_at: now, started_at: now }
    }

    /// Replaces all that `watcher` has said.
    pub fn put(&mut self, watcher: Watcher, mut diagnoses: Vec<Diagnosis>, patience: Duration) {
        // Of two about one concern, the first stands.
        worst_first(&mut diagnoses);
        self.latest.insert(watcher, Opinion { diagnoses, patience });
    }

    /// The devices that the watchers could judge just now.
    pub fn note_in_sight(&mut self, devices: impl IntoIterator<Item = String>, now: Timestamp) {
        self.seen_at.retain(|_, at| now < *at + GIVEN_UP_AFTER);
        self.seen_at.extend(devices.into_iter().map(|device| (device, now)));
        self.looked_at = now;
    }

    /// `matters` leaves out what is being worked on.
    pub fn add_to(
        &self,
        assessment: &mut Assessment,
        ledger: &Ledger,
        matters: impl Fn(&Diagnosis) -> bool,
        now: Timestamp,
    ) {
        for (&watcher, Opinion { diagnoses, patience }) in &self.latest {
            for diagnosis in diagnoses.iter().filter(|diagnosis| matters(diagnosis)) {
                let topic = Topic::Ethernet(Concern::of(watcher, diagnosis));
                assessment.suspect(topic, *patience, diagnosis.clone());
            }
        }
        for (topic, finding) in ledger.entries() {
            let Topic::Ethernet(concern) = topic else { continue };
            if assessment.suspicions.contains_key(topic) {
                continue;
            }
            let blind_since = self.blind_since(concern);
            let is_given_up = blind_since.is_some_and(|since| since + GIVEN_UP_AFTER <= now);
            if is_given_up || !matters(&finding.diagnosis) {
                assessment.abandoned.insert(topic.clone());
            } else if blind_since.is_some() {
                assessment.undecided.insert(topic.clone());
            }
        }
    }

    pub(crate) fn is_in_sight(&self, concern: &Concern) -> bool {
        self.blind_since(concern).is_none()
    }

    /// None if the watcher would know of it.
    fn blind_since(&self, Concern { watcher, device, .. }: &Concern) -> Option<Timestamp> {
        if !self.latest.contains_key(watcher) {
            return Some(self.started_at);
        }
        match self.seen_at.get(device.as_ref()?) {
            Some(&at) => Some(at).filter(|&at| at < self.looked_at),
            None => Some(self.started_at),
        }
    }
}
