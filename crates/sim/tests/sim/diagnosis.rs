//! Each fault is planted in a running fabric, and a scan must lead to its finding and no other.

use railsight_analysis::ib::diagnose;
use railsight_model::FindingKind::{self, *};
use railsight_model::ib::{Counter, Key, LinkRate, LinkSpeed, LinkWidth, Lmc, SmState};
use railsight_sim::shapes::{self, FatTree};
use railsight_subnet::manager::Brief;
use railsight_subnet::scan::{self, Scanner};

use crate::scan::{ALL, KEY};
use crate::support::{Lab, Sm, seconds, small_tree, three_levels, with_priority};

/// It sweeps on traps only, so that a fault without one stays as it is planted.
fn master(lab: &Lab, mut brief: Brief) -> Sm<'_> {
    brief.settings.sweep_interval = None;
    lab.bring_up(lab.host(0), brief)
}

/// `between` runs between two readings of the counters. That there is no standby does not count.
#[track_caller]
fn assert_found(lab: &Lab, key: Key, between: impl FnOnce(), kinds: &[FindingKind], text: &str) {
    let mut port = lab.attach(lab.host(0));
    let mut scanner = Scanner::discover(&mut port, key).unwrap();
    let mut snapshot = scanner.snapshot(ALL).unwrap();
    between();
    lab.run_for(seconds(1));
    snapshot.sweeps.push(scanner.sweep_counters().unwrap());
    let mut found = diagnose(&snapshot);
    found.retain(|it| it.kind != NoStandbySm);
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.kind)), kinds, "{found:#?}");
    assert!(format!("{found:?}").contains(text), "no `{text}` in {found:#?}");
}

#[track_caller]
fn assert_finds(lab: &Lab, kinds: &[FindingKind], text: &str) {
    assert_found(lab, Key::NONE, || {}, kinds, text);
}

#[test]
fn a_healthy_fabric_with_a_standby_has_no_finding_at_all() {
    for (plan, lmc) in [(small_tree(), 2), (three_levels(), 0), (shapes::ring(6, 2), 1)] {
        let lab = Lab::new(plan);
        let mut brief = with_priority(9);
        brief.settings.lmc = Lmc::new(lmc).unwrap();
        let _master = master(&lab, brief);
        let standby = lab.start(lab.host(5), with_priority(3));
        standby.wait_for_state(SmState::Standby);
        let snapshot = scan::scan(&mut lab.attach(lab.host(2)), Key::NONE, ALL).unwrap();
        assert_eq!(diagnose(&snapshot), []);
    }
}

#[test]
fn a_protected_fabric_is_healthy_with_its_key() {
    let lab = Lab::new(small_tree());
    let mut brief = Brief::default();
    (brief.settings.m_key, brief.settings.m_key_protection_level) = (KEY, 2);
    let _master = master(&lab, brief);
    assert_found(&lab, KEY, || {}, &[], "");
}

#[test]
fn a_node_that_wants_a_key_is_not_dead() {
    for (name, number) in [("host00009", 1), ("leaf0002", 0), ("spine0001", 0)] {
        let lab = Lab::new(small_tree());
        let _master = master(&lab, Brief::default());
        lab.change_faults(|faults| faults.suppress_traps = true);
        lab.lock(lab.port(name, number), KEY);
        assert_finds(&lab, &[AccessDenied], "is alive");
        assert_found(&lab, KEY, || {}, &[], "");
    }
}

#[test]
fn each_silent_switch_is_a_finding_unless_parallel_cables_leave_a_doubt() {
    let single_cables = || shapes::fat_tree(FatTree { radix: 8, hosts: 32, levels: 2, rails: 1 });
    for (plan, names, findings) in [
        (single_cables(), &["leaf0002", "leaf0005"][..], 2),
        (single_cables(), &["spine0001", "spine0002"], 2),
        (three_levels(), &["spine0004"], 1),
        (small_tree(), &["leaf0002"], 1),
        (small_tree(), &["leaf0002", "leaf0003"], 1),
    ] {
        let lab = Lab::new(plan);
        let _master = master(&lab, Brief::default());
        names.iter().for_each(|name| lab.set_deaf(lab.node(name), true));
        assert_finds(&lab, &vec![NodeUnresponsive; findings], "Nothing answers");
    }
}

#[test]
fn a_link_or_a_host_that_the_manager_has_not_noticed_is_not_active() {
    for (name, number) in [("leaf0001", 6), ("host00005", 1)] {
        let lab = Lab::new(small_tree());
        let _master = master(&lab, Brief::default());
        lab.change_faults(|faults| faults.suppress_traps = true);
        let port = lab.port(name, number);
        if lab.plan[port.node].is_switch() {
            lab.unlink(port);
            lab.relink(port);
        } else {
            lab.power_cycle(port.node);
        }
        assert_finds(&lab, &[LinkNotActive], &format!("{name}[{number}]"));
    }
}

#[test]
fn a_link_below_what_its_ends_support_is_degraded() {
    let lab = Lab::new(small_tree());
    let _master = master(&lab, Brief::default());
    lab.set_rate(lab.host(5), LinkRate { width: LinkWidth::X4, speed: LinkSpeed::Edr });
    assert_finds(&lab, &[LinkDegraded], "host00005[1] runs at 4xEDR instead of 4xHDR");
}

#[test]
fn two_hosts_of_one_name_are_noted() {
    let lab = Lab::new(small_tree());
    lab.describe(lab.host(5).node, "host00009");
    let _master = master(&lab, Brief::default());
    assert_finds(&lab, &[DuplicateDescription], "host00009[1] (at leaf0001[2])");
}

#[test]
fn each_counter_that_rises_is_its_finding_and_none_once_it_rests() {
    let lab = Lab::new(small_tree());
    let _master = master(&lab, Brief::default());
    for (counter, value, kind) in [
        (Counter::LinkDowned, 1, LinkErrors),
        (Counter::LinkRecoveries, 3, LinkErrors),
        (Counter::LinkIntegrityErrors, 1, LinkErrors),
        (Counter::BufferOverruns, 1, LinkErrors),
        (Counter::ReceiveErrors, 100, LinkErrors),
        (Counter::TransmitDiscards, 1_000, PacketDiscards),
        (Counter::ReceiveConstraintErrors, 100, PacketDiscards),
        (Counter::TransmitWait, 100_000_000, Congestion),
    ] {
        let rise = || lab.set_counter(lab.port("leaf0001", 2), counter, value);
        assert_found(&lab, Key::NONE, rise, &[kind], "leaf0001[2] ↔ host00005[1]");
    }
    assert_finds(&lab, &[], "");
}
