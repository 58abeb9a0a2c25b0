//! All findings, by their state.

use maud::html;
use railsight_model::FindingState;

use crate::parts::findings::{RESOLVED, table};
use crate::parts::frame::Section;
use crate::parts::table::Cell;
use crate::parts::words::{clock, span};
use crate::view::{Page, Shown, View};

pub(super) fn page(view: &View) -> Shown {
    let in_state = |state| view.findings.iter().filter(move |finding| finding.state == state);
    let resolved = view.wait(view.desk.resolved_findings(RESOLVED))?;
    let body = html! {
        header.heading { h1 { "Findings" } }
        (table(view, "open", "Open", in_state(FindingState::Open))
            .first(50)
            .show(view, "No finding is open. The overview says whether everything is measured."))
        (table(view, "silenced", "Silenced", in_state(FindingState::Silenced))
            .column("Until", |it| Cell::any(it.silenced_until.map(clock)))
            .show_if_any(view))
        (table(view, "resolved", "Resolved, latest first", &resolved)
            .column("Lasted", |it| Cell::any(it.resolved_at.map(|end| span(it.opened_at, end))))
            .show_if_any(view))
    };
    Ok(Page::new("Findings", Section::Findings, body))
}
