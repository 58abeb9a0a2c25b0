//! Hosts against hosts, at one message size.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use maud::{Markup, html};
use railsight_api::Cell as Figure;
use railsight_model::{ByteSize, Freshness, Mesh, NodeName};
use railsight_server::Refusal;

use super::{Test, daily, frame, is_below_floor, key, mark, never_measured, tone, trend_chart};
use crate::href::Href;
use crate::parts::controls::{filter, menu};
use crate::parts::heatmap::{Square, Tile};
use crate::parts::roster::Roster;
use crate::parts::table::{Cell, Table};
use crate::parts::tone::Tone;
use crate::parts::unit::{Unit, counted, digits};
use crate::parts::words::{self, Mood, ago, card, span};
use crate::view::{Shown, View};

/// Up to so many hosts are shown singly from the start.
const UNFOLDED: usize = 32;
const SLOWEST: usize = 6;

pub(in crate::pages) fn page(view: &View) -> Shown {
    let Some((test, tests)) = Test::chosen(view) else { return Ok(never_measured(view)) };
    let mut figures = test.figures(view, None, None)?;
    let size = size_shown(view, &figures)?;
    let samples = view.desk.sizes(figures.iter().step_by(figures.len() / 64 + 1));
    let sizes =
        BTreeSet::from_iter(samples.iter().flatten().map(|it| ByteSize(it.size_bytes)).chain(size));
    if figures.iter().any(|it| Some(ByteSize(it.size_bytes)) != size) {
        figures = test.figures(view, size, None)?;
    }

    let hosts = view.desk.status();
    let named = figures.iter().flat_map(|it| [&it.src_node, &it.dst_node]);
    let roster = Roster::new(&hosts.groups, named.chain(hosts.hosts.iter().map(|host| &host.node)));
    let square = Square::new(view, &roster, UNFOLDED)?;
    let is_here = |ends: [&NodeName; 2]| {
        square.cell(ends).or_else(|| square.cell([ends[1], ends[0]])).is_some()
    };
    let current = current(&figures);
    let placed = current.iter().flat_map(|&it| {
        let both = [[&it.src_node, &it.dst_node], [&it.dst_node, &it.src_node]];
        let ways = if test.collective.is_one_way() { 1 } else { 2 };
        let cells =
            BTreeSet::from_iter(both.into_iter().take(ways).filter_map(|ends| square.cell(ends)));
        cells.into_iter().map(move |cell| (cell, it))
    });
    let here = Vec::from_iter(figures.iter().filter(|it| is_here([&it.src_node, &it.dst_node])));
    let days = view.desk.trend(test.collective, size.map(|it| it.0), |ends, kind| {
        Test::of(kind) == test && is_here(ends)
    });
    let lines = vec![
        daily(view, &days, "median", |it| it.median.0),
        daily(view, &days, "lowest", |it| it.lowest.0),
    ];
    let trend = trend_chart(view, format!("Each day's direct runs, {}", test.measure()), lines);
    let body = html! {
        section.card #heatmap {
            header {
                h2 { (square.title(view, "↔")) }
                (filter(view, &["test", "size"], html! {
                    (tests) (menu("Message size", "size", size, sizes.iter().map(|it| (it, it))))
                    noscript { button { "Show" } }
                }))
            }
            (square.show(view, "GB/s", placed, |figures| tile(view, figures)))
            (key(
                "40%, or below its floor",
                &format!(
                    "The lowest {} in each cell. An empty one has no figure at this size.",
                    test.measure(),
                ),
            ))
        }
        div.pair {
            (card("The last 30 days", trend.show("No run in the last 30 days. `railsight bench` makes one.")))
            (relays(view, &here))
        }
        (table(view, test, here))
    };
    Ok(frame(view, "Bandwidth", body))
}

fn sorted_ends(figure: &Figure) -> [&NodeName; 2] {
    let (a, b) = (&figure.src_node, &figure.dst_node);
    [a.min(b), a.max(b)]
}

/// Of a pair that has run both directly and by a relay, only the way of its latest run.
fn current(figures: &[Figure]) -> Vec<&Figure> {
    let mut latest = HashMap::new();
    for figure in figures {
        let seen = (figure.measured_at, figure.kind.mesh);
        latest.entry(sorted_ends(figure)).and_modify(|it| *it = seen.max(*it)).or_insert(seen);
    }
    figures.iter().filter(|it| latest[&sorted_ends(it)].1 == it.kind.mesh).collect()
}

fn tone_of(figure: &Figure) -> Tone {
    let usual = figure.usual_gb_per_s.or(figure.floor_gb_per_s).map(|usual| usual.0);
    match tone(figure.busbw_gb_per_s.0, usual, figure.freshness) {
        Tone::Unknown => Tone::Unknown,
        _ if is_below_floor(figure) => Tone::Worst,
        tone => tone,
    }
}

/// That of `size=`, else the one that most pairs are judged at.
fn size_shown(view: &View, judged: &[Figure]) -> Result<Option<ByteSize>, Refusal> {
    let mut pairs = BTreeMap::<u64, usize>::new();
    judged.iter().for_each(|figure| *pairs.entry(figure.size_bytes).or_default() += 1);
    let commonest = pairs.into_iter().max_by_key(|&(_, pairs)| pairs);
    Ok(view.value("size")?.or(commonest.map(|(size, _)| ByteSize(size))))
}

fn tile(view: &View, figures: &[&Figure]) -> Tile {
    // What cannot be judged must not hide what can.
    let rank = |it: &Figure| (tone_of(it) != Tone::Unknown, tone_of(it));
    let worst = figures.iter().max_by(|a, b| {
        rank(a).cmp(&rank(b)).then(b.busbw_gb_per_s.0.total_cmp(&a.busbw_gb_per_s.0))
    });
    let worst = worst.unwrap_or(&figures[0]);
    let floor = worst.floor_gb_per_s.map(|floor| format!(", floor {floor}")).unwrap_or_default();
    let old = figures.iter().filter(|it| it.freshness != Freshness::Fresh).count();
    let title = format!(
        "{} ↔ {} {}, {}{floor}; {}, {} old. The lowest of {}, {old} not fresh",
        worst.src_node,
        worst.dst_node,
        worst.kind.mesh,
        worst.busbw_gb_per_s,
        worst.freshness,
        span(worst.measured_at, view.now),
        counted(figures.len(), "figure"),
    );
    let href =
        Href::pair(&worst.src_node, &worst.dst_node).with("test", Test::of(&worst.kind).name());
    Tile {
        text: digits(worst.busbw_gb_per_s.0),
        tone: tone_of(worst),
        mark: Some(mark(worst.freshness))
            .filter(|it| !it.is_empty() || old == 0)
            .unwrap_or("mixed"),
        title,
        href,
    }
}

pub(super) fn pair_cell(figure: &Figure) -> Cell {
    let href =
        Href::pair(&figure.src_node, &figure.dst_node).with("test", Test::of(&figure.kind).name());
    let arrow = if figure.kind.collective.is_one_way() { "→" } else { "↔" };
    Cell::link(format_args!("{} {arrow} {}", figure.src_node, figure.dst_node), href)
}

fn state(figure: &Figure) -> (Mood, &'static str) {
    match figure.freshness {
        Freshness::Uncharacterized => (Mood::Unknown, "too old"),
        _ if is_below_floor(figure) => (Mood::Critical, "below floor"),
        Freshness::Stale => (Mood::Warning, "stale"),
        Freshness::Fresh => (Mood::Good, "fresh"),
    }
}

fn slowest_first<'a>(figures: &[&'a Figure]) -> Vec<&'a Figure> {
    let mut figures = figures.to_vec();
    figures.sort_by(|a, b| super::slowest_first(a, b));
    figures
}

pub(super) fn slowest(view: &View, figures: &[&Figure]) -> Markup {
    html! { div {
        h3 { "The slowest of " (counted(figures.len(), "figure")) }
        ul.lines { @for it in slowest_first(figures).into_iter().take(SLOWEST) {
            @let (mood, state) = state(it);
            li {
                (words::link(
                    format_args!("{} ↔ {}", it.src_node, it.dst_node),
                    Some(Href::pair(&it.src_node, &it.dst_node)),
                ))
                " " b { (it.busbw_gb_per_s) }
                " " (mood.badge(state)) " "
                span.faint { (it.kind.mesh) ", " (ago(it.measured_at, view.now)) }
            }
        } }
    } }
}

fn relays(view: &View, figures: &[&Figure]) -> Markup {
    let (relayed, direct): (Vec<&Figure>, Vec<_>) =
        figures.iter().partition(|it| it.kind.mesh == Mesh::HubRelay);
    let direct: HashMap<_, _> =
        direct.into_iter().map(|it| ((sorted_ends(it), &it.kind.rail), it)).collect();
    let rows =
        relayed.into_iter().map(|it| (direct.get(&(sorted_ends(it), &it.kind.rail)).copied(), it));
    let aged = |figure: Option<&Figure>| {
        Cell::number(Unit::GigabytesPerSecond, figure.map(|it| it.busbw_gb_per_s.0)).shown(|text| html! {
            (text) @if let Some(it) = figure { br; small.faint { (ago(it.measured_at, view.now)) } }
        })
    };
    Table::new("relays", "Direct beside relay", rows)
        .first(4)
        .column("Pair", |(_, relayed)| pair_cell(relayed))
        .figure("Direct", Unit::GigabytesPerSecond, |(direct, _)| aged(*direct))
        .figure("Relay", Unit::GigabytesPerSecond, |(_, relayed)| aged(Some(relayed)))
        .number("Gain", Unit::Times, |&(direct, relayed)| {
            Some(direct?.busbw_gb_per_s.0 / relayed.busbw_gb_per_s.0).filter(|it| it.is_finite())
        })
        .column("Last ran", |(direct, relayed)| match direct {
            Some(direct) if direct.measured_at > relayed.measured_at => {
                Cell::badge(Mood::Good, "direct")
            }
            _ => Cell::badge(Mood::Warning, "relayed"),
        })
        .show(
            view,
            "None of these pairs has run through a relay. That happens only on an overlay such as \
                Tailscale.",
        )
}

fn table(view: &View, test: Test, figures: Vec<&Figure>) -> Markup {
    Table::new("pairs", "Pairs, slowest first", slowest_first(&figures))
        .first(10)
        .column("Pair", |it| pair_cell(it))
        .column("State", |it| Cell::badge(state(it).0, state(it).1))
        .number(test.measure(), Unit::GigabytesPerSecond, |it| Some(it.busbw_gb_per_s.0))
        .number("Floor", Unit::GigabytesPerSecond, |it| Some(it.floor_gb_per_s?.0))
        .number("Size", Unit::Bytes, |it| Some(it.size_bytes as f64))
        .column("Mesh", |it| Cell::text(it.kind.mesh))
        .column("Rail", |it| Cell::any(it.kind.rail.as_ref()))
        .number("Ranks", Unit::Count, |it| it.kind.ranks.map(f64::from))
        .column("Measured", |it| Cell::ago(it.measured_at, view.now))
        .show(
            view,
            "None of these pairs has a figure at this size. Choose another, or run `railsight \
                bench` on the hosts.",
        )
}
