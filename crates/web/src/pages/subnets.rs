//! InfiniBand subnets: their managers and partitions.

use maud::{Markup, html};
use railsight_api::SubnetStatus;
use railsight_model::ib::SmState;
use railsight_model::{Pkey, Subject, text};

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
    let of_subnets =
        view.findings.iter().filter(|it| matches!(it.diagnosis.subject, Subject::Subnet { .. }));
    let findings = findings::table(view, "findings", "Findings about whole subnets", of_subnets);
    let body = html! {
        (topology::tabs(view))
        (findings.show_if_any(view))
        (summary(view, &subnets))
        @if !subnets.is_empty() {
            (managers(view, &subnets))
            (partitions(view, &subnets))
            (missing(view, &subnets))
        }
    };
    Ok(Page::new("InfiniBand subnets", Section::Topology, body))
}

fn summary(view: &View, subnets: &[SubnetStatus]) -> Markup {
    let if_empty = "No agent has found an InfiniBand subnet. To sweep one, an agent in it needs \
        access to its port's `umad` device.";
    Table::new("subnets", "Subnets", subnets)
        .column("Subnet", |it| Cell::text(it.id))
        .column("Management", |it| management(it))
        .count("Switches", |it| it.switches)
        .count("Adapters", |it| it.adapters)
        .count("Links", |it| it.links)
        .count("Missing", |it| it.missing_links)
        .column("Swept", |it| Cell::ago(it.swept_at, view.now))
        .column("By", |it| Cell::host(&it.sweeper))
        .show(view, if_empty)
}

fn managers(view: &View, subnets: &[SubnetStatus]) -> Markup {
    let rows = subnets.iter().flat_map(|subnet| subnet.managers.iter().map(|it| (subnet.id, it)));
    Table::new("managers", "Subnet managers", rows)
        .column("Subnet", |(id, _)| Cell::text(id))
        .column("Manager", |(_, it)| Cell::link(&it.name, Href::switch(format!("0x{}", it.guid))))
        .column("State", |(_, it)| match it.state {
            Some(SmState::Master) => Cell::badge(Mood::Good, "master"),
            Some(state) => Cell::badge(Mood::Neutral, spaced(state)),
            None => Cell::badge(Mood::Warning, "does not answer"),
        })
        .column("Priority", |(_, it)| Cell::any(it.priority))
        .column("GUID", |(_, it)| Cell::text(format_args!("0x{}", it.guid)))
        .show(view, "No manager is running. Start `railsight sm` on a host in the subnet.")
}

fn partitions(view: &View, subnets: &[SubnetStatus]) -> Markup {
    let of = |id| view.desk.partitions(id).into_iter().map(move |it| (id, it));
    let key = |number| match Pkey(number) {
        Pkey::DEFAULT => format!("{} (default)", Pkey::DEFAULT),
        key => key.to_string(),
    };
    let members = |names: &[String]| match names {
        [] => Cell::unknown(),
        _ => Cell::new(names.join(", "), html! { (text::list(names)) }),
    };
    let note = "As the adapters' ports hold them. Two limited members cannot talk to each other.";
    let if_empty = "The sweep could read no port's partition keys. If the subnet has an M_Key, \
        give it to the agent.";
    Table::new("partitions", "Partitions", subnets.iter().flat_map(|subnet| of(subnet.id)))
        .note(html! { (note) })
        .column("Subnet", |(id, _)| Cell::text(id))
        .column("Key", |(_, it)| Cell::text(key(it.number)))
        .count("Full", |(_, it)| it.full_members.len())
        .prose("Full members", |(_, it)| members(&it.full_members))
        .count("Limited", |(_, it)| it.limited_members.len())
        .prose("Limited members", |(_, it)| members(&it.limited_members))
        .show(view, if_empty)
}

fn missing(view: &View, subnets: &[SubnetStatus]) -> Markup {
    let details = subnets.iter().filter_map(|subnet| view.desk.subnet(subnet.id).ok());
    let rows = details.flat_map(|it| it.missing.into_iter().map(move |link| (it.status.id, link)));
    Table::new("missing", "Cables that were there, and are not", rows)
        .column("Subnet", |(id, _)| Cell::text(id))
        .column("Cable", |(_, it)| Cell::link(text::between(&it.ends), Href::cable(&it.ends)))
        .column("Gone", |(_, it)| Cell::ago(it.since, view.now))
        .show_if_any(view)
}
