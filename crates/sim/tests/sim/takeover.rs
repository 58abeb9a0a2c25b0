//! Starting on a subnet that is running already.

use railsight_model::ib::{Engine, Key, Lmc, NodeId, PortNumber, SmState};
use railsight_model::{Lid, Pkey};
use railsight_subnet::manager::{Brief, Ending, Failure, Mode};
use railsight_wire::mad::{AttributeId, Method};

use crate::bring_up::two_lanes;
use crate::support::{Lab, partitions, seconds, small_tree, three_levels, with_priority};

fn changed(change: impl FnOnce(&mut Brief)) -> Brief {
    let mut brief = Brief::default();
    change(&mut brief);
    brief
}

#[test]
fn a_healthy_subnet_is_told_only_who_its_master_is() {
    let lab = Lab::new(three_levels());
    let earlier = changed(|brief| {
        (brief.settings.engine, brief.settings.lmc) = (Engine::Minhop, Lmc::new(1).unwrap())
    });
    lab.once(lab.host(20), earlier).unwrap();
    let (before, tables) = (lab.topology(), lab.tables());
    lab.reset_counts();
    lab.once(lab.host(0), Brief::default()).unwrap();
    assert!(lab.topology() == before && lab.tables() == tables);
    lab.assert_ruled_from(lab.host(0));
    let counts = lab.counts();
    assert_eq!(counts.sets(), counts.of(Method::SET, AttributeId::PORT_INFO));
    assert_eq!(counts.sets(), lab.lids().len() as u64);
    assert!((0..36).all(|host| counts.reregistrations[&lab.host(host)] == 1));
}

#[test]
fn reroute_replaces_valid_routes_by_the_engines_own() {
    let fresh = Lab::new(three_levels());
    fresh.once(fresh.host(0), Brief::default()).unwrap();
    let lab = Lab::new(three_levels());
    lab.once(lab.host(0), changed(|brief| brief.settings.engine = Engine::Minhop)).unwrap();
    assert!(lab.tables() != fresh.tables());
    lab.once(lab.host(0), changed(|brief| brief.reroute = true)).unwrap();
    assert!(lab.tables() == fresh.tables());
}

#[track_caller]
fn assert_refused(lab: &Lab, brief: Brief, reason: &str) {
    lab.reset_counts();
    let dry_run = lab.once(lab.host(5), Brief { mode: Mode::DryRun, ..brief.clone() }).unwrap();
    let Err(Failure::Refused(objections)) = lab.once(lab.host(5), brief) else {
        panic!("not refused")
    };
    assert!(objections.len() == 1 && objections[0].contains(reason), "{objections:?}");
    assert!(matches!(dry_run, Ending::DryRun { objections: told, .. } if told == objections));
    assert_eq!(lab.counts().sets(), 0);
}

#[test]
fn a_takeover_that_would_change_what_jobs_rely_on_needs_force() {
    let cases = [
        (
            changed(|brief| brief.partitions = partitions("Default=0x7fff: ALL=full; a=5: ALL;")),
            "P_Key tables",
        ),
        (changed(|brief| brief.settings.subnet_prefix = 0xfec0 << 48), "subnet prefix"),
        (changed(|brief| brief.settings.qos = Some(two_lanes())), "QoS"),
        (changed(|brief| brief.settings.m_key = Key(77)), "M_Key"),
    ];
    for (site, reason) in cases {
        let lab = Lab::new(small_tree());
        lab.once(lab.host(0), site.clone()).unwrap();
        assert_refused(&lab, Brief::default(), reason);
        assert_eq!(lab.once(lab.host(5), site).unwrap(), Ending::Up { problems: 0 });

        lab.once(lab.host(6), changed(|brief| brief.force = true)).unwrap();
        lab.assert_ruled_from(lab.host(6));
        let info = lab.port_info(lab.host(9));
        assert_eq!((info.subnet_prefix(), info.m_key()), (0xfe80 << 48, Key::NONE));
        assert_eq!(lab.pkeys(lab.host(9)), [Pkey(0xffff)]);
        assert_ne!(lab.sl_to_vl(PortNumber(2), lab.port("leaf0001", 6))[9].0, 15);
    }
}

#[test]
fn another_lmc_would_renumber_running_hosts() {
    let lab = Lab::new(small_tree());
    lab.once(lab.host(0), Brief::default()).unwrap();
    assert_refused(
        &lab,
        changed(|brief| brief.settings.lmc = Lmc::new(2).unwrap()),
        "LIDs of 16 ports",
    );
}

#[test]
fn of_two_hosts_with_one_guid_the_running_one_stays_wherever_we_start() {
    let mut plan = small_tree();
    let [running, twin] = [1, 14].map(|host| NodeId(host).port(PortNumber(1)));
    (plan[twin.node].guid, plan[twin].guid) = (plan[running.node].guid, plan[running].guid);
    let lab = Lab::new(plan);
    for start in [0, 15] {
        assert_eq!(
            lab.once(lab.host(start), Brief::default()).unwrap(),
            Ending::Up { problems: 1 }
        );
        assert_eq!((lab.lid(running), lab.lid(twin)), (Lid(2), Lid(0)));
    }
}

#[test]
fn a_running_host_that_does_not_answer_keeps_its_lid_to_itself() {
    let lab = Lab::new(small_tree());
    lab.unlink(lab.host(14));
    lab.once(lab.host(0), Brief::default()).unwrap();
    lab.set_deaf(lab.host(1).node, true);
    lab.relink(lab.host(14));
    lab.once(lab.host(0), Brief::default()).unwrap();
    assert_eq!((lab.lid(lab.host(1)), lab.lid(lab.host(14))), (Lid(2), Lid(22)));
}

#[test]
fn a_manager_on_our_own_port_is_seen() {
    let lab = Lab::new(small_tree());
    let _master = lab.bring_up(lab.host(0), Brief::default());
    let dry_run = lab.once(lab.host(0), changed(|brief| brief.mode = Mode::DryRun)).unwrap();
    let Ending::DryRun { objections, .. } = dry_run else { panic!("{dry_run:?}") };
    assert!(objections[0].contains("(master) is running on this port"), "{objections:?}");
}

#[test]
fn adaptive_routing_and_sharp_are_not_given_up_unasked() {
    let lab = Lab::new(small_tree());
    lab.once(lab.host(0), Brief::default()).unwrap();
    lab.change_features(lab.node("leaf0002"), |features| features.adaptive_routing = Some(true));
    assert_refused(&lab, Brief::default(), "adaptive routing, which is on in leaf0002");
    lab.change_features(lab.node("leaf0002"), |features| features.adaptive_routing = Some(false));
    lab.describe(lab.host(15).node, "Mellanox Technologies Aggregation Node");
    assert_refused(&lab, Brief::default(), "SHARP");
}

#[test]
fn a_standby_is_refused_at_start_up_and_not_when_it_is_needed() {
    let lab = Lab::new(small_tree());
    let site = Brief { partitions: partitions("a=5: ALL=full, SELF=limited;"), ..with_priority(9) };
    let master = lab.bring_up(lab.host(0), site.clone());
    assert!(matches!(lab.start(lab.host(5), with_priority(3)).ending(), Err(Failure::Refused(_))));

    let standby = lab.start(lab.host(5), Brief { partitions: site.partitions, ..with_priority(3) });
    standby.wait_for_state(SmState::Standby);
    standby.after(|| master.process().kill());
    assert_eq!(lab.pkeys(lab.host(5)), [Pkey(0xffff), Pkey(5)]);
    assert_eq!(lab.pkeys(lab.host(0)), [Pkey(0x7fff), Pkey(0x8005)]);
}

#[test]
fn without_a_priority_it_leaves_another_master_alone_even_with_the_lower_guid() {
    let lab = Lab::new(small_tree());
    let master = lab.bring_up(lab.host(9), with_priority(0));
    assert!(matches!(lab.once(lab.host(1), Brief::default()), Ok(Ending::LeftToAnother(_))));
    let bystander = lab.start(lab.host(0), Brief::default());
    lab.run_for(seconds(60));
    assert_eq!(master.status().state, Some(SmState::Master));
    master.process().kill();
    lab.run_for(seconds(60));
    assert_eq!(bystander.status().state, Some(SmState::NotActive));
    lab.assert_ruled_from(lab.host(9));
}
