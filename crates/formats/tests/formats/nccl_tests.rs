use railsight_formats::nccl_tests::{Run, read};
use railsight_model::Collective;

use crate::{PREFIXES, fixture, interleaved, only, prefixed};

const OPENING: &str = "\
# nThread 1 nGpus 1 minBytes 8 maxBytes 16 step: 2(factor) warmup iters: 5 iters: 20 validation: 1
# Using devices
#  Rank  0 Group  0 Pid 11 on 10-0-0-1 device  0 [0x07] NVIDIA A100
#  Rank  1 Group  0 Pid 12 on     gpu2 device  0 [0x07] NVIDIA A100
";
const HEADER: &str = "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong";
const ROW: &str = "4096 1024 float sum -1 2.00 2.05 3.07 0 9.00 0.46 0.68 0";
const CLOSING: &str = "# Out of bounds values : 0 OK\n";

fn log(header: &str, rows: &str) -> String {
    format!("{OPENING}{header}\n{rows}\n{CLOSING}")
}

fn figures(run: &Run) -> Vec<(u64, f64, f64, f64)> {
    let rows = run.rows.iter();
    rows.map(|row| (row.size_bytes, row.time_us.0, row.algbw_gb_per_s.0, row.busbw_gb_per_s.0))
        .collect()
}

fn recorded() -> String {
    fixture("nccl-tests/all_reduce_2ranks_socket.txt")
}

#[test]
fn a_recorded_sweep_is_read() {
    let run = only(read(&recorded()));
    assert_eq!((run.collective, run.ranks), (Some(Collective::AllReduce), Some(2)));
    assert_eq!((run.hosts.join(" "), run.tool), ("vm".into(), "nccl-tests"));
    assert_eq!(run.gpu_model.as_deref(), Some("NVIDIA H100 80GB HBM3"));
    assert_eq!((run.completed, run.points().len(), &run.failure), (true, 12, &None));
    assert_eq!(figures(&run)[11], (33_554_432, 19105.6, 1.76, 1.76));
}

#[test]
fn rates_are_read_in_the_unit_under_their_heading() {
    let run = only(read(&log(&format!("{HEADER}\n# (B) (elements) (us) (Gb/s) (Gb/s)"), ROW)));
    assert_eq!(figures(&run), [(4096, 2.0, 2.05 / 8.0, 3.07 / 8.0)]);
}

#[test]
fn prefixes_change_nothing() {
    for prefix in PREFIXES {
        assert_eq!(read(&prefixed(prefix, &recorded())), read(&recorded()), "{prefix}");
    }
}

#[test]
fn columns_are_found_by_their_headings() {
    for (header, row) in [
        (HEADER, ROW),
        (
            "# size count type time algbw busbw error time algbw busbw error",
            "4096 1024 float 2.00 2.05 3.07 2e-07 9 1 1 N/A",
        ),
        (
            "# size count type redop root cputime algbw busbw #wrong",
            "4096 1024 f8e4m3 sum -1 2.00 2.05 3.07 N/A",
        ),
        (&format!("{HEADER} timestamp"), &format!("{ROW}  2025-03-01 10:00:00")),
        (&format!("{HEADER} algo proto nchannels"), &format!("{ROW} RING LL128 8")),
        (
            "# size count type time algbw busbw #wrong min p99 time algbw busbw #wrong min p99",
            "4096 1024 half 2.00 2.05 3.07 0 1.5 7.5 9.00 0.46 0.68 0 8.5 9.5",
        ),
        // The first releases count milliseconds.
        (
            "# bytes N type op time algbw busbw res time algbw busbw res",
            "4096 4096 char sum 0.002 2.05 3.07 0e+00 0.009 0.46 0.68 0e+00",
        ),
    ] {
        let run = only(read(&log(header, row)));
        assert_eq!((figures(&run), run.failure), (vec![(4096, 2.0, 2.05, 3.07)], None), "{header}");
    }
}

#[test]
fn a_row_is_put_together_around_messages() {
    let messages = [
        "gpu2:12:12 [0] NCCL INFO Channel 00/02 :    0   1   2   3\n",
        "10-0-0-1:11:11 [0] NCCL INFO 4 2 channels\n10-0-0-1:11:11 [0] NCCL INFO 1 2 3 4\n",
        "NCCL version 2.21.5+cuda12.5\n",
        "\n[2025-03-01 10:00:00] gpu2:12:12 [0] misc.cc:1 NCCL WARN slow\n",
        "libfabric:12:1726684535::core:core:init():279<info> 1 2 3\n",
    ];
    for message in messages {
        let row = format!(
            "4096 1024 float sum -1{message} 2.00 2.05 3.07 0{message} 9.00 0.46 0.68 0{message}"
        );
        for prefix in PREFIXES.into_iter().chain([""]) {
            let text = prefixed(prefix, &log(HEADER, &row));
            assert_eq!(read(&text), read(&log(HEADER, ROW)), "{text}");
        }
    }
}

#[test]
fn wrong_values_fail_the_run_and_are_no_evidence() {
    let rows = format!("{ROW}\n8192 2048 float sum -1 2.00 4.10 6.14 0 9.00 0.46 0.68 1e+06");
    let run = only(read(&log(HEADER, &rows).replace("0 OK", "1 FAILED")));
    assert_eq!((run.rows.len(), run.points().len()), (2, 1));
    assert_eq!(run.failure.unwrap(), "the results of 1 row were wrong");

    let unplaced = only(read(&log(HEADER, ROW).replace("0 OK", "248 FAILED")));
    assert_eq!((unplaced.points().len(), unplaced.failure.is_some()), (0, true));
}

#[test]
fn a_failure_keeps_the_rows_before_it() {
    let failure =
        "8192 2048 float sum -1 gpu2: Test CUDA failure common.cu:389 'an illegal access'";
    let run = only(read(&format!("{OPENING}{HEADER}\n{ROW}\n{failure}\n")));
    assert_eq!((run.completed, run.rows.len(), run.broken_rows), (false, 1, 1));
    assert_eq!(run.failure.unwrap(), "CUDA failed on gpu2: an illegal access");

    let early = only(read(&fixture("nccl-tests/all_reduce_failed_duplicate_gpu.txt")));
    assert!(early.failure.unwrap().starts_with("NCCL failed on vm: invalid usage"));
}

#[test]
fn only_a_command_that_was_run_names_the_collective() {
    for (before, collective) in [
        ("$ mpirun -np 2 /opt/tests/reduce_scatter_perf", Some(Collective::ReduceScatter)),
        ("+ build/reduce_perf -b 8", Some(Collective::Reduce)),
        ("me@gpu1:~$ ./alltoall_perf", Some(Collective::AllToAll)),
        ("Linking sendrecv.o > ./build/sendrecv_perf", None),
        ("srun all_reduce_perf -b 8\nsrun all_gather_perf -b 8", None),
        ("job.sh: line 3: 77 Killed ./gather_perf -b 8", None),
        ("Results of all_reduce", None),
    ] {
        let text = format!("{before}\n{0}{0}", log(HEADER, ROW));
        let named: Vec<_> = read(&text).iter().map(|run| run.collective).collect();
        assert_eq!(named, [collective, None], "{before}");
    }
}

#[test]
fn processes_that_each_ran_alone_are_told_apart() {
    let alone = fixture("nccl-tests/all_reduce_1rank.txt");
    let run = only(read(&alone));
    assert!(run.is_single_rank() && run.points().is_empty());
    assert_eq!(read(&interleaved(&alone, &alone)), [run.clone(), run]);
    assert!(only(read(&alone[alone.find("out-of-place").unwrap()..])).is_single_rank());
}

#[test]
fn split_ranks_count_by_their_group() {
    let rank = |rank: u32| {
        format!("# Rank {rank} Group {} Pid 1 on h{} device 0 [0x07]\n", rank % 2, rank / 2)
    };
    let run = only(read(&format!("# Using devices\n{}", (0..4).map(rank).collect::<String>())));
    assert_eq!(
        (run.ranks, run.ranks_per_group(), run.hosts.join(" ")),
        (Some(4), Some(2), "h0 h1".into())
    );
}

#[test]
fn a_size_that_was_run_with_several_types_has_its_median() {
    let rows = ["9.00", "1.00", "3.00"].map(|busbw| ROW.replace("3.07", busbw)).join("\n");
    let points =
        only(read(&log(HEADER, &format!("{}\n{rows}", ROW.replace("4096", "0"))))).points();
    assert_eq!(only(points).busbw_gb_per_s.0, 3.0);
}

#[test]
fn json_is_read_without_its_environment() {
    let json = fixture("nccl-tests/all_reduce_2ranks_socket.json")
        .replace("NCCL_HOSTID=h0", r#"KEY=\"hunter2]"#);
    let run = only(read(&json));
    assert_eq!(
        (run.collective, run.ranks, run.completed),
        (Some(Collective::AllReduce), Some(2), true)
    );
    assert_eq!(figures(&run)[2], (16_777_216, 9533.658275, 1.759788, 1.759788));
    assert!(!format!("{run:?}").contains("hunter2"));
}

#[test]
fn json_lists_only_the_first_rank_of_each_process() {
    let json = fixture("nccl-tests/all_reduce_2ranks_socket.json");
    let json = json.replace(r#""ngpus":1"#, r#""ngpus":8"#).replace(r#""rank":1"#, r#""rank":8"#);
    assert_eq!(only(read(&json)).ranks, Some(16));
}
