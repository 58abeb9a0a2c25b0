//! `railsight ib what-if`: what the loss of some switches or cables would do.

use anyhow::Context;
use clap::Args;
use railsight_analysis::ib::{Outcome, Removal, Routes, what_if};
use railsight_model::text::{count, list};
use serde::Serialize;

use super::source::{Source, Wants};
use crate::args::Global;
use crate::output::{Table, Verdict, or_dash, say, show};

#[derive(Args)]
pub(crate) struct WhatIfArgs {
    #[command(flatten)]
    source: Source,
    /// A switch by description or GUID, or the cable in one of its ports
    #[arg(long, value_name = "SWITCH[:PORT]", required = true, num_args = 1..)]
    remove: Vec<String>,
}

#[derive(Serialize)]
struct Report {
    removed: Vec<String>,
    #[serde(flatten)]
    outcome: Outcome,
}

pub(super) fn run(global: &Global, args: WhatIfArgs) -> anyhow::Result<Verdict> {
    let snapshot = args.source.load_and_warn(Wants { tables: true, ..Wants::default() })?;
    let topology = &snapshot.topology;
    let removals = args.remove.iter().map(|name| Removal::parse(topology, name));
    let removals = removals.collect::<Result<Vec<_>, _>>()?;
    let outcome = what_if(topology, snapshot.tables.as_ref(), &removals)
        .context("cannot route the subnet")?;
    let name = |removal: &Removal| match *removal {
        Removal::Switch(switch) => topology[switch].name(),
        Removal::Cable(port) => topology.port_name(port),
    };
    let report = Report { removed: removals.iter().map(name).collect(), outcome };
    show(global.json, &report, print)?;
    Ok(Verdict::problem_if(!report.outcome.cut_off.is_empty()))
}

fn print(Report { removed, outcome }: &Report) {
    let removed = list(removed);
    match outcome.cut_off.len() {
        0 => say!("Without {removed}, nobody is cut off."),
        ports => say!("Without {removed}, the subnet loses {}:", count(ports, "host port")),
    }
    outcome.cut_off.iter().for_each(|port| say!("    {port}"));
    let mut table = Table::new(&["", "BEFORE", "AFTER"]);
    let mut row = |name: &str, cell: fn(&Routes) -> String| {
        table.row(&[&name, &cell(&outcome.before), &cell(&outcome.after)]);
    };
    row("Reachable pairs", |routes| (routes.pairs - routes.unreachable_pairs).to_string());
    row("Routes on the busiest link", |routes| routes.worst_link_load.to_string());
    row("That link", |routes| or_dash(routes.worst_link.as_ref()));
    row("Credit loop", |routes| routes.credit_loop.as_ref().map_or("none".into(), list));
    say!("\n{table}\n");
    let tables = if outcome.from_real_tables { "the switches'" } else { "railsight's own" };
    say!("Starting from {tables} tables, {} would move.", count(outcome.routes_moved, "route"));
    outcome.warnings.iter().for_each(|warning| say!("{warning}"));
}
