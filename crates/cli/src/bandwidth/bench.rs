use std::collections::BTreeMap;

use clap::Args;
use railsight_api::{Pairing, PassRequest, PassState, PassStatus};
use railsight_model::text::{count, printable};
use railsight_model::{Bandwidth, ByteSize, Collective, Outcome, Run};
use railsight_server::Role;

use super::matrix::{kind_cells, run_table};
use super::pass;
use crate::args::Global;
use crate::connect::client;
use crate::output::{Table, Verdict, or_dash, say, show};

/// With no more runs than this, every size of each is shown.
const FEW_RUNS: usize = 6;

#[derive(Args)]
pub(crate) struct BenchArgs {
    /// Names or Slurm host lists; one host is measured with a few peers [default: every host]
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// all_reduce, all_gather, reduce_scatter, alltoall, broadcast, sendrecv, or `all` of those;
    /// or rdma_write or tcp_stream [default: all_reduce with GPUs, else RDMA, else TCP]
    #[arg(long = "collective", value_name = "NAME", value_delimiter = ',', value_parser = collectives)]
    collectives: Vec<&'static [Collective]>,
    /// Run NCCL on one rail at a time, which shows a slow NIC
    #[arg(long)]
    per_rail: bool,
    /// Only this message size
    #[arg(long, conflicts_with_all = ["min_size", "max_size"])]
    size: Option<ByteSize>,
    /// The sweep's first size [default: 8B for NCCL, 64KiB for a stream]
    #[arg(long, value_name = "SIZE")]
    min_size: Option<ByteSize>,
    /// The sweep's last size [default: 512MiB for NCCL, 1MiB for a stream]
    #[arg(long, value_name = "SIZE")]
    max_size: Option<ByteSize>,
    /// Measure every pair, of at most 64 hosts
    #[arg(long)]
    all_pairs: bool,
    /// For commissioning: each host of one half with one of the other, all at once
    #[arg(long, conflicts_with = "all_pairs")]
    bisection: bool,
    /// Show the first round and the most that it could cost, and run nothing
    #[arg(long)]
    dry_run: bool,
}

fn collectives(word: &str) -> Result<&'static [Collective], String> {
    let named = Collective::ALL.iter().find(|collective| collective.as_str() == word);
    match named {
        Some(collective) => Ok(std::slice::from_ref(collective)),
        None if word == "all" => Ok(&Collective::RUNNABLE),
        None => Err(format!(
            "choose from {}, all, rdma_write and tcp_stream",
            Collective::RUNNABLE.map(Collective::as_str).join(", ")
        )),
    }
}

pub(crate) async fn bench(global: &Global, args: BenchArgs) -> anyhow::Result<Verdict> {
    let request = PassRequest {
        nodes: args.nodes,
        collectives: args.collectives.concat(),
        per_rail: args.per_rail,
        min_size_bytes: args.size.or(args.min_size).map(|size| size.0),
        max_size_bytes: args.size.or(args.max_size).map(|size| size.0),
        pairing: match (args.all_pairs, args.bisection) {
            (true, _) => Pairing::AllPairs,
            (_, true) => Pairing::Bisection,
            _ => Pairing::Cover,
        },
        preflight: None,
        dry_run: args.dry_run,
    };
    let status = pass::run(&client(global, Role::Admin)?, &request).await?;
    show(global.json, &status, |status| {
        if args.dry_run {
            print_plan(status)
        } else {
            print_runs(status, args.bisection)
        }
        pass::shortcomings(status).iter().for_each(|line| say!("{line}"));
    })?;
    let was_cut_short =
        status.state == PassState::Cancelled || status.runs.is_empty() && !args.dry_run;
    anyhow::ensure!(
        !was_cut_short,
        "the pass {}",
        if status.runs.is_empty() { "measured nothing" } else { "was called off" }
    );
    Ok(Verdict::problem_if(status.runs.iter().any(|run| run.outcome.is_failure())))
}

fn print_plan(status: &PassStatus) {
    status.pairs.iter().for_each(|[a, b]| say!("{a} ↔ {b}"));
    say!(
        "The first round has {}, and could cost at most {}.",
        count(status.pairs.len(), "pair"),
        cost(status)
    );
}

fn cost(status: &PassStatus) -> String {
    format!(
        "{:.1} GPU minutes and {:.1} GB between providers",
        status.gpu_minutes,
        status.between_providers_bytes as f64 / 1e9
    )
}

fn print_runs(status: &PassStatus, is_bisection: bool) {
    let runs = &status.runs;
    if runs.len() <= FEW_RUNS && runs.iter().any(|run| run.points.len() > 2) {
        runs.iter().for_each(print_sweep);
    } else if !runs.is_empty() {
        say!("{}\n", run_table(runs, None));
    }
    if is_bisection {
        print_bisection(runs);
    }
    let outcomes = Outcome::tally(runs);
    say!(
        "{} in {}{outcomes}. They cost {}.",
        count(runs.len(), "run"),
        count(status.rounds, "round"),
        cost(status)
    );
    if runs.iter().any(|run| !run.kind.collective.is_nccl()) {
        say!("RDMA Write and TCP figures are one-way rates, and say nothing of NCCL.");
    }
}

fn print_sweep(run: &Run) {
    let [_, mesh, ranks, rail, transport] = kind_cells(&run.kind);
    let ranks = run.kind.ranks.map(|_| format!(", {ranks} ranks")).unwrap_or_default();
    let rail = run.kind.rail.as_ref().map(|_| format!(", rail {rail}")).unwrap_or_default();
    say!(
        "{}, {}: {} over {transport} ({mesh}{ranks}{rail})",
        run.src_node,
        run.dst_node,
        run.kind.collective
    );
    let mut table = Table::new(&[">SIZE", ">TIME", ">ALGBW", ">BUSBW"]);
    for point in &run.points {
        table.row(&[
            &ByteSize(point.size_bytes),
            &point.latency_us,
            &or_dash(point.algbw_gb_per_s),
            &point.busbw_gb_per_s,
        ]);
    }
    if !run.points.is_empty() {
        say!("{table}");
    }
    if run.outcome != Outcome::Success {
        say!("{}: {}", run.outcome, printable(run.detail.as_deref().unwrap_or_default()));
    }
    say!("");
}

/// Runs on one rail, in one direction, were under way together.
fn print_bisection(runs: &[Run]) {
    let mut steps: BTreeMap<_, (f64, usize)> = BTreeMap::new();
    for run in runs {
        let Some(point) = run.points.last() else { continue };
        let is_way_back = run.src_node > run.dst_node;
        let (sum, pairs) =
            steps.entry((run.kind.collective, &run.kind.rail, is_way_back)).or_default();
        (*sum, *pairs) = (*sum + point.busbw_gb_per_s.0, *pairs + 1);
    }
    for ((collective, rail, is_way_back), (sum, pairs)) in steps {
        let rail = rail.as_ref().map(|rail| format!(" on rail {rail}")).unwrap_or_default();
        let way = if is_way_back { ", the other way" } else { "" };
        say!(
            "Across the bisection{rail}{way}: {} of {collective} over {}.",
            Bandwidth(sum),
            count(pairs, "pair")
        );
    }
}
