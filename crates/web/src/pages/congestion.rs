//! Marks, pauses and drops on Ethernet, and where pauses start.

use std::collections::BTreeMap;

use maud::{Markup, html};
use railsight_api::{Congestion, CongestionQuery, PauseRoot, SwitchState};
use railsight_model::{Finding, FindingState};
use railsight_server::{DeviceLoad, LoadSum};

use crate::href::Href;
use crate::map::{Map, Spot};
use crate::parts::controls::{self, choice, field, filter};
use crate::parts::frame::Section;
use crate::parts::table::{Cell, Table, rows_wanted};
use crate::parts::unit::{Unit, counted};
use crate::parts::words::{self, card, nothing, spaced, with_code};
use crate::parts::{findings, ports};
use crate::view::{Page, Shown, View};

const MAX_ROOTS: usize = 8;
/// Of the ports that one port's pauses stop in turn.
const MAX_BRANCHES: usize = 6;

pub(super) fn tabs(view: &View) -> Markup {
    let pages = [
        ("Ports and pauses", Href::to("/congestion")),
        ("Traffic and scores", Href::to("/traffic")),
    ];
    controls::pages(view, "Congestion", &pages)
}

pub(super) fn page(view: &View) -> Shown {
    let query = CongestionQuery {
        device: view.text("device").map(|it| it.trim().into()),
        ..CongestionQuery::default()
    };
    let class = view.value::<u8>("class")?;
    let by = view.text("by").filter(|by| ["device", "class"].contains(by)).unwrap_or("interface");
    let is_plain = by == "interface" && class.is_none();
    let wanted = if is_plain { rows_wanted(view, "ports") } else { 0 };
    let (seen, mistake) = match view.desk.congestion(&query, wanted) {
        Ok(seen) => (seen, None),
        Err(refusal) => (view.desk.congestion(&CongestionQuery::default(), 0)?, Some(refusal)),
    };
    let body = html! {
        (tabs(view))
        @if seen.hosts == 0 && seen.switches.is_empty() {
            section.card {
                (nothing(
                    "No host or switch reports Ethernet counters. Agents send their RoCE NICs' by \
                        themselves; add switches under `[[switches]]` in the server's configuration.",
                ))
            }
        } @else {
            (roots(view, &seen))
            section.card { header {
                (choice(
                    view,
                    "by",
                    by,
                    [("device", "By device"), ("interface", "By interface"), ("class", "By class")],
                ))
                (filter(view, &["device", "class"], html! {
                    (field(view, "Device", "device", "a host or switch"))
                    (field(view, "Class", "class", "0 to 7")) button { "Show" }
                }))
            } }
            @if let Some(mistake) = mistake { p.problem role="alert" { (with_code(&mistake.to_string())) } }
            @else { (counts(view, &query, &seen, by, class)) }
            (Table::new(
                "silent",
                "Switches that do not report",
                seen.switches.iter().filter(|it| it.state != SwitchState::Reporting),
            )
                .column("Switch", |it| Cell::link(&it.name, Href::switch(&it.name)))
                .column(
                    "Last heard",
                    |it| it.last_seen_at.map_or_else(Cell::unknown, |at| Cell::ago(at, view.now)),
                )
                .prose("Why", |it| Cell::any(it.error.as_ref()))
                .show_if_any(view))
        }
    };
    Ok(Page::new("Congestion", Section::Congestion, body))
}

const QUIET: &str = "No port reports marks, pauses, drops or errors just now. Name a device to see \
    what its ports count.";

fn counts(
    view: &View,
    query: &CongestionQuery,
    seen: &Congestion,
    by: &str,
    class: Option<u8>,
) -> Markup {
    let devices = view.desk.device_loads(query);
    match (by, class) {
        ("device", _) => {
            let sum = |it: &DeviceLoad| match class {
                None => Some(it.whole.clone()),
                Some(class) => it.classes.get(&class).cloned(),
            };
            let rows = devices.iter().filter_map(|it| Some((it.device.clone(), sum(it)?)));
            sums(view, "Device", rows)
        }
        ("class", _) => {
            let classes = by_class(&devices).into_iter();
            let asked = classes.filter(|&(it, _)| class.is_none_or(|class| class == it));
            sums(view, "Class", asked.map(|(class, sum)| (class.to_string(), sum)))
        }
        (_, Some(class)) => {
            let total = by_class(&devices).get(&class).map_or(0, |sum| sum.ports);
            let busy = view.desk.ports_busy_in(class, query, rows_wanted(view, "ports").min(total));
            let rows = busy.iter().flat_map(ports::by_priority);
            let table = ports::table("Interfaces", rows.filter(|it| it.priority() == Some(class)));
            table.of(total).note(ports::window_note(&busy)).show(view, QUIET)
        }
        (_, None) => {
            let table = ports::table("Interfaces", seen.ports.iter().map(ports::whole));
            table.of(seen.total).note(ports::window_note(&seen.ports)).show(view, QUIET)
        }
    }
}

fn by_class(devices: &[DeviceLoad]) -> BTreeMap<u8, LoadSum> {
    let mut classes = BTreeMap::<_, LoadSum>::new();
    for (&class, sum) in devices.iter().flat_map(|it| &it.classes) {
        classes.entry(class).or_default().add(sum.ports, &sum.load);
    }
    classes
}

/// Each row leads to its ports.
fn sums(view: &View, title: &str, rows: impl Iterator<Item = (String, LoadSum)>) -> Markup {
    let key = title.to_lowercase();
    let table = Table::new("ports", format_args!("By {key}"), rows)
        .note(html! { "Sums over the ports that have marks, pauses, drops or errors." })
        .column(title, |(name, _)| Cell::link(name, view.here().without("by").with(&key, name)))
        .count("Ports", |(_, sum)| sum.ports)
        .figure("Busiest out", Unit::Ratio, |(_, sum)| ports::share(sum.load.transmit_ratio));
    ports::with_counts(table, |(_, sum)| &sum.load).show(view, QUIET)
}

fn is_of(root: &PauseRoot, finding: &Finding) -> bool {
    let found = &finding.diagnosis;
    finding.state != FindingState::Resolved
        && (found.kind, &found.subject) == (root.diagnosis.kind, &root.diagnosis.subject)
}

fn root_where(view: &View, is_it: impl Fn(&PauseRoot) -> bool) -> Option<PauseRoot> {
    view.desk.congestion(&CongestionQuery::default(), 0).ok()?.roots.into_iter().find(is_it)
}

pub(super) fn root_of(view: &View, finding: &Finding) -> Option<PauseRoot> {
    root_where(view, |root| is_of(root, finding))
}

/// By the port that sends its first pauses.
pub(super) fn root_at(view: &View, port: &str) -> Option<PauseRoot> {
    root_where(view, |root| root.pauses.first().is_some_and(|first| first.from == port))
}

/// The cables that have its pauses on them.
pub(super) fn spots(map: &Map, root: &PauseRoot) -> Vec<Spot> {
    let cables = root
        .pauses
        .iter()
        .filter_map(|it| map.cable_named(&it.from).or_else(|| map.cable_named(&it.to)));
    cables.map(Spot::Cable).collect()
}

fn roots(view: &View, seen: &Congestion) -> Markup {
    if !view.desk.counts_pauses() {
        let advice = "Unknown: no port has reported pause counters yet. They come from RoCE NICs, \
            and from the switches under `[[switches]]` in the server's configuration.";
        return card("Where pauses start", nothing(advice));
    }
    if seen.roots.is_empty() {
        let watched = format!(
            "{} and {}",
            counted(seen.hosts, "host"),
            counted(seen.switches.len(), "switch")
        );
        return card(
            "Where pauses start",
            nothing(&format!("Nowhere: no PFC pauses last on the {watched} that report.")),
        );
    }
    let map = view.map();
    html! {
        @for root in seen.roots.iter().take(MAX_ROOTS) {
            @let finding = view.findings.iter().find(|it| is_of(root, it));
            section.card.root {
                header {
                    h2 { "Pauses start here: " (spaced(root.diagnosis.kind)) }
                    @if let Some(badge) = finding.and_then(|it| findings::verdict(std::slice::from_ref(it))) {
                        (badge)
                    }
                    @if let Some(first) = root.pauses.first() {
                        a href=(Href::to("/topology").with("pauses", &first.from)) {
                            "Show in the topology"
                        }
                    }
                }
                p { b { (root.diagnosis.summary) } br; (with_code(&root.diagnosis.action)) }
                (tree(&map, root))
            }
        }
        @if seen.roots.len() > MAX_ROOTS {
            p.more {
                "The first " (MAX_ROOTS) " of " (counted(seen.roots.len(), "root")) ". "
                a href="/findings" { "The findings" }
                " have the rest."
            }
        }
    }
}

/// Who stops whom, and the flows that feed the root.
pub(super) fn tree(map: &Map, root: &PauseRoot) -> Markup {
    html! { div.pair {
        div {
            h3 { "Pause tree" @if let Some(class) = root.priority { ", class " (class) } }
            (branches(map, root, None))
        }
        @if !root.flows.is_empty() { div {
            h3 { "Fed by" }
            ul.lines { @for flow in &root.flows { li {
                a href=(Href::conversation(flow.source, flow.destination)) {
                    (map.name_at(flow.source)) " → " (map.name_at(flow.destination))
                }
                " " b { (Unit::GigabitsPerSecond.show(flow.gbit_per_s)) }
                @if let Some(ratio) = flow.marked_ratio {
                    span.faint { ", " (Unit::Ratio.show(ratio)) " marked" }
                }
            } } }
        } }
    } }
}

fn branches(map: &Map, root: &PauseRoot, cause: Option<usize>) -> Markup {
    let caused = Vec::from_iter(
        root.pauses
            .iter()
            .enumerate()
            .filter(|(place, it)| it.cause == cause && cause < Some(*place)),
    );
    html! { @if !caused.is_empty() { ul.tree {
        @for &(place, pauses) in caused.iter().take(MAX_BRANCHES) { li {
            (words::link(&pauses.from, map.cable_named(&pauses.from).and_then(|it| map.cable_href(it))))
            " stops " (pauses.to)
            span.faint {
                @if let Some(ratio) = pauses.paused_ratio { " for " (Unit::Ratio.show(ratio)) " of the time" }
                @else if let Some(rate) = pauses.frames_per_s {
                    " with " (Unit::PerSecond.show(rate)) " frames a second"
                }
            }
            (branches(map, root, Some(place)))
        } }
        @if caused.len() > MAX_BRANCHES { li.faint { "and " (caused.len() - MAX_BRANCHES) " more" } }
    } } }
}
