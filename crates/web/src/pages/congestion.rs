//! Marks, pauses and drops on Ethernet, and where pauses start.

use std::collections::BTreeMap;

use maud::{Markup, html};
use railsight_api::{Congestion, CongestionQuery, Load, PauseRoot, PortLoad, SwitchState};
use railsight_model::{Finding, FindingState};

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
    let wanted = if is_plain { rows_wanted(view, "ports") } else { usize::MAX };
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
            @else { (counts(view, &seen, by, class)) }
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

/// Some ports together.
struct Sum {
    /// And where it leads.
    name: (String, Href),
    ports: usize,
    load: Load,
}

fn add(sum: &mut Load, more: &Load) {
    let add = |sum: &mut Option<f64>, more: Option<f64>| {
        *sum = sum.iter().copied().chain(more).reduce(|a, b| a + b)
    };
    add(&mut sum.ecn_marks_per_s, more.ecn_marks_per_s);
    add(&mut sum.ce_received_per_s, more.ce_received_per_s);
    add(&mut sum.pauses_sent_per_s, more.pauses_sent_per_s);
    add(&mut sum.pauses_received_per_s, more.pauses_received_per_s);
    add(&mut sum.drops_per_s, more.drops_per_s);
    add(&mut sum.crc_errors_per_s, more.crc_errors_per_s);
    sum.transmit_ratio = sum.transmit_ratio.into_iter().chain(more.transmit_ratio).reduce(f64::max);
}

/// In the order in which each is first met, which is worst first.
fn sums<'a, K: Ord>(
    parts: impl Iterator<Item = (K, &'a PortLoad, &'a Load)>,
    name: impl Fn(&K, &PortLoad) -> (String, Href),
) -> Vec<Sum> {
    let (mut sums, mut places) = (Vec::new(), BTreeMap::new());
    for (key, port, load) in parts {
        let place = *places.entry(key).or_insert_with_key(|key| {
            sums.push(Sum { name: name(key, port), ports: 0, load: Load::default() });
            sums.len() - 1
        });
        sums[place].ports += 1;
        add(&mut sums[place].load, load);
    }
    sums
}

fn counts(view: &View, seen: &Congestion, by: &str, class: Option<u8>) -> Markup {
    let all = &seen.ports;
    let quiet = "No port reports marks, pauses, drops or errors just now. Name a device to see \
        what its ports count.";
    let of_classes = || {
        all.iter()
            .flat_map(|port| port.priorities.iter().map(move |it| (it.priority, port, &it.load)))
    };
    let of_class = || of_classes().filter(|&(priority, ..)| class.is_none_or(|it| it == priority));
    let ports_of = |key, value: &dyn std::fmt::Display| view.here().without("by").with(key, value);
    let device = |name: &&str, _: &PortLoad| ((*name).to_owned(), ports_of("device", name));
    let (title, sums) = match (by, class) {
        ("class", _) => {
            ("Class", sums(of_class(), |class, _| (class.to_string(), ports_of("class", class))))
        }
        ("device", None) => {
            ("Device", sums(all.iter().map(|it| (it.device.as_str(), it, &it.load)), device))
        }
        ("device", Some(_)) => {
            ("Device", sums(of_class().map(|(_, it, load)| (it.device.as_str(), it, load)), device))
        }
        _ => {
            let table = match class {
                None => ports::table("Interfaces", all.iter().map(ports::whole)).of(seen.total),
                Some(_) => ports::table(
                    "Interfaces",
                    all.iter().flat_map(ports::by_priority).filter(|it| it.priority() == class),
                ),
            };
            return table.note(ports::window_note(all)).show(view, quiet);
        }
    };
    let table = Table::new("ports", format_args!("By {by}"), sums)
        .note(html! { "Sums over the ports that have marks, pauses, drops or errors." })
        .column(title, |it| Cell::link(&it.name.0, it.name.1.clone()))
        .count("Ports", |it| it.ports)
        .figure("Busiest out", Unit::Ratio, |it| ports::share(it.load.transmit_ratio));
    ports::with_counts(table, |sum| &sum.load).show(view, quiet)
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
