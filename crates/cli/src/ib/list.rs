//! `railsight ib hosts`, `switches`, `links` and `managers`.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, ensure};
use railsight_model::ib::{NodeKind, PortId, PortNumber, SmState, Snapshot, Stage, Topology};
use railsight_model::{Guid, Lid};
use serde::Serialize;

use super::source::{Source, Wants};
use crate::args::Global;
use crate::output::{self, Table, Verdict, or_dash, say};

/// A port, by every name that an operator may know it by. Those of a switch share a GUID and a LID.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct End {
    name: String,
    port: u8,
    kind: NodeKind,
    node_guid: Guid,
    port_guid: Option<Guid>,
    lid: Option<Lid>,
}

impl End {
    pub(super) fn new(topology: &Topology, port: PortId) -> Self {
        let (node, end) = (&topology[port.node], &topology[topology.end_port(port)]);
        Self {
            name: node.name(),
            port: port.number.0,
            kind: node.kind,
            node_guid: node.guid,
            port_guid: end.guid,
            lid: end.lids.map(|lids| lids.base()),
        }
    }

    fn guid(&self) -> String {
        format!("0x{}", self.port_guid.unwrap_or(self.node_guid))
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.name, self.port)
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Host {
    #[serde(flatten)]
    own: End,
    rate: Option<String>,
    state: Option<Stage>,
    peer: End,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Switch {
    name: String,
    guid: Guid,
    lid: Option<Lid>,
    ports: u8,
    to_hosts: usize,
    to_switches: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Link {
    /// A switch comes first.
    ends: [End; 2],
    rate: Option<String>,
    state: Option<Stage>,
}

#[derive(Serialize)]
struct Manager {
    #[serde(flatten)]
    own: End,
    /// Neither is known of one that does not answer.
    state: Option<SmState>,
    priority: Option<u8>,
}

pub(super) fn hosts(global: &Global, source: &Source) -> anyhow::Result<Verdict> {
    let hosts = all_hosts(&source.load_and_warn(Wants::default())?);
    let headings = ["HOST", "PORT GUID", ">LID", "RATE", "STATE", "CABLED TO"];
    show(global, "hosts", &hosts, &headings, |table, Host { own, rate, state, peer }| {
        let (lid, rate) = (or_dash(own.lid), or_dash(rate.as_ref()));
        table.row(&[own, &own.guid(), &lid, &rate, &or_dash(*state), peer]);
    })
}

pub(super) fn switches(global: &Global, source: &Source) -> anyhow::Result<Verdict> {
    let switches = all_switches(&source.load_and_warn(Wants::default())?);
    let headings = ["SWITCH", "GUID", ">LID", ">PORTS", ">TO HOSTS", ">TO SWITCHES"];
    show(global, "switches", &switches, &headings, |table, switch| {
        let Switch { name, guid, lid, ports, to_hosts, to_switches } = switch;
        table.row(&[name, &format!("0x{guid}"), &or_dash(*lid), ports, to_hosts, to_switches]);
    })
}

pub(super) fn links(global: &Global, source: &Source) -> anyhow::Result<Verdict> {
    let links = all_links(&source.load_and_warn(Wants::default())?);
    let headings = ["FROM", "TO", "RATE", "STATE"];
    show(global, "links", &links, &headings, |table, Link { ends: [from, to], rate, state }| {
        table.row(&[from, to, &or_dash(rate.as_ref()), &or_dash(*state)]);
    })
}

pub(super) fn managers(global: &Global, source: &Source) -> anyhow::Result<Verdict> {
    const ONLY_LIVE: &str = "a topology file does not show managers: leave out --topology";
    ensure!(source.topology.is_none(), ONLY_LIVE);
    let snapshot = source.load_and_warn(Wants { managers: true, ..Wants::default() })?;
    let mut found = snapshot.managers.context(ONLY_LIVE)?;
    found.sort_by_key(|manager| std::cmp::Reverse(manager.standing));
    let managers = found.iter().map(|manager| Manager {
        own: End::new(&snapshot.topology, manager.port),
        state: manager.standing.map(|(state, _)| state),
        priority: manager.standing.map(|(_, priority)| priority.get()),
    });
    let (managers, headings) = (
        managers.collect::<Vec<_>>(),
        ["MANAGER", "ON", "PORT GUID", ">LID", "STATE", ">PRIORITY"],
    );
    show(global, "managers", &managers, &headings, |table, Manager { own, state, priority }| {
        let state = state.map_or("no answer", SmState::as_str);
        table.row(&[own, &own.kind, &own.guid(), &or_dash(own.lid), &state, &or_dash(*priority)]);
    })
}

pub(super) fn all_hosts(snapshot: &Snapshot) -> Vec<Host> {
    let topology = &snapshot.topology;
    let ends = topology.links().flat_map(|(a, b)| [(a, b), (b, a)]);
    sorted(ends.filter(|(own, _)| !topology[own.node].is_switch()).map(|(own, peer)| Host {
        own: End::new(topology, own),
        rate: rate(topology, own),
        state: state(snapshot, [own, peer]),
        peer: End::new(topology, peer),
    }))
}

pub(super) fn all_switches(snapshot: &Snapshot) -> Vec<Switch> {
    let topology = &snapshot.topology;
    let switches = topology.switches().filter_map(|(id, node)| {
        let own = id.port(PortNumber::MANAGEMENT);
        let (links, lid) = (node.cables().count(), topology[own].lids.map(|lids| lids.base()));
        let to_switches = node.cables().filter(|(_, far)| topology[far.node].is_switch()).count();
        (links > 0 || lid.is_some() || snapshot.origin == Some(own)).then(|| Switch {
            name: node.name(),
            guid: node.guid,
            lid,
            ports: node.port_count(),
            to_hosts: links - to_switches,
            to_switches,
        })
    });
    sorted(switches)
}

pub(super) fn all_links(snapshot: &Snapshot) -> Vec<Link> {
    let topology = &snapshot.topology;
    sorted(topology.links().map(|(a, b)| {
        let mut ends = [a, b].map(|port| End::new(topology, port));
        ends.sort();
        ends.sort_by_key(|end| end.kind != NodeKind::Switch);
        Link { ends, rate: rate(topology, a), state: state(snapshot, [a, b]) }
    }))
}

/// Of the link at `port`. A file may give it at only one end.
pub(super) fn rate(topology: &Topology, port: PortId) -> Option<String> {
    let rate = topology[port].rate.or_else(|| topology[topology[port].peer()?].rate);
    rate.map(|rate| rate.to_string())
}

/// That of the end which lags.
pub(super) fn state(snapshot: &Snapshot, ends: [PortId; 2]) -> Option<Stage> {
    ends.iter().filter_map(|end| snapshot.ports.get(end)?.stage).min()
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort();
    items
}

fn show<T: Serialize>(
    global: &Global,
    name: &str,
    items: &[T],
    headings: &[&str],
    add_row: impl Fn(&mut Table, &T),
) -> anyhow::Result<Verdict> {
    output::show(global.json, &BTreeMap::from([(name, items)]), |_| {
        if items.is_empty() {
            return say!("There are no {name}.");
        }
        let mut table = Table::new(headings);
        items.iter().for_each(|item| add_row(&mut table, item));
        say!("{table}");
    })?;
    Ok(Verdict::Fine)
}
