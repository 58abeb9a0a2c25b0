//! Pairs against message sizes.

use std::collections::{BTreeMap, HashMap};

use maud::html;
use railsight_api::Cell as Figure;
use railsight_model::{ByteSize, Mesh};
use railsight_server::SizeFigure;

use super::{Test, frame, is_below_floor, key, mark, median, never_measured, pairs, tone};
use crate::parts::controls::{field, filter};
use crate::parts::table::{Cell, Table, rows_wanted};
use crate::parts::unit::{Unit, digits};
use crate::parts::words::span;
use crate::view::{Shown, View};

/// What is usual at each size is taken from about so many pairs, evenly spread.
const SAMPLE: usize = 500;
/// Imported logs may have any number of sizes. Those that most pairs have are kept.
const MAX_SIZES: usize = 40;

pub(in crate::pages) fn page(view: &View) -> Shown {
    let Some((test, tests)) = Test::chosen(view) else { return Ok(never_measured(view)) };
    let all = test.figures(view, None, None)?;
    let mut figures = match view.text("nodes") {
        Some(nodes) => test.figures(view, None, Some(nodes))?,
        None => all.clone(),
    };
    let class = |it: &Figure| (!is_below_floor(it), it.kind.mesh);
    figures.sort_by(|a, b| {
        class(a).cmp(&class(b)).then(a.busbw_gb_per_s.0.total_cmp(&b.busbw_gb_per_s.0))
    });
    let wanted = &figures[..figures.len().min(rows_wanted(view, "sizes"))];
    let rows = Vec::from_iter(wanted.iter().zip(view.desk.sizes(wanted.iter())));

    let sample = || all.iter().step_by(all.len() / SAMPLE + 1);
    let mut peers = HashMap::<(Mesh, u64), Vec<f64>>::new();
    for (figure, sizes) in sample().zip(view.desk.sizes(sample())) {
        sizes.iter().for_each(|it| {
            peers.entry((figure.kind.mesh, it.size_bytes)).or_default().push(it.busbw.0)
        });
    }
    let usual: HashMap<_, _> =
        peers.into_iter().filter_map(|(key, all)| Some((key, median(all.into_iter())?))).collect();
    let mut pairs_with = BTreeMap::<u64, usize>::new();
    rows.iter()
        .flat_map(|(_, sizes)| sizes)
        .for_each(|it| *pairs_with.entry(it.size_bytes).or_default() += 1);
    let mut sizes = Vec::from_iter(pairs_with.keys().copied());
    sizes.sort_by_key(|size| std::cmp::Reverse(pairs_with[size]));
    sizes.truncate(MAX_SIZES);
    sizes.sort_unstable();

    let cell = |mesh, figure: Option<&SizeFigure>| {
        let Some(it) = figure else { return Cell::unknown() };
        let usual = usual.get(&(mesh, it.size_bytes)).copied().unwrap_or(it.busbw.0);
        let text =
            if it.busbw.0 < 0.1 { format!("{:.1e}", it.busbw.0) } else { digits(it.busbw.0) };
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
    .note(key("40%", "Against the median of the pairs at that size. A bare number is in GB/s."))
    .column("Pair", |(it, _)| pairs::pair_cell(it))
    .column("Mesh", |(it, _)| Cell::text(it.kind.mesh));
    if test.is_per_rail {
        table = table.column("Rail", |(it, _)| Cell::any(it.kind.rail.as_ref()));
    }
    for &size in &sizes {
        table = table.figure(ByteSize(size), Unit::GigabytesPerSecond, move |(it, all)| {
            cell(it.kind.mesh, all.iter().find(|it| it.size_bytes == size))
        });
    }
    let body = html! {
        section.card { (filter(view, &["test", "nodes"], html! { (tests) (field(view, "Hosts", "nodes", "gpu[001-008]")) button { "Show" } })) }
        (table.show(view, "No pair of these hosts has a figure. `railsight bench` with their names measures them."))
    };
    Ok(frame(view, "Bandwidth by size", body))
}
