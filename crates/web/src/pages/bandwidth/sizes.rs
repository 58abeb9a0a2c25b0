//! Pairs against message sizes.

use std::collections::{BTreeMap, HashMap};

use maud::html;
use railsight_api::Cell as Figure;
use railsight_model::{ByteSize, Mesh};
use railsight_server::SizeFigure;

use super::{Test, frame, key, mark, never_measured, pairs, slowest_first, tone};
use crate::parts::controls::{field, filter};
use crate::parts::table::{Cell, Table, rows_wanted};
use crate::parts::unit::{Unit, digits};
use crate::parts::words::span;
use crate::view::{Shown, View};

/// What is usual at each size is taken from about so many pairs, evenly spread.
const SAMPLE: usize = 500;
const FEWEST_PEERS: usize = 3;
/// Imported logs may have any number of sizes. Those that most pairs have are kept.
const MAX_SIZES: usize = 40;

pub(in crate::pages) fn page(view: &View) -> Shown {
    let Some((test, tests)) = Test::chosen(view) else { return Ok(never_measured(view)) };
    let all = test.figures(view, None, None)?;
    let mut figures = match view.text("nodes") {
        Some(nodes) => test.figures(view, None, Some(nodes))?,
        None => all.clone(),
    };
    figures.sort_by(slowest_first);
    let wanted = &figures[..figures.len().min(rows_wanted(view, "sizes"))];
    let rows = Vec::from_iter(wanted.iter().zip(view.desk.sizes(wanted.iter())));

    let usual = usual(view, &all);
    let mut pairs_with = BTreeMap::<u64, usize>::new();
    rows.iter()
        .flat_map(|(_, sizes)| sizes)
        .for_each(|it| *pairs_with.entry(it.size_bytes).or_default() += 1);
    let mut sizes = Vec::from_iter(pairs_with.keys().copied());
    sizes.sort_by_key(|size| std::cmp::Reverse(pairs_with[size]));
    sizes.truncate(MAX_SIZES);
    sizes.sort_unstable();

    let cell = |pair: &Figure, figure: Option<&SizeFigure>| {
        let Some(it) = figure else { return Cell::unknown() };
        let usual = usual.get(&(class(pair), it.size_bytes)).copied();
        let text = if it.busbw.0 < 0.1 { format!("{:.3}", it.busbw.0) } else { digits(it.busbw.0) };
        Cell::number(Unit::GigabytesPerSecond, Some(it.busbw.0)).shown(|exact| html! {
            span class={ "swatch " (tone(it.busbw.0, usual, it.freshness).class()) " " (mark(it.freshness)) }
                title={ (it.busbw) "; " (it.freshness) ", " (span(it.at, view.now)) " old" } {
                @if sizes.len() > 12 { (text) } @else { (exact) }
            }
        })
    };
    let mut table = Table::new(
        "sizes",
        format_args!("{} by message size, slowest pairs first", test.measure()),
        rows,
    )
    .of(figures.len())
    .note(key("40%", "Against the median of its class at that size. A bare number is in GB/s."))
    .column("Pair", |(it, _)| pairs::pair_cell(it))
    .column("Mesh", |(it, _)| Cell::text(it.kind.mesh));
    if test.is_per_rail {
        table = table.column("Rail", |(it, _)| Cell::any(it.kind.rail.as_ref()));
    }
    for &size in &sizes {
        table = table.figure(ByteSize(size), Unit::GigabytesPerSecond, move |(it, all)| {
            cell(it, all.iter().find(|it| it.size_bytes == size))
        });
    }
    let body = html! {
        section.card {
            (filter(view, &["test", "nodes"], html! {
                (tests) (field(view, "Hosts", "nodes", "gpu[001-008]")) button { "Show" }
            }))
        }
        (table.show(
            view,
            "No pair of these hosts has a figure. `railsight bench` with their names measures them.",
        ))
    };
    Ok(frame(view, "Bandwidth by size", body))
}

type Class = (Mesh, Option<u32>, Option<u64>);

/// The pairs of one class have the same usual figure, and those of two hardly ever.
fn class(figure: &Figure) -> Class {
    (figure.kind.mesh, figure.kind.ranks, figure.usual_gb_per_s.map(|usual| usual.0.to_bits()))
}

/// The median of each class at each size that enough of its pairs have.
fn usual(view: &View, all: &[Figure]) -> HashMap<(Class, u64), f64> {
    let sample =
        || all.iter().step_by(all.len() / SAMPLE + 1).filter(|it| it.usual_gb_per_s.is_some());
    let mut peers = HashMap::<_, Vec<f64>>::new();
    for (figure, sizes) in sample().zip(view.desk.sizes(sample())) {
        for size in sizes {
            peers.entry((class(figure), size.size_bytes)).or_default().push(size.busbw.0);
        }
    }
    let median = |(key, mut figures): (_, Vec<f64>)| {
        figures.sort_by(f64::total_cmp);
        (figures.len() >= FEWEST_PEERS).then(|| (key, figures[figures.len() / 2]))
    };
    peers.into_iter().filter_map(median).collect()
}
