//! What is news to one receiver: the difference between the findings and what it has been told.
//!
//! The timeline would not do as the source, since a finding's severity changes without an event.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{Finding, FindingId, FindingState, Severity};
use railsight_store::{Notice, NoticeEvent, ReceiverRecord};

/// A fall in severity is told once it has lasted this long: a figure may hover at its threshold.
pub(super) const EASING: Duration = Duration::from_secs(60);
/// After a start, findings have the severity that they were last stored with, until agents report.
/// A rise in this time may be old news.
pub(super) const WARM_UP: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Tracker {
    min_severity: Severity,
    warm_at: Timestamp,
    stream: String,
    last_sequence: u64,
    newest_finding: FindingId,
    told: BTreeMap<FindingId, Finding>,
    eased_since: BTreeMap<FindingId, Timestamp>,
}

impl Tracker {
    pub(super) fn restore(record: ReceiverRecord, min_severity: Severity, now: Timestamp) -> Self {
        let ReceiverRecord { stream, last_sequence, newest_finding, told } = record;
        let told = told.into_iter().map(|finding| (finding.id, finding)).collect();
        let (warm_at, eased_since) = (now + WARM_UP, BTreeMap::new());
        Self { min_severity, warm_at, stream, last_sequence, newest_finding, told, eased_since }
    }

    pub(super) fn record(&self) -> ReceiverRecord {
        ReceiverRecord {
            stream: self.stream.clone(),
            last_sequence: self.last_sequence,
            newest_finding: self.newest_finding,
            told: self.told().cloned().collect(),
        }
    }

    pub(super) fn told(&self) -> impl Iterator<Item = &Finding> {
        self.told.values()
    }

    pub(super) fn newest_finding(&self) -> FindingId {
        self.newest_finding
    }

    /// Those that were told, and are no longer among the `unresolved`.
    pub(super) fn missing_from(&self, unresolved: &[Finding]) -> Vec<FindingId> {
        let present = BTreeSet::from_iter(unresolved.iter().map(|finding| finding.id));
        self.told.keys().copied().filter(|id| !present.contains(id)).collect()
    }

    /// `resolved` has the missing findings, and those after the newest that are over already.
    pub(super) fn review(
        &mut self,
        unresolved: &[Finding],
        resolved: &[Finding],
        now: Timestamp,
    ) -> Vec<Notice> {
        let mut findings = BTreeMap::new();
        for id in self.missing_from(unresolved) {
            // What the database has forgotten since is over too.
            let (state, resolved_at) = (FindingState::Resolved, Some(now));
            let over = self.told.get(&id).map(|it| Finding { state, resolved_at, ..it.clone() });
            findings.extend(over.map(|finding| (id, finding)));
        }
        findings.extend(resolved.iter().chain(unresolved).map(|it| (it.id, it.clone())));
        let mut notices = Vec::new();
        for (id, finding) in findings {
            for &event in self.news_of(&finding, now) {
                notices.push(self.tell(event, &finding, now));
            }
            self.newest_finding = self.newest_finding.max(id);
        }
        self.eased_since.retain(|id, _| self.told.contains_key(id));
        notices
    }

    fn news_of(&mut self, finding: &Finding, now: Timestamp) -> &'static [NoticeEvent] {
        use NoticeEvent::*;
        let Some(told) = self.told.get(&finding.id) else {
            let matters = finding.diagnosis.severity >= self.min_severity;
            return match finding.state {
                FindingState::Open if matters => &[Opened],
                FindingState::Resolved if matters && finding.silenced_until.is_none() => {
                    &[Opened, Resolved]
                }
                _ => &[],
            };
        };
        let (was, is) = (&told.diagnosis, &finding.diagnosis);
        let has_eased = if is.severity < was.severity {
            *self.eased_since.entry(finding.id).or_insert(now) + EASING <= now
        } else {
            self.eased_since.remove(&finding.id);
            false
        };
        let has_worsened = is.severity > was.severity && self.warm_at <= now;
        match finding.state {
            FindingState::Resolved => &[Resolved],
            state if state != told.state => &[Changed],
            FindingState::Open if is.kind != was.kind || has_worsened || has_eased => &[Changed],
            _ => &[],
        }
    }

    fn tell(&mut self, event: NoticeEvent, finding: &Finding, at: Timestamp) -> Notice {
        self.eased_since.remove(&finding.id);
        let previous = self.told.remove(&finding.id);
        if event != NoticeEvent::Resolved {
            let mut brief = finding.clone();
            brief.diagnosis.evidence = Vec::new();
            self.told.insert(finding.id, brief);
        }
        self.last_sequence += 1;
        Notice { sequence: self.last_sequence, at, event, finding: finding.clone(), previous }
    }
}
