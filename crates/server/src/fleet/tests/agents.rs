//! The exchange with agents, and restarts of the server.

use super::*;

fn reports_of<'a>(cluster: &'a Cluster, host: &str) -> Vec<&'a railsight_api::StoredReport> {
    let of_host = cluster.stored.iter().filter_map(|change| match change {
        Change::Report(report) if report.node.as_str() == host => Some(report),
        _ => None,
    });
    of_host.collect()
}

#[test]
fn a_repeated_request_stores_nothing_twice() {
    let mut cluster = Cluster::settled(2);
    let request = cluster.request(&node("h1"));
    cluster.sync(request.clone()).unwrap();
    cluster.restart_server(Duration::ZERO);
    cluster.sync(request).unwrap();
    let sequences: Vec<_> =
        reports_of(&cluster, "h1").iter().map(|report| report.sequence).collect();
    assert_eq!(sequences, Vec::from_iter(1..=16));
    assert_eq!(cluster.fleet.answer_sync(&node("h1"), BootId(1), None).acknowledged, 16);
}

#[test]
fn a_late_report_is_dated_by_its_age_and_a_gap_is_noted() {
    let mut cluster = Cluster::settled(2);
    cluster.agent("h1").sequence += 3;
    let request = SyncRequest { uptime_ms: 90_000, ..cluster.request(&node("h1")) };
    cluster.sync(request).unwrap();
    assert_eq!(
        reports_of(&cluster, "h1").last().unwrap().measured_at,
        cluster.now - Duration::from_secs(90)
    );
    assert_eq!(
        cluster.events(EventKind::ReportsDropped),
        ["h1 dropped 3 reports that overflowed its buffer"]
    );
}

#[test]
fn an_unknown_run_is_asked_for_its_inventory_and_nothing_is_acknowledged() {
    let mut cluster = Cluster::new(1);
    let request = SyncRequest { inventory: None, ..cluster.request(&node("h1")) };
    cluster.sync(request).unwrap();
    let answer = cluster.fleet.answer_sync(&node("h1"), BootId(1), None);
    assert!(answer.needs_inventory && answer.acknowledged == 0 && cluster.stored.is_empty());
}

#[test]
fn an_agent_cannot_report_on_the_paths_of_another() {
    let mut cluster = Cluster::settled(3);
    cluster.inject(|_| true, Effect::CUT);
    let stolen = cluster.request(&node("h2")).reports.remove(0).results;
    let mut request = cluster.request(&node("h1"));
    request.reports[0].results = stolen;
    cluster.sync(request).unwrap();
    assert!(cluster.fleet.measurements.tracks().iter().all(|track| track.lost() == 0));
}

#[test]
fn of_two_agents_with_one_name_the_older_is_refused() {
    let mut cluster = Cluster::settled(2);
    let older = cluster.request(&node("h1"));
    cluster.agent("h1").boot += 1;
    cluster.run(1);
    assert!(matches!(cluster.sync(older), Err(Refusal::Conflict(why)) if why.contains("--node")));
}

#[test]
fn a_replacement_inherits_no_missing_nic() {
    let mut cluster = Cluster::settled(4);
    let agent = cluster.agent("h1");
    (agent.boot, agent.inventory.machine_id) = (2, Some("new".into()));
    agent.inventory.nics.pop();
    cluster.expect(&[]);
    assert_eq!(cluster.events(EventKind::HostReplaced), ["h1 is now another machine"]);
}

#[test]
fn an_unchanged_assignment_is_not_sent_again_even_by_a_restarted_server() {
    let mut cluster = Cluster::settled(4);
    cluster.commit(Ok(cluster.fleet.opening_changes(cluster.now))).unwrap();
    let held = cluster.agent("h1").assignment.clone().unwrap().version;
    cluster.restart_server(Duration::from_secs(5));
    assert_eq!(cluster.fleet.answer_sync(&node("h1"), BootId(1), Some(&held)).assignment, None);
    assert!(cluster.fleet.answer_sync(&node("h1"), BootId(1), Some("other")).assignment.is_some());
}

#[test]
fn a_restarted_server_keeps_its_findings_and_blames_nobody_for_its_absence() {
    let mut cluster = Cluster::settled(5);
    cluster.inject(touches("h2", 0), Effect::loss(0.05));
    cluster.agent("h5").running = false;
    cluster.run(30);
    cluster.restart_server(Duration::from_secs(600));
    cluster.review();
    cluster.expect_until(&["agent_silent h5", "nic_lossy h2 eth0"], |cluster| {
        cluster.faults.clear();
        cluster.agent("h5").running = true;
    });
}

#[test]
fn a_paused_server_blames_nobody() {
    let mut cluster = Cluster::settled(3);
    cluster.now += Duration::from_secs(3600);
    cluster.review();
    cluster.expect(&[]);
}

/// The file stands for agents in the field, and so never changes.
#[test]
fn an_agent_of_the_first_protocol_is_understood() {
    let mut cluster = Cluster::new(0);
    cluster.sync(serde_json::from_str(include_str!("sync-protocol-1.json")).unwrap()).unwrap();
    cluster.review();
    let answer = cluster.fleet.answer_sync(&node("gpu017"), BootId(0xb007), None);
    assert_eq!(answer.acknowledged, 2);
    assert_eq!(answer.assignment.unwrap().paths[0].path.route.transport, Transport::RoceV2);
    assert_eq!(reports_of(&cluster, "gpu017")[0].results[0].answered(), 4);
}
