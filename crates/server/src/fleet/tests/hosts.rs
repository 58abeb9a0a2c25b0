//! Findings from what hosts say of themselves.

use super::*;

fn planned(cluster: &Cluster) -> Vec<Path> {
    cluster.fleet.measurements.tracks().iter().map(|track| track.path.clone()).collect()
}

#[test]
fn a_downed_port_gives_one_finding_and_leaves_the_plan_alone() {
    let mut cluster = Cluster::settled(10);
    let plan = planned(&cluster);
    cluster.set_link("h3", 1, false);
    cluster.expect_until(&["nic_down h3 eth1"], |cluster| {
        assert_eq!(planned(cluster), plan);
        assert!(cluster.fleet.findings()[0].diagnosis.action.contains("leaf0-1 port swp3"));
        cluster.set_link("h3", 1, true);
    });
    assert_eq!(cluster.events(EventKind::LinkDown), ["h3 eth1 went down"]);
    assert_eq!(cluster.events(EventKind::LinkUp), ["h3 eth1 came up"]);
}

#[test]
fn a_device_that_vanishes_is_down() {
    let mut cluster = Cluster::settled(4);
    let nic = cluster.agent("h2").inventory.nics.pop().unwrap();
    cluster.expect_until(&["nic_down h2 eth1"], |cluster| {
        cluster.agent("h2").inventory.nics.push(nic)
    });
}

#[test]
fn a_port_that_nobody_plugged_in_matters_only_where_others_use_theirs() {
    let unplug = |cluster: &mut Cluster, host: &str| {
        cluster.set_link(host, 1, false);
        cluster.nic(host, 1).addresses.clear();
    };
    let mut cluster = Cluster::new(3);
    ["h1", "h2", "h3"].into_iter().for_each(|host| unplug(&mut cluster, host));
    cluster.expect(&[]);

    let mut cluster = Cluster::new(3);
    unplug(&mut cluster, "h2");
    cluster.expect_until(&["nic_down h2 eth1"], |cluster| cluster.set_link("h2", 1, true));
}

#[test]
fn one_bounce_is_an_event_and_three_are_flapping() {
    let mut cluster = Cluster::settled(4);
    for expected in [&[][..], &[], &["nic_flapping h1 eth0"]] {
        cluster.set_link("h1", 0, false);
        cluster.run(1);
        cluster.set_link("h1", 0, true);
        cluster.run(9);
        assert_eq!(cluster.ever(), expected);
    }
    cluster.run(30);
    assert_eq!(cluster.open(), [""; 0]);
}

#[test]
fn flaps_from_before_the_agent_started_do_not_count() {
    let mut cluster = Cluster::settled(4);
    cluster.agent("h1").boot += 1;
    cluster.nic("h1", 0).link_downs = 7;
    cluster.expect(&[]);
}

#[test]
fn a_dead_agent_is_not_a_network_fault() {
    let mut cluster = Cluster::settled(4);
    cluster.agent("h3").running = false;
    cluster.expect_until(&["agent_silent h3"], |cluster| {
        assert_eq!(cluster.reason("h3"), "its agent was last heard 1m ago");
        cluster.agent("h3").running = true;
    });
}

#[test]
fn a_quick_restart_of_an_agent_raises_nothing() {
    let mut cluster = Cluster::settled(4);
    for pause in 1..9 {
        cluster.agent("h3").running = false;
        cluster.run(pause);
        let agent = cluster.agent("h3");
        (agent.running, agent.boot, agent.sequence) = (true, agent.boot + 1, 0);
        cluster.run(6);
    }
    assert_eq!(cluster.ever(), [""; 0]);
}

#[test]
fn silence_does_not_clear_a_bad_nic() {
    let mut cluster = Cluster::settled(4);
    cluster.inject(touches("h3", 0), Effect::delay(40));
    cluster.run(10);
    cluster.agent("h3").running = false;
    cluster.run(60);
    assert_eq!(cluster.open(), ["agent_silent h3", "nic_slow h3 eth0"]);
}

#[test]
fn swapped_cables_give_one_finding_although_probes_fail_too() {
    let swap = |cluster: &mut Cluster| {
        let [first, second] = &mut cluster.agent("h2").inventory.nics[..] else { unreachable!() };
        std::mem::swap(&mut first.neighbours, &mut second.neighbours);
    };
    let mut cluster = Cluster::new(4);
    swap(&mut cluster);
    cluster.inject(|path| touches("h2", 0)(path) || touches("h2", 1)(path), Effect::CUT);
    cluster.expect_until(&["host_miscabled h2"], |cluster| {
        swap(cluster);
        cluster.faults.clear();
    });
}

#[test]
fn a_cable_to_another_groups_leaf_is_miscabling_but_missing_lldp_is_not() {
    let mut cluster = Cluster::new(16);
    cluster.nic("h5", 0).neighbours.clear();
    cluster.nic("h3", 1).neighbours[0].switch = Some("leaf9-1".into());
    cluster.expect_until(&["host_miscabled h3 eth1"], |cluster| {
        assert_eq!(
            cluster.fleet.findings()[0].diagnosis.action,
            "Move the cable of eth1 from leaf9-1 to leaf0-1."
        );
        cluster.set_link("h3", 1, true);
    });
}

#[test]
fn status_says_why_a_host_has_no_measurements() {
    assert_eq!(
        Cluster::settled(1).reason("h1"),
        "it is the only host, so it can only probe itself"
    );

    let mut cluster = Cluster::new(6);
    cluster.agent("h1").inventory.nics.iter_mut().for_each(|nic| nic.network = None);
    cluster.agent("h2").inventory.nics.iter_mut().for_each(|nic| nic.rdma = None);
    cluster.agent("h3").inventory = Inventory {
        problems: vec![Problem::new("no permission", "Get it.")],
        ..Inventory::default()
    };
    (0..2).for_each(|rail| cluster.set_link("h4", rail, false));
    cluster.run(15);
    assert!(cluster.reason("h1").starts_with("none of its NICs is to be probed"));
    assert!(cluster.reason("h2").starts_with("no other host has a UDP NIC"));
    assert_eq!(cluster.reason("h3"), "no permission. Get it.");
    assert_eq!(cluster.reason("h4"), "none of its NICs is up");
    assert!(cluster.open().contains(&"agent_setup h3".into()));
}

#[test]
fn a_nic_that_loses_its_address_is_down_although_its_filter_lets_go_of_it() {
    let mut cluster = Cluster::settled(4);
    let nic = cluster.nic("h2", 1);
    (nic.addresses, nic.network) = (Vec::new(), None);
    cluster.expect_until(&["nic_down h2 eth1"], |cluster| cluster.set_link("h2", 1, true));
}

#[test]
fn a_plain_interface_that_vanishes_is_down_until_the_agent_is_told_otherwise() {
    let mut cluster = Cluster::new(3);
    cluster
        .agents
        .values_mut()
        .flat_map(|agent| &mut agent.inventory.nics)
        .for_each(|nic| nic.rdma = None);
    cluster.run(15);
    cluster.agent("h2").inventory.nics.pop();
    cluster.expect_until(&["nic_down h2 eth1"], |cluster| cluster.agent("h2").boot += 1);
}

#[test]
fn link_losses_during_a_long_absence_of_the_server_are_not_flapping() {
    let mut cluster = Cluster::settled(3);
    cluster.nic("h1", 0).link_downs += 3;
    cluster.restart_server(Duration::from_secs(86_400));
    cluster.expect(&[]);
}
