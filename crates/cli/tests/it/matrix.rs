//! Samples from outside: what is refused, what is kept, and what the gate and Prometheus make of it.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::errors::assert_could_not_run;
use crate::support::assert_mentions;
use crate::support::cluster::{Cluster, Home, list};
use crate::support::metrics::Page;

const BUSBW: &str = "fabric_nccl_busbw_gbps";

pub(crate) fn sample(src: &str, dst: &str, busbw: f64, rest: Value) -> Value {
    let mut sample = json!({
        "src_node": src, "dst_node": dst, "collective": "all_reduce",
        "size_bytes": 16 << 20, "busbw_gb_per_s": busbw, "latency_us": 220.5,
    });
    sample.as_object_mut().unwrap().extend(rest.as_object().cloned().unwrap_or_default());
    sample
}

fn hours_ago(hours: u64) -> Value {
    json!({"timestamp": Timestamp::now() - Duration::from_secs(hours * 3600)})
}

#[test]
fn a_bad_sample_is_refused_by_its_field_and_its_batch_stores_nothing() {
    let cluster = Cluster::start("");
    let good = sample("a", "b", 90.0, Value::Null);
    let next_hour = format!("\"{}\"", Timestamp::now() + Duration::from_secs(3600));
    for (field, value) in [
        ("busbw_gb_per_s", "NaN"),
        ("busbw_gb_per_s", "\"NaN\""),
        ("busbw_gb_per_s", "null"),
        ("busbw_gb_per_s", "-1"),
        ("busbw_gb_per_s", "4e10"),
        ("algbw_gb_per_s", "1e999"),
        ("latency_us", "-0.5"),
        ("latency_us", "1e18"),
        ("size_bytes", "0"),
        ("size_bytes", "-8"),
        ("size_bytes", "18446744073709551615"),
        ("timestamp", &next_hour),
        ("timestamp", "\"yesterday\""),
        ("collective", "\"all_reduse\""),
        ("mesh", "\"star\""),
        ("ranks", "1"),
        ("dst_node", "\"a\""),
        ("src_region", "\"eu\\nfabric_nccl_busbw_gbps 1\""),
        ("busbw", "1"),
    ] {
        let bad =
            sample("a", "b", 90.0, json!({field: "HERE"})).to_string().replace("\"HERE\"", value);
        for (body, blamed) in [
            (bad.clone(), format!("{field}: ")),
            (format!("[{good},{bad}]"), format!("[1].{field}: ")),
        ] {
            let (status, answer) = cluster.post("bench/samples", &body);
            assert!(
                status == 400 && answer["error"].as_str().unwrap().contains(&blamed),
                "{body}: {status} {answer}"
            );
        }
    }
    let oversized = json!(vec![good; 300_000]).to_string();
    assert_eq!(cluster.post("bench/samples", &oversized).0, 413);
    assert_eq!(cluster.get("bench/matrix")["total"], 0);
    assert_eq!(cluster.page().sum("fabric_nccl_bench_run_total", &[]), 0.0);
}

#[test]
fn samples_reach_prometheus_with_their_labels_and_outlive_a_crash() {
    let mut cluster = Cluster::start("");
    let labels = json!({
        "src_provider": "A", "src_region": "us", "src_gpu_model": "H100", "ranks": 16,
        "dst_provider": "B \"x\"", "dst_region": "eu", "dst_gpu_model": "H200",
    });
    cluster.add(sample("a", "b", 9.5, json!({"mesh": "hub-relay"})));
    cluster.add(sample("a", "b", 142.3, labels));
    let (stale, old) =
        (sample("c", "d", 50.0, hours_ago(30)), sample("e", "f", 50.0, hours_ago(200)));
    cluster.add(json!([stale, old]));
    let failed = |outcome| json!({"src_node": "c", "dst_node": "d", "collective": "alltoall", "outcome": outcome});
    let stream = sample("a", "b", 3.0, json!({"collective": "tcp_stream"}));
    let (late, ancient) =
        (sample("c", "d", 1.0, hours_ago(40)), sample("c", "d", 1.0, hours_ago(5000)));
    let receipt =
        cluster.add(json!([stale, late, ancient, failed("timeout"), failed("skipped"), stream]));
    assert_eq!(receipt, json!({"stored": 4, "repeated": 1, "expired": 1}));

    let bandwidth_lines = |page: Page| {
        let is_bandwidth =
            |line: &&str| line.starts_with("fabric_nccl") || line.starts_with("railsight_stream");
        page.0.lines().filter(is_bandwidth).map(String::from).collect::<Vec<_>>()
    };
    let (before, history) = (bandwidth_lines(cluster.page()), cluster.json("matrix d c --history"));
    cluster.server.kill();
    cluster.start_server_again();
    assert_eq!(
        (bandwidth_lines(cluster.page()), cluster.json("matrix d c --history")),
        (before, history.clone())
    );
    let outcomes: Vec<_> =
        list(&history["runs"]).iter().map(|run| run["outcome"].as_str().unwrap()).collect();
    assert_eq!(outcomes, ["success", "success", "timeout", "skipped"]);

    let page = cluster.page();
    let direct = [
        ("collective", "all_reduce"),
        ("size_bytes", "16777216"),
        ("src_provider", "A"),
        ("src_region", "us"),
        ("src_gpu_model", "H100"),
        ("dst_region", "eu"),
        ("dst_gpu_model", "H200"),
        ("mesh", "direct"),
        ("src_node", "a"),
        ("freshness", "fresh"),
    ];
    assert_eq!(
        (page.sum(BUSBW, &direct), page.sum("fabric_nccl_latency_us", &direct)),
        (142.3, 220.5)
    );
    assert_eq!(page.sum(BUSBW, &[("mesh", "hub-relay")]), 9.5);
    assert_eq!(
        ["stale", "uncharacterized"].map(|tier| page.sum(BUSBW, &[("freshness", tier)])),
        [50.0; 2]
    );
    assert_eq!(
        (page.select(BUSBW, &[]).len(), page.sum("railsight_stream_bytes_per_second", &[])),
        (4, 3e9)
    );
    let runs = ["success", "timeout", "error", "skipped"]
        .map(|outcome| page.sum("fabric_nccl_bench_run_total", &[("outcome", outcome)]));
    assert_eq!(runs, [5.0, 1.0, 0.0, 1.0]);
    assert_mentions(&page.0, &["\nfabric_nccl_bench_last_success_timestamp_seconds 1"]);
    assert_eq!(
        page.promtool_remarks(),
        ["fabric_nccl_latency_us metric names should not contain abbreviated units"]
    );
}

#[test]
fn past_the_cap_on_series_each_class_is_exported_and_the_page_says_so() {
    let home = Home::new();
    home.write("railsight.toml", "[bandwidth]\nmax_series = 3\nfresh_for = '1h'");
    let cluster = Cluster::start_in(home, "--config railsight.toml");
    let per_class = |page: &Page| page.sum("railsight_bandwidth_per_class", &[("family", "nccl")]);
    cluster.add(json!([("b", 10.0), ("c", 20.0), ("d", 90.0)].map(|(dst, busbw)| sample(
        "a",
        dst,
        busbw,
        Value::Null
    ))));
    assert_eq!(per_class(&cluster.page()), 0.0);
    cluster.add(sample("a", "e", 7.0, hours_ago(2)));
    let page = cluster.page();
    let series: Vec<_> = page
        .select(BUSBW, &[])
        .into_iter()
        .map(|one| (one.labels["freshness"].clone(), one.value))
        .collect();
    assert_eq!(
        (series, per_class(&page)),
        (vec![("fresh".into(), 20.0), ("stale".into(), 7.0)], 1.0)
    );
    assert!(!page.0.contains("src_node"));
}

#[test]
fn the_gate_and_placement_follow_the_matrix() {
    let home = Home::new();
    home.write("railsight.toml", "[[bandwidth.floors]]\nmin_busbw = '95GB/s'\nmesh = 'hub-relay'");
    let cluster = Cluster::start_in(home, "--config railsight.toml");
    let pairs = (1..=6).flat_map(|b| (1..b).map(move |a| (a, b)));
    let pair = |(a, b)| {
        sample(
            &format!("gpu{a:02}"),
            &format!("gpu{b:02}"),
            if b == 6 { 20.0 } else { 100.0 - f64::from(b) },
            Value::Null,
        )
    };
    cluster.add(pairs.map(pair).collect());
    cluster.wait_for_findings(&["slow_node gpu06"]);

    for (arguments, code, phrases) in [
        ("'gpu[01-05]'", 0, &["PASS", "95.0 GB/s", "floor 77.6 GB/s"][..]),
        ("gpu01 gpu06", 1, &["REFUSE", "gpu01 ↔ gpu06", "below the floor of 77.6 GB/s"]),
        ("gpu01,gpu06 --min-busbw 160Gb/s", 0, &["20.0 GB/s"]),
        ("gpu01 gpu06 --warn", 0, &["WARN", "below the floor"]),
        ("gpu01 gpu02 --min-direct-ratio 4", 0, &["no relay figure"]),
        ("gpu01 gpu02 --size 1GiB", 1, &["only at 16MiB"]),
        ("gpu01 gpu02 --collective all_gather", 1, &["never measured with all_gather"]),
        ("gpu01 gpu02 --max-age 1ms", 1, &["stale"]),
        ("gpu01 gpu99 --measure", 1, &["gpu99 is unknown", "it has no agent"]),
    ] {
        let outcome = cluster.run(&format!("gate {arguments}"));
        assert_eq!(outcome.code, Some(code), "{arguments}: {outcome:?}");
        assert_mentions(&outcome.stdout, phrases);
    }
    assert_could_not_run(&cluster.run("gate gpu01 gpu01"), &["two different hosts"]);
    assert_could_not_run(&cluster.run("gate 'gpu[1-'"), &["nodes: "]);
    let (status, answer) =
        cluster.post("gate", r#"{"nodes": ["gpu[01-02]"], "require": {"min_busbw": 500}}"#);
    assert!(
        status == 400 && answer["error"].as_str().unwrap().contains("require.min_busbw"),
        "{answer}"
    );

    assert_eq!(cluster.json("place --count 3")["nodes"], json!(["gpu01", "gpu02", "gpu03"]));
    assert_eq!(
        cluster.run("place --count 2 --among 'gpu[04-06]' --nodelist").stdout,
        "gpu[04-05]\n"
    );
    let none = cluster.run("place --count 6");
    assert_eq!(none.code, Some(1));
    assert_mentions(&none.stdout, &["at most 5", "gpu06", "below the floor"]);

    cluster.add(sample("gpu01", "gpu02", 94.0, json!({"mesh": "hub-relay"})));
    assert_mentions(&cluster.run("gate gpu01 gpu02").stdout, &["95.0 GB/s, as configured"]);
    assert_mentions(&cluster.run("floors").stdout, &["configured", "calibrated"]);
    assert_eq!(cluster.run("host replaced gpu06").code, Some(0));
    assert_mentions(
        &cluster.run("gate gpu01 gpu06 --min-busbw 1GB/s").stdout,
        &["gpu06 is unknown"],
    );
    cluster.wait_for_findings(&["relay_fallback"]);
}
