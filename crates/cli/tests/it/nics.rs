//! Hosts' counters: `inspect` on what their tools print, and a running agent.

use serde_json::{Value, json};

use crate::support::cluster::{Agent, Home, list};
use crate::support::metrics::Page;
use crate::support::netns::Network;
use crate::support::places::corpus;
use crate::support::process::{Daemon, run, sh};
use crate::support::{assert_mentions, wait_for};

fn inspected(script: &str) -> (Option<i32>, Value) {
    let outcome = run(&mut Home::new().script(&format!("{script} | $R inspect --json -")));
    (outcome.code, outcome.json())
}

/// The exit status, then each finding's severity and kind.
fn verdict(text: &str) -> String {
    let (code, report) = inspected(&format!("printf '{text}'"));
    let briefly = |it: &Value| format!(" {} {}", it["severity"], it["kind"]).replace('"', "");
    code.unwrap().to_string() + &list(&report["findings"]).iter().map(briefly).collect::<String>()
}

#[test]
fn a_total_is_a_warning_only_if_the_file_shows_the_fault() {
    let reading = |errors, frames| {
        format!("$ ethtool -S ens1\n rx_crc_errors_phy: {errors}\n rx_packets_phy: {frames}\n")
    };
    assert_eq!(verdict(&reading(0, 9_000_000_000_u64)), "0");
    assert_eq!(verdict(&reading(500, 9_000_000_000)), "0 info crc_errors");
    assert_eq!(verdict(&reading(500, 9000)), "1 warning crc_errors");
    assert_eq!(verdict(&(reading(5, 9000) + &reading(5, 9900))), "0 info crc_errors");
    assert_eq!(verdict(&(reading(5, 9000) + &reading(6, 9900))), "1 warning crc_errors");
}

#[test]
fn settings_get_the_checks_of_the_audit() {
    let pfc = |host, third| {
        format!("{host}: prio-pfc 0:off 1:off 2:off 3:{third} 4:off 5:off 6:off 7:off\n")
    };
    let fleet = |third| {
        format!(
            "$ pdsh -a dcb pfc show dev ens1\n{}{}{}",
            pfc("a", "on"),
            pfc("b", third),
            pfc("c", "on")
        )
    };
    assert_eq!(verdict(&fleet("on")), "0");
    assert_eq!(verdict(&fleet("off")), "1 warning pfc_off");
    let (_, report) = inspected(&format!("printf '{}'", fleet("off")));
    let subject = &report["findings"][0]["subject"];
    assert_eq!(json!([subject["node"], subject["interface"]]), json!(["b", "ens1"]));

    let files = [
        "ports/1/link_layer:InfiniBand",
        "device/current_link_width:8",
        "device/max_link_width:16",
        "device/current_link_speed:32.0 GT/s PCIe",
        "device/max_link_speed:32.0 GT/s PCIe",
    ];
    let tree = files.map(|file| format!("/sys/class/infiniband/mlx5_0/{file}\n")).concat();
    assert_eq!(verdict(&tree), "1 warning pcie_degraded");
}

#[test]
fn the_corpus_reads_as_expected() {
    let Some(corpus) = corpus() else { return };
    for (file, format, pointer, expected) in [
        ("host/ethtool-S-ice-grep-priority.txt", "ethtool", "/summary/counters", json!(32)),
        ("host/ethtool-S-mlx4.txt", "ethtool", "/summary/counters", json!(149)),
        (
            "host/ethtool-S-mlx5-grep-rdma.txt",
            "ethtool",
            "/ports/0/readings/rx_packets",
            json!(439_107_945),
        ),
        ("host/lldpctl-h3c-two-ports.json", "lldpctl", "/ports/1/neighbour/device", json!("leaf1")),
        ("host/mlnx_qos-dscp-pfc3.txt", "mlnx_qos", "/ports/0/settings/pfc", json!([3])),
        ("host/show_gids-ipv4.txt", "show_gids", "/summary/roce_v2_gids", json!(2)),
        ("host/sysfs-h100-9hca.tsv", "sysfs", "/summary/ports", json!(9)),
        ("host/sysfs-hfi1-mlx4-mlx5.tsv", "sysfs", "/summary/ports", json!(4)),
        ("lab/sysfs/rxe-node1.tsv", "sysfs", "/ports/0/readings/sequence_errors", json!(3)),
        ("lab/sysfs/siw-node1.tsv", "sysfs", "/ports/1/nic/technology", json!("iwarp")),
        ("lab/rdma/ibv_devinfo-siw.txt", "ibv_devinfo", "/ports/0/nic/software", json!(true)),
        ("lab/lldp/neighbors-0.json0.json", "lldpctl", "/summary/ports", json!(0)),
    ] {
        let (code, report) = inspected(&format!("cat {:?}", corpus.join(file)));
        let read = (code, report["format"].as_str(), report.pointer(pointer));
        assert_eq!(
            read,
            (Some(0), Some(format), Some(&expected)),
            "{file}: {}",
            report["findings"]
        );
    }
}

#[test]
fn inspect_reads_what_ethtool_prints_here() {
    let network = Network::new(1, 1);
    let script = format!("{} ethtool -S rail0", network.on(1));
    let counters = sh(&script).lines().count() - 1;
    let outcome = run(&mut Home::new().script(&format!("{script} | $R inspect -")));
    assert_mentions(&outcome.stdout, &["ethtool output", &format!("1 port, {counters} counters")]);
}

#[test]
fn an_agent_exports_the_counters_of_its_own_nics_without_a_server() {
    let (network, home) = (Network::new(2, 2), Home::new());
    let on = network.on(1);
    let flags = "--node n1 --transport udp --nics interface=rail1 --listen 127.0.0.1:5027";
    let mut command = home.script(&format!("exec {on} $R agent {flags}"));
    let agent = Daemon::start(command.env("RAILSIGHT_TOKEN", "a-token-that-no-server-will-see"));
    agent.line_after("metrics on ");
    let scrape = || Page(sh(&format!("{on} curl -sS --noproxy '*' 127.0.0.1:5027/metrics")));
    let rail1 = [("node", "n1"), ("interface", "rail1")];
    let sent = || sh(&format!("{on} cat /sys/class/net/rail1/statistics/tx_bytes"));
    let before = scrape().sum("railsight_nic_tx_bytes_total", &rail1);
    sh(&format!("{on} bash -c 'head -c 1400 /dev/zero > /dev/udp/10.88.1.2/9'"));
    let agree = |&(ours, kernels): &(f64, f64)| ours == kernels && ours > before + 1400.0;
    let both =
        || (scrape().sum("railsight_nic_tx_bytes_total", &rail1), sent().trim().parse().unwrap());
    wait_for("the bytes to be counted", both, agree);

    let page = scrape();
    assert_eq!(page.select("railsight_nic_tx_bytes_total", &[]).len(), 1);
    assert_eq!(page.select("railsight_nic_pause_sent_total", &[]).len(), 0);
    let raw = [("source", "ethtool"), ("counter", "peer_ifindex")];
    assert!(page.sum("railsight_nic_raw_total", &raw) > 0.0);
    assert_eq!(page.promtool_remarks(), [""; 0]);
}

#[test]
fn an_agent_reports_its_ports_at_the_servers_interval() {
    let (network, home) = (Network::new(1, 2), Home::new());
    home.write("railsight.toml", "[ethernet]\ninterval = \"1s\"\n");
    let inside = |arguments: &str| home.script(&format!("exec {} $R {arguments}", network.on(1)));
    let server = Daemon::start(&mut inside("server --data data --config railsight.toml"));
    server.line_after("listening on ");
    let _agent =
        Agent::start(&mut inside("agent --node n1 --transport udp --nics interface=rail1"));
    let curl = "curl -sS --noproxy '*' -H \"Authorization: Bearer $(cat data/read-token)\"";
    let script = format!("{} {curl} 127.0.0.1:5028/api/v1/congestion?all=true", network.on(1));
    let answer = || run(&mut home.script(&script)).stdout;
    let told = wait_for("the port to be known", answer, |told| told.contains("rail1"));
    assert!(!told.contains("rail0"), "{told}");
}
