//! The life of findings: opened after patience, resolved after calm.
//!
//! The ledger proposes changes and takes them back in through [`Ledger::put`] once they are stored,
//! so nobody is shown a finding that a crash could undo.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{Event, EventKind, Finding, FindingId, FindingKind, FindingState};
use serde::{Deserialize, Serialize};

use crate::{Assessment, Topic, World};

/// How long a problem must stay away before its finding resolves.
const CALM: Duration = Duration::from_secs(4);

/// How long a problem must have been milder before its finding says so. Heavy loss looks like a cut
/// every few seconds.
const EASING: Duration = Duration::from_secs(10);

/// How long a problem must have been less severe before its finding is. One that hovers about a
/// threshold would otherwise page somebody each time that it crosses.
const RELENTING: Duration = Duration::from_secs(300);

/// A finding, and what makes it the same one from moment to moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub topic: Topic,
    pub finding: Finding,
}

impl Entry {
    pub fn event(&self, at: Timestamp, kind: EventKind, summary: String) -> Event {
        let node = self.finding.diagnosis.subject.nodes().first().map(|&node| node.clone());
        Event { node, finding: Some(self.finding.id), ..Event::new(at, kind, summary) }
    }

    fn with_event(self, at: Timestamp, kind: EventKind, prefix: &str) -> (Self, Event) {
        let event = self.event(at, kind, format!("{prefix}{}", self.finding.diagnosis.summary));
        (self, event)
    }

    /// None ends the silence.
    pub fn silence(&mut self, until: Option<Timestamp>) {
        self.finding.silenced_until = until;
        self.finding.state =
            if until.is_some() { FindingState::Silenced } else { FindingState::Open };
    }
}

#[derive(Debug, Default)]
pub struct Ledger {
    unresolved: BTreeMap<Topic, Finding>,
    /// A silence outlives its finding, so that a problem which comes and goes stays quiet.
    silences: HashMap<Topic, Timestamp>,
    suspected_since: HashMap<Topic, Timestamp>,
    calm_since: HashMap<Topic, Timestamp>,
    /// When each finding was last seen to be of its present kind.
    confirmed_at: HashMap<Topic, Timestamp>,
    /// Since when each finding has been less severe than it says.
    milder_since: HashMap<Topic, Timestamp>,
    /// What a retest has shown to be repaired, and until when older evidence may still speak against it.
    acquitted: HashMap<Topic, (FindingKind, Timestamp)>,
    last_id: u32,
}

impl Ledger {
    pub fn put(&mut self, Entry { topic, finding }: Entry) {
        self.last_id = self.last_id.max(finding.id.0);
        match finding.silenced_until {
            Some(until) => self.silences.insert(topic.clone(), until),
            None => self.silences.remove(&topic),
        };
        match finding.state {
            FindingState::Resolved => self.unresolved.remove(&topic),
            _ => self.unresolved.insert(topic, finding),
        };
    }

    /// Open and silenced findings, worst first.
    pub fn unresolved(&self) -> Vec<&Finding> {
        let mut findings: Vec<_> = self.unresolved.values().collect();
        findings.sort_by_key(|finding| {
            (finding.state, std::cmp::Reverse(finding.diagnosis.severity), finding.id)
        });
        findings
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Topic, &Finding)> {
        self.unresolved.iter()
    }

    pub(crate) fn confirmed_at(&self, topic: &Topic) -> Option<Timestamp> {
        self.confirmed_at.get(topic).copied()
    }

    pub fn is_open(&self, topic: &Topic) -> bool {
        self.unresolved.contains_key(topic)
    }

    pub fn entry(&self, id: FindingId) -> Option<Entry> {
        let (topic, finding) = self.unresolved.iter().find(|(_, finding)| finding.id == id)?;
        Some(Entry { topic: topic.clone(), finding: finding.clone() })
    }

    /// The next review resolves the topic's finding. A suspicion of the same kind that goes on
    /// unbroken rests on evidence from before the repair, and opens no new finding until `until`.
    pub fn acquit(&mut self, Entry { topic, finding }: &Entry, until: Timestamp) {
        self.acquitted.insert(topic.clone(), (finding.diagnosis.kind, until));
    }

    /// The findings that open, change or resolve now. Fresher evidence alone is taken in at once.
    pub fn review(&mut self, mut assessment: Assessment, world: &World) -> Vec<(Entry, Event)> {
        let now = world.now;
        self.silences.retain(|_, until| *until > now);
        self.acquitted.retain(|topic, &mut (kind, until)| {
            let suspected = assessment.suspicions.get(topic).map(|it| it.diagnosis.kind);
            let lingers = now < until && suspected == Some(kind);
            lingers || self.unresolved.contains_key(topic)
        });
        assessment.suspicions.retain(|topic, _| !self.acquitted.contains_key(topic));
        self.suspected_since.retain(|topic, _| assessment.suspicions.contains_key(topic));
        self.milder_since.retain(|topic, _| self.unresolved.contains_key(topic));
        self.confirmed_at.retain(|topic, _| self.unresolved.contains_key(topic));
        self.unresolved
            .keys()
            .for_each(|it| _ = self.confirmed_at.entry(it.clone()).or_insert(now));
        let mut changes = self.resolve(&assessment, world);
        let mut last_id = self.last_id;
        for (topic, suspicion) in assessment.suspicions {
            let since = *self.suspected_since.entry(topic.clone()).or_insert(now);
            let diagnosis = suspicion.diagnosis;
            let silenced_until = self.silences.get(&topic).copied();
            match self.unresolved.get_mut(&topic) {
                Some(finding)
                    if finding.diagnosis.kind == diagnosis.kind
                        && finding.silenced_until == silenced_until =>
                {
                    let said = finding.diagnosis.severity;
                    finding.diagnosis = diagnosis;
                    if finding.diagnosis.severity >= said {
                        self.milder_since.remove(&topic);
                    } else if now
                        < *self.milder_since.entry(topic.clone()).or_insert(now) + RELENTING
                    {
                        finding.diagnosis.severity = said;
                    }
                    self.confirmed_at.insert(topic, now);
                }
                Some(finding)
                    if diagnosis.kind.is_milder_than(finding.diagnosis.kind)
                        && self.confirmed_at.get(&topic).is_some_and(|&at| now < at + EASING) => {}
                Some(finding) => {
                    let prefix = if finding.silenced_until == silenced_until {
                        "now: "
                    } else {
                        "silence over: "
                    };
                    let mut entry =
                        Entry { topic, finding: Finding { diagnosis, ..finding.clone() } };
                    entry.silence(silenced_until);
                    changes.push(entry.with_event(now, EventKind::FindingChanged, prefix));
                }
                None if since + suspicion.patience <= now => {
                    last_id += 1;
                    let (id, state) = (FindingId(last_id), FindingState::Open);
                    let finding = Finding {
                        id,
                        state,
                        opened_at: now,
                        resolved_at: None,
                        silenced_until,
                        acknowledged: None,
                        diagnosis,
                    };
                    let mut entry = Entry { topic, finding };
                    entry.silence(silenced_until);
                    changes.push(entry.with_event(now, EventKind::FindingOpened, ""));
                }
                None => {}
            }
        }
        changes
    }

    fn resolve(&mut self, assessment: &Assessment, world: &World) -> Vec<(Entry, Event)> {
        let now = world.now;
        let is_calm = |topic: &Topic| assessment.clears(topic);
        self.calm_since.retain(|topic, _| is_calm(topic) && self.unresolved.contains_key(topic));
        let mut resolved = Vec::new();
        for (topic, finding) in &self.unresolved {
            let prefix = if self.acquitted.contains_key(topic) {
                "repaired: "
            } else if !assessment.is_watched(topic, world) {
                "no longer watched: "
            } else if is_calm(topic)
                && *self.calm_since.entry(topic.clone()).or_insert(now) + CALM <= now
            {
                "resolved: "
            } else {
                continue;
            };
            let finding = Finding {
                state: FindingState::Resolved,
                resolved_at: Some(now),
                ..finding.clone()
            };
            resolved.push(Entry { topic: topic.clone(), finding }.with_event(
                now,
                EventKind::FindingResolved,
                prefix,
            ));
        }
        resolved
    }
}
