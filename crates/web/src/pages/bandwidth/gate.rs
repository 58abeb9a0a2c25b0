//! The form for the gate and for placement.

use std::collections::BTreeSet;

use maud::{Markup, html};
use railsight_api::{GateRequest, PlaceRequest};
use railsight_model::{
    ByteSize, Collective, GateReport, GateVerdict, Placement, Requirement, text,
};
use railsight_server::Refusal;

use super::frame;
use crate::href::Href;
use crate::parts::controls::{field, menu};
use crate::parts::table::{Cell, Table};
use crate::parts::unit::counted;
use crate::parts::words::{self, Facts, Mood, ago, spaced, with_code};
use crate::view::{Shown, View};

pub(in crate::pages) fn page(view: &View) -> Shown {
    let run = view.desk.run_kinds().into_iter().map(|kind| kind.collective);
    let collectives = BTreeSet::from_iter(run.chain([Collective::AllReduce]));
    let body = html! {
        form.card.grid #ask action="/bandwidth/gate" {
            (field(view, "Hosts", "nodes", "gpu[001-008]"))
            (field(view, "Choose so many", "count", "all of them"))
            (field(view, "Least busbw", "min_busbw", "each class's floor"))
            (field(view, "Least gain over relay", "min_direct_ratio", "any"))
            (field(view, "Message size", "size", "16MiB"))
            (menu("Collective", "collective", view.text("collective"), collectives.iter().map(|it| (it, it))))
            button.primary { "Ask" }
            p.hint {
                "With hosts alone, the gate judges them. With a count, placement chooses the best \
                    among them, or among all hosts. Asking changes nothing."
            }
        }
        // A mistake is shown under the form, which keeps what was typed.
        (answer(view).unwrap_or_else(|refusal| html! {
            p.problem role="alert" { (with_code(&refusal.to_string())) }
        }))
    };
    Ok(frame(view, "Gate and placement", body))
}

fn answer(view: &View) -> Result<Markup, Refusal> {
    let require = Requirement {
        collective: view.value("collective")?.unwrap_or_default(),
        size_bytes: view.value::<ByteSize>("size")?.map(|size| size.0),
        min_busbw_gb_per_s: view.value("min_busbw")?,
        min_direct_ratio: view.value("min_direct_ratio")?,
        ..Requirement::default()
    };
    let nodes = Vec::from_iter(
        view.text("nodes")
            .unwrap_or_default()
            .split_whitespace()
            .map(|it| it.trim_matches(',').to_owned()),
    );
    Ok(match view.value("count")? {
        Some(count) => {
            placed(view, &view.desk.place(&PlaceRequest { count, among: nodes, require })?)
        }
        None if nodes.is_empty() => html! {},
        None => {
            let report = view.desk.gate(&GateRequest { nodes, require, warn: false })?;
            let (mood, title) = match report.verdict {
                GateVerdict::Pass => (Mood::Good, "Pass"),
                GateVerdict::Warn | GateVerdict::Refuse => (Mood::Critical, "Refused"),
            };
            html! {
                section #answer class={ "verdict " (mood.class()) } { div {
                    h2 { (title) }
                    p { (counted(report.nodes.len(), "host")) ", for " (report.collective) "." }
                } }
                (details(view, &report))
            }
        }
    })
}

fn placed(view: &View, placement: &Placement) -> Markup {
    html! {
        @match &placement.shortfall {
            Some(why) => section #answer.verdict.critical {
                div { h2 { "No such set" } p { (with_code(why)) } }
            }
            None => section #answer.verdict.good { div {
                h2 {
                    (counted(placement.nodes.len(), "host"))
                    @if placement.leaf_groups > 0 {
                        " in " (counted(placement.leaf_groups, "leaf group"))
                    }
                }
                p { code.whole { (placement.nodelist) } }
            } }
        }
        @if let Some(report) = &placement.gate { (details(view, report)) }
        (Table::new("excluded", "Left out", &placement.excluded)
            .first(10)
            .column("Host", |it| Cell::host(&it.node))
            .column("Kind", |it| Cell::new(it.kind, html! { (spaced(it.kind)) }))
            .prose("Why", |it| Cell::text(&it.reason))
            .show_if_any(view))
    }
}

fn details(view: &View, report: &GateReport) -> Markup {
    let (pairs, weakest) = (report.pairs, report.weakest.as_ref());
    let facts = Facts::default()
        .with_any(
            "Weakest pair",
            weakest.map(|it| {
                words::link(
                    format_args!("{} ↔ {}", it.src_node, it.dst_node),
                    Some(Href::pair(&it.src_node, &it.dst_node)),
                )
            }),
        )
        .with_any(
            "Its busbw",
            weakest.map(|it| format!("{} at {}", it.busbw_gb_per_s, ByteSize(it.size_bytes))),
        )
        .with_any("Floor", weakest.and_then(|it| it.floor_gb_per_s).map(|it| it.to_string()))
        .with_any("Measured", weakest.map(|it| ago(it.measured_at, view.now)))
        .with(
            "Pairs",
            format!(
                "{} measured, {} inferred, {} unknown",
                pairs.measured, pairs.inferred, pairs.unknown
            ),
        );
    html! {
        section.card.strip { (facts) @for note in &report.notes { p.hint { (with_code(note)) } } }
        (Table::new("reasons", "Reasons", &report.reasons)
            .of(report.reasons.len() + report.reasons_omitted)
            .first(10)
            .column("Kind", |it| Cell::new(it.kind, html! { (spaced(it.kind)) }))
            .column("Hosts", |it| Cell::new(text::list(&it.nodes), html! {
                @for node in &it.nodes { (words::host(node)) " " }
            }))
            .prose("Why", |it| Cell::link(&it.text, it.finding.map(Href::finding)))
            .show_if_any(view))
    }
}
