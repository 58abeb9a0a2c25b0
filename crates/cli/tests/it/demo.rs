//! `railsight demo`, as a newcomer meets it.

use std::path::Path;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::cluster::Home;
use crate::support::netns::Network;
use crate::support::process::{Daemon, run, sh};
use crate::support::{assert_mentions, wait_for};

#[test]
fn the_demo_has_a_past_and_faults_says_that_it_is_simulated_and_stays_on_loopback() {
    let (network, home) = (Network::new(1, 1), Home::new());
    let host = network.on(1);
    // Any address has a route, so a packet to any would be counted.
    sh(&format!(
        "{host} ip route add default via 10.88.0.254
         {host} nft 'add table inet t; add chain inet t out {{ type filter hook output priority 0; }}
                     add rule inet t out oif != lo meta l4proto {{ tcp, udp, icmp }} counter'"
    ));
    let on_host = |command: &str| home.script(&format!("exec {host} {command}"));
    let railsight = |arguments: &str| run(&mut on_host(&format!("$R {arguments}")));
    let json = |arguments: &str| -> Value { railsight(&format!("{arguments} --json")).json() };

    let mut demo = Daemon::start(&mut on_host("$R demo --nodes 16"));
    demo.line_after(" place --count");
    let log = demo.log();
    let advice = log.split_once("in another terminal:\n").unwrap().1.lines();
    for command in advice.take_while(|line| !line.is_empty()) {
        let outcome = run(&mut on_host(command));
        assert!(outcome.code < Some(2) && outcome.stdout.starts_with("SIMULATED"), "{outcome:?}");
        let arguments = command.trim().split_once(' ').unwrap().1;
        assert_eq!(json(arguments)["simulated"], true, "{command}");
    }

    let listed = railsight("place --count 1 --nodelist");
    assert!(listed.stdout.starts_with("gpu0") && listed.stderr.contains("SIMULATED"), "{listed:?}");

    let kinds = |state: &str| {
        let all = json("findings --all");
        let findings = all["findings"].as_array().unwrap().iter().filter(|it| it["state"] == state);
        let mut kinds = Vec::from_iter(findings.map(|it| it["kind"].as_str().unwrap().to_owned()));
        kinds.sort();
        kinds.join(" ")
    };
    assert_eq!(kinds("resolved"), "link_down nic_down nic_slow");
    let faults = "large_packets_lost link_lossy nic_slow slow_node slow_receiver symbol_errors";
    assert_eq!(kinds("open"), faults);

    let data = demo.line_after("data     ");
    let data = Path::new(data.split(' ').next().unwrap());
    let token = std::fs::read_to_string(data.join("read-token")).unwrap();
    let get = |route: &str| {
        let header = format!("Authorization: Bearer {}", token.trim());
        sh(&format!("{host} curl -si --noproxy '*' -H '{header}' http://127.0.0.1:5028{route}"))
    };
    let week = get("/api/v1/hosts/gpu001/latency?since=7d");
    assert_mentions(&week, &["railsight-simulated: true", r#"{"simulated":true,"#]);
    let week: Value = serde_json::from_str(week.split_once("\r\n\r\n").unwrap().1).unwrap();
    assert!(week["series"][0]["points"].as_array().unwrap().len() >= 7 * 24);
    let stored = r#"railsight_reports_stored_total{simulated="true"} "#;
    let count = |page: &String| page.split_once(stored)?.1.lines().next()?.parse::<u32>().ok();
    let page = wait_for("live reports", || get("/metrics"), |page| count(page) > Some(16 * 8));
    let mut series = page.lines().filter(|line| line.starts_with("railsight_"));
    assert!(series.all(|line| line.contains(r#"{simulated="true""#)), "{page}");
    assert_eq!(kinds("open"), faults);

    assert_every_view_has_data(json);

    let ping = railsight("ping gpu001");
    assert_eq!(ping.code, Some(2));
    assert_mentions(&ping.stderr, &["no real host may probe it"]);
    let agent = Daemon::start(&mut on_host("$R agent --listen 127.0.0.1:0"));
    agent.line_after("no real host may probe it");

    demo.signal(Signal::SIGINT);
    assert_eq!(demo.exit_code(), Some(0));
    assert!(!data.exists());
    let counted = || sh(&format!("{host} nft list table inet t"));
    assert_mentions(&counted(), &["packets 0 "]);
    sh(&format!("{host} bash -c 'echo > /dev/udp/10.88.0.2/9'"));
    assert_mentions(&counted(), &["packets 1 "]);
}

fn assert_every_view_has_data(json: impl Fn(&str) -> Value) {
    let look_for = |command: &str, phrases: &[&str]| {
        let has_all = |page: &String| phrases.iter().all(|phrase| page.contains(phrase));
        wait_for(&format!("{phrases:?} in {command}"), || json(command).to_string(), has_all);
    };
    look_for("top --by service", &["roce", "nvme-of", "nfs"]);
    look_for("top gpu001 gpu005", &["leaf1-r0", "spine", "leaf2-r0"]);
    look_for("congestion", &["Fed by gpu010", r#""depth":3"#]);
    look_for("matrix", &["hub-relay", r#""fresh""#, r#""stale""#, r#""uncharacterized""#]);
    look_for("subnet list", &["master", "standby"]);
}

#[test]
fn an_absurd_number_of_nodes_is_refused() {
    for nodes in ["0", "1000000000"] {
        let outcome = run(&mut Home::new().railsight(&format!("demo --nodes {nodes}")));
        assert_eq!(outcome.code, Some(2));
        assert_mentions(&outcome.stderr, &["--nodes must be from 4 to 4096"]);
    }
}
