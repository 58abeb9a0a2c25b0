//! Our NCCL runner beside nccl-tests, two ranks on one GPU: `cargo bench -p railsight-cli --bench nccl`.
//!
//! Needs `libnccl.so.2` where the dynamic loader finds it, and for the comparison Open MPI's
//! `mpirun` and an `all_reduce_perf` built with MPI on `PATH`.

#![allow(clippy::unwrap_used, reason = "a failed step fails the benchmark")]

#[path = "../tests/it/support/mod.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod support;

use std::time::Instant;

use railsight_model::{Collective, Point};
use support::nccl_worker::{Worker, no_real_gpu, one_gpu_environment, sweep};
use support::process::{run, sh, shell};

const SIZE_BYTES: u64 = 16 << 20;
const REPEATS: usize = 9;

/// One run, from start to figure.
struct Sample {
    busbw_gb_per_s: f64,
    seconds: f64,
}

fn main() {
    if let Some(why) = no_real_gpu() {
        return println!("skipped: {why}");
    }
    let mut ours = railsight();
    println!("railsight, first pair: {:.2} s", ours.remove(0).seconds);
    let ours = show("railsight, each further pair", &ours);

    if run(&mut shell("command -v mpirun && command -v all_reduce_perf")).code != Some(0) {
        return println!("nccl-tests: mpirun and all_reduce_perf are not both on PATH");
    }
    let theirs = show("nccl-tests", &[(); REPEATS].map(|()| timed(nccl_tests)));
    println!(
        "railsight ÷ nccl-tests: busbw {:.3}, time {:.2}",
        ours.busbw_gb_per_s / theirs.busbw_gb_per_s,
        ours.seconds / theirs.seconds
    );
}

/// Each further sample includes taking down the communicator before it, as in a pass.
fn railsight() -> Vec<Sample> {
    let mut workers = None;
    let mut busbw = || {
        let workers = workers.get_or_insert_with(|| Worker::on_one_real_gpu(2));
        let findings = sweep(workers, &[Collective::AllReduce], &[SIZE_BYTES]);
        assert_eq!(findings.failure, None);
        let Point { busbw_gb_per_s, .. } = findings.curves[0].points[0];
        busbw_gb_per_s.0
    };
    (0..=REPEATS).map(|_| timed(&mut busbw)).collect()
}

/// Out of place, like ours.
fn nccl_tests() -> f64 {
    let rank = |rank| {
        let variables =
            one_gpu_environment(rank).map(|(name, value)| format!("{name}={value}")).join(" ");
        format!(
            "-np 1 env {variables} NCCL_TESTS_DEVICE=0 all_reduce_perf -b {SIZE_BYTES} -e {SIZE_BYTES}"
        )
    };
    let table =
        sh(&format!("mpirun --allow-run-as-root --oversubscribe {} : {}", rank(0), rank(1)));
    let cells = |start: &str| {
        let mut rows = table.lines().map(|line| line.trim_start_matches('#').split_whitespace());
        rows.find(|row| row.clone().next() == Some(start)).unwrap_or_else(|| panic!("{table}"))
    };
    let mut columns = cells("size").zip(cells(&SIZE_BYTES.to_string()));
    columns.find(|(heading, _)| *heading == "busbw").unwrap().1.parse().unwrap()
}

fn timed(busbw: impl FnOnce() -> f64) -> Sample {
    let start = Instant::now();
    Sample { busbw_gb_per_s: busbw(), seconds: start.elapsed().as_secs_f64() }
}

/// Prints the medians, and returns them.
fn show(what: &str, samples: &[Sample]) -> Sample {
    let median = |figure: fn(&Sample) -> f64| {
        let mut figures = Vec::from_iter(samples.iter().map(figure));
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    let (busbw_gb_per_s, seconds) = (median(|one| one.busbw_gb_per_s), median(|one| one.seconds));
    println!("{what}: all_reduce of 16 MiB at {busbw_gb_per_s:.2} GB/s busbw, in {seconds:.2} s");
    Sample { busbw_gb_per_s, seconds }
}
