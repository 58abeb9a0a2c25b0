//! Findings in lists.

use maud::{Markup, html};
use railsight_model::{Finding, FindingState, Severity};
use railsight_server::Refusal;

use super::table::{Cell, Table};
use super::words::{Mood, spaced};
use crate::href::Href;
use crate::view::View;

/// So many of the latest are searched for those of one host, switch or link.
pub(crate) const RESOLVED: u32 = 1000;

pub(crate) fn mood(finding: &Finding) -> Mood {
    match (finding.state, finding.diagnosis.severity) {
        (FindingState::Open, Severity::Critical) => Mood::Critical,
        (FindingState::Open, Severity::Warning) => Mood::Warning,
        _ => Mood::Neutral,
    }
}

pub(crate) fn state(finding: &Finding) -> &'static str {
    match finding.state {
        FindingState::Open if finding.acknowledged.is_some() => "acknowledged",
        state => state.as_str(),
    }
}

pub(crate) fn table<'a>(
    view: &'a View,
    id: &'static str,
    title: &str,
    findings: impl IntoIterator<Item = &'a Finding>,
) -> Table<'a, &'a Finding> {
    Table::new(id, title, findings)
        .column("Severity", |it| Cell::badge(mood(it), it.diagnosis.severity))
        .prose("What is wrong", |it| Cell::link(&it.diagnosis.summary, Href::finding(it.id)))
        .column("Kind", |it| Cell::new(it.diagnosis.kind, html! { (spaced(it.diagnosis.kind)) }))
        .column("Opened", |it| Cell::ago(it.opened_at, view.now))
        .column("State", |it| {
            let note = it.acknowledged.as_ref().and_then(|it| it.note.as_ref());
            Cell::new(state(it), html! { span title=[note] { (state(it)) } })
        })
        .column("Id", |it| Cell::text(it.id))
}

/// The open ones that `concerns`, and then the resolved ones.
pub(crate) fn concerning(
    view: &View,
    concerns: impl Fn(&Finding) -> bool,
) -> Result<Vec<Finding>, Refusal> {
    let resolved = view.wait(view.desk.resolved_findings(RESOLVED))?;
    Ok(view.findings.iter().cloned().chain(resolved).filter(concerns).collect())
}

/// The worst of them, for beside a heading.
pub(crate) fn verdict(findings: &[Finding]) -> Option<Markup> {
    let worst = findings.first().filter(|finding| finding.state != FindingState::Resolved)?;
    let badge = mood(worst).badge(format_args!("{} {}", worst.id, spaced(worst.diagnosis.kind)));
    Some(html! { a href=(Href::finding(worst.id)) { (badge) } })
}
