//! `railsight ib trace`: the way that the forwarding tables give a packet, cable by cable.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use clap::Args;
use railsight_model::ib::{Counter, NodeId, PortId, PortNumber, Snapshot, Stage, Tables, Topology};
use railsight_model::{Guid, Lid, text};
use serde::Serialize;

use super::list::{self, End};
use super::source::{Source, Wants};
use crate::args::Global;
use crate::output::{self, Table, Verdict, or_dash, say};

#[derive(Args)]
pub(crate) struct TraceArgs {
    /// A node's name or its first word, with :PORT if it has several; a LID; or a GUID after 0x
    from: String,
    /// Likewise
    to: String,
    #[command(flatten)]
    source: Source,
}

#[derive(Serialize)]
struct Trace {
    from: End,
    to: End,
    lid: Lid,
    hops: Vec<Hop>,
    /// Why the packet does not arrive.
    broken: Option<String>,
}

#[derive(Serialize)]
struct Hop {
    from: Reading,
    to: Reading,
    rate: Option<String>,
}

#[derive(Serialize)]
struct Reading {
    #[serde(flatten)]
    end: End,
    /// Totals, since whenever they were last cleared.
    counters: Option<BTreeMap<Counter, u64>>,
    saturated: Vec<Counter>,
}

pub(super) fn run(global: &Global, args: &TraceArgs) -> anyhow::Result<Verdict> {
    const NO_TABLES: &str =
        "a topology file has no routes: give the output of dump_fts as --tables";
    ensure!(args.source.topology.is_none() || args.source.tables.is_some(), NO_TABLES);
    let wants = Wants { tables: true, counter_sweeps: 1, ..Wants::default() };
    let snapshot = &args.source.load_and_warn(wants)?;
    let (topology, tables) = (&snapshot.topology, snapshot.tables.as_ref().context(NO_TABLES)?);
    let (from, to) = (find(topology, &args.from)?, find(topology, &args.to)?);
    // With an LMC, each of a port's LIDs has a route of its own.
    let lid = topology[to]
        .lids
        .map(|lids| as_lid(&args.to).filter(|&lid| lids.contains(lid)).unwrap_or(lids.base()));
    let lid = lid.with_context(|| {
        format!("{} has no LID: no subnet manager has set it up", topology.port_name(to))
    })?;

    let mut cables = Vec::new();
    let broken = follow(snapshot, tables, from, (to, lid), &mut cables).err();
    let hop = |&(near, far): &(PortId, PortId)| Hop {
        from: reading(snapshot, near),
        to: reading(snapshot, far),
        rate: list::rate(topology, near),
    };
    let (from, to) = (End::new(topology, from), End::new(topology, to));
    let trace = Trace { from, to, lid, hops: cables.iter().map(hop).collect(), broken };
    output::show(global.json, &trace, |trace| tell(trace, !snapshot.sweeps.is_empty()))?;
    Ok(Verdict::problem_if(trace.broken.is_some()))
}

/// Adds the cables that a packet crosses. Fails with the reason if it does not arrive.
fn follow(
    snapshot: &Snapshot,
    tables: &Tables,
    from: PortId,
    (to, lid): (PortId, Lid),
    cables: &mut Vec<(PortId, PortId)>,
) -> Result<(), String> {
    let (topology, mut at) = (&snapshot.topology, from);
    if from == to {
        return Ok(());
    }
    loop {
        let node = &topology[at.node];
        if node.is_switch() {
            if cables.iter().any(|(left, _)| left.node == at.node) {
                return Err(format!("it goes round in a loop, back to {}", node.name()));
            }
            let table = tables.of(at.node);
            at.number = table.get(lid).ok_or_else(|| match table.blocks() {
                [] => format!("the table of {} is unknown", node.name()),
                _ => format!("{} has no route for it", node.name()),
            })?;
        }
        let name = topology.port_name(at);
        if at.number == PortNumber::MANAGEMENT || !node.is_switch() && !cables.is_empty() {
            return if at == to { Ok(()) } else { Err(format!("it is delivered to {name}")) };
        }
        let Some(far) = node.port(at.number).and_then(|port| port.peer()) else {
            let is_up = snapshot.dead_ends.iter().any(|end| end.port == at);
            let what = if is_up { "leads to a node that cannot be read" } else { "has no link" };
            return Err(format!("it leaves by {name}, which {what}"));
        };
        cables.push((at, far));
        if let Some(state) = list::state(snapshot, [at, far]).filter(|&s| s != Stage::Active) {
            return Err(format!("the link at {name} is in the state {state}, and carries no data"));
        }
        at = far;
    }
}

/// The adapter's port or management port that `word` stands for.
fn find(topology: &Topology, word: &str) -> anyhow::Result<PortId> {
    let linked = topology.links().flat_map(<[_; 2]>::from).map(|port| topology.end_port(port));
    let mut ports: Vec<_> = linked.chain(topology.addressed().map(|(port, _)| port)).collect();
    ports.sort_unstable();
    ports.dedup();

    let (lid, guid) = (as_lid(word), word.parse::<Guid>().ok().filter(|_| word.starts_with("0x")));
    let (name, number) = with_port(word).map_or((word, None), |(name, n)| (name, Some(n)));
    let description = |node: NodeId| topology[node].description.trim();
    let has_number = |port: PortId| number.is_none_or(|number| number == port.number);
    // The first rule that fits anything decides.
    let rules: [&dyn Fn(PortId) -> bool; 6] = [
        &|port| description(port.node) == word,
        &|port| guid.is_some() && topology[port].guid == guid,
        &|port| Some(topology[port.node].guid) == guid,
        &|port| topology[port].lids.zip(lid).is_some_and(|(lids, lid)| lids.contains(lid)),
        &|port| description(port.node) == name && has_number(port),
        &|port| description(port.node).split(' ').next() == Some(name) && has_number(port),
    ];
    let word = text::excerpt(word);
    for fits in rules {
        match ports.iter().copied().filter(|&port| fits(port)).collect::<Vec<_>>()[..] {
            [] => {}
            [port] => return Ok(port),
            ref several => {
                let choices = text::list(several.iter().map(|&port| {
                    let guid = topology[port].guid.unwrap_or(topology[port.node].guid);
                    format!("{} (0x{guid})", topology.port_name(port))
                }));
                bail!("`{word}` fits several ports, so give one's name or GUID: {choices}");
            }
        }
    }
    bail!("no port has the name, LID or GUID `{word}`: `railsight ib hosts` lists them")
}

fn as_lid(word: &str) -> Option<Lid> {
    let (digits, radix) = word.strip_prefix("0x").map_or((word, 10), |hex| (hex, 16));
    u16::from_str_radix(digits, radix).ok().map(Lid)
}

/// `host:1`, or `host[1]` as it is printed.
fn with_port(word: &str) -> Option<(&str, PortNumber)> {
    let bracketed = word.strip_suffix(']').and_then(|word| word.rsplit_once('['));
    let (name, number) = bracketed.or_else(|| word.rsplit_once(':'))?;
    Some((name, PortNumber(number.parse().ok()?)))
}

fn reading(snapshot: &Snapshot, port: PortId) -> Reading {
    let read = snapshot.sweeps.last().and_then(|sweep| sweep.get(&port)).map(|(_, read)| read);
    let all = || Counter::ALL.iter().copied();
    Reading {
        end: End::new(&snapshot.topology, port),
        counters: read.map(|read| all().filter_map(|c| Some((c, read.get(c)?))).collect()),
        saturated: all().filter(|&c| read.is_some_and(|read| read.is_saturated(c))).collect(),
    }
}

fn tell(Trace { from, to, lid, hops, broken }: &Trace, is_live: bool) {
    say!("From {from} to {to} (LID {lid}):");
    let headings = [">HOP", "FROM", "TO", "RATE", "ERRORS AT FROM", "ERRORS AT TO"];
    let columns = if is_live { headings.len() } else { 4 };
    let mut table = Table::new(&headings[..columns]);
    for (Hop { from, to, rate }, number) in hops.iter().zip(1_u32..) {
        let cells: [&dyn std::fmt::Display; 6] =
            [&number, &from.end, &to.end, &or_dash(rate.as_ref()), &errors(from), &errors(to)];
        table.row(&cells[..columns]);
    }
    if !hops.is_empty() {
        say!("{table}");
    }
    match broken {
        Some(why) => say!("The packet does not arrive: {why}."),
        None => say!("The packet arrives after {}.", text::count(hops.len(), "hop")),
    }
}

/// `symbol_errors 77, link_downed 255+`.
fn errors(Reading { counters, saturated, .. }: &Reading) -> String {
    let Some(counters) = counters else { return "no answer".into() };
    let risen = counters.range(..=Counter::Vl15Dropped).filter(|&(_, &value)| value > 0);
    let texts = risen.map(|(counter, value)| {
        format!("{counter} {value}{}", if saturated.contains(counter) { "+" } else { "" })
    });
    let texts: Vec<_> = texts.collect();
    if texts.is_empty() { "none".into() } else { texts.join(", ") }
}
