//! From power-on to `SUBNET UP`.

use railsight_model::ib::{
    Engine, Key, LaneShare, LidRange, Lifetime, Lmc, Mtu, Node, NodeId, NodeKind,
};
use railsight_model::ib::{PortNumber, PortQos, Qos, SmState, Topology, VirtualLane};
use railsight_model::{Guid, Lid, Pkey};
use railsight_sim::shapes;
use railsight_subnet::manager::{Brief, Ending, Mode, Order};
use railsight_wire::mad::{AttributeId, Method, PortState};

use crate::support::{Lab, partitions, seconds, small_tree, three_levels};

const UP: Ending = Ending::Up { problems: 0 };

#[test]
fn trees_rings_and_tangles_come_up_whole() {
    let tangles = (0..8).map(|seed| shapes::irregular(seed, 9, 7, 14));
    for plan in [small_tree(), three_levels(), shapes::ring(7, 2)].into_iter().chain(tangles) {
        let lab = Lab::new(plan);
        assert_eq!(lab.once(lab.host(0), Brief::default()).unwrap(), UP);
        lab.assert_whole();
        lab.assert_ruled_from(lab.host(0));
        assert_eq!(lab.counts().refused, 0);
    }
}

#[test]
fn it_runs_on_a_switch_too() {
    let lab = Lab::new(small_tree());
    assert_eq!(lab.once(lab.port("spine0001", 0), Brief::default()).unwrap(), UP);
    lab.assert_whole();
}

fn adapter(guid: u64, ports: u8, plan: &mut Topology) -> NodeId {
    let id = plan.add(Node::new(Guid(guid), NodeKind::Adapter, ports));
    (1..=ports).for_each(|n| plan[id.port(PortNumber(n))].guid = Some(Guid(guid + u64::from(n))));
    id
}

#[test]
fn two_adapters_need_no_switch() {
    let mut plan = Topology::default();
    let [a, b] = [0x10, 0x20].map(|guid| adapter(guid, 2, &mut plan).port(PortNumber(2)));
    plan.connect(a, b);
    let lab = Lab::new(plan);
    assert_eq!(lab.once(a, Brief::default()).unwrap(), UP);
    lab.assert_whole();
}

#[test]
fn both_ports_of_our_own_adapter_are_set_up() {
    let mut plan = small_tree();
    let dual = adapter(0x10, 2, &mut plan);
    for (number, host) in [(1, 3), (2, 9)] {
        let leaf = plan[NodeId(host).port(PortNumber(1))].peer().unwrap();
        plan.connect(dual.port(PortNumber(number)), leaf);
    }
    let lab = Lab::new(plan);
    assert_eq!(lab.once(dual.port(PortNumber(2)), Brief::default()).unwrap(), UP);
    lab.assert_whole();
}

#[test]
fn no_switch_is_sent_more_than_it_can_hold() {
    let lab = Lab::new(three_levels());
    let manager = lab.start(lab.host(0), Brief::default());
    // Until then, nobody knows that several cables lead to the same switch.
    manager.wait_for_state(SmState::Master);
    lab.reset_counts();
    manager.wait_for_up(1);
    assert_eq!(lab.counts().vl15_drops, 0);

    let (lab, mut greedy) = (Lab::new(three_levels()), Brief::default());
    greedy.settings.smps_per_node = 5;
    let manager = lab.start(lab.host(0), greedy);
    manager.wait_for_state(SmState::Master);
    lab.reset_counts();
    manager.wait_for_up(1);
    assert_ne!(lab.counts().vl15_drops, 0);
}

#[test]
fn lost_repeated_and_reordered_mads_only_take_time() {
    for seed in 0..12 {
        let lab = Lab::seeded(three_levels(), seed);
        lab.change_faults(|faults| {
            (faults.loss, faults.duplication, faults.reordering) = (0.08, 0.05, 0.3)
        });
        let manager = lab.bring_up(lab.host(0), Brief::default());
        assert!(manager.status().smp_timeouts_total > 100);
        lab.wait_for("the last node", || manager.status().is_up && manager.status().problems == 0);
        lab.assert_whole();
    }
}

#[test]
fn a_dead_node_is_reported_left_out_and_taken_in_when_it_wakes() {
    let lab = Lab::new(small_tree());
    lab.set_deaf(lab.host(6).node, true);
    let manager = lab.bring_up(lab.host(0), Brief::default());
    manager.assert_told("left out behind leaf0001[3] (directed route 0,1,");
    assert_eq!(manager.status().problems, 1);
    lab.assert_sound(lab.plan.links().count() - 1);
    manager.after(|| lab.set_deaf(lab.host(6).node, false));
    assert_eq!(manager.status().problems, 0);
    lab.assert_whole();
}

#[test]
fn a_duplicate_guid_is_reported_and_the_rest_comes_up() {
    for (copy, original, links) in
        [("host00009", "host00005", 1), ("leaf0003", "leaf0002", 8), ("spine0001", "leaf0002", 8)]
    {
        let lab = Lab::new(small_tree());
        let (mut plan, copy, original) = (lab.plan.clone(), lab.node(copy), lab.node(original));
        plan[copy].guid = plan[original].guid;
        for number in plan[copy].port_numbers() {
            plan[copy.port(number)].guid = plan[original.port(number)].guid;
        }
        let lab = Lab::new(plan);
        let manager = lab.bring_up(lab.host(0), Brief::default());
        manager.assert_told("has a duplicate GUID, 0x0200");
        lab.assert_sound(lab.plan.links().count() - links);
    }
}

#[test]
fn links_get_what_both_ends_can_do_and_switches_their_lifetimes() {
    let lab = Lab::new(small_tree());
    lab.set_mtu_cap(lab.host(2), Mtu::BYTES_2048);
    lab.set_lane_cap(lab.host(2), 2);
    lab.once(lab.host(0), Brief::default()).unwrap();
    let link = |port| {
        let info = lab.port_info(port);
        (
            info.neighbour_mtu(),
            info.operational_vls(),
            info.head_of_queue_lifetime(),
            info.enforces_inbound(),
        )
    };
    assert_eq!(link(lab.port("leaf0000", 3)), (4, 2, Lifetime(16), true));
    assert_eq!(link(lab.port("leaf0000", 5)), (5, 4, Lifetime(18), false));
    assert_eq!(lab.switch_info(lab.node("spine0000")).lifetime(), Lifetime(18));
    assert_eq!(lab.port_info(lab.host(2)).subnet_prefix(), 0xfe80 << 48);
}

pub(crate) fn two_lanes() -> Qos {
    let share = |lane, weight| LaneShare { lane: VirtualLane(lane), weight };
    let port = PortQos {
        max_lanes: 2,
        high_limit: 6,
        high: vec![share(1, 200)],
        low: vec![share(0, 64)],
        sl_to_vl: std::array::from_fn(|level| {
            VirtualLane(if level < 4 { level as u8 } else { 15 })
        }),
    };
    Qos { adapter: port.clone(), switch: port.clone(), switch_port_0: port.clone(), router: port }
}

#[test]
fn qos_reaches_every_table_in_one_smp_where_the_switch_allows() {
    let lab = Lab::new(small_tree());
    lab.plan.switches().for_each(|(switch, node)| {
        lab.change_features(switch, |features| {
            features.optimised_sl_to_vl = node.description.starts_with("spine")
        });
    });
    let mut brief = Brief::default();
    brief.settings.qos = Some(two_lanes());
    assert_eq!(lab.once(lab.host(0), brief).unwrap(), UP);
    for (port, input) in
        [(lab.host(3), 0), (lab.port("leaf0002", 6), 1), (lab.port("spine0001", 2), 7)]
    {
        assert_eq!(
            lab.sl_to_vl(PortNumber(input), port).map(|lane| lane.0)[..6],
            [0, 1, 0, 1, 15, 15]
        );
        assert_eq!(lab.arbitration(port, true)[0], two_lanes().switch.high[0]);
        assert_eq!(
            (lab.port_info(port).vl_high_limit(), lab.port_info(port).operational_vls()),
            (6, 2)
        );
    }
    assert_eq!(lab.counts().of(Method::SET, AttributeId::SL_TO_VL), 16 + 4 * 8 * 9 + 2 * 8);
}

#[test]
fn lmc_gives_aligned_ranges_whose_lids_take_different_paths() {
    let lab = Lab::new(small_tree());
    let mut brief = Brief::default();
    (brief.settings.lmc, brief.settings.engine) = (Lmc::new(2).unwrap(), Engine::Ftree);
    lab.once(lab.host(0), brief).unwrap();
    lab.assert_whole();
    let lids = lab.port_info(lab.host(15)).lids().unwrap();
    let mut uplinks: Vec<_> =
        lids.iter().map(|lid| lab.trace(lab.host(0), lid).unwrap()[1]).collect();
    uplinks.sort_unstable();
    uplinks.dedup();
    assert_eq!(uplinks.len(), 4);
}

#[test]
fn lids_survive_a_power_cut_through_the_book_and_an_absent_port_keeps_its_own() {
    let lab = Lab::new(small_tree());
    let mut brief = Brief::default();
    let range = |lid| LidRange::new(Lid(lid), Lmc::ZERO).unwrap();
    brief
        .lids
        .extend([(lab.plan[lab.host(5)].guid.unwrap(), range(700)), (Guid(0xdead), range(1))]);
    let first = lab.bring_up(lab.host(0), brief);
    let lids = lab.lids();
    assert_eq!(lab.lid(lab.host(5)), Lid(700));
    assert!(!lids.values().any(|&lid| lid == Lid(1)));

    let lab = Lab::new(small_tree());
    lab.once(lab.host(11), Brief { lids: first.lid_book(), ..Brief::default() }).unwrap();
    assert_eq!(lab.lids(), lids);
}

#[test]
fn ports_beyond_the_switches_capacity_are_left_out() {
    let lab = Lab::new(small_tree());
    lab.change_features(lab.node("spine0000"), |features| features.linear_cap = 64);
    let mut brief = Brief::default();
    brief.settings.lmc = Lmc::new(2).unwrap();
    let manager = lab.bring_up(lab.host(0), brief);
    manager.assert_told("gets no LID");
    lab.assert_sound(lab.topology().links().count());
    assert_eq!(manager.status().adapter_ports, 14);
}

#[test]
fn partitions_reach_hosts_and_their_switch_ports_and_are_reloaded_in_place() {
    let lab = Lab::new(small_tree());
    let guid = |host| format!("0x{}", lab.plan[lab.host(host)].guid.unwrap());
    let file = format!("a=0x11: {}=full, {}=limited; b=0x22: {}=full;", guid(1), guid(2), guid(1));
    let manager =
        lab.bring_up(lab.host(0), Brief { partitions: partitions(&file), ..Brief::default() });
    let keys = |port| lab.pkeys(port).into_iter().map(|Pkey(key)| key).collect::<Vec<_>>();
    assert_eq!(keys(lab.host(0)), [0xffff]);
    assert_eq!(keys(lab.host(1)), [0x7fff, 0x8011, 0x8022]);
    assert_eq!(keys(lab.port("leaf0000", 3)), [0x7fff, 0x0011]);

    lab.reset_counts();
    manager.after(|| {
        manager.order(Order::Repartition(partitions(&format!("b=0x22: {}=full;", guid(1)))))
    });
    assert_eq!(keys(lab.host(1)), [0x7fff, 0, 0x8022]);
    assert_eq!(keys(lab.port("leaf0000", 3)), [0x7fff]);
    assert_eq!(lab.counts().total(), 4);
}

#[test]
fn a_table_too_small_keeps_the_default_key_and_is_reported() {
    let lab = Lab::new(small_tree());
    lab.change_features(lab.host(4).node, |features| features.partition_cap = 2);
    let brief = Brief {
        partitions: partitions("a=1: ALL; b=2: ALL; Default=0x7fff: ALL;"),
        ..Brief::default()
    };
    let manager = lab.bring_up(lab.host(0), brief);
    manager.assert_told("the P_Key table of host00004[1] is full, and lacks 1 key");
    assert_eq!(lab.pkeys(lab.host(4)), [Pkey(0x7fff), Pkey(1)]);
}

#[test]
fn an_m_key_locks_out_a_manager_without_it() {
    let lab = Lab::new(small_tree());
    let mut keyed = Brief::default();
    (keyed.settings.m_key, keyed.settings.m_key_protection_level) = (Key(0x5ec2e7), 2);
    assert_eq!(lab.once(lab.host(0), keyed.clone()).unwrap(), UP);
    assert_eq!(lab.port_info(lab.port("leaf0002", 0)).m_key(), Key(0x5ec2e7));

    let error = lab.once(lab.host(7), Brief { force: true, ..Brief::default() }).unwrap_err();
    assert!(error.to_string().contains("M_Key"), "{error}");
    lab.assert_ruled_from(lab.host(0));
    assert_eq!(lab.once(lab.host(7), keyed).unwrap(), UP);
    lab.assert_ruled_from(lab.host(7));
}

#[test]
fn a_stranger_cannot_outlast_the_m_key_lease() {
    let lab = Lab::new(small_tree());
    let mut keyed = Brief::default();
    let settings = &mut keyed.settings;
    (settings.m_key, settings.m_key_protection_level, settings.m_key_lease_period) = (Key(7), 2, 3);
    let manager = lab.bring_up(lab.host(0), keyed);
    for _ in 0..2 {
        assert!(lab.once(lab.host(7), Brief { mode: Mode::DryRun, ..Brief::default() }).is_err());
        lab.run_for(seconds(5));
    }
    manager.assert_told("host00007 was sent an SMP with the wrong M_Key");
}

#[test]
fn a_dry_run_tells_what_it_would_write_and_writes_nothing() {
    let lab = Lab::new(small_tree());
    let ending = lab.once(lab.host(0), Brief { mode: Mode::DryRun, ..Brief::default() }).unwrap();
    let Ending::DryRun { intents, objections } = ending else { panic!("{ending:?}") };
    assert_eq!((lab.counts().sets(), objections.len()), (0, 0));
    assert_eq!(lab.port_info(lab.host(3)).state(), PortState::INITIALIZE);

    lab.once(lab.host(0), Brief::default()).unwrap();
    let told = |node: &str| &intents.iter().find(|intent| intent.node == node).unwrap().change;
    let expected = format!("state Initialize -> Active, LID 0 -> {}, ", lab.lid(lab.host(3)));
    assert!(told("host00003").starts_with(&expected), "{}", told("host00003"));
    assert!(
        told("spine0000").starts_with("1 block of LinearForwardingTable"),
        "{}",
        told("spine0000")
    );
}
