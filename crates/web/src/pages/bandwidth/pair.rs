//! The runs of one pair.

use std::collections::BTreeMap;

use maud::html;
use railsight_api::HistoryQuery;
use railsight_model::{ByteSize, Mesh, NodeName, Outcome, Point, Requirement, Run};

use super::{TREND, Test, trend_chart};
use crate::href::Href;
use crate::parts::chart::{Axis, Chart, Line, seconds};
use crate::parts::controls::{filter, menu};
use crate::parts::frame::Section;
use crate::parts::table::{Cell, Table};
use crate::parts::unit::Unit;
use crate::parts::words::{self, Mood, nothing, span};
use crate::view::{Page, Shown, View};

pub(in crate::pages) fn page(view: &View) -> Shown {
    let (a, b): (NodeName, NodeName) = (view.needed("a")?, view.needed("b")?);
    let query = HistoryQuery {
        src_node: a.clone(),
        dst_node: b.clone(),
        collective: None,
        since: None,
        limit: None,
    };
    let (mut runs, name) = (view.desk.runs(&query).runs, format!("{a} ↔ {b}"));
    let heading = words::heading(
        "Bandwidth of a pair",
        &name,
        html! {
            (words::host(&a)) (words::host(&b))
            a href=(Href::to("/bandwidth/gate").with("nodes", format_args!("{a},{b}"))) { "Ask the gate" }
        },
    );
    let Some((test, tests)) = Test::among(view, runs.iter().map(|run| &run.kind)) else {
        let advice =
            format!("This pair has never been measured. `railsight bench {a} {b}` does that.");
        return Ok(Page::new(
            name,
            Section::Bandwidth,
            html! { (heading) section.card { (nothing(&advice)) } },
        ));
    };
    runs.retain(|run| Test::of(&run.kind) == test);
    let sizes = BTreeMap::from_iter(
        runs.iter().flat_map(|run| &run.points).map(|it| (it.size_bytes, ByteSize(it.size_bytes))),
    );
    let wanted = view.value::<ByteSize>("size")?.map_or(Requirement::USUAL_SIZE, |size| size.0);
    let size = sizes
        .keys()
        .copied()
        .min_by_key(|&size| (size.max(wanted) as f64 / size.min(wanted) as f64 * 1e3) as u64);
    let at_size = |run: &Run| run.points.iter().find(|it| Some(it.size_bytes) == size).copied();

    let mut series = BTreeMap::<_, Vec<&Run>>::new();
    for run in runs.iter().filter(|run| !run.points.is_empty()) {
        let way = test.collective.is_one_way().then_some(&run.src_node);
        series.entry((run.kind.mesh, &run.kind.rail, way)).or_default().push(run);
    }
    let (mut curves, mut trends) = (Vec::new(), Vec::new());
    for ((mesh, rail, way), runs) in &series {
        let mut name = if *mesh == Mesh::Direct { "direct".to_owned() } else { "relay".into() };
        name.extend(
            rail.iter()
                .map(|rail| format!(" on {rail}"))
                .chain(way.map(|it| format!(" from {it}"))),
        );
        let latest = runs[runs.len() - 1];
        let curve = latest
            .points
            .iter()
            .map(|it: &Point| ((it.size_bytes as f64).log2(), it.busbw_gb_per_s.0));
        curves.push(Line::new(format_args!("{name}, {} old", span(latest.at, view.now)), curve));
        let recent = runs.iter().filter(|run| run.at >= view.now - TREND);
        trends.push(Line::new(
            name,
            recent.filter_map(|run| Some((seconds(run.at), at_size(run)?.busbw_gb_per_s.0))),
        ));
    }
    let figures = test.figures(view, size.map(ByteSize), Some(&format!("{a},{b}")))?;
    let floor =
        figures.iter().filter(|it| it.kind.mesh == Mesh::Direct).find_map(|it| it.floor_gb_per_s);
    let title = format!("The last 30 days at {}", ByteSize(size.unwrap_or(wanted)));
    let trend =
        Chart { rule: floor.map(|floor| ("floor", floor.0)), ..trend_chart(view, title, trends) };
    let curve = Chart::new(
        format_args!("Latest {} by message size", test.measure()),
        Unit::GigabytesPerSecond,
        Axis::Size,
        curves,
    );
    let body = html! {
        (heading)
        section.card {
            header { (filter(view, &["test", "size"], html! {
                (tests) (menu("Message size", "size", size.map(ByteSize), sizes.values().map(|it| (it, it))))
                noscript { button { "Show" } }
            })) }
            div.pair {
                (curve.show("No run has succeeded. The table says why."))
                (trend.show("No run in the last 30 days. `railsight bench` makes one."))
            }
        }
        (Table::new("runs", "Runs, latest first", runs.iter().rev())
            .first(10)
            .column("When", |it| Cell::ago(it.at, view.now))
            .column("Outcome", |it| Cell::badge(match it.outcome {
                Outcome::Success => Mood::Good,
                Outcome::Skipped => Mood::Neutral,
                Outcome::Timeout | Outcome::Error => Mood::Warning,
            }, it.outcome))
            .number(test.measure(), Unit::GigabytesPerSecond, |it| Some(at_size(it)?.busbw_gb_per_s.0))
            .number("Time", Unit::Micros, |it| Some(at_size(it)?.latency_us.0))
            .column("Mesh", |it| Cell::text(it.kind.mesh))
            .column("Rail", |it| Cell::any(it.kind.rail.as_ref()))
            .column("Transport", |it| Cell::any(it.kind.transport.as_ref()))
            .column("Tool", |it| Cell::any(it.kind.tool.as_ref()))
            .prose("Detail", |it| Cell::any(it.detail.as_ref()))
            .show(view, ""))
    };
    Ok(Page::new(name, Section::Bandwidth, body))
}
