//! One switch or router, or an InfiniBand adapter without an agent.

use maud::{Markup, html};
use railsight_api::{Congestion, CongestionQuery, Status, SwitchState};
use railsight_model::{Subject, text};
use railsight_server::Refusal;

use super::topology;
use crate::href::Href;
use crate::map::{CableIx, DeviceIx, Lens, Map, Paint, Selection, Spot, port_or_address};
use crate::parts::frame::Section;
use crate::parts::table::{Cell, Table, rows_wanted};
use crate::parts::tone::Tone;
use crate::parts::unit::Unit;
use crate::parts::words::{self, Facts, Mood, ago, card};
use crate::parts::{events, findings, history, paths, ports};
use crate::view::{Detour, Page, Shown, View};

pub(super) fn page(view: &View) -> Shown {
    let (map, id) = (view.map(), view.text("id").unwrap_or_default());
    let device = map.switch(id);
    if let Some(node) = device.and_then(|it| map[it].node.as_ref()) {
        return Err(Detour::Moved(Href::host(node)));
    }
    let reports_as = device.map_or(id, |it| map.reports_as(it));
    let query = CongestionQuery { device: Some(reports_as.into()), ..CongestionQuery::default() };
    let is_ethernet = device.is_none_or(|it| map[it].reference.guid.is_none());
    let counters = view.desk.congestion(&query, usize::MAX).ok().filter(|_| is_ethernet);
    if device.is_none() && counters.is_none() {
        let id = text::excerpt(id);
        return Err(Refusal::NotFound(format!(
            "no host's LLDP, trace or sweep knows a switch `{id}`"
        ))
        .into());
    }
    let name = device.map_or(id, |it| &map[it].name);
    let findings = findings::concerning(view, |finding| match &finding.diagnosis.subject {
        Subject::Switch { switch } | Subject::SwitchPort { switch, .. } if switch == reports_as => {
            true
        }
        subject => device.is_some_and(|it| map.touches(subject, it)),
    })?;
    let mut facts = Facts::default().with_any("Tier", device.map(|it| map[it].role()));
    if let Some(it) = device.map(|it| &map[it]) {
        facts = facts
            .with("Cables", it.cables.len())
            .with_any("GUID", it.reference.guid.map(|guid| format!("0x{guid}")))
            .with_any(
                "Subnet",
                map[it.cables[0]]
                    .subnet
                    .map(|id| words::link(id, Some(Href::to("/topology/subnets")))),
            );
    }
    let facts = facts
        .with_any("Counters", is_ethernet.then(|| telemetry(view, counters.as_ref(), reports_as)));
    let counted = counters.map(|it| it.ports).unwrap_or_default();
    let kind = if device.is_none_or(|it| map[it].is_switch) {
        "Switch"
    } else {
        "Adapter without an agent"
    };
    let status = view.desk.status();
    let paint = Paint::new(&map, Lens::Health, &view.findings, &status.hosts);
    let calm = match device.map(|it| paint.switch(it)) {
        None | Some(Tone::Unknown) => Mood::Unknown.badge("not measured"),
        Some(_) => Mood::Good.badge("no finding"),
    };
    let body = html! {
        (words::heading(kind, name, findings::verdict(&findings).unwrap_or(calm)))
        section.card.strip { (facts) }
        (findings::table(view, "findings", "Findings", &findings).first(5).show_if_any(view))
        @if let Some(device) = device { (cabled(view, &map, &paint, &status, device)?) }
        (ports::table("Ethernet counters", counted.iter().map(ports::whole))
            .first(10)
            .note(ports::window_note(&counted))
            .show_if_any(view))
        (events::recent(
            view,
            Href::to("/timeline").with("text", name),
            |event| events::mentions(&event.summary, name),
        )?)
    };
    Ok(Page::new(name, Section::Topology, body))
}

fn telemetry(view: &View, counters: Option<&Congestion>, name: &str) -> Markup {
    let status =
        counters.and_then(|it| it.switches.iter().find(|it| it.name.eq_ignore_ascii_case(name)));
    html! { @match status {
        None => { "not read. Add it under " code { "[[switches]]" } " in the server's configuration" }
        Some(status) => {
            ((if status.state == SwitchState::Reporting { Mood::Good } else {
                Mood::Warning
            }).badge(status.state))
            @if let Some(at) = status.last_seen_at { " " (ago(at, view.now)) }
            @if let Some(error) = &status.error { " " (error) }
        }
    } }
}

fn cabled(
    view: &View,
    map: &Map,
    paint: &Paint,
    status: &Status,
    device: DeviceIx,
) -> Result<Markup, Refusal> {
    let spot = Spot::Device(device);
    let selection = Selection {
        leaf: (map[device].tier == Some(0)).then_some(device),
        around: vec![spot],
        ..Selection::default()
    };
    let lit = if selection.leaf.is_some() { Vec::new() } else { vec![spot] };
    let crossing = view.desk.paths_of(&map.subject(spot), rows_wanted(view, "paths"));
    Ok(html! {
        (card("In the fabric", topology::draw(view, map, Lens::Health, lit, &selection, status)))
        (cable_table(view, map, paint, device))
        @if crossing.total > 0 {
            (card("History", history::of_paths(view, &crossing.paths, None)?))
            (paths::table(view, "Paths through it, worst first", &crossing, ""))
        }
    })
}

fn cable_table(view: &View, map: &Map, paint: &Paint, device: DeviceIx) -> Markup {
    let port = |cable: CableIx, side: usize| {
        port_or_address(&map[cable].ends[map.side(cable, device) ^ side].device)
    };
    let mut cables = map[device].cables.clone();
    cables.sort_by_cached_key(|&it| {
        (std::cmp::Reverse(paint.health(it)), port(it, 0).map(|it| text::natural_key(&it)))
    });
    let state = |cable: CableIx| match (paint.finding(Spot::Cable(cable)), paint.health(cable)) {
        (Some(it), _) => Cell::new(
            it.diagnosis.kind,
            findings::verdict(std::slice::from_ref(it)).unwrap_or_default(),
        ),
        (None, Tone::Calm) => Cell::badge(Mood::Good, "no finding"),
        (None, Tone::Unknown) => Cell::badge(Mood::Unknown, paint.reason(cable)),
        (None, _) => Cell::badge(Mood::Critical, paint.reason(cable)),
    };
    Table::new("cables", "Cables", cables)
        .first(10)
        .column("Port", |&it| {
            Cell::link(port(it, 0).unwrap_or("unknown".into()), map.cable_href(it))
        })
        .column("Leads to", |&it| {
            Cell::link(&map[map.far(it, device)].name, map[map.far(it, device)].href())
        })
        .column("Its port", |&it| Cell::any(port(it, 1)))
        .column("State", |&it| state(it))
        .number("Rate", Unit::GigabitsPerSecond, |&it| map[it].rate_gbit_per_s)
        .figure("Load", Unit::Ratio, |&it| ports::share(paint.load(it)))
        .column("Congestion", |&it| Cell::any(paint.strain_title(it)))
        .show(view, "")
}
