//! The bandwidth matrix of 4,096 hosts, through the server's API: `cargo bench -p railsight-cli --bench matrix`.

#![allow(clippy::unwrap_used, reason = "a failed step fails the benchmark")]

#[path = "../tests/it/support/mod.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod support;

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use support::cluster::{Cluster, list};
use support::http;

const HOSTS: usize = 4096;
const BATCH: usize = 1000;

fn main() {
    let sweep: Vec<u64> = (3..30).map(|power| 1 << power).collect();
    // Each host with those 1, 2, 4, … places on: far more than a schedule measures.
    let strides = |strides: u32| {
        (0..strides)
            .flat_map(|power| (0..HOSTS).map(move |host| (host, (host + (1 << power)) % HOSTS)))
    };
    let all_of_a_job = (0..512).flat_map(|b| (0..b).map(move |a| (a, b)));
    measure("a ring, 27 sizes", strides(1), &sweep);
    measure("22 peers a host, 27 sizes", strides(11), &sweep);
    measure(
        "a ring, and every pair of the 512; one size",
        strides(1).chain(all_of_a_job),
        &[16 << 20],
    );
}

fn measure(title: &str, pairs: impl Iterator<Item = (usize, usize)>, sizes: &[u64]) {
    let mut cluster = Cluster::start("");
    let (address, token) = (cluster.address.clone(), cluster.token("token"));
    let call = |route: &str, body: &str| {
        let (status, answer) =
            http::request(&address, route, Some(&token), body.as_bytes()).unwrap();
        assert_eq!(status, 200, "{answer}");
        answer
    };
    let samples: Vec<_> =
        pairs.flat_map(|pair| sizes.iter().map(move |&size| sample(pair, size))).collect();
    let bodies: Vec<_> =
        samples.chunks(BATCH).map(|batch| format!("[{}]", batch.join(","))).collect();
    let start = Instant::now();
    bodies.iter().for_each(|body| drop(call("POST /api/v1/bench/samples", body)));
    println!("\n{title}: {} samples", samples.len());
    println!("  ingest   {:.0} a second", samples.len() as f64 / start.elapsed().as_secs_f64());

    let timed = |name: &str, route: &str, body: Value| {
        let (body, mut answer) = (body.to_string(), String::new());
        let mut times: Vec<Duration> = (0..15)
            .map(|_| {
                let start = Instant::now();
                answer = call(route, &body);
                start.elapsed()
            })
            .collect();
        times.sort();
        println!("  {name:8} {:.1?} median, {:.1?} at worst", times[7], times[14]);
        serde_json::from_str(&answer).unwrap_or(Value::Null)
    };
    let report = timed("gate", "POST /api/v1/gate", json!({"nodes": ["gpu[0000-0511]"]}));
    assert_eq!(
        (report["pairs"]["total"].as_u64(), report["pairs"]["unknown"].as_u64()),
        (Some(130_816), Some(0))
    );
    let placement = timed("place", "POST /api/v1/place", json!({"count": 512}));
    assert!(list(&placement["nodes"]).len() == 512 && placement["gate"]["verdict"] == "pass");
    timed("/metrics", "GET /metrics", Value::Null);

    let status = std::fs::read_to_string(format!("/proc/{}/status", cluster.server.id())).unwrap();
    println!("  {}", status.lines().find(|line| line.starts_with("VmHWM")).unwrap());
    cluster.server.kill();
    let start = Instant::now();
    cluster.start_server_again();
    println!("  restart  {:.1?}", start.elapsed());
}

/// Pairs differ by a few percent, and one host in 700 is slow.
fn sample((a, b): (usize, usize), size_bytes: u64) -> String {
    let noise = (a * 7919 + b * 104_729) % 1009;
    let busbw = if a % 700 == 350 || b % 700 == 350 { 120.0 } else { 350.0 + noise as f64 / 50.0 };
    json!({
        "src_node": format!("gpu{a:04}"), "dst_node": format!("gpu{b:04}"), "collective": "all_reduce",
        "size_bytes": size_bytes, "busbw_gb_per_s": busbw, "algbw_gb_per_s": busbw / 1.875, "latency_us": 85.3,
        "ranks": 16, "transport": "ib", "tool": "nccl-tests",
        "src_provider": "own", "src_region": "us", "src_gpu_model": "H100",
        "dst_provider": "own", "dst_region": "us", "dst_gpu_model": "H100",
    })
    .to_string()
}
