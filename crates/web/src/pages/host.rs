//! One host.

use maud::{Markup, html};
use railsight_api::{CongestionQuery, HostDetail};
use railsight_model::{LinkState, Nic, NicName, NodeName, Subject, text};

use super::{bandwidth, topology};
use crate::href::Href;
use crate::parts::controls::{filter, menu};
use crate::parts::frame::Section;
use crate::parts::table::{Cell, Table, rows_wanted};
use crate::parts::unit::Unit;
use crate::parts::words::{self, Facts, Mood, ago, with_code};
use crate::parts::{events, findings, history, paths, ports};
use crate::view::{Detour, Page, Shown, View};

pub(super) fn page(view: &View) -> Shown {
    let node: NodeName = view.named()?;
    let host = match view.desk.host(&node) {
        Ok(host) => host,
        // Imported bandwidth figures name hosts that have no agent.
        Err(refusal) => {
            return Err(bandwidth::page_of(view, &node).map_or(refusal.into(), Detour::Moved));
        }
    };
    let (map, status) = (view.map(), &host.status);
    let findings = findings::concerning(view, |finding| {
        let subject = &finding.diagnosis.subject;
        subject.nodes().contains(&&node)
            || map.host(&node).is_some_and(|it| map.touches(subject, it))
    })?;
    let nic = view.value::<NicName>("nic")?;
    let (window, windows) = history::window(view, None)?;
    let probed = host.inventory.nics.iter().filter(|nic| nic.network.is_some());
    let nics = [("", "The slowest")]
        .into_iter()
        .chain(probed.map(|it| (it.name.as_str(), it.name.as_str())));
    let crossing =
        view.desk.paths_of(&Subject::Host { node: node.clone() }, rows_wanted(view, "paths"));
    let query = CongestionQuery { device: Some(node.to_string()), ..CongestionQuery::default() };
    let counted = view.desk.congestion(&query, usize::MAX).map(|it| it.ports).unwrap_or_default();
    let problems = host.inventory.problems.iter().map(ToString::to_string);
    let body = html! {
        (words::heading("Host", &node, html! {
            (findings::verdict(&findings).unwrap_or_default())
            (topology::host_mood(status.state).badge(status.state))
        }))
        @if let Some(reason) = &status.reason { p.problem { "It is not measured: " (with_code(reason)) } }
        @for problem in problems.filter(|it| Some(it) != status.reason.as_ref()) {
            p.problem { (with_code(&problem)) }
        }
        section.card.strip { (facts(view, &host)) }
        (findings::table(view, "findings", "Findings", &findings).first(5).show_if_any(view))
        (nic_table(view, &host))
        section.card #history {
            header {
                h2 { "History" }
                (filter(view, &["nic"], html! {
                    (menu("NIC", "nic", nic.as_ref(), nics)) noscript { button { "Show" } }
                }))
                (windows)
            }
            (history::of_nic(view, (&node, nic.as_ref()), window, None)?)
        }
        (paths::table(
            view,
            "Paths, worst first",
            &crossing,
            "No path joins it to another host. One needs a NIC on one of its rails.",
        ))
        (ports::table("Ethernet counters", counted.iter().map(ports::whole))
            .note(ports::window_note(&counted))
            .show_if_any(view))
        (bandwidth::trend_of(view, &[&node], None))
        (events::recent(
            view,
            Href::to("/timeline").with("host", &node),
            |event| event.node.as_ref() == Some(&node),
        )?)
    };
    Ok(Page::new(node.to_string(), Section::Topology, body))
}

fn facts(view: &View, HostDetail { status, inventory, .. }: &HostDetail) -> Facts {
    let groups = view.desk.groups();
    let group = groups.iter().find(|group| Some(&group.name) == status.group.as_ref());
    let group = group.map(|it| {
        words::link(topology::group_title(it), Some(Href::to("/topology").with("group", &it.name)))
    });
    let labels =
        Vec::from_iter(inventory.labels.iter().map(|(key, value)| format!("{key}={value}")));
    Facts::default()
        .with("Last heard", ago(status.last_seen_at, view.now))
        .with_any("Leaf group", group)
        .with_any("Address", inventory.contact.addresses.first().map(ToString::to_string))
        .with_any(
            "GPUs",
            inventory.gpus.first().map(|gpu| format!("{} × {}", inventory.gpus.len(), gpu.model)),
        )
        .with("Agent", &inventory.agent_version)
        .with_any("Labels", (!labels.is_empty()).then(|| labels.join(", ")))
}

fn nic_table(view: &View, host: &HostDetail) -> Markup {
    let state = |nic: &Nic| match nic.state {
        _ if host.unused_ports.contains(&nic.name) => Cell::badge(Mood::Neutral, "unused"),
        state if nic.network.is_none() => {
            Cell::badge(Mood::Neutral, format_args!("{state}, not probed"))
        }
        LinkState::Up => Cell::badge(Mood::Good, "up"),
        LinkState::Unknown => Cell::badge(Mood::Unknown, "unknown"),
        state => Cell::badge(Mood::Critical, state),
    };
    let far = |nic: &Nic| {
        let ends =
            nic.neighbours.iter().map(|it| (it.switch.as_ref().unwrap_or(&it.chassis_id), it));
        let names =
            Vec::from_iter(ends.clone().map(|(switch, it)| format!("{switch} {}", it.port)));
        match names.is_empty() {
            true => Cell::unknown(),
            false => Cell::new(
                names.join(", "),
                html! { @for (switch, it) in ends {
                    div title=[it.description.as_ref()] {
                        (words::link(switch, Some(Href::switch(switch)))) " " (it.port)
                    }
                } },
            ),
        }
    };
    let address = |nic: &Nic| {
        let guid = || Some(format!("0x{}", nic.rdma.as_ref()?.guid()?));
        nic.addresses.first().map(|address| address.ip.to_string()).or_else(guid)
    };
    Table::new("nics", "NICs", &host.inventory.nics)
        .column("NIC", |it| {
            Cell::link(&it.name, it.network.map(|_| Href::host_cable(&host.status.node, &it.name)))
        })
        .column("Interface", |it| Cell::any(it.interface.as_ref()))
        .column("State", |it| state(it))
        .column("Type", |it| Cell::text(it.technology().title()))
        .column("Rail", |it| Cell::any(host.rails.get(&it.name)))
        .column("Address", |it| Cell::any(address(it)))
        .number("Rate", Unit::GigabitsPerSecond, |it| it.rate_gbit_per_s)
        .number("MTU", Unit::Count, |it| it.mtu_bytes.map(f64::from))
        .column("Cabled to", |it| far(it))
        .column("Firmware", |it| {
            Cell::any(it.rdma.as_ref().and_then(|it| it.firmware.as_deref()).map(text::excerpt))
        })
        .show(view, "Its agent has found no NIC. `railsight doctor` on the host says why.")
}
