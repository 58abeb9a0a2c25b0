//! Findings as the alerts of Alertmanager's API v2.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{Finding, FindingState, Severity};
use railsight_store::{Notice, NoticeEvent};
use serde::Serialize;

use super::NotifyPolicy;
use crate::metrics::findings::{LABEL_NAMES, label_values};

pub(super) const RESEND_EVERY: Duration = Duration::from_secs(60);
/// An alert outlasts a few lost resends, or a restart, but not a server that is gone.
const VALID_FOR: Duration = Duration::from_mins(5);
const MAX_EVIDENCE: usize = 10;
const ADDED_LABELS: [&str; 2] = ["alertname", "simulated"];

type Labels = BTreeMap<String, String>;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Alert {
    labels: Labels,
    annotations: BTreeMap<&'static str, String>,
    starts_at: Timestamp,
    ends_at: Timestamp,
    #[serde(rename = "generatorURL", skip_serializing_if = "Option::is_none")]
    link: Option<String>,
}

pub(super) struct Alerts<'a> {
    pub policy: &'a NotifyPolicy,
    pub is_simulated: bool,
    pub min_severity: Severity,
    pub now: Timestamp,
}

impl Alerts<'_> {
    /// Labels are an alert's identity, so a change ends the alert that had the old ones.
    pub(super) fn of_notices(&self, notices: &[Notice]) -> Vec<Alert> {
        let mut latest = BTreeMap::new();
        for Notice { event, finding, previous, at, .. } in notices {
            let ended = previous.iter().filter(|&told| self.fires(told));
            let ended = ended.map(|told| self.alert(told, finding, *at));
            let begun = (*event != NoticeEvent::Resolved && self.fires(finding))
                .then(|| self.alert(finding, finding, self.now + VALID_FOR));
            latest.extend(ended.chain(begun).map(|alert| (alert.labels.clone(), alert)));
        }
        latest.into_values().collect()
    }

    /// The labels stay as they were told, and the wording follows the finding.
    pub(super) fn standing(&self, told: &[Finding], unresolved: &[Finding]) -> Vec<Alert> {
        let present = BTreeMap::from_iter(unresolved.iter().map(|finding| (finding.id, finding)));
        let alert =
            |told: &Finding| Some(self.alert(told, present.get(&told.id)?, self.now + VALID_FOR));
        told.iter().filter(|told| self.fires(told)).filter_map(alert).collect()
    }

    fn fires(&self, finding: &Finding) -> bool {
        finding.state == FindingState::Open && finding.diagnosis.severity >= self.min_severity
    }

    fn alert(&self, told: &Finding, present: &Finding, ends_at: Timestamp) -> Alert {
        let diagnosis = &present.diagnosis;
        let evidence = diagnosis.evidence.iter().take(MAX_EVIDENCE);
        let evidence = Vec::from_iter(evidence.map(|fact| fact.text.as_str()));
        let mark = if self.is_simulated { "SIMULATED: " } else { "" };
        let annotations = [
            ("summary", format!("{mark}{}", diagnosis.summary)),
            ("description", evidence.join("\n")),
            ("action", diagnosis.action.clone()),
        ];
        Alert {
            labels: self.labels(told),
            annotations: annotations.into(),
            // Alertmanager refuses an alert that ends before it starts, as after a clock was set back.
            starts_at: told.opened_at.min(ends_at),
            ends_at,
            link: self.policy.link_to(told.id),
        }
    }

    /// Those of `railsight_finding_info`, so that one route serves both.
    fn labels(&self, finding: &Finding) -> Labels {
        let mark = if self.is_simulated { "true" } else { "" };
        let added = ADDED_LABELS.into_iter().zip(["RailsightFinding", mark].map(String::from));
        let own = LABEL_NAMES.into_iter().zip(label_values(finding)).chain(added);
        let all =
            own.map(|(name, value)| (name.to_owned(), value)).chain(self.policy.labels.clone());
        all.filter(|(_, value)| !value.is_empty()).collect()
    }
}

/// A site's labels cannot have such a name.
pub(super) fn is_own_label(name: &str) -> bool {
    LABEL_NAMES.contains(&name) || ADDED_LABELS.contains(&name)
}
