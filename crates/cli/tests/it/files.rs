//! `inspect` and `import`, on recordings of nccl-tests and perftest.

use serde_json::{Value, json};

use crate::support::assert_mentions;
use crate::support::cluster::{Cluster, Home, briefly, list};
use crate::support::places::recording;
use crate::support::process::{Outcome, run};

fn home_with_logs() -> Home {
    let home = Home::new();
    let one_host = recording("nccl-tests/all_reduce_2ranks_socket.txt");
    let good = one_host.replacen(" vm ", " gpu1 ", 1).replacen(" vm ", " gpu2 ", 1);
    home.write("cut.log", &good[..good.find("19102.5").unwrap() + 3]);
    home.write("unnamed.log", good.replace("Collective test", ""));
    home.write("collapsed.log", good.replace("1.76", "0.30"));
    home.write("absurd.log", good.replace("1.76", "nan"));
    home.write("good.log", good);
    home.write("one-host.log", one_host);
    home.write("one-rank.log", recording("nccl-tests/all_reduce_1rank.txt"));
    home.write("write.txt", recording("perftest/rxe-write-bw.client.txt"));
    home.write("read-lat.json", recording("perftest/rxe-read-lat.client.out_json"));
    let json = recording("nccl-tests/all_reduce_2ranks_socket.json");
    home.write("old.json", json.replace("2026-12-25", "2020-02-02").replace("=h0", "=hunter2"));
    home
}

#[track_caller]
fn ends_with(code: i32, outcome: Outcome) -> Outcome {
    assert_eq!(outcome.code, Some(code), "{outcome:?}");
    outcome
}

#[test]
fn inspect_says_what_it_read() {
    let home = home_with_logs();
    let inspect =
        |arguments| ends_with(0, run(&mut home.railsight(&format!("inspect {arguments}"))));
    assert_mentions(
        &inspect("good.log").stdout,
        &["all_reduce, 2 ranks", "gpu1, gpu2", "32MiB", "1.76 GB/s", "No findings."],
    );

    let nccl = inspect("--json - < good.log").json();
    assert_eq!((&nccl["format"], &nccl["findings"]), (&json!("nccl-tests"), &json!([])));
    assert_eq!(
        nccl["runs"][0]["rows"][11],
        json!({"size_bytes": 33_554_432, "time_us": 19105.6, "algbw_gb_per_s": 1.76, "busbw_gb_per_s": 1.76})
    );

    let perftest = inspect("--json read-lat.json").json();
    let run = &perftest["runs"][0];
    assert_eq!(
        json!([
            perftest["format"],
            run["verb"],
            run["completed"],
            run["rows"][0]["latency_avg_us"]
        ]),
        json!(["perftest", "read", true, 4910.51])
    );
    assert!(
        !format!("{:?}", [inspect("old.json"), inspect("old.json --json")]).contains("hunter2")
    );
}

#[test]
fn inspect_finds_what_is_wrong_with_a_run() {
    let home = home_with_logs();
    for (file, kind) in [
        ("cut.log", "run_failed"),
        ("one-rank.log", "single_rank"),
        ("collapsed.log", "bandwidth_collapse"),
    ] {
        let report =
            ends_with(1, run(&mut home.railsight(&format!("inspect --json {file}")))).json();
        assert_eq!(briefly(&report), [kind]);
        assert_eq!(report["findings"][0]["subject"], json!({"type": "file", "file": file}));
    }
}

#[test]
fn a_file_that_cannot_be_read_is_refused_with_the_cause() {
    let home = Home::new();
    for (script, cause) in [
        ("$R inspect absent", "No such file"),
        ("$R inspect .", "is a folder"),
        ("$R inspect - < /dev/null", "standard input is empty"),
        ("echo hello | $R inspect -", "no known format"),
        ("echo hello | gzip | $R import -", "unpack it"),
        ("truncate -s 1T vast; $R inspect vast", "larger than 128MiB"),
        ("$R inspect /dev/zero", "larger than 128MiB"),
        ("yes '# nThread 1 nGpus 1' | head -20000 | $R inspect -", "more than 10000 runs"),
    ] {
        let outcome = ends_with(2, run(&mut home.script(script)));
        assert_mentions(&outcome.stderr, &[cause]);
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn import_asks_for_what_a_log_does_not_say() {
    let home = home_with_logs();
    for (arguments, code, words) in [
        ("unnamed.log", 2, "--collective"),
        ("unnamed.log --collective all_gather", 0, "all_gather, 12 sizes, gpu1 to gpu2"),
        ("good.log --collective all_gather", 2, "it ran all_reduce"),
        ("absurd.log", 0, "left out 1 row"),
        ("one-host.log", 2, "--src and --dst"),
        ("one-host.log --src a --dst b", 0, "may never have crossed"),
        ("write.txt", 2, "--src and --dst"),
        ("write.txt --src a", 2, "--dst"),
        ("write.txt --src a --dst a", 2, "two different hosts"),
        ("write.txt --src a --dst b", 0, "rdma_write, 1 size, a to b"),
        ("old.json --src a --dst b", 0, "dates from 2020-02-02"),
        ("read-lat.json", 1, "not stored: it measures latency"),
        ("one-rank.log", 1, "not stored: it had one rank"),
    ] {
        let outcome =
            ends_with(code, run(&mut home.railsight(&format!("import --dry-run {arguments}"))));
        assert_mentions(&(outcome.stdout + &outcome.stderr), &[words]);
    }
}

/// The pair's stored runs, oldest first, each as its collective, outcome and number of sizes.
fn history(cluster: &Cluster) -> Vec<String> {
    let history = cluster.get("bench/history?src_node=gpu1&dst_node=gpu2");
    let brief = |run: &Value| {
        let sizes = list(&run["points"]).len();
        format!("{} {} {sizes}", run["kind"]["collective"], run["outcome"]).replace('"', "")
    };
    list(&history["runs"]).iter().map(brief).collect()
}

#[test]
fn import_stores_every_file_or_none() {
    let cluster = Cluster::start_in(home_with_logs(), "");
    assert_mentions(
        &ends_with(2, cluster.run("import good.log unnamed.log")).stderr,
        &["nothing was stored"],
    );
    assert_mentions(
        &ends_with(2, cluster.run("import good.log --timestamp 2999-01-01T00:00:00Z")).stderr,
        &["future"],
    );
    ends_with(0, cluster.run("import good.log --dry-run"));
    ends_with(1, cluster.run("import one-rank.log --src gpu1 --dst gpu2"));
    assert_eq!(history(&cluster), [""; 0]);

    let import =
        ends_with(1, cluster.run("import good.log cut.log --mesh hub-relay --rail r0 --json"))
            .json();
    assert_eq!(import["stored"], 24);
    ends_with(0, cluster.run("import write.txt --src gpu1 --dst gpu2"));
    assert_eq!(
        history(&cluster),
        ["all_reduce success 12", "all_reduce error 11", "rdma_write success 1"]
    );

    let cell = &cluster.get("bench/matrix?collective=all_reduce&size=32MiB")["cells"][0];
    assert_eq!(cell["busbw_gb_per_s"], 1.76);
    assert_eq!(
        json!(["mesh", "ranks", "rail", "tool"].map(|key| &cell[key])),
        json!(["hub-relay", 2, "r0", "nccl-tests"])
    );
}

#[test]
fn a_dated_import_is_stored_once_and_only_within_retention() {
    let cluster = Cluster::start_in(home_with_logs(), "");
    let hour_ago = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(1);
    let dated = format!("import good.log collapsed.log --timestamp {hour_ago}");
    assert_eq!(cluster.json(&dated)["stored"], 24);
    assert_eq!(cluster.json(&dated)["repeated"], 24);
    let ancient = ends_with(1, cluster.run("import good.log --timestamp 2001-01-01T00:00:00Z"));
    assert_mentions(&ancient.stdout, &["Stored 0 samples", "retention"]);
    assert_eq!(history(&cluster).len(), 2);
}
