//! Servers and agents that die and come back.

use nix::sys::signal::Signal;

use crate::support::cluster::{Agent, Cluster};
use crate::support::{assert_mentions, wait_for};

const ACKNOWLEDGED: &str = "railsight_agent_acknowledged_sequence";

/// Kills the server, and then `victim`, whose node is `node`. Shared with the RDMA lab.
pub(crate) fn survive_kills(
    cluster: &mut Cluster,
    node: &str,
    victim: &mut Agent,
    start_again: impl Fn(&Cluster) -> Agent,
) {
    let whole_up_to = |run: &[u64], least: f64| {
        run.len() as f64 >= least && run.iter().copied().eq(1..=run.len() as u64)
    };

    cluster.server.kill();
    let before = victim.metrics();
    let (acknowledged, sent) =
        (before.sum(ACKNOWLEDGED, &[]), before.sum("railsight_probes_sent_total", &[]));
    assert!(acknowledged > 0.0);
    let buffered = victim.wait_for_sum("railsight_agent_buffered_reports", &[], 4.0);
    assert!(victim.metrics().sum("railsight_probes_sent_total", &[]) > sent);
    assert_eq!(victim.metrics().sum("railsight_agent_server_up", &[]), 0.0);
    assert_mentions(&victim.process.log(), &["cannot reach the server", "keeps its plan"]);

    cluster.start_server_again();
    let acknowledged = victim.wait_for_sum(ACKNOWLEDGED, &[], acknowledged + buffered);
    victim.process.kill();
    let runs = cluster.stored_sequences(node);
    assert!(runs.len() == 1 && whole_up_to(&runs[0], acknowledged), "{runs:?}");

    cluster.wait_for_findings(&[&format!("agent_silent {node}")]);
    *victim = start_again(cluster);
    cluster.wait_for_findings(&[]);
    // An agent's first request has no report yet.
    let runs =
        wait_for("its new reports", || cluster.stored_sequences(node), |runs| runs.len() > 1);
    assert!(
        runs.len() == 2 && whole_up_to(&runs[0], acknowledged) && whole_up_to(&runs[1], 1.0),
        "{runs:?}"
    );
}

#[test]
fn a_killed_server_and_a_killed_agent_lose_nothing_acknowledged() {
    let mut cluster = Cluster::start("");
    let mut agents = cluster.udp_agents(3);
    survive_kills(&mut cluster, "n2", &mut agents[1], |cluster| cluster.agent("n2", ""));
    cluster.wait_until_measured(3);
    assert_eq!(cluster.findings_ever(), ["agent_silent n2"]);
    assert_mentions(
        &cluster.run("events").stdout,
        &["n2 joined", "server_started", "n2's agent restarted", "finding_resolved"],
    );
}

#[test]
fn what_operators_said_survives_a_kill() {
    let home = crate::support::cluster::Home::new();
    home.write("railsight.toml", "[findings]\nsilent_after = \"4s\"");
    let mut cluster = Cluster::start_in(home, "--config railsight.toml");
    let mut agents = cluster.udp_agents(4);
    agents[3].process.kill();
    cluster.wait_for_findings(&["agent_silent n4"]);
    let findings = cluster.run("findings");
    assert_eq!((findings.code, cluster.run("status").code), (Some(1), Some(1)));
    assert_mentions(
        &findings.stdout,
        &["F1  WARNING  n4's agent has stopped reporting", "What to do:"],
    );

    for command in [
        "silence F1 --for 2h",
        "host maintenance n3 --reason \"$(printf 'fan\\033[2J')\"",
        "port unused n2 lo",
    ] {
        assert_eq!(cluster.run(command).code, Some(0), "{command}");
    }
    cluster.server.kill();
    cluster.start_server_again();
    let (findings, status) = (cluster.run("findings"), cluster.run("status"));
    assert_eq!(
        (findings.code, findings.stdout.as_str()),
        (Some(0), "No open findings.\n\n1 silenced; --all shows them.\n")
    );
    assert_mentions(
        &status.stdout,
        &[
            r"n3 is not measured: it is in maintenance: fan\u{1b}[2J",
            "n2 is not measured: none of its NICs",
        ],
    );
    assert!(!cluster.run("events").stdout.contains('\x1b'));
    wait_for(
        "the series of paths that left the plan to go",
        || agents[0].metrics().select("railsight_path_info", &[("target_node", "n3")]),
        Vec::is_empty,
    );

    assert_eq!(
        (cluster.run("unsilence F1").code, cluster.run("findings").code),
        (Some(0), Some(1))
    );
    for command in ["host retire n4", "host resume n3", "port used n2 lo"] {
        assert_eq!(cluster.run(command).code, Some(0), "{command}");
    }
    cluster.wait_until_measured(3);
    wait_for("a fit fabric", || cluster.get("status"), |status| status["fitness"] == "fit");
}

#[test]
fn stopping_is_clean_and_hands_in_the_last_report() {
    let mut cluster = Cluster::start("--interval 50ms");
    let mut agents = cluster.udp_agents(2);
    let sent = agents[0].metrics().sum("railsight_probes_sent_total", &[("target_node", "n2")]);
    for process in [&mut agents[0].process, &mut cluster.server] {
        process.signal(Signal::SIGTERM);
        assert_eq!(process.exit_code(), Some(0));
    }
    assert!(!cluster.home.path().join("data/railsight.db-wal").exists());

    cluster.start_server_again();
    let reports: railsight_api::ReportList =
        serde_json::from_value(cluster.get("hosts/n1/reports")).unwrap();
    let stored: u64 = reports
        .reports
        .iter()
        .flat_map(|report| &report.results)
        .map(|result| result.answered() + u64::from(result.lost))
        .sum();
    assert!(stored as f64 >= sent, "{stored} stored, {sent} sent");
}

#[test]
fn agents_register_again_with_a_server_that_lost_its_database() {
    let mut cluster = Cluster::start("");
    let _agents = cluster.udp_agents(2);
    cluster.server.kill();
    crate::support::process::sh(&format!(
        "rm {}/data/railsight.db*",
        cluster.home.path().display()
    ));
    cluster.start_server_again();
    cluster.wait_until_measured(2);
    assert_eq!(cluster.findings_ever(), [""; 0]);
}

#[test]
fn an_agent_that_keeps_stalling_is_not_a_lossy_cable() {
    let cluster = Cluster::start("");
    let agents = cluster.udp_agents(4);
    let lost_to_n2 =
        || agents[0].metrics().sum("railsight_probes_lost_total", &[("target_node", "n2")]);
    let answered = || {
        agents[0]
            .metrics()
            .sum("railsight_probe_round_trip_seconds_count", &[("target_node", "n2")])
    };
    for _ in 0..5 {
        let lost = lost_to_n2();
        agents[1].process.signal(Signal::SIGSTOP);
        wait_for("a loss", lost_to_n2, |&now| now > lost);
        agents[1].process.signal(Signal::SIGCONT);
        let before = answered();
        wait_for("two answered rounds", answered, |&now| now >= before + 10.0);
    }
    assert_eq!(cluster.findings_ever(), [""; 0]);
}

#[test]
fn two_agents_with_one_name_are_a_finding() {
    let cluster = Cluster::start("");
    let agents = cluster.udp_agents(2);
    let _namesake = cluster.agent("n1", "");
    cluster.wait_for_findings(&["agent_setup n1"]);
    assert_mentions(
        &cluster.run("findings").stdout,
        &["a second agent has the same name", "--node"],
    );
    agents[0].process.line_after("another agent is now reporting as n1");
}
