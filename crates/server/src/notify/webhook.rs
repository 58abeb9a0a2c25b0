//! A notice as the JSON that a webhook gets.

use std::collections::BTreeMap;

use jiff::Timestamp;
use railsight_model::{Finding, FindingState, text};
use railsight_store::{Notice, NoticeEvent};
use serde::Serialize;

use super::NotifyPolicy;

#[derive(Serialize)]
pub(super) struct Message<'a> {
    pub delivery_id: String,
    event: NoticeEvent,
    at: Timestamp,
    text: String,
    /// Tells Slack that `text` has no formatting.
    mrkdwn: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    simulated: bool,
    labels: &'a BTreeMap<String, String>,
    finding: &'a Finding,
}

impl<'a> Message<'a> {
    pub(super) fn new(
        notice: &'a Notice,
        stream: &str,
        policy: &'a NotifyPolicy,
        is_simulated: bool,
    ) -> Self {
        let Notice { sequence, at, event, finding, .. } = notice;
        let url = policy.link_to(finding.id);
        let severity = finding.diagnosis.severity.as_str().to_uppercase();
        let headline = match (event, finding.state) {
            (NoticeEvent::Opened, _) => severity,
            (NoticeEvent::Changed, FindingState::Silenced) => "SILENCED".into(),
            (NoticeEvent::Changed, _) => format!("NOW {severity}"),
            (NoticeEvent::Resolved, _) => "RESOLVED".into(),
        };
        let mark = if is_simulated { "SIMULATED " } else { "" };
        let link = url.as_ref().map(|url| format!(" {url}")).unwrap_or_default();
        let summary = inert(&finding.diagnosis.summary);
        Self {
            delivery_id: format!("{stream}-{sequence}"),
            event: *event,
            at: *at,
            text: format!("{mark}{headline} {}: {summary}{link}", finding.id),
            mrkdwn: false,
            url,
            simulated: is_simulated,
            labels: &policy.labels,
            finding,
        }
    }
}

/// Names come from the network, and must not call a chat's members or pose as a link.
fn inert(summary: &str) -> String {
    let escapes =
        [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("@", "@\u{200b}"), ("](", "]\u{200b}(")];
    let line = text::printable(summary).into_owned();
    escapes.into_iter().fold(line, |line, (active, plain)| line.replace(active, plain))
}
