//! Soft RoCE with routed rails and two leaf groups: Unifabric's three scenarios, under a real
//! Prometheus. Then one rail is moved to a leaf-spine fabric.

use std::collections::BTreeSet;
use std::time::Instant;

use serde_json::Value;

use super::agent;
use crate::support::cluster::{Agent, Cluster, Home, list};
use crate::support::leaf_spine::{LeafSpine, by_address, is_covered};
use crate::support::process::{Daemon, sh, shell};
use crate::support::{assert_mentions, http, vm, wait_for};

const PROMETHEUS: &str = "127.0.0.1:9090";

#[test]
fn unifabrics_queries_work_in_prometheus() {
    vm::inside("--fold -n 4 -r 2", || {
        route_between_rails();
        let _switches = name_the_leaves();
        let cluster = Cluster::start("--strategy topo --interval 2s");
        let agents: Vec<_> = (1..=4)
            .map(|node| agent(&cluster, node, if node == 1 { "--unifaric-alias" } else { "" }))
            .collect();
        leaf_groups_come_from_lldp(&cluster);
        cluster.wait_until_measured(4);
        both_ends_use_the_flow_label_and_the_lossless_class(&cluster);
        the_kernels_ecn_marks_are_counted_in_a_capture(&cluster);
        the_kernels_counters_are_exported_and_reported(&cluster, &agents[2]);
        the_queries_of_unifabrics_guide_find_their_series(&cluster, &agents);
        drop((agents, cluster));
        a_lossy_link_between_leaf_and_spine_is_named();
    });
}

/// Applications would see none of this loss, since RC resends.
fn a_lossy_link_between_leaf_and_spine_is_named() {
    let fabric = LeafSpine::up("--ports sw p%r0");
    sh("for i in 1 2 3 4; do
            echo address delete 10.77.0.$i/24 dev n${i}r0
            echo address add 10.1.$i.2/24 dev n${i}r0
            echo route add 10.0.0.0/14 via 10.1.$i.1 dev n${i}r0 table 20$i
            echo route add throw 10.1.$i.2 table 20$i
            echo rule add pref 10 from 10.1.$i.2 iif lo table 20$i
        done | ip -batch -");
    let home = Home::new();
    home.write("rails.toml", "plan.rails.rail0 = 'cidr=10.1.0.0/16'");
    let cluster = Cluster::start_in(home, "--config rails.toml");
    let agent = |node| cluster.agent(&format!("h{node}"), &format!("--nics interface=n{node}r0"));
    let _agents = [1, 2, 3, 4].map(agent);
    wait_for("all four links", || cluster.get("coverage"), is_covered);
    fabric.command("drop 1 2 5");
    let started = Instant::now();
    let expected = ["link_lossy 10.2.12.2 10.2.12.3"];
    wait_for("the link", || by_address(&cluster.get("findings")), |open| open == &expected);
    println!("the link was named after {:.1?}", started.elapsed());

    fabric.command("repair 1 2");
    wait_for("the repair", || by_address(&cluster.get("findings")), Vec::is_empty);
}

fn route_between_rails() {
    sh("sw sh -ec 'echo 1 > /proc/sys/net/ipv4/ip_forward; for r in 0 1; do ip address add 10.77.$r.254/24 dev br$r; done'
        for r in 0 1; do for i in 1 2 3 4; do
            echo route add 10.77.$((1 - r)).0/24 via 10.77.$r.254 dev n${i}r$r table $((1000 + r * 256 + i))
        done; done | ip -batch -");
}

/// Debian's lldpd speaks for two switches: nodes 1 and 2 are on `LEAF01`, nodes 3 and 4 on `LEAF02`.
fn name_the_leaves() -> Home {
    let home = Home::new();
    for (leaf, ports) in [("LEAF01", "p1r*,p2r*"), ("LEAF02", "p3r*,p4r*")] {
        let settings = format!(
            "configure system hostname {leaf}\nconfigure lldp tx-interval 3\nconfigure lldp tx-hold 100\nconfigure lldp portidsubtype ifname\n"
        );
        sh(&format!("chmod 755 {}", home.path().display()));
        let settings = home.write(&format!("{leaf}.conf"), settings);
        sh(&format!(
            "sw lldpd -u /run/{leaf}.socket -p /run/{leaf}.pid -I '{ports}' -O {} >/dev/null 2>&1",
            settings.display()
        ));
    }
    home
}

fn group_name(leaves: &str) -> String {
    sh(&format!("printf %s {leaves} | sha256sum"))[..16].into()
}

fn leaf_groups_come_from_lldp(cluster: &Cluster) {
    let [first, second] = ["LEAF01", "LEAF02"].map(group_name);
    let groups = || {
        list(&cluster.get("status")["hosts"])
            .iter()
            .map(|host| host["group"].clone())
            .collect::<Vec<_>>()
    };
    wait_for("leaf groups", groups, |groups| groups == &[&*first, &first, &second, &second]);
    let inventory = || cluster.run("inventory node-3").stdout;
    let inventory = wait_for("both neighbours", inventory, |table| {
        table.contains("LEAF02 p3r0") && table.contains("LEAF02 p3r1")
    });
    assert_mentions(&inventory, &["rxe_n3r1", "soft RoCE v2", "10.77.1.3/24", "10.77.1.0/24"]);
}

fn both_ends_use_the_flow_label_and_the_lossless_class(cluster: &Cluster) {
    assert!(list(&cluster.get("paths")["paths"]).iter().all(|path| path["flow_label"] == 1));
    let capture = sh(
        "sw tcpdump -Z root -tnv -c 40 -i p3r0 udp port 4791 and host 10.77.0.4 and host 10.77.0.3",
    );
    assert_eq!(capture.matches("tos 0x6a,ECT(0)").count(), 40, "{capture}");
    // Flow label 1 makes UDP source port 0xc001.
    let flows: BTreeSet<_> =
        capture.lines().filter_map(|line| Some(line.trim().split_once(": UDP")?.0)).collect();
    assert_eq!(
        flows,
        BTreeSet::from(["10.77.0.3.49153 > 10.77.0.4.4791", "10.77.0.4.49153 > 10.77.0.3.4791"])
    );
}

fn the_kernels_ecn_marks_are_counted_in_a_capture(cluster: &Cluster) {
    let file = cluster.home.path().join("marked.pcap");
    let file = file.display();
    sh(&format!(
        "sw tc qdisc add dev p3r0 root netem loss 50% ecn
        sw tcpdump -Z root -c 200 -i p3r0 -w {file} udp port 4791
        sw tc qdisc del dev p3r0 root"
    ));
    let marked = sh(&format!("tcpdump -Z root -nr {file} 'ip[1] & 3 == 3'")).lines().count();
    let report = cluster.json(&format!("inspect {file}"));
    let directions = list(&report["connections"]).iter().flat_map(|it| list(&it["directions"]));
    let counted: u64 = directions.map(|it| it["ce_packets"].as_u64().unwrap()).sum();
    assert!(marked > 10 && counted == marked as u64, "tcpdump has {marked}: {report:#}");
    // Soft RoCE does not answer marks, as a NIC should.
    let kinds: BTreeSet<_> =
        list(&report["findings"]).iter().map(|it| it["kind"].as_str()).collect();
    assert_eq!(kinds, BTreeSet::from([Some("cnp_missing")]), "{report:#}");
}

fn the_kernels_counters_are_exported_and_reported(cluster: &Cluster, third: &Agent) {
    let kernels = || {
        let file = "/sys/class/infiniband/rxe_n3r0/ports/1/hw_counters/sent_pkts";
        std::fs::read_to_string(file).unwrap().trim().parse::<f64>().unwrap()
    };
    let labels = [("nic", "rxe_n3r0"), ("counter", "sent_pkts")];
    let ours = third.wait_for_sum("railsight_nic_raw_total", &labels, kernels());
    assert!(ours > 0.0 && ours <= kernels());
    assert!(third.metrics().select("railsight_nic_cnp_sent_total", &[]).is_empty());

    let is_known = |port: &Value| port["peer"] == "LEAF02" && port["window_s"].as_f64() > Some(0.0);
    let ports = || cluster.get("congestion?device=node-3")["ports"].clone();
    wait_for("both ports' rates", ports, |ports| {
        list(ports).iter().filter(|p| is_known(p)).count() == 2
    });
    // Soft devices are not told that they need PFC.
    let audit = wait_for("all hosts", || cluster.json("doctor --fleet"), |it| it["hosts"] == 4);
    assert_eq!(audit["findings"], serde_json::json!([]));
    let own = cluster.run("doctor --nics 'interface=n3r*' --interval 100ms");
    assert_eq!(own.code, Some(0), "{own:#?}");
    assert_mentions(&own.stdout, &["rxe_n3r0", "rxe_n3r1"]);
}

fn query(expression: &str) -> Vec<Value> {
    let encoded: String = expression.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let answer =
        http::request(PROMETHEUS, &format!("GET /api/v1/query?query={encoded}"), None, b"")
            .ok()
            .filter(|(status, _)| *status == 200);
    answer
        .map(|(_, body)| {
            list(&serde_json::from_str::<Value>(&body).unwrap()["data"]["result"]).to_vec()
        })
        .unwrap_or_default()
}

/// Waits until `expression` finds a read and a write series for exactly these pairs of interfaces.
#[track_caller]
fn expect_pairs(expression: &str, pairs: &[&str]) {
    let mut expected: Vec<_> = pairs
        .iter()
        .flat_map(|pair| ["read", "write"].map(|operation| format!("{pair} {operation}")))
        .collect();
    expected.sort();
    let found = || {
        let name = |series: &Value| {
            ["source_ifname", "target_ifname", "operation"]
                .map(|label| series["metric"][label].as_str().unwrap())
                .join(" ")
        };
        let mut found: Vec<_> = query(expression).iter().map(name).collect();
        found.sort();
        found
    };
    wait_for(expression, found, |found| *found == expected);
}

fn the_queries_of_unifabrics_guide_find_their_series(cluster: &Cluster, agents: &[Agent]) {
    // The one remark is on the name, which is Unifabric's.
    assert_eq!(
        agents[1].metrics().promtool_remarks(),
        ["unifabric_rdma_latency_us metric names should not contain abbreviated units"]
    );

    let targets: Vec<_> = agents.iter().map(|agent| &agent.address).collect();
    let settings = format!(
        "global: {{scrape_interval: 4s, scrape_timeout: 4s}}\nscrape_configs:
- {{job_name: agents, static_configs: [{{targets: {targets:?}}}]}}
- {{job_name: server, authorization: {{credentials_file: data/read-token}}, static_configs: [{{targets: [{:?}]}}]}}",
        cluster.address
    );
    let settings = cluster.home.write("prometheus.yml", settings);
    let arguments = format!(
        "--config.file {} --storage.tsdb.path /run/prometheus --web.listen-address {PROMETHEUS}",
        settings.display()
    );
    let _prometheus = Daemon::start(&mut shell(&format!("exec prometheus {arguments}")));
    wait_for("every target to be scraped", || query("up == 1").len(), |&count| count == 5);

    let same_rail = [
        "n1r0 n2r0",
        "n2r0 n1r0",
        "n1r1 n2r1",
        "n2r1 n1r1",
        "n3r0 n4r0",
        "n4r0 n3r0",
        "n3r1 n4r1",
        "n4r1 n3r1",
    ];
    let cross_rail = ["n1r0 n2r1", "n1r1 n2r0", "n3r0 n4r1", "n3r1 n4r0"];
    let cross_group = ["n1r0 n3r0", "n3r0 n1r0", "n1r1 n3r1", "n3r1 n1r1"];
    let all = [&same_rail[..], &cross_rail, &cross_group].concat();
    let from_first: Vec<_> = all.iter().copied().filter(|pair| pair.starts_with("n1")).collect();
    expect_pairs("unifabric_rdma_latency_us", &all);
    expect_pairs(r#"unifabric_rdma_latency_us{state="success"}"#, &all);
    expect_pairs(
        r#"unifabric_rdma_latency_us{source_node="node-1", state="success"}"#,
        &from_first,
    );
    expect_pairs(
        r#"unifabric_rdma_latency_us{latency_type="sameleaf_samerail", state="success"}"#,
        &same_rail,
    );
    expect_pairs(
        r#"unifabric_rdma_latency_us{latency_type="sameleaf_crossrail", state="success"}"#,
        &cross_rail,
    );
    expect_pairs(
        r#"unifabric_rdma_latency_us{latency_type="crossgroup_samerail", state="success"}"#,
        &cross_group,
    );
    // Emulated soft RoCE is never as fast as 10 µs.
    expect_pairs(r#"unifabric_rdma_latency_us{state="success"} > 10"#, &all);
    expect_pairs(r#"unifabric_rdma_latency_us{state="failed"}"#, &[]);
    expect_pairs("unifaric_rdma_latency_us", &from_first);
    let average = query(
        r#"avg(unifabric_rdma_latency_us{state="success", latency_type="sameleaf_samerail"})"#,
    );
    assert!(average[0]["value"][1].as_str().unwrap().parse::<f64>().unwrap() > 10.0);

    let series = query(r#"unifabric_rdma_latency_us{source_ifname="n1r1", target_ifname="n3r1", operation="read"}"#).remove(0);
    let expected = serde_json::json!({
        "__name__": "unifabric_rdma_latency_us", "job": "agents", "instance": agents[0].address, "operation": "read",
        "source_node": "node-1", "source_rdma_device": "rxe_n1r1", "source_ifname": "n1r1", "source_ip": "10.77.1.1",
        "target_node": "node-3", "target_rdma_device": "rxe_n3r1", "target_ifname": "n3r1", "target_ip": "10.77.1.3",
        "source_group": group_name("LEAF01"), "target_group": group_name("LEAF02"),
        "latency_type": "crossgroup_samerail", "test_strategy": "topo", "state": "success",
    });
    assert_eq!(series["metric"], expected);

    sh("sw ip link set p4r1 down");
    expect_pairs(
        r#"unifabric_rdma_latency_us{state="failed", error_msg=~".* port down"} == 0"#,
        &["n3r1 n4r1", "n4r1 n3r1", "n3r0 n4r1"],
    );
    let working: Vec<_> = all.iter().copied().filter(|pair| !pair.contains("n4r1")).collect();
    expect_pairs(r#"unifabric_rdma_latency_us{state="success"}"#, &working);
    wait_for(
        "the finding",
        || query(r#"railsight_finding_info{kind="nic_down", node="node-4", nic="rxe_n4r1"}"#).len(),
        |&count| count == 1,
    );
}
