//! InfiniBand subnets: their managers and partitions.

use maud::html;
use railsight_api::SubnetStatus;
use railsight_model::ib::SmState;
use railsight_model::{Subject, text};

use super::topology;
use crate::href::Href;
use crate::parts::findings;
use crate::parts::frame::Section;
use crate::parts::table::{Cell, Table};
use crate::parts::words::{Mood, spaced};
use crate::view::{Page, Shown, View};

fn management(subnet: &SubnetStatus) -> Cell {
    let count = |state| subnet.managers.iter().filter(|it| it.state == Some(state)).count();
    match (count(SmState::Master), count(SmState::Standby)) {
        _ if subnet.stale => Cell::badge(Mood::Unknown, "sweep overdue"),
        (0, _) => Cell::badge(Mood::Critical, "no master"),
        (1, 0) => Cell::badge(Mood::Warning, "no standby"),
        (1, _) => Cell::badge(Mood::Good, "master and standby"),
        _ => Cell::badge(Mood::Critical, "several masters"),
    }
}

pub(super) fn page(view: &View) -> Shown {
    let subnets = view.desk.status().subnets;
    let managers =
        subnets.iter().flat_map(|subnet| subnet.managers.iter().map(|it| (subnet.id, it)));
    let partitions = subnets
        .iter()
        .flat_map(|subnet| view.desk.partitions(subnet.id).into_iter().map(|it| (subnet.id, it)));
    let details =
        Vec::from_iter(subnets.iter().filter_map(|subnet| view.desk.subnet(subnet.id).ok()));
    let missing =
        details.iter().flat_map(|detail| detail.missing.iter().map(|it| (detail.status.id, it)));
    let of_subnets =
        view.findings.iter().filter(|it| matches!(it.diagnosis.subject, Subject::Subnet { .. }));
    let members = |names: &[String]| match names {
        [] => Cell::unknown(),
        _ => Cell::new(names.join(", "), html! { (text::list(names)) }),
    };
    let body = html! {
        (topology::tabs(view))
        (findings::table(view, "findings", "Findings about whole subnets", of_subnets).show_if_any(view))
        (Table::new("subnets", "Subnets", &subnets)
            .column("Subnet", |it| Cell::text(it.id))
            .column("Management", |it| management(it))
            .count("Switches", |it| it.switches)
            .count("Adapters", |it| it.adapters)
            .count("Links", |it| it.links)
            .count("Missing", |it| it.missing_links)
            .column("Swept", |it| Cell::ago(it.swept_at, view.now))
            .column("By", |it| Cell::host(&it.sweeper))
            .show(view, "No agent has found an InfiniBand subnet. To sweep one, an agent in it needs access to its port's `umad` device."))
        @if !subnets.is_empty() {
            (Table::new("managers", "Subnet managers", managers)
                .column("Subnet", |(id, _)| Cell::text(id))
                .column("Manager", |(_, it)| Cell::link(&it.name, Href::switch(format_args!("0x{}", it.guid))))
                .column("State", |(_, it)| match it.state {
                    Some(SmState::Master) => Cell::badge(Mood::Good, "master"),
                    Some(state) => Cell::badge(Mood::Neutral, spaced(state)),
                    None => Cell::badge(Mood::Warning, "does not answer"),
                })
                .column("Priority", |(_, it)| Cell::any(it.priority))
                .column("GUID", |(_, it)| Cell::text(format_args!("0x{}", it.guid)))
                .show(view, "No manager is running. Start `railsight sm` on a host in the subnet."))
            (Table::new("partitions", "Partitions", partitions)
                .note(html! { "As the adapters' ports hold them. Two limited members cannot talk to each other." })
                .column("Subnet", |(id, _)| Cell::text(id))
                .column("Key", |(_, it)| Cell::text(format_args!("{:#06x}{}", it.number, if it.number == 0x7fff { " (default)" } else { "" })))
                .count("Full", |(_, it)| it.full_members.len())
                .prose("Full members", |(_, it)| members(&it.full_members))
                .count("Limited", |(_, it)| it.limited_members.len())
                .prose("Limited members", |(_, it)| members(&it.limited_members))
                .show(view, "The sweep could read no port's partition keys. If the subnet has an M_Key, give it to the agent."))
            (Table::new("missing", "Cables that were there, and are not", missing)
                .column("Subnet", |(id, _)| Cell::text(id))
                .column("Cable", |(_, it)| {
                    Cell::link(Vec::from_iter(it.ends.iter().map(ToString::to_string)).join(" ↔ "), Href::cable(&it.ends))
                })
                .column("Gone", |(_, it)| Cell::ago(it.since, view.now))
                .show_if_any(view))
        }
    };
    Ok(Page::new("InfiniBand subnets", Section::Topology, body))
}
