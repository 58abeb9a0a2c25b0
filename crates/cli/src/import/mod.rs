//! `railsight import`: stores the runs in benchmarks' output as bandwidth samples.

mod age;
mod batches;
mod filing;
mod logged;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Args;
use jiff::Timestamp;
use railsight_api::{Receipt, Sample};
use railsight_formats::{nccl_tests, perftest};
use railsight_model::{Collective, Mesh, NodeName, RailName, text};
use railsight_server::Role;
use serde::Serialize;

use self::filing::Filing;
use self::logged::Logged;
use crate::args::Global;
use crate::connect::client;
use crate::input::Input;
use crate::output::{Verdict, say, show};

#[derive(Args)]
pub(crate) struct ImportArgs {
    /// Output of nccl-tests, rccl-tests or perftest, as text or JSON; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    facts: Facts,
    /// Say what would be stored, and send nothing
    #[arg(long)]
    dry_run: bool,
}

/// What the files themselves do not say.
#[derive(Args, Default)]
struct Facts {
    /// The host of rank 0, or perftest's client [default: from the list of ranks]
    #[arg(long, value_name = "NODE", requires = "dst")]
    src: Option<NodeName>,
    /// The other host [default: from the list of ranks]
    #[arg(long, value_name = "NODE", requires = "src")]
    dst: Option<NodeName>,
    /// For runs that do not name theirs: all_reduce, all_gather, rdma_write and so on
    #[arg(long)]
    collective: Option<Collective>,
    /// direct or hub-relay [default: what the hosts' agents see, else direct]
    #[arg(long)]
    mesh: Option<Mesh>,
    /// The rail that the runs used [default: whole nodes]
    #[arg(long)]
    rail: Option<RailName>,
    /// When they ran, as YYYY-MM-DDTHH:MM:SSZ [default: now]
    #[arg(long, value_name = "TIME")]
    timestamp: Option<Timestamp>,
}

#[derive(Serialize)]
struct Import {
    dry_run: bool,
    samples: usize,
    #[serde(flatten)]
    receipt: Receipt,
    runs: Vec<Filing>,
}

pub(crate) async fn run(global: &Global, args: ImportArgs) -> anyhow::Result<Verdict> {
    let ImportArgs { files, facts, dry_run } = args;
    ensure!(
        facts.src.is_none() || facts.src != facts.dst,
        "--src and --dst must be two different hosts"
    );
    let mut runs = Vec::new();
    for path in &files {
        let filed = read(&mut Input::open(path)?, &facts);
        runs.extend(filed.context("nothing was stored")?);
    }
    let batches = batches::of(&runs, &facts).context("nothing was stored")?;
    for run in &runs {
        run.notes.iter().for_each(|note| tracing::warn!("{}: {note}", run.place()));
    }
    let samples = batches.iter().map(Vec::len).sum();
    let receipt =
        if dry_run || samples == 0 { Receipt::default() } else { send(global, &batches).await? };
    let import = Import { dry_run, samples, receipt, runs };
    show(global.json, &import, print)?;
    Ok(Verdict::problem_if(receipt.expired > 0 || import.runs.iter().any(Filing::is_problem)))
}

fn read(input: &mut Input, facts: &Facts) -> anyhow::Result<Vec<Filing>> {
    let mut runs: Vec<_> = input.runs(nccl_tests::read)?.into_iter().map(Logged::from).collect();
    runs.extend(input.runs(perftest::read)?.into_iter().map(Logged::from));
    if runs.is_empty() {
        return Err(input.unrecognised(&["nccl-tests", "perftest"]));
    }
    let mut filed = filing::file_runs(&input.name, runs, facts)?;
    let modified = input.modified;
    if facts.timestamp.is_none()
        && let Some(day) = age::old_date(input.text()?, modified, Timestamp::now())
        && let Some(first) = filed.iter_mut().find(|run| run.left_out.is_none())
    {
        first.notes.push(format!(
            "the file dates from {day} but counts as measured now: --timestamp sets the time"
        ));
    }
    Ok(filed)
}

async fn send(global: &Global, batches: &[Vec<Sample>]) -> anyhow::Result<Receipt> {
    let client = client(global, Role::Agent)?;
    let mut total = Receipt::default();
    for batch in batches {
        let receipt = client.add_samples(batch).await.map_err(|error| match total.stored {
            0 => anyhow::Error::from(error),
            stored => anyhow::Error::from(error)
                .context(format!("stopped after storing {}", text::count(stored, "sample"))),
        })?;
        total.stored += receipt.stored;
        total.repeated += receipt.repeated;
        total.expired += receipt.expired;
    }
    Ok(total)
}

fn print(Import { dry_run, samples, receipt, runs }: &Import) {
    runs.iter().for_each(|run| say!("{}", text::printable(&run.to_string())));
    if *dry_run {
        say!("Would send {}.", text::count(*samples, "sample"));
        return;
    }
    say!("Stored {}.", text::count(receipt.stored, "sample"));
    if receipt.repeated > 0 {
        say!("The server had {} already.", receipt.repeated);
    }
    if receipt.expired > 0 {
        say!(
            "Not stored: {} from before the retention window, or before a host was replaced.",
            receipt.expired
        );
    }
}
