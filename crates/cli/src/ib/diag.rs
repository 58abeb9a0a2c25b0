//! `railsight ib diag`: everything that is wrong with a subnet, in one report.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use railsight_analysis::ib::{self, Intent, Known, Reach, Unchecked};
use railsight_analysis::sm_config;
use railsight_formats::{opensm_conf, partitions};
use railsight_model::ib::{NodeKind, Topology};
use railsight_model::text::{count, list};
use railsight_model::{Diagnosis, Finding, Period};
use serde::Serialize;

use super::source::{self, Source, Wants};
use crate::args::Global;
use crate::findings::{findings, print_finding};
use crate::input::Input;
use crate::output::{Verdict, say, show};

#[derive(Args)]
pub(crate) struct DiagArgs {
    #[command(flatten)]
    source: Source,
    /// The time between the two readings of the counters
    #[arg(long, value_name = "DURATION", default_value = "1s")]
    interval: Period,
    /// Report the differences from this saved output of ibnetdiscover
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Report the mistakes in this partitions.conf, and the ports that hold other pkeys
    #[arg(long, value_name = "FILE")]
    partitions: Option<PathBuf>,
    /// Leave out the findings that --save-known wrote to this file
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Write all present findings to this file, for --known
    #[arg(long, value_name = "FILE")]
    save_known: Option<PathBuf>,
}

#[derive(Serialize)]
struct Report {
    summary: Summary,
    findings: Vec<Finding>,
    /// How many findings were left out.
    known: usize,
    unchecked: Vec<Unchecked>,
    partitions: Vec<Reach>,
}

#[derive(Serialize)]
struct Summary {
    switches: usize,
    adapters: usize,
    links: usize,
}

pub(super) fn run(global: &Global, args: DiagArgs) -> anyhow::Result<Verdict> {
    // A mistyped name should not cost a whole scan.
    let known = args.known.as_deref().map(read_known).transpose()?;
    let mut doubts = Vec::new();
    let baseline = args.baseline.map(|path| read_baseline(&path, &mut doubts)).transpose()?;
    let mistakes = args.source.config.as_deref().map(check_options).transpose()?;
    let partitions = args.partitions.map(|path| read_partitions(&path, &mut doubts)).transpose()?;
    let interval = args.interval.0;
    let wants = Wants { managers: true, pkeys: true, tables: true, counter_sweeps: 2, interval };
    let (snapshot, mut diagnoses) = args.source.load(wants)?;
    let topology = &snapshot.topology;

    diagnoses.extend(doubts);
    let partitions = partitions.as_ref().map(|(name, conf)| (name.as_str(), conf));
    diagnoses.extend(ib::diagnose_against(
        &snapshot,
        Intent { baseline: baseline.as_ref(), partitions },
    ));
    diagnoses.extend(mistakes.into_iter().flatten());
    ib::worst_first(&mut diagnoses);
    if let Some(path) = &args.save_known {
        let json = serde_json::to_string_pretty(&Known::new(&diagnoses))?;
        fs::write(path, json + "\n").with_context(|| format!("cannot write {}", path.display()))?;
    }
    let known = known.map_or(0, |known| known.leave_out(&mut diagnoses));
    let report = Report {
        summary: Summary {
            switches: topology.switches().count(),
            adapters: topology.nodes().filter(|(_, node)| node.kind == NodeKind::Adapter).count(),
            links: topology.links().count(),
        },
        findings: findings(diagnoses),
        known,
        unchecked: ib::unchecked(&snapshot),
        partitions: ib::reach(&snapshot),
    };
    show(global.json, &report, print)?;
    Ok(Verdict::problem_if(report.findings.iter().any(Finding::is_alarm)))
}

fn read_known(path: &Path) -> anyhow::Result<Known> {
    let mut input = Input::open(path)?;
    let known = serde_json::from_str(input.text()?);
    known.with_context(|| format!("{} is not a file that --save-known wrote", input.name))
}

fn read_baseline(path: &Path, doubts: &mut Vec<Diagnosis>) -> anyhow::Result<Topology> {
    let mut input = Input::open(path)?;
    let reading = source::read_topology(&mut input)?;
    doubts.extend(source::incomplete(&input, reading.warnings));
    Ok(reading.topology)
}

fn check_options(path: &Path) -> anyhow::Result<Vec<Diagnosis>> {
    let mut input = Input::open(path)?;
    let conf = source::read(&mut input, opensm_conf::review)?;
    Ok(sm_config::lint_options(&input.name, &conf))
}

/// With its name.
fn read_partitions(
    path: &Path,
    doubts: &mut Vec<Diagnosis>,
) -> anyhow::Result<(String, partitions::Reading)> {
    let mut input = Input::open(path)?;
    let conf = source::read(&mut input, partitions::review)?;
    doubts.extend(source::incomplete(&input, Vec::from_iter(conf.cut_off.clone())));
    Ok((input.name, conf))
}

fn print(report: &Report) {
    let Summary { switches, adapters, links } = report.summary;
    say!("Switches: {switches}. Adapters: {adapters}. Links: {links}.");
    report.findings.iter().for_each(print_finding);
    match (report.findings.len(), report.known) {
        (0, 0) => say!("\nNo findings."),
        (_, 0) => {}
        (_, known) => say!("\nLeft out: {}.", count(known, "known finding")),
    }
    if !report.partitions.is_empty() {
        say!("\nPartitions (a full member reaches every member, a limited one only the full):");
    }
    for Reach { pkey, full, limited } in &report.partitions {
        let members = |ports: &[String], kind| match ports.len() {
            0 => format!("no {kind}"),
            many => format!("{many} {kind} ({})", list(ports)),
        };
        say!("    {pkey}: {}; {}", members(full, "full"), members(limited, "limited"));
    }
    if !report.unchecked.is_empty() {
        say!("\nNot checked:");
    }
    for Unchecked { check, needs } in &report.unchecked {
        say!("    - {check}: needs {needs}");
    }
}
