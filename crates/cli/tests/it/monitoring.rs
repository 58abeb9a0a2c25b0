//! The rules and dashboards of `deploy/`, in Debian's Prometheus, which scrapes the demo.

mod dashboards;
mod prometheus;
mod rules;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::{Value, json};

use self::prometheus::Prometheus;
use crate::matrix::sample;
use crate::support::cluster::{Home, address_in, list};
use crate::support::ibsim::{Ibsim, wait_for_up};
use crate::support::metrics::Page;
use crate::support::process::Daemon;
use crate::support::{http, wait_for};

const HOSTS: usize = 16;
/// The one in `demo.yml`.
const TOKEN: &str = "demo";

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap()
}

#[test]
fn the_demos_faults_raise_their_alerts_and_every_query_finds_data() {
    let home = Home::new();
    let arguments = format!("demo --nodes {HOSTS} --listen 127.0.0.1:0 --agent-listen 127.0.0.1:0");
    let demo = Daemon::start(home.railsight(&arguments).env("RAILSIGHT_TOKEN", TOKEN));
    // The demo's managers are in its switches, and export nothing.
    let subnet = Ibsim::fat_tree("--radix 8 --hosts 16");
    let manager = subnet.sm("host00000", "--listen 127.0.0.1:0");
    wait_for_up(&manager, 1);
    let [server, agents] = ["  server  ", "  agents  "].map(|it| address_in(&demo.line_after(it)));
    let sm = address_in(&manager.line_after("metrics on "));

    let settings = read("deploy/prometheus/demo.yml")
        .replace("15s", "2s")
        .replace("127.0.0.1:5028", &server)
        .replace("127.0.0.1:5027", &agents);
    let sm_job = format!("  - {{job_name: railsight-sm, static_configs: [{{targets: [{sm:?}]}}]}}");
    home.write("rules.yml", read("deploy/prometheus/rules.yml"));
    let prometheus = Prometheus::start(&home, &(settings + &sm_job));
    wait_for("every target", || prometheus.now("up == 1").len(), |&up| up == HOSTS + 2);

    the_alerts_are_the_findings(&prometheus, &server);
    an_agents_page_is_sound_and_marked(&agents);

    // What the demo lacks: streams, and a switch that queues, drops and sees errors.
    let stream = sample("gpu001", "gpu002", 40.0, json!({"collective": "rdma_write"}));
    post(&server, "bench/samples", &stream);
    let began = Instant::now();
    let look = || {
        post(&server, "telemetry", &troubled_switch(began.elapsed().as_millis() as u64));
        [rules::without_data(&prometheus), dashboards::without_data(&prometheus)].concat()
    };
    wait_for("every query to find data", look, Vec::is_empty);
}

fn the_alerts_are_the_findings(prometheus: &Prometheus, server: &str) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let look = || {
        let findings = http::get(server, "/api/v1/findings", Some(TOKEN));
        let findings: Value = serde_json::from_str(&findings).unwrap();
        let alarms = list(&findings["findings"]).iter().filter(|it| it["severity"] != "info");
        // The manager has no standby. Nothing else that is not a finding may raise an alert.
        let mut expected = Vec::from_iter(alarms.map(|it| text(&it["id"])));
        expected.push("RailsightSmAlone".into());
        let alerts = list(&prometheus.get("alerts", &[])["alerts"]).to_vec();
        let name = |it: &Value| text(it["labels"].get("id").unwrap_or(&it["labels"]["alertname"]));
        let mut raised = Vec::from_iter(alerts.iter().map(name));
        expected.sort();
        raised.sort();
        // A finding whose severity has just changed has an alert of each.
        raised.dedup();
        (expected, raised, alerts)
    };
    let (.., alerts) = wait_for("the alerts", look, |(expected, raised, _)| expected == raised);

    for (name, kind, subject) in [
        ("RailsightPathsLossy", "link_lossy", " ↔ "),
        ("RailsightPathsFailed", "large_packets_lost", " ↔ "),
        ("RailsightPathsSlow", "nic_slow", "gpu007 "),
        ("RailsightCongestion", "slow_receiver", "gpu006 "),
        ("RailsightLinkErrors", "symbol_errors", "] ↔ "),
        ("RailsightBandwidthRegression", "slow_node", "gpu012"),
    ] {
        let is_it = |alert: &Value| {
            let labels = ["alertname", "kind", "simulated"].map(|it| text(&alert["labels"][it]));
            labels == [name, kind, "true"]
                && text(&alert["annotations"]["summary"]).contains(subject)
        };
        assert!(alerts.iter().any(is_it), "no {name} for {kind} in {alerts:#?}");
    }
}

fn an_agents_page_is_sound_and_marked(agents: &str) {
    let look = || Page(http::get(agents, "/gpu007/metrics", None));
    let medians =
        |page: &Page| page.select("railsight_path_round_trip_seconds", &[("statistic", "p50")]);
    // The planted 120 µs, on the paths of one NIC.
    let slow_nics = || {
        let slow = medians(&look()).into_iter().filter(|it| it.value > 100e-6);
        BTreeSet::from_iter(slow.map(|it| it.labels["source_nic"].clone()))
    };
    wait_for("the slow NIC", slow_nics, |nics| nics.len() == 1);
    let page = look();
    let mut series = page.0.lines().filter(|line| !line.starts_with('#'));
    assert!(series.all(|line| line.contains(r#"{simulated="true","#)), "{}", page.0);
    assert_eq!(
        page.promtool_remarks(),
        ["unifabric_rdma_latency_us metric names should not contain abbreviated units"]
    );
    assert_eq!(http::request(agents, "GET /nobody/metrics", None, b"").unwrap().0, 404);
}

#[track_caller]
fn post(server: &str, route: &str, body: &Value) {
    let (route, body) = (format!("POST /api/v1/{route}"), body.to_string());
    let (status, answer) = http::request(server, &route, Some(TOKEN), body.as_bytes()).unwrap();
    assert!(status < 300, "{answer}");
}

fn troubled_switch(total: u64) -> Value {
    json!({"device": {"switch": "border1"}, "ports": [{
        "name": "swp1", "is_up": true, "rate_gbit_per_s": 400,
        "neighbour": {"device": "border2", "port": "swp1"},
        "readings": {
            "tx_drops/3": total, "rx_drops/3": total, "crc_errors": total, "queue_bytes/3": 100_000,
        },
    }]})
}
