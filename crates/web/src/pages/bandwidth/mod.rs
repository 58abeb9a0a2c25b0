//! The bandwidth matrix: by pair, by size and over time.

mod gate;
mod pair;
mod pairs;
mod sizes;

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::time::Duration;

use maud::{Markup, html};
use railsight_api::{Cell as Figure, MatrixQuery};
use railsight_model::{ByteSize, Collective, Finding, Freshness, NodeName, Requirement, RunKind};
use railsight_server::{Day, Refusal};

pub(super) use self::gate::page as gate;
pub(super) use self::pair::page as pair;
pub(super) use self::pairs::page as pairs;
pub(super) use self::sizes::page as sizes;
use crate::href::Href;
use crate::parts::chart::{Axis, Chart, Line, seconds};
use crate::parts::controls::{self, menu};
use crate::parts::frame::Section;
use crate::parts::history;
use crate::parts::tone::{Tone, legend};
use crate::parts::unit::Unit;
use crate::parts::words::nothing;
use crate::view::{Page, View};

const TREND: Duration = Duration::from_hours(30 * 24);
/// By how much a figure falls short of the usual one.
const SHORTFALL_STEPS: [f64; 4] = [0.05, 0.1, 0.25, 0.4];

fn frame(view: &View, title: &str, body: Markup) -> Page {
    let keeping = |path| Href::to(path).with_any("test", view.text("test"));
    let pages = [
        ("By pair", keeping("/bandwidth")),
        ("By message size", keeping("/bandwidth/sizes")),
        ("Gate and placement", Href::to("/bandwidth/gate")),
    ];
    Page::new(
        title,
        Section::Bandwidth,
        html! { (controls::pages(view, "Bandwidth", &pages)) (body) },
    )
}

fn never_measured(view: &View) -> Page {
    let advice = "No bandwidth has been measured. `railsight bench` runs a pass now, `bandwidth.schedule` \
        runs one every night, and `railsight import` reads the logs of nccl-tests.";
    frame(view, "Bandwidth", html! { section.card { (nothing(advice)) } })
}

/// Runs whose figures can stand in one picture.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Test {
    collective: Collective,
    is_per_rail: bool,
}

impl Test {
    fn of(kind: &RunKind) -> Self {
        Self { collective: kind.collective, is_per_rail: kind.rail.is_some() }
    }

    fn name(self) -> String {
        format!("{}{}", self.collective, if self.is_per_rail { " by rail" } else { "" })
    }

    fn among<'a>(view: &View, kinds: impl Iterator<Item = &'a RunKind>) -> Option<(Self, Markup)> {
        let all = BTreeSet::from_iter(kinds.map(Self::of));
        let &chosen = all.iter().find(|it| view.text("test") == Some(&it.name())).or(all.first())?;
        Some((
            chosen,
            menu("Test", "test", Some(chosen.name()), all.iter().map(|it| (it.name(), it.name()))),
        ))
    }

    /// The one that `test=` asks for, and a menu of all that have been run.
    fn chosen(view: &View) -> Option<(Self, Markup)> {
        Self::among(view, view.desk.run_kinds().iter())
    }

    /// Those below their floor first.
    fn figures(
        self,
        view: &View,
        size: Option<ByteSize>,
        nodes: Option<&str>,
    ) -> Result<Vec<Figure>, Refusal> {
        let query = MatrixQuery {
            nodes: nodes.map(Into::into),
            collective: Some(self.collective),
            size,
            limit: None,
        };
        let mut figures = view.desk.matrix(&query)?.cells;
        figures.retain(|figure| Self::of(&figure.kind) == self);
        Ok(figures)
    }

    /// Streams have a rate, and no bus.
    fn measure(self) -> &'static str {
        if self.collective.is_nccl() { "busbw" } else { "rate" }
    }
}

fn is_below_floor(figure: &Figure) -> bool {
    figure.floor_gb_per_s.is_some_and(|floor| figure.busbw_gb_per_s < floor)
}

/// Those below their floor, then the direct ones, then the relayed.
fn slowest_first(a: &Figure, b: &Figure) -> Ordering {
    let part = |figure: &Figure| (!is_below_floor(figure), figure.kind.mesh);
    part(a).cmp(&part(b)).then(a.busbw_gb_per_s.0.total_cmp(&b.busbw_gb_per_s.0))
}

/// A figure that is too old to be trusted, or has nothing to be held against, has no colour.
fn tone(busbw: f64, usual: Option<f64>, freshness: Freshness) -> Tone {
    let usual = usual.filter(|_| freshness != Freshness::Uncharacterized);
    usual.map_or(Tone::Unknown, |usual| Tone::of(1.0 - busbw / usual, SHORTFALL_STEPS))
}

fn mark(freshness: Freshness) -> &'static str {
    match freshness {
        Freshness::Fresh => "",
        Freshness::Stale => "stale",
        Freshness::Uncharacterized => "aged",
    }
}

fn key(worst: &str, note: &str) -> Markup {
    let scale = Tone::SCALE.into_iter().zip(["usual", "5% short", "10%", "25%", worst]);
    legend(
        scale.chain([(Tone::Unknown, "too few peers to judge")]),
        html! {
            span { i.t0.stale {} "stale" }
            span { s { "too old" } } span { i.t0.mixed {} "partly not fresh" } span { (note) }
        },
    )
}

fn trend_chart(view: &View, title: String, lines: Vec<Line>) -> Chart {
    Chart::new(title, Unit::GigabytesPerSecond, Axis::Time(view.now - TREND..view.now), lines)
}

fn daily(view: &View, days: &[Day], name: &str, of: fn(&Day) -> f64) -> Line {
    let recent = days.iter().filter(|day| day.at >= view.now - TREND);
    Line::new(name, recent.map(|day| (seconds(day.at), of(day))))
}

fn of_host(view: &View, node: &NodeName) -> Vec<Figure> {
    let query = MatrixQuery { nodes: Some(node.to_string()), ..MatrixQuery::default() };
    view.desk.matrix(&query).map(|matrix| matrix.cells).unwrap_or_default()
}

/// All its pairs, if it has any.
pub(super) fn page_of(view: &View, node: &NodeName) -> Option<Href> {
    let test = Test::of(&of_host(view, node).first()?.kind);
    Some(Href::to("/bandwidth/sizes").with("test", test.name()).with("nodes", node))
}

/// The pairs that have all of `nodes`, beside the fleet. Nothing if there is none.
pub(super) fn trend_of(view: &View, nodes: &[&NodeName], finding: Option<&Finding>) -> Markup {
    let figures = nodes.first().map(|node| of_host(view, node)).unwrap_or_default();
    // The first is below its floor if any is.
    let Some(worst) = figures.first() else { return html! {} };
    let (test, size) =
        (Test::of(&worst.kind), Some(worst.size_bytes).filter(|&it| it != Requirement::USUAL_SIZE));
    let trend = |nodes: &[&NodeName]| {
        view.desk.trend(test.collective, size, |ends, kind| {
            Test::of(kind) == test && nodes.iter().all(|it| ends.contains(it))
        })
    };
    let name = Vec::from_iter(nodes.iter().map(|node| node.as_str())).join(" with ");
    let lines = vec![
        daily(view, &trend(nodes), &name, |day| day.median.0),
        daily(view, &trend(&[]), "all hosts", |day| day.median.0),
    ];
    let title = format!(
        "{} {} at {}, each day's median",
        test.name(),
        test.measure(),
        ByteSize(worst.size_bytes)
    );
    let chart = Chart {
        rule: worst.floor_gb_per_s.map(|floor| ("floor", floor.0)),
        shade: finding.map(|it| history::shade(it, view.now)),
        ..trend_chart(view, title, lines)
    };
    let alike = Vec::from_iter(figures.iter().filter(|it| Test::of(&it.kind) == test));
    let more = Href::to("/bandwidth/sizes").with("test", test.name()).with("nodes", nodes[0]);
    html! { section.card #bandwidth {
        header { h2 { "Bandwidth" } a href=(more) { "Every pair and size" } }
        div.pair {
            (chart.show("No run in the last 30 days. `railsight bench` makes one."))
            (pairs::slowest(view, &alike))
        }
    } }
}
