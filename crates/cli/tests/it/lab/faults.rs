//! Four hosts with two rails each on soft RoCE, and things going wrong.

use std::time::{Duration, Instant};

use super::{agent, streams};
use crate::recovery::survive_kills;
use crate::support::cluster::{Agent, Cluster, Home, list};
use crate::support::process::sh;
use crate::support::{assert_mentions, vm, wait_for};

const GAUGE: &str = "unifabric_rdma_latency_us";

#[test]
fn soft_roce_faults_are_named() {
    vm::inside("--fold -n 4 -r 2", || {
        // Five programs share one emulated CPU, which on a slow day delays every probe by several milliseconds.
        let home = Home::new();
        home.write("railsight.toml", "[findings]\nslow_margin_software = '12ms'");
        let mut cluster = Cluster::start_in(home, "--config railsight.toml");
        let mut agents: Vec<_> = (1..=4).map(|node| agent(&cluster, node, "")).collect();
        cluster.wait_until_measured(4);
        a_healthy_fabric_with_isolated_rails_is_fit(&cluster, &agents[0]);
        a_delayed_port_is_named(&cluster);
        a_lossy_port_is_named_and_nothing_is_resent(&cluster, &agents[0]);
        a_downed_port_is_named_and_its_series_change_state(&cluster, &agents[2]);
        a_port_that_passes_nothing_is_named(&cluster);
        survive_kills(&mut cluster, "node-3", &mut agents[2], |cluster| agent(cluster, 3, ""));
        cluster.wait_until_measured(4);
        let expected = [
            "agent_silent node-3",
            "nic_down node-1 n1r1",
            "nic_down node-4 n4r0",
            "nic_lossy node-3 n3r1",
            "nic_slow node-2 n2r0",
        ];
        assert_eq!(cluster.findings_ever(), expected);
        // The one emulated CPU goes to the two that are measured.
        agents.truncate(2);
        a_delay_is_measured_as_perftest_does(&agents[0]);
        streams::a_shaped_rail_is_slower_and_measured_as_perftest_does(&cluster);
    });
}

/// `fault` gives just `finding` within 20 s, and `repair` resolves it.
#[track_caller]
fn episode(cluster: &Cluster, fault: &str, finding: &str, meanwhile: impl FnOnce(), repair: &str) {
    sh(fault);
    let start = Instant::now();
    cluster.wait_for_findings(&[finding]);
    let found = start.elapsed();
    assert!(found < Duration::from_secs(20), "{finding} took {found:?}");
    meanwhile();
    sh(repair);
    let start = Instant::now();
    cluster.wait_for_findings(&[]);
    println!("{finding}: found in {found:.1?}, resolved in {:.1?}", start.elapsed());
}

fn a_healthy_fabric_with_isolated_rails_is_fit(cluster: &Cluster, first: &Agent) {
    let status = cluster.run("status");
    assert_eq!(status.code, Some(0));
    assert_mentions(&status.stdout, &["FIT. 4 of 4 hosts", "RoCE v2", "isolated"]);
    let page = first.metrics();
    assert_eq!(
        page.select(GAUGE, &[("state", "success"), ("latency_type", "sameleaf_samerail")]).len(),
        2 * 2 * 2
    );
    assert!(page.select(GAUGE, &[("state", "failed")]).is_empty() && !page.0.contains("unifaric"));
    assert!(
        page.select("railsight_path_info", &[("state", "ok")])
            .iter()
            .all(|path| ["polled", "woken"].contains(&&*path.labels["timing"]))
    );

    let ping = cluster.json("ping node-2 --nics 'interface=n1r*' --count 10");
    for (path, rail) in list(&ping["paths"]).iter().zip(0..) {
        assert_eq!(
            (&path["source"], &path["transport"]),
            (&format!("n1r{rail}").into(), &"roce_v2".into())
        );
        assert_eq!(
            (&path["round_trips"]["write"]["samples"], &path["round_trips"]["read"]["samples"]),
            (&10.into(), &10.into())
        );
    }
    assert_eq!(list(&ping["paths"]).len(), 2);
}

fn a_delay_is_measured_as_perftest_does(first: &Agent) {
    let agrees = |_attempt| {
        let path = |operation| [("target_ifname", "n2r0"), ("operation", operation)];
        let mut rounds = Vec::new();
        let note_round = || {
            let page = first.metrics();
            rounds.push([page.sum(GAUGE, &path("read")), page.sum(GAUGE, &path("write"))]);
            rounds.dedup();
            rounds.len()
        };
        wait_for("seven rounds", note_round, |&count| count == 7);
        let [read, write] = [0, 1].map(|at| {
            rounds.sort_by(|a, b| a[at].total_cmp(&b[at]));
            rounds[3][at]
        });
        // Spinning, it would take the one CPU from the driver that it waits for.
        let (typical, average) =
            vm::typical_and_average(&vm::perftest("ib_read_lat", "--events -s 8 -n 200"));
        println!(
            "read {read:.0} us and write {write:.0} us; ib_read_lat typical {typical:.0} us, average {average:.0} us"
        );
        // A write is half a round trip.
        typical > 5000.0
            && [read, write * 2.0].iter().all(|ours| (ours / typical - 1.0).abs() < 0.25)
    };
    sh("sw tc qdisc add dev p2r0 root netem delay 5ms");
    // A stall of the emulated CPU spoils one comparison. A wrong figure spoils them all.
    assert!((0..4).any(agrees));
    sh("sw tc qdisc del dev p2r0 root");
}

fn a_delayed_port_is_named(cluster: &Cluster) {
    let is_told = || {
        let findings = cluster.run("findings");
        assert_eq!(findings.code, Some(1));
        assert_mentions(&findings.stdout, &["node-2 n2r0 is slow"]);
    };
    episode(
        cluster,
        "sw tc qdisc add dev p2r0 root netem delay 20ms",
        "nic_slow node-2 n2r0",
        is_told,
        "sw tc qdisc del dev p2r0 root",
    );
}

fn a_lossy_port_is_named_and_nothing_is_resent(cluster: &Cluster, first: &Agent) {
    let counted = || {
        first.wait_for_sum("railsight_probes_lost_total", &[("target_nic", "rxe_n3r1")], 1.0);
        assert_eq!(
            sh("cat /sys/class/infiniband/rxe_n?r1/ports/1/hw_counters/completer_retry_err"),
            "0\n".repeat(4)
        );
    };
    episode(
        cluster,
        "sw tc qdisc add dev p3r1 root netem loss 10%",
        "nic_lossy node-3 n3r1",
        counted,
        "sw tc qdisc del dev p3r1 root",
    );
}

fn a_downed_port_is_named_and_its_series_change_state(cluster: &Cluster, third: &Agent) {
    let wait_for_state = |expected: &str| {
        let series =
            || third.metrics().select(GAUGE, &[("target_ifname", "n4r0"), ("operation", "read")]);
        let state = |series: &crate::support::metrics::Series| {
            format!(
                "{} {} {}",
                series.labels["state"],
                series.value.min(1.0),
                series.labels["error_msg"]
            )
        };
        wait_for(
            expected,
            || series().iter().map(state).collect::<Vec<_>>(),
            |states| states == &[expected],
        );
    };
    let failed = || wait_for_state("failed 0 remote port down");
    episode(
        cluster,
        "sw ip link set p4r0 down",
        "nic_down node-4 n4r0",
        failed,
        "sw ip link set p4r0 up",
    );
    wait_for_state("success 1 ");
}

fn a_port_that_passes_nothing_is_named(cluster: &Cluster) {
    let ping_fails =
        || assert_eq!(cluster.run("ping 10.77.1.1 --nics interface=n2r1").code, Some(1));
    episode(
        cluster,
        "sw ip link set p1r1 nomaster",
        "nic_down node-1 n1r1",
        ping_fails,
        "sw ip link set p1r1 master br1",
    );
}
