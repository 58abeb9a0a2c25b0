//! Bandwidth tests by RDMA Write. Load upsets probes, so these are the last steps of their boots.

use crate::support::cluster::Cluster;
use crate::support::process::sh;
use crate::support::streams::{rate, runs_from, shape};
use crate::support::vm;

/// Megabytes a second. Emulation manages several times as much, so the shaper sets the pace.
const LIMIT: f64 = 2.0;

pub(super) fn a_shaped_rail_is_slower_and_measured_as_perftest_does(cluster: &Cluster) {
    sh(&format!("sw {}", shape("p2r0", LIMIT)));
    let pass = cluster.json("bench node-1 node-2");
    let rates = |source| {
        Vec::from_iter(
            runs_from(&pass, source).iter().map(|run| rate(run, "rdma_write", "roce_v2")),
        )
    };
    let ([shaped, other_rail], [way_back, _]) = (&rates("node-1")[..], &rates("node-2")[..]) else {
        panic!("not two rails each way: {pass:#}");
    };
    let theirs = vm::ib_write_bw(48);
    println!(
        "MB/s: shaped {shaped:.2}, by ib_write_bw {theirs:.2}; unshaped {other_rail:.2} and {way_back:.2}"
    );
    assert!((0.5..2.0).contains(&(shaped / theirs)) && *shaped < LIMIT * 1.1);
    assert!(shaped < other_rail && shaped < way_back);
}

/// Its writes complete while they are still in the sender's socket.
pub(super) fn iwarp_counts_only_what_has_arrived(cluster: &Cluster) {
    let limit = LIMIT / 2.0;
    sh(&format!("sw {}", shape("p2r0", limit)));
    let pass = cluster.json("bench node-1 node-2");
    let [shaped, way_back] =
        ["node-1", "node-2"].map(|source| rate(runs_from(&pass, source)[0], "rdma_write", "iwarp"));
    println!("MB/s: shaped {shaped:.2}, unshaped {way_back:.2}");
    assert!((0.4..1.1).contains(&(shaped / limit)) && shaped < way_back);
}
