//! Tables of probed paths.

use maud::{Markup, html};
use railsight_api::{PathList, PathState, PathStatus};
use railsight_model::{Operation, PathKind, Summary};
use railsight_server::PathFigure;

use super::table::{Cell, Table};
use super::tone::Tone;
use super::unit::Unit;
use super::words::Mood;
use crate::href::Href;
use crate::view::View;

pub(crate) fn kind_title(kind: PathKind) -> &'static str {
    match kind {
        PathKind::SameLeafSameRail => "within a leaf",
        PathKind::SameLeafCrossRail => "across rails",
        PathKind::CrossGroupSameRail => "across leaves",
        PathKind::Loopback => "to itself",
    }
}

/// `gpu001 ens1 → gpu002 ens1`.
pub(crate) fn name(status: &PathStatus) -> String {
    let (source, target) = (&status.path.source, &status.path.target);
    let from = status.source_interface.as_deref().unwrap_or(source.nic.as_str());
    let to = status.target_interface.as_deref().unwrap_or(target.nic.as_str());
    format!("{} {from} → {} {to}", source.node, target.node)
}

pub(crate) fn state(view: &View, status: &PathStatus) -> (Mood, &'static str) {
    let figure = view.desk.path_figure(status.path.id);
    let slowness = figure.as_ref().map_or(Tone::Unknown, slowness_tone);
    match figure.map_or(status.state, |figure| figure.state) {
        PathState::Ok if loss_tone(status.sent, status.lost) > Tone::Calm => {
            (Mood::Warning, "loses probes")
        }
        PathState::Ok if slowness >= Tone::Medium => (Mood::Warning, "slow"),
        PathState::Ok => (Mood::Good, "answers"),
        PathState::Failed => (Mood::Critical, status.failure.map_or("failed", |it| it.as_str())),
        PathState::Isolated => (Mood::Neutral, "isolated"),
        PathState::Unknown => (Mood::Unknown, "no recent report"),
    }
}

pub(crate) fn round_trip(status: &PathStatus) -> Option<&Summary> {
    status.round_trips.get(&Operation::judged_over(status.path.route.transport))
}

pub(crate) fn loss(sent: u64, lost: u64) -> Option<f64> {
    (sent > 0).then(|| lost as f64 / sent as f64)
}

/// Unknown until its class has a baseline.
pub(crate) fn slowness_tone(path: &PathFigure) -> Tone {
    path.slowness().map_or(Tone::Unknown, |times| Tone::of(times, [1.5, 2.0, 4.0, 10.0]))
}

/// Any network loses a probe or two now and then.
pub(crate) fn loss_tone(sent: u64, lost: u64) -> Tone {
    let loss = loss(sent, lost).filter(|_| lost > 2);
    Tone::of(loss.unwrap_or(0.0), [0.005, 0.01, 0.02, 0.1])
}

pub(crate) fn table(view: &View, title: &str, list: &PathList, if_empty: &str) -> Markup {
    Table::new("paths", title, &list.paths)
        .of(list.total)
        .first(10)
        .column("Path", |it| Cell::link(name(it), Href::of_path(it.path.id)))
        .column("State", |it| {
            let (mood, text) = state(view, it);
            Cell::badge(mood, text)
        })
        .column("Transport", |it| Cell::text(it.path.route.transport.title()))
        .column("Goes", |it| Cell::text(kind_title(it.path.kind)))
        .column("Flow label", |it| Cell::text(it.path.flow_label.get()))
        .number("Median", Unit::Micros, |it| Some(round_trip(it)?.p50_us.0))
        .number("p99", Unit::Micros, |it| Some(round_trip(it)?.p99_us.0))
        .figure("Loss", Unit::Ratio, |it| {
            let shown =
                |loss| html! { span title={ (it.lost) " of " (it.sent) " probes" } { (loss) } };
            Cell::number(Unit::Ratio, loss(it.sent, it.lost)).shown(shown)
        })
        .column("Measured", |it| {
            it.measured_at.map_or_else(Cell::unknown, |at| Cell::ago(at, view.now))
        })
        .show(view, if_empty)
}
