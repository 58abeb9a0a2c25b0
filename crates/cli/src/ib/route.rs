//! `railsight ib route`: tables for a fabric that keeps its present subnet manager.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use railsight_formats::{forwarding_tables, guid_list};
use railsight_model::ib::{Engine, PortId, PortNumber, Tables, Topology};
use railsight_model::{Guid, text};
use railsight_routing::{Options, Router, Unreachable, Verification, verify};
use serde::Serialize;

use super::source;
use crate::args::Global;
use crate::input::Input;
use crate::output::{self, Verdict};

#[derive(Args)]
pub(crate) struct RouteArgs {
    /// The output of ibnetdiscover, or - for standard input
    #[arg(long, value_name = "FILE")]
    topology: PathBuf,
    /// auto, ftree, updn or minhop
    #[arg(long, value_name = "ENGINE", default_value_t)]
    routing_engine: Engine,
    /// The top switches, a GUID on each line [default: found from the topology]
    #[arg(long, value_name = "FILE")]
    root_guids: Option<PathBuf>,
    /// Where to write the tables, in the format of dump_fts [default: standard output]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Serialize)]
struct Summary {
    engine: Engine,
    reason: String,
    switches: usize,
    pairs: u64,
    unreachable_pairs: u64,
    /// The ports of one loop.
    credit_loop: Option<Vec<String>>,
    most_routes_on_a_link: u32,
    warnings: Vec<String>,
}

pub(super) fn run(global: &Global, args: RouteArgs) -> anyhow::Result<Verdict> {
    let file = args.output.filter(|path| path != Path::new("-"));
    ensure!(
        !global.json || file.is_some(),
        "--json prints a summary: give --output for the tables"
    );
    let mut warnings = Vec::new();
    let mut input = Input::open(&args.topology)?;
    let topology = &read_topology(&mut input, &mut warnings)?;
    let roots =
        args.root_guids.map(|path| read_roots(&path, topology, &mut warnings)).transpose()?;

    let mut router =
        Router::new(Options { engine: args.routing_engine, roots: roots.unwrap_or_default() });
    let update = router.update(topology).with_context(|| format!("cannot route {}", input.name))?;
    warnings.extend(update.warnings);
    let choice = router.choice().context("no engine was chosen")?.clone();
    let found = verify(topology, router.tables())?;
    warnings.extend(unreachable(topology, &found));
    match &file {
        Some(path) => save(path, topology, router.tables())
            .with_context(|| format!("cannot write {}", path.display()))?,
        None => match forwarding_tables::write(io::stdout().lock(), topology, router.tables()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            written => written.context("cannot write the tables")?,
        },
    }

    let names = |ports: &Vec<PortId>| ports.iter().map(|&port| topology.port_name(port)).collect();
    let summary = Summary {
        engine: choice.engine,
        reason: choice.reason,
        switches: topology.switches().count(),
        pairs: found.pairs,
        unreachable_pairs: found.unreachable_pairs,
        credit_loop: found.credit_loop.as_ref().map(names),
        most_routes_on_a_link: found.routes_per_link.iter().map(|link| link.1).max().unwrap_or(0),
        warnings,
    };
    output::show(global.json, &summary, |summary| {
        let _nobody_is_reading = tell(summary, io::stderr().lock());
    })?;
    Ok(Verdict::problem_if(!found.is_sound()))
}

fn read_topology(input: &mut Input, warnings: &mut Vec<String>) -> anyhow::Result<Topology> {
    let reading = source::read_topology(input)?;
    let name = &input.name;
    warnings.extend(reading.warnings.iter().map(|warning| format!("{name}: {warning}")));
    let topology = reading.topology;
    ensure!(topology.switches().next().is_some(), "{name} has no switch, so it needs no tables");
    ensure!(
        topology.addressed().next().is_some(),
        "{name} has no LIDs: give the output of ibnetdiscover from after a subnet manager has run"
    );
    let cabled = topology.links().flat_map(|(near, far)| [near, far]);
    let mut bare: Vec<_> = cabled.map(|port| topology.end_port(port)).collect();
    bare.retain(|&port| topology[port].lids.is_none());
    bare.sort_unstable();
    bare.dedup();
    if !bare.is_empty() {
        let ports = text::list(bare.iter().map(|port| match port.number {
            PortNumber::MANAGEMENT => topology[port.node].name(),
            _ => topology.port_name(*port),
        }));
        warnings.push(format!("These have no LID, and so get no routes: {ports}."));
    }
    Ok(topology)
}

fn read_roots(
    path: &Path,
    topology: &Topology,
    warnings: &mut Vec<String>,
) -> anyhow::Result<Vec<Guid>> {
    let mut input = Input::open(path)?;
    let reading = guid_list::read(input.text()?);
    let name = &input.name;
    warnings.extend(reading.warnings.iter().map(|warning| format!("{name}: {warning}")));
    let is_switch =
        |guid: &Guid| topology.find(*guid).is_some_and(|node| topology[node].is_switch());
    let (roots, others): (Vec<_>, Vec<_>) = reading.guids.into_iter().partition(is_switch);
    ensure!(!roots.is_empty(), "{name} has no GUID of a switch in the topology");
    if !others.is_empty() {
        let guids = text::list(others.iter().map(|guid| format!("0x{guid}")));
        warnings.push(format!("{name}: these are not switches in the topology: {guids}."));
    }
    Ok(roots)
}

fn unreachable(topology: &Topology, found: &Verification) -> Option<String> {
    let &Unreachable { from, to, lid, switch, fault } = found.unreachable_examples.first()?;
    let (from, to, switch) =
        (topology.port_name(from), topology.port_name(to), topology[switch].name());
    let (count, pairs) = (found.unreachable_pairs, found.pairs);
    Some(format!(
        "{count} of {pairs} pairs are unreachable. From {from} to {to} (LID {lid}), {switch} {fault}."
    ))
}

/// OpenSM reads the file at every heavy sweep, so an existing one is replaced in one step.
fn save(path: &Path, topology: &Topology, tables: &Tables) -> io::Result<()> {
    let write = |file| forwarding_tables::write(file, topology, tables);
    let Some(old) = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file) else {
        return write(File::create(path)?);
    };
    let draft = path.with_added_extension(format!("{}.new", std::process::id()));
    let file = File::create_new(&draft)?;
    let written = file.set_permissions(old.permissions()).and_then(|()| write(file));
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| {
        let _nothing_more_to_do = fs::remove_file(&draft);
    })
}

fn tell(summary: &Summary, mut out: impl Write) -> io::Result<()> {
    writeln!(out, "Routed with {}: {}.", summary.engine, summary.reason)?;
    if summary.unreachable_pairs == 0 && summary.credit_loop.is_none() {
        let (pairs, most) = (summary.pairs, summary.most_routes_on_a_link);
        writeln!(
            out,
            "All {pairs} pairs are reachable, with no credit loop. The busiest link has {most} routes."
        )?;
    }
    summary.warnings.iter().try_for_each(|warning| writeln!(out, "warning: {warning}"))
}
