//! The process that calls NCCL: against the stand-in for NVIDIA's libraries, and on a real GPU.

use std::process::Command;
use std::time::{Duration, Instant};

use railsight_model::Collective::{self, *};
use railsight_model::{Curve, Job};
use serde_json::json;

use crate::support::gpu::GpuHost;
use crate::support::nccl_worker::{Findings, Worker, agreed, begin, no_real_gpu, sweep};
use crate::support::{RAILSIGHT, assert_mentions, wait_for};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

fn two_hosts(gpus: usize) -> ([GpuHost; 2], [Worker; 2]) {
    let hosts = [GpuHost::new(gpus), GpuHost::new(gpus)];
    let workers = hosts.each_ref().map(|host| Worker::on(host, gpus));
    (hosts, workers)
}

fn sizes(curve: &Curve) -> Vec<u64> {
    curve.points.iter().map(|point| point.size_bytes).collect()
}

#[track_caller]
fn succeeded(findings: Findings) -> Vec<Curve> {
    assert_eq!(findings.failure, None);
    findings.curves
}

#[track_caller]
fn assert_every_collective_runs(workers: &mut [Worker], ranks: u32) {
    let curves = succeeded(sweep(workers, &Collective::RUNNABLE, &[8, 1000, 256 * KIB]));
    assert_eq!(Vec::from_iter(curves.iter().map(|curve| curve.collective)), Collective::RUNNABLE);
    for curve in curves {
        let expected = match (curve.collective, ranks) {
            (AllGather | ReduceScatter | AllToAll, 2) => vec![992, 256 * KIB],
            (AllGather | ReduceScatter | AllToAll, _) => vec![960, 256 * KIB],
            _ => vec![8, 1000, 256 * KIB],
        };
        assert_eq!(sizes(&curve), expected, "{}", curve.collective);
        for point in curve.points {
            let algbw = point.size_bytes as f64 / point.latency_us.0 / 1e3;
            let busbw = algbw * curve.collective.bus_factor(ranks);
            assert!((point.busbw_gb_per_s.0 / busbw - 1.0).abs() < 1e-9, "{point:?}");
        }
    }
}

#[test]
fn every_collective_runs_on_two_and_on_four_ranks() {
    assert_every_collective_runs(&mut two_hosts(1).1, 2);
    assert_every_collective_runs(&mut two_hosts(2).1, 4);
    let host = GpuHost::new(1);
    assert_every_collective_runs(&mut [(); 4].map(|()| Worker::on(&host, 1)), 4);
}

#[test]
fn every_collective_runs_on_a_real_gpu() {
    if let Some(why) = no_real_gpu() {
        return eprintln!("skipped: {why}");
    }
    for ranks in [2, 4] {
        let mut workers = Worker::on_one_real_gpu(ranks as usize);
        assert_every_collective_runs(&mut workers, ranks);
        for curve in succeeded(sweep(&mut workers, &Collective::RUNNABLE, &[16 * MIB])) {
            println!("{} on {ranks} ranks: {}", curve.collective, curve.points[0].busbw_gb_per_s);
        }
    }
}

#[test]
fn busbw_is_the_rate_of_the_slowest_link_and_workers_serve_many_sweeps() {
    let (hosts, mut workers) = two_hosts(2);
    hosts[1].limit(0.002);
    for collective in [AllReduce, AllGather, Broadcast] {
        let busbw =
            succeeded(sweep(&mut workers, &[collective], &[32 * KIB]))[0].points[0].busbw_gb_per_s;
        assert!((0.0015..=0.002).contains(&busbw.0), "{collective}: {busbw}");
    }
    assert_eq!(hosts.each_ref().map(GpuHost::contexts), [2, 2]);
    let most = Job::UNTIMED_OPERATIONS + Job::timed_operations(32 * KIB);
    assert!((3..=most as usize).contains(&hosts[0].calls(8 * KIB)));
}

#[test]
fn a_slow_path_is_cut_short_to_keep_its_deadline() {
    let (hosts, mut workers) = two_hosts(1);
    hosts[0].limit(0.001);
    let (start, deadline) = (Instant::now(), Duration::from_secs(4));
    begin(&mut workers, &[AllReduce, SendRecv], &[64 * KIB, MIB, 16 * MIB], deadline);
    let curves = succeeded(agreed(&workers));
    assert_eq!(Vec::from_iter(curves.iter().map(sizes)), [[64 * KIB]; 2]);
    assert!(start.elapsed() < deadline);
}

#[test]
fn sizes_are_fitted_to_the_host_with_least_memory() {
    let (hosts, mut workers) = two_hosts(1);
    hosts[1].free_memory(2 * MIB);
    let curves = succeeded(sweep(&mut workers, &[AllReduce], &[KIB, 256 * KIB, MIB]));
    assert_eq!(sizes(&curves[0]), [KIB, 256 * KIB]);
    let failure = sweep(&mut workers, &[AllReduce], &[MIB]).failure.unwrap();
    assert_mentions(&failure, &["too little free memory for messages of 1MiB"]);
}

#[test]
fn a_wrong_value_on_the_follower_fails_both_ends_and_keeps_the_good_rows() {
    for collective in Collective::RUNNABLE {
        let (hosts, mut workers) = two_hosts(2);
        hosts[1].corrupt_from(MIB);
        let Findings { curves, failure } = sweep(&mut workers, &[collective], &[KIB, 8 * MIB]);
        assert_eq!(failure.unwrap(), format!("{collective} of 8MiB gave wrong values on rank 3"));
        assert_eq!(sizes(&curves[0]), [KIB]);
    }
}

#[test]
fn a_hung_worker_dies_with_its_parent_and_its_peer_notices() {
    let (hosts, mut workers) = two_hosts(1);
    hosts[1].hang_from(MIB);
    begin(&mut workers, &[AllReduce], &[KIB, MIB], Duration::from_secs(600));
    wait_for("the hang", || hosts[1].calls(MIB / 4), |&calls| calls == 1);

    drop(workers[1].child.stdin.take());
    let Findings { curves, failure } = workers[0].findings();
    assert_mentions(&failure.unwrap(), &["remote process exited", "Connection closed"]);
    assert_eq!(sizes(&curves[0]), [KIB]);
    wait_for("free GPUs", || hosts.each_ref().map(GpuHost::contexts), |held| *held == [0, 0]);
}

#[test]
fn what_keeps_a_worker_from_running_is_named() {
    let failure = |worker: &Worker| worker.findings().failure.unwrap();
    let with_library = |path| failure(&Worker::start(&mut Command::new(RAILSIGHT), Some(path), 1));
    assert_mentions(&with_library("/none/libnccl.so.2"), &["cannot load /none/libnccl.so.2"]);
    assert_mentions(&with_library("libm.so.6"), &["libm.so.6 has no `nccl"]);
    assert_mentions(
        &failure(&Worker::on(&GpuHost::new(0), 1)),
        &["cuInit", "no CUDA-capable device"],
    );

    let host = GpuHost::new(1);
    let mut worker = [Worker::on(&host, 1)];
    begin(&mut worker, &[Gather], &[KIB], Duration::ZERO);
    assert_mentions(&failure(&worker[0]), &["gather is not among"]);

    let mut worker = Worker::on(&host, 1);
    worker.send(json!({"run": {"communicator": "00ff", "sweep": {
        "collectives": ["all_reduce"], "sizes_bytes": [8], "deadline": Duration::ZERO, "processes": 1, "process": 0,
    }}}));
    assert_mentions(&failure(&worker), &["`00ff` is not a communicator id"]);
}
