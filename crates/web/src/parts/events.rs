//! Events in lists.

use std::time::Duration;

use maud::{Markup, html};
use railsight_model::{Event, EventKind};
use railsight_server::Refusal;

use super::table::{Cell, Table};
use super::words::{Mood, clock, spaced, span};
use crate::href::Href;
use crate::view::View;

const RECENT: Duration = Duration::from_hours(7 * 24);
const MAX_RECENT: usize = 200;

fn mood(kind: EventKind) -> Mood {
    use EventKind::{FindingChanged, FindingOpened, LinkDown, LinkLost, ReportsDropped, SmProblem};
    match kind {
        FindingOpened | FindingChanged | LinkDown | LinkLost | ReportsDropped | SmProblem => {
            Mood::Warning
        }
        EventKind::FindingResolved | EventKind::LinkUp | EventKind::LinkReturned => Mood::Good,
        _ => Mood::Neutral,
    }
}

pub(crate) fn table<'a>(view: &'a View, title: &str, events: &'a [Event]) -> Table<'a, &'a Event> {
    Table::new("events", title, events)
        .column("Time", |it| {
            Cell::ago(it.at, view.now).shown(|_| html! {
            time datetime=(it.at) title={ (span(it.at, view.now)) " ago" } { (clock(it.at)) }
        })
        })
        .column("Kind", |it| Cell::new(it.kind, mood(it.kind).badge(spaced(it.kind))))
        .prose("What happened", |it| Cell::text(&it.summary))
        .column("Host", |it| it.node.as_ref().map_or_else(Cell::unknown, Cell::host))
        .column("Finding", |it| {
            it.finding.map_or_else(Cell::unknown, |id| Cell::link(id, Href::finding(id)))
        })
}

/// The last week's that are wanted. `timeline` has the rest.
pub(crate) fn recent(
    view: &View,
    timeline: Href,
    is_wanted: impl Fn(&Event) -> bool,
) -> Result<Markup, Refusal> {
    let events =
        view.wait(view.desk.events(view.now - RECENT..=view.now, MAX_RECENT, is_wanted))?;
    let note = html! {
        "In the last 7 days. " a href=(timeline.with("since", "90d")) { "Open in the timeline" }
    };
    Ok(table(view, "Events", &events)
        .first(8)
        .note(note)
        .show(view, "Nothing has changed in the last 7 days."))
}

/// As a whole name: `leaf1` is not in `leaf12`.
pub(crate) fn mentions(text: &str, name: &str) -> bool {
    let is_apart = |neighbour: Option<char>| neighbour.is_none_or(|c| !c.is_alphanumeric());
    text.match_indices(name).any(|(at, _)| {
        is_apart(text[..at].chars().next_back()) && is_apart(text[at + name.len()..].chars().next())
    })
}
