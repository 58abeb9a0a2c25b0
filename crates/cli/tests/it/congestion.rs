//! The queue model's devices report to the real server, which must name who causes the pauses.

use std::fmt::Debug;
use std::net::UdpSocket;
use std::time::Instant;

use railsight_sim::ethernet::{Fabric, Fault};
use serde_json::{Value, json};

use crate::errors::assert_could_not_run;
use crate::flows::exports::{Packet, Sample, sflow};
use crate::matrix::sample;
use crate::support::cluster::{Cluster, Home, address_in, list};
use crate::support::metrics::Page;
use crate::support::process::Outcome;
use crate::support::{assert_mentions, http, wait_for};

/// The textbook incast, whose clock follows the real one.
struct Stage {
    cluster: Cluster,
    flow_listener: String,
    fabric: Fabric,
    began: Instant,
    datagrams: u32,
}

impl Stage {
    fn new() -> Self {
        let home = Home::new();
        home.write("railsight.toml", "[ethernet]\ninterval = '400ms'");
        let cluster = Cluster::start_in(home, "--config railsight.toml --flow-listen 127.0.0.1:0");
        let flow_listener = address_in(&cluster.server.line_after("NetFlow v9 on "));
        let fabric = Fabric::two_to_one(1);
        Self { cluster, flow_listener, fabric, began: Instant::now(), datagrams: 0 }
    }

    fn post(&self, token: &str, report: &[u8]) -> (u16, String) {
        let token = self.cluster.token(token);
        http::request(&self.cluster.address, "POST /api/v1/telemetry", Some(&token), report)
            .unwrap()
    }

    fn report(&mut self) {
        self.fabric.run(self.began.elapsed().saturating_sub(self.fabric.elapsed()));
        for report in self.fabric.reports() {
            let (status, answer) = self.post("agent-token", &serde_json::to_vec(&report).unwrap());
            assert_eq!(status, 200, "{answer}");
        }
        let samples = self.fabric.flows().into_iter().map(|flow| {
            Sample::of(Packet::udp(&flow.source.to_string(), &flow.destination.to_string()))
                .compact()
        });
        self.datagrams += 1;
        let datagram = sflow("192.0.2.1", self.datagrams, &Vec::from_iter(samples));
        UdpSocket::bind("127.0.0.1:0").unwrap().send_to(&datagram, &self.flow_listener).unwrap();
    }

    /// Reports before each look, since the server forgets a device that has not for three seconds.
    #[track_caller]
    fn play<T: Debug>(
        &mut self,
        what: &str,
        look: impl Fn(&Self) -> T,
        accept: impl Fn(&T) -> bool,
    ) -> T {
        let look = || {
            self.report();
            look(self)
        };
        wait_for(what, look, accept)
    }

    #[track_caller]
    fn play_until(&mut self, route: &str, accept: impl Fn(&Value) -> bool) -> Value {
        self.play(route, |stage| stage.cluster.get(route), accept)
    }

    /// Waits until the command prints all of `phrases`, and says that it has found a problem.
    #[track_caller]
    fn play_until_shown(&mut self, arguments: &str, phrases: &[&str]) {
        let shows = |it: &Outcome| {
            it.code == Some(1) && phrases.iter().all(|phrase| it.stdout.contains(phrase))
        };
        self.play(&format!("{phrases:?}"), |stage| stage.cluster.run(arguments), shows);
    }

    /// Waits until the findings that are no mere advice are of exactly these kinds.
    #[track_caller]
    fn play_until_alarms(&mut self, kinds: &[&str]) -> Vec<Value> {
        let alarms = |findings: &Value| {
            let mut alarms = list(&findings["findings"]).to_vec();
            alarms.retain(|finding| finding["severity"] != "info");
            alarms.sort_by_key(|finding| finding["kind"].to_string());
            alarms
        };
        let is_it = |findings: &Value| alarms(findings).iter().map(|it| &it["kind"]).eq(kinds);
        alarms(&self.play_until("findings", is_it))
    }
}

#[test]
fn an_incast_is_no_alarm_until_ecn_fails_it_and_then_has_one_root() {
    let mut stage = Stage::new();
    let marks = |port: &Value| port["ecn_marks_per_s"].as_f64() > Some(0.0);
    let has_settled = |port: &Value| marks(port) && port["window_s"].as_f64() > Some(0.8);
    let calm = stage.play_until("congestion", |view| list(&view["ports"]).iter().any(has_settled));
    assert_eq!((&calm["hosts"], list(&calm["switches"]).len()), (&json!(3), 5));
    assert_eq!(calm["roots"], json!([]));
    assert_eq!(stage.cluster.findings_ever(), [""; 0]);

    stage.fabric.plant(Fault::EcnTooHigh { switch: "leaf3".into() });
    let [setting, incast] = &stage.play_until_alarms(&["ecn_threshold", "incast"])[..] else {
        unreachable!()
    };
    assert_eq!(setting["subject"]["switch"], "leaf3");
    let root = json!({
        "type": "switch_port", "switch": "leaf3", "port": "Ethernet1/1", "peer": "gpu03", "peer_port": "ens1",
    });
    assert_eq!(incast["subject"], root);

    let phrases = ["Fed by gpu01 (", "Fed by gpu02 (", "leaf3 Ethernet1/2 pauses spine1"];
    stage.play_until_shown("congestion", &phrases);
    let audit = |stage: &Stage| stage.cluster.json("doctor --fleet");
    stage.play("the audit", audit, |audit| audit["findings"][0]["kind"] == "ecn_threshold");

    let labels = [("switch", "leaf3"), ("peer", "spine1"), ("priority", "3")];
    let is_whole = |page: &Page| {
        page.sum("railsight_switch_priority_pause_sent_total", &labels) > 0.0
            && page.sum("railsight_switch_up", &[]) == 5.0
    };
    let page = stage.play("the switches' series", |stage| stage.cluster.page(), is_whole);
    assert_eq!(page.promtool_remarks(), [""; 0]);

    // Hosts become known by their agents, or by a bandwidth sample.
    stage.cluster.add(sample("gpu01", "gpu03", 90.0, Value::Null));
    stage.play_until_shown(
        "explain gpu03",
        &["YES: ", "More is sent to gpu03", "gpu02", "its flows"],
    );

    stage.fabric.mend();
    stage.play_until_alarms(&[]);
}

#[test]
fn a_storm_is_named_on_its_host_and_stays_open_through_a_restart() {
    let mut stage = Stage::new();
    stage.fabric.plant(Fault::Storm { host: "gpu03".into() });
    let storm = stage.play_until_alarms(&["host_storm"]).remove(0);
    assert_eq!(
        (&storm["subject"]["node"], &storm["subject"]["switch"]),
        (&json!("gpu03"), &json!("leaf3"))
    );
    assert_mentions(&stage.cluster.run("status").stdout, &["UNFIT"]);

    stage.cluster.server.kill();
    stage.cluster.start_server_again();
    stage.play_until("congestion", |view| list(&view["roots"]).len() == 1);
    assert_eq!(stage.play_until_alarms(&["host_storm"])[0]["id"], storm["id"]);
}

#[test]
fn reports_are_checked_and_their_text_stays_text() {
    let mut stage = Stage::new();
    let name = "leaf\u{1b}[2J\"\n";
    let report = |ports: usize| {
        let port = json!({"name": name, "readings": {"crc_errors": 1, "from_a_later_release": 2}});
        json!({"device": {"switch": name}, "ports": vec![port; ports]}).to_string().into_bytes()
    };
    assert_eq!(stage.post("read-token", &report(1)).0, 403);
    let (status, refusal) = stage.post("agent-token", &report(3000));
    assert!(status == 400 && refusal.contains("more than 2048 ports"), "{refusal}");
    let look = |stage: &Stage| {
        assert_eq!(stage.post("agent-token", &report(1)).0, 200);
        stage.cluster.get("congestion?all=true")
    };
    stage.play("its port", look, |view| list(&view["ports"]).iter().any(|p| p["port"] == name));
    let show = |stage: &Stage| (look(stage), stage.cluster.run("congestion --all").stdout).1;
    let shown = wait_for("its port in a table", || show(&stage), |it| it.contains("[2J"));
    assert!(!shown.contains('\u{1b}'), "{shown}");
    assert_could_not_run(
        &stage.cluster.run("congestion leaf9"),
        &["no host or switch named leaf9"],
    );
}
