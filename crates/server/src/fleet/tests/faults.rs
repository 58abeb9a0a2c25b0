//! From bad probes to findings.

use super::*;

#[test]
fn a_noisy_healthy_fabric_raises_nothing_in_an_hour() {
    let mut cluster = Cluster::settled(12);
    cluster.inject(|_| true, Effect::loss(0.0001));
    cluster.run(3600);
    assert_eq!(cluster.ever(), [""; 0]);
}

#[test]
fn each_fault_of_a_nic_gives_one_finding_wherever_the_nic_is() {
    let faults = [
        ("nic_slow", Effect::delay(25)),
        ("nic_lossy", Effect::loss(0.05)),
        ("nic_lossy", Effect::loss(0.3)),
        ("nic_down", Effect::CUT),
    ];
    for (hosts, victim) in
        [(3, "h1"), (4, "h2"), (4, "h4"), (20, "h1"), (20, "h8"), (20, "h9"), (20, "h20")]
    {
        for (kind, effect) in faults {
            let mut cluster = Cluster::settled(hosts);
            cluster.inject(touches(victim, 1), effect);
            cluster.expect(&[&format!("{kind} {victim} eth1")]);
        }
    }
}

#[test]
fn a_finding_names_the_switch_port_and_keeps_victims_out_of_its_subject() {
    let mut cluster = Cluster::settled(4);
    cluster.inject(touches("h2", 0), Effect::delay(5000));
    cluster.run(10);
    let diagnosis = cluster.fleet.findings().remove(0).diagnosis;
    let subject = serde_json::json!({
        "type": "nic", "node": "h2", "nic": "mlx5_0", "interface": "eth0", "address": "10.0.0.2",
        "switch": "leaf0-0", "port": "swp2",
    });
    assert_eq!(serde_json::to_value(&diagnosis.subject).unwrap(), subject);
    assert!(diagnosis.action.contains("leaf0-0 port swp2"), "{}", diagnosis.action);
    assert!(diagnosis.evidence.iter().any(|evidence| evidence.text.contains("h3 eth0")));
}

#[test]
fn a_nic_that_was_slow_from_the_start_is_found_by_its_peers() {
    let mut cluster = Cluster::new(4);
    cluster.inject(touches("h1", 0), Effect::delay(40));
    cluster.expect(&["nic_slow h1 eth0"]);
}

#[test]
fn neighbouring_faults_are_told_apart() {
    let mut cluster = Cluster::settled(8);
    cluster.inject(touches("h2", 0), Effect::delay(40));
    cluster.inject(touches("h3", 0), Effect::delay(40));
    cluster.inject(touches("h3", 1), Effect::loss(0.1));
    cluster.expect(&["nic_lossy h3 eth1", "nic_slow h2 eth0", "nic_slow h3 eth0"]);
}

#[test]
fn a_nic_that_gets_worse_keeps_its_finding() {
    let mut cluster = Cluster::settled(4);
    cluster.inject(touches("h2", 0), Effect::loss(0.1));
    cluster.run(15);
    cluster.set_link("h2", 0, false);
    cluster.run(5);
    assert_eq!(cluster.ever(), ["nic_down h2 eth0"]);
}

#[test]
fn with_two_hosts_both_ends_are_named() {
    let mut cluster = Cluster::settled(2);
    cluster.inject(
        |path| touches("h2", 0)(path) && path.kind == PathKind::SameLeafSameRail,
        Effect::delay(40),
    );
    cluster.expect(&["path_slow h1 eth0, h2 eth0"]);
}

#[test]
fn a_fault_beyond_the_leaves_blames_no_nic() {
    let on_rail_0 =
        |path: &Path| path.source.nic.as_str() == "mlx5_0" && path.target.nic.as_str() == "mlx5_0";
    let mut cluster = Cluster::settled(32);
    cluster.inject(
        move |path| on_rail_0(path) && path.kind == PathKind::CrossGroupSameRail,
        Effect::delay(40),
    );
    cluster.expect(&["path_slow 10.0.0.0/24"]);

    let mut cluster = Cluster::settled(6);
    cluster.inject(on_rail_0, Effect::CUT);
    cluster.expect(&["path_down 10.0.0.0/24"]);
}

#[test]
fn a_busy_host_is_not_a_slow_nic_where_the_kernel_does_the_work() {
    let mut cluster = Cluster::new(4);
    let ports = cluster.agents.values_mut().flat_map(|agent| &mut agent.inventory.nics);
    ports.for_each(|nic| nic.rdma.as_mut().unwrap().software = true);
    cluster.run(15);
    cluster.inject(touches("h1", 0), Effect { spared: 0.3, ..Effect::delay(8000) });
    cluster.inject(touches("h3", 1), Effect::delay(5000));
    cluster.expect(&["nic_slow h3 eth1"]);
}

#[test]
fn distance_between_regions_is_not_slowness() {
    let mut cluster = Cluster::new(6);
    for (name, agent) in &mut cluster.agents {
        agent
            .inventory
            .labels
            .insert("region".into(), if name.as_str() == "h6" { "far" } else { "near" }.into());
    }
    cluster.inject(|path| touches("h6", 0)(path) || touches("h6", 1)(path), Effect::delay(80_000));
    cluster.expect(&[]);
}

#[test]
fn rails_that_were_always_apart_raise_nothing_but_rails_that_part_do() {
    let cross_rail = |path: &Path| path.kind == PathKind::SameLeafCrossRail;
    let mut cluster = Cluster::new(4);
    cluster.inject(cross_rail, Effect::CUT);
    cluster.run(60);
    assert_eq!(cluster.fleet.status(cluster.now).fitness, railsight_api::Fitness::Fit);
    cluster.expect(&[]);
    cluster.inject(cross_rail, Effect::CUT);
    cluster.run(20);
    assert!(
        !cluster.open().is_empty()
            && cluster.open().iter().all(|finding| finding.starts_with("path_down"))
    );
}

#[test]
fn a_peer_never_reached_gives_one_set_up_finding() {
    let of_h2 = |path: &Path| touches("h2", 0)(path) || touches("h2", 1)(path);
    for hosts in [2, 3, 12] {
        let mut cluster = Cluster::new(hosts);
        cluster.inject(of_h2, Effect::CUT);
        cluster.run(5);
        assert_eq!(cluster.reason("h2"), "no path from or to it answers: connection timeout");
        cluster.expect(&["peer_unreachable h2"]);
    }

    let mut cluster = Cluster::new(5);
    cluster.inject(touches("h3", 1), Effect::CUT);
    cluster.expect(&["peer_unreachable h3 eth1"]);
}

#[test]
fn a_firewalled_probe_port_is_not_a_cable() {
    let mut cluster = Cluster::settled(5);
    cluster.inject(
        |path| path.target.node.as_str() == "h4",
        Effect { failure: Some(Failure::AgentUnreachable), ..Effect::default() },
    );
    cluster.expect(&["peer_unreachable h4"]);
}

#[test]
fn a_rail_that_was_always_in_two_halves_is_one_set_up_finding() {
    let in_first_half = |id: &NicId| id.node.as_str() < "h3";
    let mut cluster = Cluster::new(4);
    cluster.inject(
        move |path| {
            path.source.nic.as_str() == "mlx5_0"
                && in_first_half(&path.source) != in_first_half(&path.target)
        },
        Effect::CUT,
    );
    cluster.expect(&["peer_unreachable 10.0.0.0/24"]);
}

#[test]
fn a_host_that_cannot_send_is_blamed_and_not_its_targets() {
    let mut cluster = Cluster::settled(5);
    cluster.inject(
        |path| path.source.node.as_str() == "h1",
        Effect { failure: Some(Failure::Other), ..Effect::default() },
    );
    cluster.expect(&["peer_unreachable h1"]);
}

#[test]
fn a_cross_rail_outage_is_not_taken_for_isolation_after_a_restart() {
    let mut cluster = Cluster::settled(4);
    cluster.inject(|path| path.kind == PathKind::SameLeafCrossRail, Effect::CUT);
    cluster.run(120);
    let open = cluster.open();
    cluster.restart_server(Duration::from_secs(1));
    cluster.run(30);
    assert!(!open.is_empty() && cluster.open() == open);
    assert!(
        cluster
            .fleet
            .status(cluster.now)
            .classes
            .iter()
            .all(|class| class.figures.paths_isolated == 0)
    );
}

#[test]
fn heavy_loss_does_not_keep_changing_its_finding() {
    let mut cluster = Cluster::settled(4);
    cluster.inject(touches("h2", 0), Effect::loss(0.8));
    cluster.run(60);
    assert_eq!(cluster.open().len(), 1);
    assert!(cluster.events(EventKind::FindingChanged).len() <= 6);
}

#[test]
fn a_whole_class_that_turns_slow_does_not_become_the_norm_within_hours() {
    let mut cluster = Cluster::settled(3);
    cluster.inject(|_| true, Effect::delay(15));
    cluster.run(3 * 3600);
    assert_eq!(cluster.open(), ["path_slow 10.0.0.0/24", "path_slow 10.1.0.0/24"]);
}
