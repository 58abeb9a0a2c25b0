//! The read-only scan.

use std::collections::BTreeSet;
use std::time::Duration;

use railsight_model::ib::{Counter, DeadEndCause, Key, LinkRate, LinkSpeed, LinkWidth, PortId};
use railsight_model::ib::{Priority, SmState, Snapshot, Stage, Topology};
use railsight_model::{Guid, Lid, Pkey};
use railsight_sim::ib::Performance;
use railsight_subnet::manager::Brief;
use railsight_subnet::scan::{self, Failure, Scanner, Wants};
use railsight_wire::mad::Method;

use crate::support::{Lab, partitions, seconds, small_tree, three_levels, with_priority};

pub(crate) const KEY: Key = Key(0x5ec2e7);
pub(crate) const ALL: Wants = Wants {
    managers: true,
    pkeys: true,
    tables: true,
    counter_sweeps: 1,
    interval: Duration::ZERO,
};

/// Set up by a manager that has ended since.
pub(crate) fn running(plan: Topology) -> Lab {
    let lab = Lab::new(plan);
    lab.once(lab.host(0), Brief::default()).unwrap();
    lab.reset_counts();
    lab
}

pub(crate) fn scan(lab: &Lab, key: Key, wants: Wants) -> Snapshot {
    scan::scan(&mut lab.attach(lab.host(0)), key, wants).unwrap()
}

/// The id that a scan has given to `port` of the plan.
pub(crate) fn seen(lab: &Lab, snapshot: &Snapshot, port: PortId) -> PortId {
    snapshot.topology.find(lab.plan[port.node].guid).unwrap().port(port.number)
}

fn cables(topology: &Topology) -> BTreeSet<[(Guid, u8, Option<Lid>); 2]> {
    let end = |port: PortId| {
        let lid = topology[topology.end_port(port)].lids.map(|lids| lids.base());
        (topology[port.node].guid, port.number.0, lid)
    };
    topology.links().flat_map(|(a, b)| [[end(a), end(b)], [end(b), end(a)]]).collect()
}

fn causes(snapshot: &Snapshot) -> Vec<DeadEndCause> {
    snapshot.dead_ends.iter().map(|end| end.cause).collect()
}

#[test]
fn it_reads_cables_tables_keys_and_counters_and_writes_nothing() {
    let lab = Lab::new(three_levels());
    let partitions = partitions("Default=0x7fff: ALL=full; jobs=0x12: ALL_CAS=full;");
    lab.once(lab.host(0), Brief { partitions, ..Brief::default() }).unwrap();
    lab.reset_counts();
    let snapshot = scan(&lab, Key::NONE, ALL);

    assert_eq!(cables(&snapshot.topology), cables(&lab.topology()));
    let (found, held) = (snapshot.tables.as_ref().unwrap(), lab.tables());
    for (id, switch) in lab.plan.switches() {
        let found = found.of(snapshot.topology.find(switch.guid).unwrap());
        assert_eq!(found.entries()[1..], held.of(id).entries()[1..]);
    }
    let status = &snapshot.ports[&seen(&lab, &snapshot, lab.host(9))];
    assert_eq!(status.pkeys, Some(vec![Pkey(0xffff), Pkey(0x8012)]));
    assert_eq!(
        (status.stage, status.master_lid),
        (Some(Stage::Active), Some(lab.lid(lab.host(0))))
    );
    assert_eq!(snapshot.sweeps[0].len(), 2 * lab.plan.links().count());
    assert_eq!((snapshot.dead_ends, snapshot.managers), (vec![], Some(vec![])));
    let counts = lab.counts();
    assert_eq!(counts.sets(), 0);
    assert_eq!(counts.performance.into_keys().collect::<Vec<_>>(), [Method::GET]);
}

#[test]
fn a_subnet_without_a_manager_shows_its_cables_and_no_counters() {
    let lab = Lab::new(small_tree());
    let snapshot = scan(&lab, Key::NONE, ALL);
    assert_eq!(
        cables(&snapshot.topology),
        cables(&lab.plan).into_iter().map(unaddressed).collect()
    );
    assert_eq!(snapshot.ports[&snapshot.origin.unwrap()].stage, Some(Stage::Initialize));
    assert!(snapshot.sweeps[0].is_empty() && lab.counts().performance.is_empty());

    fn unaddressed(ends: [(Guid, u8, Option<Lid>); 2]) -> [(Guid, u8, Option<Lid>); 2] {
        ends.map(|(guid, number, _)| (guid, number, None))
    }
}

#[test]
fn a_slow_link_shows_its_rate_and_what_its_ends_could_do() {
    let lab = running(small_tree());
    let rate = LinkRate { width: LinkWidth::X1, speed: LinkSpeed::Fdr };
    lab.set_rate(lab.host(5), rate);
    let snapshot = scan(&lab, Key::NONE, Wants::default());
    let port = seen(&lab, &snapshot, lab.host(5));
    for end in [port, snapshot.topology[port].peer().unwrap()] {
        let supported = snapshot.ports[&end].supported.unwrap();
        assert_eq!((snapshot.topology[end].rate, supported.speed), (Some(rate), LinkSpeed::Hdr));
        assert!(supported.widths.into_iter().flatten().eq([LinkWidth::X1, LinkWidth::X4]));
    }
}

#[test]
fn managers_are_found_on_our_own_port_and_inside_switches_and_notice_nothing() {
    let lab = Lab::new(small_tree());
    let (own, embedded) = (lab.host(0), lab.port("spine0001", 0));
    let master = lab.bring_up(own, with_priority(9));
    let standby = lab.start(embedded, with_priority(3));
    standby.wait_for_state(SmState::Standby);
    lab.run_for(seconds(30));
    let logs = (master.log(), standby.log());

    let snapshot = scan(&lab, Key::NONE, ALL);
    let found = snapshot.managers.iter().flatten().map(|manager| (manager.port, manager.standing));
    let expected = [(own, SmState::Master, 9), (embedded, SmState::Standby, 3)]
        .map(|(port, state, n)| (seen(&lab, &snapshot, port), Some(state).zip(Priority::new(n))));
    assert_eq!(found.collect::<Vec<_>>(), expected);
    lab.run_for(seconds(30));
    assert_eq!((master.log(), standby.log()), logs);
}

#[test]
fn counters_come_in_the_widest_form_that_each_agent_offers() {
    const LARGE: u64 = 1 << 40;
    let lab = running(small_tree());
    let counters = [Counter::SymbolErrors, Counter::TransmitData, Counter::TransmitWait];
    let (whole, stuck) = ((Some(LARGE), false), |bits: u32| (Some((1 << bits) - 1), true));
    let cases = [
        (lab.host(3), Performance::Basic, [stuck(16), stuck(32), (None, false)]),
        (lab.host(4), Performance::ExtendedTraffic, [stuck(16), whole, stuck(32)]),
        (lab.port("spine0000", 3), Performance::Extended, [whole; 3]),
    ];
    for (port, kind, _) in cases {
        lab.change_features(port.node, |features| features.performance = kind);
        counters.iter().for_each(|&counter| lab.set_counter(port, counter, LARGE));
    }
    let snapshot = scan(&lab, Key::NONE, ALL);
    for (port, kind, expected) in cases {
        let (_, read) = snapshot.sweeps[0][&seen(&lab, &snapshot, port)];
        assert_eq!(counters.map(|c| (read.get(c), read.is_saturated(c))), expected, "{kind:?}");
        assert_eq!(read.get(Counter::LinkDowned), Some(0));
    }
}

#[test]
fn a_later_sweep_takes_one_mad_for_each_port_and_no_smp() {
    let lab = running(small_tree());
    let mut port = lab.attach(lab.host(0));
    let mut scanner = Scanner::discover(&mut port, Key::NONE).unwrap();
    let snapshot = scanner.snapshot(ALL).unwrap();
    lab.set_counter(lab.host(7), Counter::ReceiveErrors, 5);
    lab.reset_counts();
    let sweep = scanner.sweep_counters().unwrap();
    assert_eq!(sweep[&seen(&lab, &snapshot, lab.host(7))].1.get(Counter::ReceiveErrors), Some(5));
    let counts = lab.counts();
    assert_eq!((counts.total(), counts.performance[&Method::GET]), (0, sweep.len() as u64));
}

#[test]
fn silent_agents_are_absent_and_delay_no_other() {
    let lab = running(small_tree());
    for node in [lab.host(1).node, lab.node("leaf0000")] {
        lab.change_features(node, |features| features.performance = Performance::Silent);
    }
    let wants = Wants { counter_sweeps: 2, interval: seconds(5), ..Wants::default() };
    let snapshot = scan(&lab, Key::NONE, wants);
    let first = snapshot.sweeps[0].values().map(|&(time, _)| time).min().unwrap();
    for (sweep, start) in snapshot.sweeps.iter().zip([first, first + seconds(5)]) {
        assert_eq!(sweep.len(), 2 * lab.plan.links().count() - 1 - 8);
        assert!(sweep.values().all(|(time, _)| time.abs_diff(start) < Duration::from_millis(10)));
    }
}

#[test]
fn lost_and_repeated_datagrams_change_nothing() {
    let lab = running(three_levels());
    lab.change_faults(|faults| (faults.loss, faults.duplication) = (0.02, 0.05));
    let snapshot = scan(&lab, Key::NONE, ALL);
    assert_eq!(cables(&snapshot.topology), cables(&lab.topology()));
    assert_eq!(snapshot.sweeps[0].len(), 2 * lab.plan.links().count());
}

#[test]
fn a_node_that_denies_access_is_told_from_one_that_has_hung() {
    for (name, number, cables) in [("host00009", 1, 1), ("leaf0002", 0, 4), ("spine0001", 0, 8)] {
        let (locked, hung) = (running(small_tree()), running(small_tree()));
        let port = locked.port(name, number);
        locked.lock(port, KEY);
        hung.set_deaf(port.node, true);
        let causes = |lab, key| causes(&scan(lab, key, Wants::default()));
        assert_eq!(causes(&locked, Key::NONE), vec![DeadEndCause::Denied; cables], "{name}");
        assert_eq!(causes(&hung, Key::NONE), vec![DeadEndCause::Silent; cables], "{name}");
        assert_eq!(causes(&locked, KEY), [], "{name}");
    }
}

#[test]
fn a_protected_subnet_is_read_with_its_key_and_refused_without() {
    let lab = Lab::new(small_tree());
    let mut brief = Brief::default();
    (brief.settings.m_key, brief.settings.m_key_protection_level) = (KEY, 2);
    lab.once(lab.host(0), brief).unwrap();
    assert_eq!(cables(&scan(&lab, KEY, ALL).topology), cables(&lab.topology()));
    let without = scan::scan(&mut lab.attach(lab.host(0)), Key::NONE, ALL);
    assert!(matches!(without, Err(Failure::OwnNodeSilent)));
}
