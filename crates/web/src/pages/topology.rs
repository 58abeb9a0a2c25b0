//! Spines, leaves and hosts, rail by rail.

use std::collections::HashMap;

use maud::{Markup, html};
use railsight_api::{HostState, HostStatus, Status};
use railsight_model::{Finding, GroupName, LeafGroup, NodeName, text};
use railsight_server::Refusal;

use super::congestion;
use crate::href::Href;
use crate::map::{DeviceIx, Drawing, Lens, Map, Paint, Selection, Spot};
use crate::parts::controls::{self, choice, filter, menu};
use crate::parts::frame::Section;
use crate::parts::roster::from_to;
use crate::parts::table::{Cell, Table, rows_wanted};
use crate::parts::unit::Unit;
use crate::parts::words::{Mood, nothing};
use crate::parts::{findings, paths, ports};
use crate::view::{Page, Shown, View};

pub(super) fn tabs(view: &View) -> Markup {
    let pages =
        [("Map", Href::to("/topology")), ("InfiniBand subnets", Href::to("/topology/subnets"))];
    controls::pages(view, "Topology", &pages)
}

pub(super) fn page(view: &View) -> Shown {
    let (map, status) = (view.map(), view.desk.status());
    let Focus { lit, title, lens } = focus(view, &map)?;
    let asked = Lens::ALL.into_iter().find(|&(_, name, _)| view.text("colour") == Some(name));
    let lens = asked.map_or(lens, |(lens, ..)| lens);
    let lens_name = Lens::ALL.iter().find(|it| it.0 == lens).map_or("", |it| it.1);
    let group =
        view.value::<GroupName>("group")?.map(|name| group_named(&status, &name)).transpose()?;
    let selection = Selection {
        hosts: group.map(|group| group.nodes.iter().filter_map(|node| map.host(node)).collect()),
        band: view.text("rail").map(Into::into),
        around: if view.text("rail").is_none() { lit.clone() } else { Vec::new() },
        leaf: None,
    };
    let mut groups =
        Vec::from_iter(status.groups.iter().map(|it| (it.name.to_string(), group_title(it))));
    groups.sort_by_cached_key(|(_, title)| text::natural_key(title));
    let all = |title: &str| [(String::new(), title.to_owned())].into_iter();
    let rails = map.band_names().into_iter().map(|name| (name.clone(), name));
    let hosts = status
        .hosts
        .iter()
        .filter(|host| group.is_none_or(|it| host.group.as_ref() == Some(&it.name)));
    let body = html! {
        (tabs(view))
        section.card #map {
            header {
                (choice(view, "colour", lens_name, Lens::ALL.map(|(_, name, title)| (name, title))))
                (filter(view, &["rail", "group"], html! {
                    (menu("Rail", "rail", view.text("rail"), all("All").chain(rails)))
                    (menu("Leaf group", "group", view.text("group"), all("All").chain(groups)))
                    noscript { button { "Show" } }
                }))
            }
            @if let Some(title) = title {
                p.focus {
                    span { (title) }
                    a href=(view.here().without("finding").without("pauses")) { "Show everything" }
                }
            }
            (draw(view, &map, lens, lit, &selection, &status))
        }
        (host_table(view, hosts))
        (switch_table(view, &map, &selection))
        (thin_links(view))
    };
    Ok(Page::new("Topology", Section::Topology, body))
}

/// `lit` stands out.
pub(super) fn draw(
    view: &View,
    map: &Map,
    lens: Lens,
    lit: Vec<Spot>,
    selection: &Selection,
    status: &Status,
) -> Markup {
    let groups: HashMap<_, _> =
        status.hosts.iter().filter_map(|it| Some((&it.node, it.group.as_ref()?))).collect();
    let here = Some(view.here()).filter(|here| here.path() == "/topology");
    let here = here.unwrap_or_else(|| {
        Href::to("/topology").with_any("finding", view.href.path().strip_prefix("/findings/"))
    });
    let unfold =
        |host: DeviceIx| Some(here.clone().with("group", groups.get(map[host].node.as_ref()?)?));
    let paint = Paint::new(map, lens, &view.findings, &status.hosts);
    let drawing = Drawing { map, paint: &paint, lit: lit.into_iter().collect(), unfold: &unfold };
    drawing.show(selection).unwrap_or_else(|| {
        nothing(match map.cables().next() {
            None => {
                "No cable is known yet. Start `railsight agent` on the hosts, with LLDP on at \
            their switches."
            }
            Some(_) => "Nothing is cabled there. Choose another rail or leaf group.",
        })
    })
}

struct Focus {
    lit: Vec<Spot>,
    title: Option<Markup>,
    lens: Lens,
}

/// What `finding=` or `pauses=` asks to see.
fn focus(view: &View, map: &Map) -> Result<Focus, Refusal> {
    let finding = view.value("finding")?.map(|id| view.wait(view.desk.finding(id))).transpose()?;
    let root = match (&finding, view.text("pauses")) {
        (Some(finding), _) => congestion::root_of(view, finding),
        (None, Some(port)) => congestion::root_at(view, port),
        (None, None) => None,
    };
    let mut lit = Vec::from_iter(finding.iter().flat_map(|it| map.locate(&it.diagnosis.subject)));
    lit.extend(root.iter().flat_map(|root| congestion::spots(map, root)));
    let title = match (&finding, &root) {
        (Some(finding), _) => Some(html! {
            (findings::mood(finding).badge(finding.id)) " "
            a href=(Href::finding(finding.id)) { (finding.diagnosis.summary) }
            @if lit.is_empty() { " (at no one place on the map)" }
        }),
        (None, Some(root)) => Some(html! { (root.diagnosis.summary) }),
        (None, None) => {
            view.text("pauses").map(|port| html! { "No pauses start at " (port) " just now." })
        }
    };
    Ok(Focus { lit, title, lens: if root.is_some() { Lens::Congestion } else { Lens::Health } })
}

fn group_named<'a>(status: &'a Status, name: &GroupName) -> Result<&'a LeafGroup, Refusal> {
    let missing =
        || format!("there is no leaf group {name}. A group's name changes with its switches");
    status
        .groups
        .iter()
        .find(|group| group.name == *name)
        .ok_or_else(|| Refusal::NotFound(missing()))
}

pub(super) fn group_title(group: &LeafGroup) -> String {
    let mut names = Vec::from_iter(group.nodes.iter().map(NodeName::as_str));
    names.sort_by_cached_key(|name| text::natural_key(name));
    names
        .first()
        .zip(names.last())
        .map_or(group.name.to_string(), |(first, last)| from_to(first, last))
}

pub(super) fn host_mood(state: HostState) -> Mood {
    match state {
        HostState::Measured => Mood::Good,
        HostState::Silent => Mood::Warning,
        HostState::Unmeasured => Mood::Unknown,
        HostState::Maintenance | HostState::Retired => Mood::Neutral,
    }
}

fn finding_cell(finding: Option<&Finding>) -> Cell {
    finding.map_or_else(Cell::unknown, |it| {
        Cell::new(it.id, findings::verdict(std::slice::from_ref(it)).unwrap_or_default())
    })
}

fn host_table<'a>(view: &View, hosts: impl Iterator<Item = &'a HostStatus>) -> Markup {
    let named = view
        .findings
        .iter()
        .rev()
        .flat_map(|it| it.diagnosis.subject.nodes().into_iter().map(move |node| (node, it)));
    let worst: HashMap<_, _> = named.collect();
    let mut hosts = Vec::from_iter(hosts);
    hosts.sort_by_cached_key(|it| {
        (
            !worst.contains_key(&it.node),
            it.state == HostState::Measured,
            text::natural_key(it.node.as_str()),
        )
    });
    Table::new("hosts", "Hosts", hosts)
        .first(10)
        .column("Host", |it| Cell::host(&it.node))
        .column("State", |it| Cell::badge(host_mood(it.state), it.state))
        .column("Finding", |it| finding_cell(worst.get(&it.node).copied()))
        .count("NICs", |it| it.nics)
        .count("Up", |it| it.nics_up)
        .column("Probed by", |it| Cell::text(text::list(it.transports.iter().map(|it| it.title()))))
        .number("Median", Unit::Micros, |it| Some(it.figures.round_trip?.p50_us.0))
        .number("p99", Unit::Micros, |it| Some(it.figures.round_trip?.p99_us.0))
        .number("Loss", Unit::Ratio, |it| paths::loss(it.figures.sent, it.figures.lost))
        .column("Heard", |it| Cell::ago(it.last_seen_at, view.now))
        .show_if_any(view)
}

fn switch_table(view: &View, map: &Map, selection: &Selection) -> Markup {
    let paint = Paint::new(map, Lens::Health, &view.findings, &[]);
    let worst = |switch: DeviceIx| {
        let at_cables = map[switch].cables.iter().filter(|&&it| map[map.far(it, switch)].is_switch);
        paint
            .finding(Spot::Device(switch))
            .or_else(|| at_cables.clone().find_map(|&it| paint.finding(Spot::Cable(it))))
    };
    let is_narrowed = selection.hosts.is_some() || selection.band.is_some();
    let drawn = is_narrowed.then(|| map.switches_in(selection));
    let switches = map.devices().into_iter().filter(|it| {
        map[*it].is_switch
            && map[*it].href().is_some()
            && drawn.as_ref().is_none_or(|drawn| drawn.contains(it))
    });
    let mut switches = Vec::from_iter(switches.map(|switch| (switch, worst(switch))));
    switches.sort_by_key(|(_, finding)| finding.is_none());
    Table::new("switches", "Switches", switches)
        .first(10)
        .column("Switch", |&(it, _)| Cell::link(&map[it].name, map[it].href()))
        .column("Tier", |&(it, _)| Cell::text(map[it].role()))
        .column("Finding", |&(_, finding)| finding_cell(finding))
        .count("Cables", |&(it, _)| map[it].cables.len())
        .count("Down", |&(it, _)| {
            map[it].cables.iter().filter(|&&cable| map[cable].is_down).count()
        })
        .figure("Busiest port", Unit::Ratio, |&(it, _)| {
            ports::share(
                map[it].cables.iter().filter_map(|&cable| paint.load(cable)).reduce(f64::max),
            )
        })
        .show_if_any(view)
}

fn thin_links(view: &View) -> Markup {
    let coverage = view.desk.coverage(rows_wanted(view, "thin-links"));
    Table::new("thin-links", "Links with too few probes", &coverage.links)
        .of(coverage.totals.links_unmeasured + coverage.totals.links_thin)
        .first(10)
        .note(html! { "It takes " (coverage.paths_wanted) " paths each way to single a link out." })
        .column("Link", |it| {
            Cell::link(format_args!("{} ↔ {}", it.ends[0], it.ends[1]), Href::cable(&it.ends))
        })
        .column("Rail", |it| Cell::any(it.rail.as_ref()))
        .count("Paths upwards", |it| it.paths[0])
        .count("Paths downwards", |it| it.paths[1])
        .show_if_any(view)
}
