//! Maintenance, retirement, unused ports and silences.

use railsight_api::{HostMode, ModeRequest, SilenceRequest};

use super::*;

fn set_mode(cluster: &mut Cluster, host: &str, mode: HostMode, duration: Option<Period>) {
    let request = ModeRequest { mode, duration, reason: Some("new fan".into()) };
    cluster.commit(cluster.fleet.decide_mode(&node(host), request, cluster.now)).unwrap();
    cluster.review();
}

#[test]
fn maintenance_clears_findings_at_once_and_runs_out() {
    let mut cluster = Cluster::settled(4);
    cluster.set_link("h2", 0, false);
    cluster.run(5);
    set_mode(&mut cluster, "h2", HostMode::Maintenance, Some(Period::from_secs(60)));
    assert_eq!(cluster.open(), [""; 0]);
    assert_eq!(cluster.fleet.paths(Some(&node("h2")), 9, cluster.now).total, 0);
    cluster.run(30);
    assert_eq!(cluster.reason("h2"), "it is in maintenance for another 30s: new fan");
    cluster.run(40);
    assert_eq!(cluster.open(), ["nic_down h2 eth0"]);
}

#[test]
fn a_retired_host_may_stay_silent_across_restarts() {
    let mut cluster = Cluster::settled(4);
    set_mode(&mut cluster, "h4", HostMode::Retired, None);
    cluster.agent("h4").running = false;
    cluster.restart_server(Duration::from_secs(1));
    cluster.expect(&[]);
    assert_eq!(cluster.fleet.status(cluster.now).fitness, railsight_api::Fitness::Fit);
}

#[test]
fn an_unused_port_may_be_down() {
    let mut cluster = Cluster::settled(4);
    cluster.set_link("h2", 1, false);
    for (port, unused, expected) in
        [("eth1", true, &[][..]), ("mlx5_1", false, &["nic_down h2 eth1"])]
    {
        cluster
            .commit(cluster.fleet.decide_port_use(&node("h2"), port, unused, cluster.now))
            .unwrap();
        cluster.run(30);
        assert_eq!(cluster.open(), expected);
    }
    let refusal =
        cluster.fleet.decide_port_use(&node("h2"), "eth7", true, cluster.now).unwrap_err();
    assert_eq!(refusal.to_string(), "h2 has no port `eth7`. It has eth0, eth1");
}

#[test]
fn a_silence_covers_a_recurrence_and_runs_out() {
    let mut cluster = Cluster::settled(4);
    cluster.inject(touches("h1", 0), Effect::delay(40));
    cluster.run(10);
    let request = SilenceRequest { duration: Period::from_secs(100), reason: None };
    cluster.commit(cluster.fleet.decide_silence(FindingId(1), Some(request), cluster.now)).unwrap();
    assert_eq!(cluster.open(), [""; 0]);

    let fault = cluster.faults.pop().unwrap();
    cluster.run(20);
    cluster.faults.push(fault);
    cluster.run(20);
    assert_eq!(cluster.fleet.finding(FindingId(2)).unwrap().state, FindingState::Silenced);
    cluster.run(61);
    assert_eq!(cluster.open(), ["nic_slow h1 eth0"]);
}

#[test]
fn reseating_a_cable_during_maintenance_is_not_flapping() {
    let mut cluster = Cluster::settled(4);
    set_mode(&mut cluster, "h1", HostMode::Maintenance, None);
    cluster.nic("h1", 0).link_downs += 3;
    cluster.run(2);
    set_mode(&mut cluster, "h1", HostMode::Active, None);
    cluster.expect(&[]);
}
