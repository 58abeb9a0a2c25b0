//! The heatmap of probes.

use std::collections::BTreeSet;

use maud::{Markup, html};
use railsight_api::{ClassStatus, PathList, PathState};
use railsight_model::{Network, Transport};
use railsight_server::PathFigure;

use crate::href::Href;
use crate::parts::controls::choice;
use crate::parts::frame::Section;
use crate::parts::heatmap::{Square, Tile};
use crate::parts::paths::{self, kind_title, loss, loss_tone, slowness_tone};
use crate::parts::roster::Roster;
use crate::parts::table::{Cell, Table, rows_wanted};
use crate::parts::tone::{Tone, legend};
use crate::parts::unit::{Unit, counted, digits};
use crate::parts::words::nothing;
use crate::view::{Page, Shown, View};

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    RoundTrip,
    Loss,
}

impl Measure {
    /// The greatest is the worst.
    fn rank(self, path: &PathFigure) -> (Tone, bool, u64) {
        let lost = loss(path.sent, path.lost).unwrap_or(0.0);
        let (tone, value) = match (path.state, self) {
            (PathState::Failed, _) => (Tone::Worst, 0.0),
            (PathState::Unknown | PathState::Isolated, _) => (Tone::Unknown, 0.0),
            (_, Self::RoundTrip) => (slowness_tone(path), path.round_trip.map_or(0.0, |it| it.0)),
            (_, Self::Loss) => (loss_tone(path.sent, path.lost), lost),
        };
        (tone, path.state == PathState::Failed, (value * 1e6) as u64)
    }

    fn tile(self, paths: &[&PathFigure]) -> Tile {
        // New paths are planned all the time, and must not hide what the others measure.
        let key = |path: &&&PathFigure| (path.state != PathState::Unknown, self.rank(path));
        let worst = paths.iter().max_by_key(key).unwrap_or(&paths[0]);
        let lost = loss(worst.sent, worst.lost).unwrap_or(0.0);
        let (text, what) = match (worst.state, worst.round_trip, self) {
            (PathState::Failed, ..) => ("✕".into(), "gets no answer".into()),
            (_, None, _) => ("?".into(), "has no recent report".into()),
            (_, Some(time), Self::RoundTrip) => {
                let usual = worst.baseline.map(|usual| format!(", where {usual} is usual"));
                (brief(time.0), format!("takes {time}{}", usual.unwrap_or_default()))
            }
            (.., Self::Loss) => {
                (brief(lost * 100.0), format!("lost {} of {} probes", worst.lost, worst.sent))
            }
        };
        let title = format!(
            "the worst of {}, {} → {}, {what}",
            counted(paths.len(), "path"),
            worst.source,
            worst.target
        );
        Tile { text, tone: self.rank(worst).0, mark: "", title, href: Href::of_path(worst.id) }
    }

    fn legend(self) -> Markup {
        let (unit, meanings) = match self {
            Self::RoundTrip => (
                "Median round trip of the slowest path, in µs.",
                ["usual", "1.5× its class's baseline", "2×", "4×", "10×, or ✕ no answer"],
            ),
            Self::Loss => (
                "Loss of the worst path, in %.",
                ["little or none", "0.5%", "1%", "2%", "10%, or ✕ no answer"],
            ),
        };
        let scale = Tone::SCALE
            .into_iter()
            .zip(meanings)
            .chain([(Tone::Unknown, "no recent report, or no baseline")]);
        legend(scale, html! { span { (unit) " An empty cell has no planned path." } })
    }
}

/// At most three digits and a letter.
fn brief(value: f64) -> String {
    match value {
        999.5.. => format!("{}k", digits((value / 100.0).round() / 10.0)),
        9.95.. => format!("{value:.0}"),
        _ => digits((value * 10.0).round() / 10.0),
    }
}

fn fabric_name((network, transport): (Network, Transport)) -> String {
    format!("{network}-{transport}")
}

pub(super) fn page(view: &View) -> Shown {
    let status = view.desk.status();
    // UDP's timings, or storage's, are never mixed into the GPUs' RDMA.
    let fabrics = BTreeSet::from_iter(status.classes.iter().map(|it| (it.network, it.transport)));
    let asked = fabrics.iter().find(|&&it| view.text("fabric") == Some(&fabric_name(it)));
    let Some(&fabric) = asked.or(fabrics.first()) else {
        let advice = "No path is probed yet. Start `railsight agent` on two or more hosts.";
        let body = html! { header.heading { h1 { "Latency" } } section.card { (nothing(advice)) } };
        return Ok(Page::new("Latency", Section::Latency, body));
    };
    let measure =
        if view.text("show") == Some("loss") { Measure::Loss } else { Measure::RoundTrip };
    let roster = Roster::new(&status.groups, status.hosts.iter().map(|host| &host.node));
    let square = Square::new(view, &roster, 0)?;
    let is_whole = square.is_whole();
    let mut figures = view.desk.path_figures(|path| {
        (path.network, path.route.transport) == fabric
            && (is_whole || square.cell([&path.source.node, &path.target.node]).is_some())
    });
    figures.retain(|path| path.state != PathState::Isolated);
    let placed = figures.iter().filter_map(|it| Some((square.cell([&it.source, &it.target])?, it)));
    let title = |&(network, transport): &(Network, Transport)| {
        format!("{} {}", if network == Network::Gpu { "GPU" } else { "Storage" }, transport.title())
    };
    let body = html! {
        header.heading { h1 { "Latency" } }
        section.card #heatmap {
            header {
                h2 { (square.title(view, "→")) }
                (choice(
                    view,
                    "fabric",
                    fabric_name(fabric),
                    fabrics.iter().map(|it| (fabric_name(*it), title(it))),
                ))
                @let shown = if measure == Measure::Loss { "loss" } else { "time" };
                (choice(view, "show", shown, [("time", "Round trip"), ("loss", "Loss")]))
            }
            @if !fabric.1.is_rdma() { p.hint { "These are UDP's timings. They say nothing about RDMA." } }
            (square.show(view, "from ↓  to →", placed, |paths| measure.tile(paths)))
            (measure.legend())
        }
        (paths::table(
            view,
            "The worst paths here",
            &worst(view, &figures, measure),
            "No path is planned between these hosts. Choose a cell that has a figure.",
        ))
        (classes(view, &status.classes))
    };
    Ok(Page::new("Latency", Section::Latency, body))
}

fn worst(view: &View, figures: &[PathFigure], measure: Measure) -> PathList {
    let rank = |path: &PathFigure| (path.state != PathState::Unknown, measure.rank(path), path.id);
    let mut ranked = Vec::from_iter(figures.iter().map(|path| std::cmp::Reverse(rank(path))));
    let wanted = rows_wanted(view, "paths");
    if wanted < ranked.len() {
        ranked.select_nth_unstable(wanted);
        ranked.truncate(wanted);
    }
    ranked.sort_unstable();
    PathList {
        total: figures.len(),
        paths: ranked.iter().filter_map(|it| view.desk.path(it.0.2)).collect(),
    }
}

fn classes(view: &View, classes: &[ClassStatus]) -> Markup {
    Table::new("classes", "Classes of path", classes)
        .note(html! { "Paths that should be alike are judged against each other." })
        .column("Network", |it| Cell::text(it.network))
        .column("Transport", |it| {
            Cell::text(format_args!(
                "{}{}",
                it.transport.title(),
                if it.software && it.transport.is_rdma() { ", in software" } else { "" }
            ))
        })
        .column("Goes", |it| {
            Cell::text([kind_title(it.kind), &it.regions.join(" to ")].join(" ").trim())
        })
        .count("Paths", |it| it.figures.paths)
        .count("Failed", |it| it.figures.paths_failed)
        .count("Isolated", |it| it.figures.paths_isolated)
        .number("Baseline", Unit::Micros, |it| Some(it.baseline_us?.0))
        .number("Median", Unit::Micros, |it| Some(it.figures.round_trip?.p50_us.0))
        .number("p99", Unit::Micros, |it| Some(it.figures.round_trip?.p99_us.0))
        .number("Loss", Unit::Ratio, |it| loss(it.figures.sent, it.figures.lost))
        .show(view, "")
}

#[cfg(test)]
mod tests {
    use railsight_model::{Micros, NodeName, PathId};

    use super::*;

    fn path(id: u64, state: PathState, micros: f64, usual: f64, lost: u64) -> PathFigure {
        let (source, target) = (NodeName::lossy("a"), NodeName::lossy("b"));
        let round_trip = (state == PathState::Ok).then_some(Micros(micros));
        PathFigure {
            id: PathId(id),
            source,
            target,
            state,
            round_trip,
            baseline: Some(Micros(usual)),
            sent: 100,
            lost,
        }
    }

    #[test]
    fn a_cell_shows_and_leads_to_the_path_that_is_worst_for_its_own_class() {
        let far = path(1, PathState::Ok, 900.0, 880.0, 2);
        let slow = path(2, PathState::Ok, 25.0, 5.0, 0);
        let (new, cut) =
            (path(3, PathState::Unknown, 0.0, 5.0, 0), path(4, PathState::Failed, 0.0, 5.0, 9));
        let seen = |measure: Measure, paths: &[&PathFigure]| {
            let Tile { text, tone, href, .. } = measure.tile(paths);
            (text, tone, href)
        };
        let expected = |text: &str, tone, id| (text.to_owned(), tone, Href::of_path(PathId(id)));
        assert_eq!(seen(Measure::RoundTrip, &[&far, &slow, &new]), expected("25", Tone::High, 2));
        assert_eq!(seen(Measure::Loss, &[&far, &slow, &new]), expected("2", Tone::Calm, 1));
        assert_eq!(seen(Measure::RoundTrip, &[&slow, &cut]), expected("✕", Tone::Worst, 4));
        assert_eq!(seen(Measure::Loss, &[&new]), expected("?", Tone::Unknown, 3));
    }
}
