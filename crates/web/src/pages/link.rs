//! One cable, between two switches or from a NIC.

use maud::{Markup, html};
use railsight_api::{CongestionQuery, PortLoad};
use railsight_model::{NodeName, text};
use railsight_server::Refusal;

use crate::href::Href;
use crate::map::{CableIx, Lens, Map, Paint, Spot, port_name, port_or_address};
use crate::parts::frame::Section;
use crate::parts::table::{Cell, Table, rows_wanted};
use crate::parts::tone::Tone;
use crate::parts::unit::{Unit, counted};
use crate::parts::words::{self, Facts, Mood, spaced};
use crate::parts::{events, findings, history, paths, ports};
use crate::view::{Detour, Page, Shown, View};

pub(super) fn page(view: &View) -> Shown {
    let map = view.map();
    let cable = find(view, &map)?;
    let (facts, spot, name) = (&map[cable], Spot::Cable(cable), map.cable_name(cable));
    let findings =
        findings::concerning(view, |it| map.locate(&it.diagnosis.subject).contains(&spot))?;
    let paint = Paint::new(&map, Lens::Health, &[], &view.desk.status().hosts);
    let crossing = view.desk.paths_of(&map.subject(spot), rows_wanted(view, "paths"));
    let loads = Vec::from_iter((0..2).filter_map(|side| counters(view, &map, cable, side)));
    let rows = loads
        .iter()
        .flat_map(|port| [ports::whole(port)].into_iter().chain(ports::by_priority(port)));
    let state = findings::verdict(&findings).unwrap_or_else(|| match paint.health(cable) {
        Tone::Calm => Mood::Good.badge("no finding"),
        Tone::Unknown => Mood::Unknown.badge("not measured"),
        _ => Mood::Critical.badge("down"),
    });
    let (nic, (window, windows)) = (facts.ends[0].nic.as_ref(), history::window(view, None)?);
    let is_about_it = |event: &railsight_model::Event| {
        event.finding.is_some_and(|id| findings.iter().any(|it| it.id == id))
            || (0..2).any(|side| events::mentions(&event.summary, &map.end_name(cable, side)))
    };
    let body = html! {
        (words::heading("Link", &name, state))
        section.card.strip.(findings.first().map_or("", |it| findings::mood(it).class())) {
            (ends(&map, cable))
            (Facts::default()
                .with_any("Rate", facts.rate_gbit_per_s.map(|it| Unit::GigabitsPerSecond.show(it)))
                .with_any("Load", paint.load(cable).map(|it| Unit::Ratio.show(it)))
                .with_any("Congestion", paint.strain_title(cable))
                .with_any(
                    "Rail",
                    facts.rail.as_ref().map(|it| words::link(
                        it,
                        Some(Href::to("/topology").with("rail", it)),
                    )),
                )
                .with_any(
                    "Subnet",
                    facts.subnet.map(|id| words::link(id, Some(Href::to("/topology/subnets")))),
                )
                .with("Probed by", counted(crossing.total, "path")))
        }
        (findings::table(view, "findings", "Findings", &findings).first(5).show_if_any(view))
        @if crossing.total > 0 {
            section.card #history {
                header { h2 { "History" } @if nic.is_some() { (windows) } }
                (history::of_paths(view, &crossing.paths, findings.first())?)
                @if let Some(nic) = nic {
                    (history::of_nic(view, (&nic.node, Some(&nic.nic)), window, None)?)
                }
            }
        }
        @if facts.subnet.is_some() { (errors(view, &map, cable)) } @else {
            (ports::table("Counters at both ends", rows).note(ports::window_note(&loads))
                .show(
                    view,
                    "Neither end reports counters. Add the switches under `[[switches]]` in the \
                        server's configuration.",
                ))
        }
        (paths::table(
            view,
            "Paths through it, worst first",
            &crossing,
            "No probe is known to cross it. `railsight coverage` says what would change that.",
        ))
        (events::recent(view, Href::to("/timeline").with("text", map.end_name(cable, 0)), is_about_it)?)
    };
    Ok(Page::new(name, Section::Topology, body))
}

/// A port that has no known cable leads to its device's page.
fn find(view: &View, map: &Map) -> Result<CableIx, Detour> {
    let (node, switch) = (view.value::<NodeName>("host")?, view.text("switch"));
    let (device, page) = match (&node, switch) {
        (Some(node), _) => (map.host(node), Href::host(node)),
        (None, Some(id)) => (map.switch(id), Href::switch(id)),
        (None, None) => {
            return Err(Refusal::Invalid("name a host or a switch, and its port".into()).into());
        }
    };
    let cable = device.and_then(|device| match view.text("port") {
        Some(port) => map.cables_at(device, port).first().copied(),
        None => map.cable_between(device, map.switch(view.text("to")?)?),
    });
    cable.ok_or(Detour::Moved(page))
}

/// What somebody in the aisle needs: both devices, and both ports.
pub(super) fn ends(map: &Map, cable: CableIx) -> Markup {
    let end = |side: usize| {
        let (device, end) = (&map[map.ends(cable)[side]], &map[cable].ends[side].device);
        let port = port_or_address(end);
        html! { div {
            span.faint { (device.role()) }
            b { (words::link(&device.name, device.href())) }
            span { @match port { Some(port) => { "port " b { (port) } } None => "port unknown" } }
        } }
    };
    html! { div.cable { (end(0)) i {} (end(1)) } }
}

fn counters(view: &View, map: &Map, cable: CableIx, side: usize) -> Option<PortLoad> {
    let name = |side: usize| map.reports_as(map.ends(cable)[side]);
    let port = |side: usize| map[cable].ends[side].device.port.as_ref().map(port_name);
    let query = CongestionQuery { device: Some(name(side).into()), ..CongestionQuery::default() };
    let ports = view.desk.congestion(&query, usize::MAX).ok()?.ports;
    // LLDP may spell a port otherwise than its switch does.
    let faces_the_other = |it: &PortLoad| {
        it.peer.as_deref().is_some_and(|peer| text::is_same_host(peer, name(1 - side)))
            && it.peer_port == port(1 - side)
    };
    ports.into_iter().find(|it| Some(&it.port) == port(side).as_ref() || faces_the_other(it))
}

fn errors(view: &View, map: &Map, cable: CableIx) -> Markup {
    let detail = map[cable].subnet.and_then(|id| view.desk.subnet(id).ok());
    let mut links = detail.iter().flat_map(|detail| &detail.links);
    let link = links.find(|link| link.ends.iter().any(|end| end.port == map[cable].ends[1].device));
    let ends = link.into_iter().flat_map(|link| &link.ends);
    let rows =
        ends.clone().flat_map(|end| end.errors.iter().flatten().map(move |counter| (end, counter)));
    let if_empty = match ends.filter(|end| end.errors.is_some()).count() {
        2 => "Every error counter is zero at both ends.",
        1 => "One end's error counters are zero. The other did not answer the last sweep.",
        _ => "Neither end answered the last sweep. Check that the cable is plugged in.",
    };
    Table::new("errors", "Error counters", rows)
        .note(html! { "Totals since they were last cleared. The others are zero." })
        .column("Port", |(end, _)| Cell::text(&end.port))
        .column("Counter", |(_, (name, _))| Cell::new(name, html! { (spaced(name)) }))
        .count("Total", |(_, (_, total))| **total as usize)
        .show(view, if_empty)
}
