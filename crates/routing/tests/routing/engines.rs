use std::collections::BTreeSet;

use railsight_model::ib::{
    Engine, LidRange, Lmc, Node, NodeId, NodeKind, PortId, PortNumber, Topology,
};
use railsight_model::{Guid, Lid};
use railsight_routing::{MAX_SWITCHES, Options, RouteError, Router};
use railsight_sim::shapes::{self, Dice, FatTree};

use crate::judge::has_cycle;
use crate::subnet::*;

#[test]
fn shifts_never_share_a_link_in_an_intact_tree() {
    for (radix, hosts, levels, rails) in [
        (8, 32, 2, 1),
        (8, 16, 2, 1),
        (12, 30, 2, 1),
        (12, 24, 2, 2),
        (8, 32, 2, 4),
        (6, 54, 3, 1),
        (8, 32, 3, 1),
        (8, 48, 3, 2),
        (8, 64, 3, 4),
        (8, 64, 3, 8),
    ] {
        let shape = FatTree { radix, hosts, levels, rails };
        let subnet = Subnet::routed(addressed(shapes::fat_tree(shape)), Engine::Auto);
        assert_eq!(subnet.engine(), Engine::Ftree, "{shape:?}");
        assert_eq!(
            (subnet.judge().shift_contention(), subnet.judge().detours()),
            (1, 0),
            "{shape:?}"
        );
    }
}

#[test]
fn every_engine_routes_any_damaged_fabric() {
    for seed in 0..90 {
        let mut topology = any_fabric(seed);
        shapes::remove_links(&mut topology, (seed / 6) as usize, seed);
        for &engine in Engine::ALL {
            let subnet = Subnet::routed(topology.clone(), engine);
            let judge = subnet.judge();
            if subnet.engine() == Engine::Minhop {
                assert_eq!(judge.detours(), 0, "seed {seed}");
            } else {
                assert!(!has_cycle(judge.turns(judge.possible_routes())), "seed {seed}");
            }
            assert!(engine == Engine::Minhop || !judge.has_credit_loop(), "seed {seed}");
        }
    }
}

#[test]
fn a_damaged_tree_keeps_shortest_routes_and_an_even_load() {
    for seed in 0..4 {
        let mut topology = tree(16, 128, 2);
        shapes::remove_links(&mut topology, 4, seed);
        let subnet = Subnet::routed(topology, Engine::Auto);
        assert_eq!((subnet.engine(), subnet.judge().detours()), (Engine::Ftree, 0));
        // No table does better than the leaf with the fewest uplinks.
        let uplinks = |(_, node): (_, &Node)| node.cables().filter(|(port, _)| port.0 > 8).count();
        let fewest = subnet.topology.switches().take(16).map(uplinks).min().unwrap() as u32;
        let busiest = subnet.judge().routes_per_link().into_values().max().unwrap();
        assert!(busiest <= 8 * 120 / fewest * 115 / 100, "seed {seed}: {busiest}");
    }
}

#[test]
fn adapters_on_spines_and_stray_cables_leave_a_tree_a_tree() {
    let mut topology = with_spare_ports(&tree(8, 64, 3), 2);
    for switch in ["spine0001", "spine0006", "core0000", "core0003"] {
        let switch = named(&topology, switch);
        add_adapter(&mut topology, switch);
    }
    let choice = Subnet::routed(topology.clone(), Engine::Auto).router.choice().cloned().unwrap();
    assert_eq!(choice.reason, "the subnet is a fat tree with 3 levels and 8 roots");
    for pair in [["leaf0001", "leaf0009"], ["spine0002", "spine0007"]] {
        let [near, far] = pair.map(|name| free_port(&topology, named(&topology, name)));
        topology.connect(near, far);
    }
    assert_eq!(Subnet::routed(topology, Engine::Auto).router.choice(), Some(&choice));
}

#[test]
fn an_empty_leaf_or_pod_is_not_taken_for_a_root() {
    for (levels, hosts, absent, roots) in [(2, 32, 4, 4), (3, 64, 16, 8)] {
        let mut topology = shapes::fat_tree(FatTree { radix: 8, hosts, levels, rails: 1 });
        for host in 0..absent {
            topology.disconnect(port(&topology, &format!("host{host:05}"), 1));
        }
        let subnet = Subnet::routed(addressed(topology), Engine::Auto);
        let reason = &subnet.router.choice().unwrap().reason;
        assert!(reason.ends_with(&format!("{levels} levels and {roots} roots")), "{reason}");
        assert_eq!(subnet.judge().shift_contention(), 1);
    }
}

#[test]
fn leaves_without_a_common_spine_go_round_by_a_third() {
    let mut topology = tree(8, 32, 2);
    for (leaf, uplink) in [("leaf0000", 5), ("leaf0000", 6), ("leaf0001", 7), ("leaf0001", 8)] {
        topology.disconnect(port(&topology, leaf, uplink));
    }
    let subnet = Subnet::routed(topology, Engine::Ftree);
    assert_eq!((subnet.engine(), subnet.judge().detours()), (Engine::Ftree, 0));
}

#[test]
fn given_roots_override_those_that_would_be_found() {
    let topology = tree(8, 32, 2);
    let reason = |roots| {
        let mut router = Router::new(Options { engine: Engine::Ftree, roots });
        router.update(&topology).unwrap();
        router.choice().unwrap().reason.clone()
    };
    let spines = ["spine0000", "spine0001"].map(|name| topology[named(&topology, name)].guid);
    assert!(reason(spines.to_vec()).ends_with("2 roots"));
    assert!(reason(vec![Guid(7)]).ends_with("4 roots"));
}

#[test]
fn a_ring_gets_updn_unless_minhop_is_demanded() {
    let ring = addressed(shapes::ring(6, 2));
    for (engine, why) in
        [(Engine::Auto, "make a credit loop"), (Engine::Ftree, "ftree was asked for")]
    {
        let subnet = Subnet::routed(ring.clone(), engine);
        assert_eq!(subnet.engine(), Engine::Updn);
        assert!(subnet.router.choice().unwrap().reason.contains(why));
    }
    let update = Subnet::new(ring, Engine::Minhop).update();
    assert_eq!(update.warnings[0].matches("leaf000").count(), 6, "{:?}", update.warnings);
}

#[test]
fn the_lids_of_a_port_go_through_different_spines() {
    for engine in [Engine::Ftree, Engine::Updn, Engine::Minhop] {
        let mut topology = shapes::fat_tree(FatTree { radix: 8, hosts: 24, levels: 2, rails: 1 });
        shapes::assign_lids(&mut topology, Lmc::new(2).unwrap());
        let subnet = Subnet::routed(topology, engine);
        let leaf = subnet.tables.of(named(&subnet.topology, "leaf0000"));
        for (host, ..) in subnet.judge().hosts().into_iter().skip(4) {
            let lids = subnet.topology[host].lids.unwrap();
            assert_eq!(lids.iter().map(|lid| leaf.get(lid)).collect::<BTreeSet<_>>().len(), 4);
        }
    }
}

#[test]
fn routes_do_not_depend_on_the_order_of_discovery() {
    for seed in 0..24 {
        let mut topology = any_fabric(seed);
        shapes::remove_links(&mut topology, (seed / 6) as usize, seed);
        let mut order: Vec<_> = topology.nodes().map(|(id, _)| id).collect();
        Dice::new(seed).shuffle(&mut order);
        let entries = |topology| {
            let subnet = Subnet::routed(topology, Engine::Auto);
            let guid = |node: NodeId| subnet.topology[node].guid;
            let routes = subnet.judge().possible_routes().into_iter();
            let entry = |(from, to, lid, _): (_, PortId, _, _)| {
                (guid(from), guid(to.node), subnet.tables.of(from).get(lid))
            };
            routes.map(entry).collect::<BTreeSet<_>>()
        };
        assert_eq!(entries(rebuilt(&topology, &order, 0)), entries(topology), "seed {seed}");
    }
}

#[test]
fn the_smallest_fabrics_are_routed() {
    let mut topology = Topology::default();
    assert_eq!(writes(&Subnet::new(topology.clone(), Engine::Auto).update()), 0);

    let [a, b] = [1, 2].map(|guid| topology.add(Node::new(Guid(guid), NodeKind::Adapter, 2)));
    topology.connect(a.port(PortNumber(1)), b.port(PortNumber(1)));
    assert_eq!(writes(&Subnet::new(addressed(topology.clone()), Engine::Auto).update()), 0);

    // One switch, with a cable to itself, both ports of an adapter, and a gap in the LIDs.
    let switch = topology.add(Node::new(Guid(3), NodeKind::Switch, 8));
    topology.connect(switch.port(PortNumber(7)), switch.port(PortNumber(8)));
    for (number, adapter) in [(1, a), (2, a), (1, b)] {
        topology.connect(adapter.port(PortNumber(number)), free_port(&topology, switch));
    }
    let mut topology = addressed(topology);
    topology[b.port(PortNumber(1))].lids = LidRange::new(Lid(0xbfff), Lmc::ZERO);
    for &engine in Engine::ALL {
        assert_eq!(writes(&Subnet::new(topology.clone(), engine).update()), 768);
    }
}

#[test]
fn parts_that_no_cable_joins_are_each_routed_with_a_warning() {
    let mut topology = addressed(shapes::ring(6, 2));
    for leaf in ["leaf0000", "leaf0003"] {
        topology.disconnect(port(&topology, leaf, 3));
    }
    let update = Subnet::new(topology, Engine::Auto).update();
    assert!(update.warnings[0].contains("in 2 parts"), "{:?}", update.warnings);
}

#[test]
fn a_duplicate_lid_is_refused_and_the_tables_stay() {
    let mut subnet = Subnet::routed(tree(4, 8, 2), Engine::Auto);
    let [first, second] = ["host00000", "host00005"].map(|name| port(&subnet.topology, name, 1));
    let before = subnet.router.tables().clone();
    subnet.topology[second].lids = subnet.topology[first].lids;
    let error = subnet.router.update(&subnet.topology).unwrap_err();
    assert_eq!(error.to_string(), "host00000[1] and host00005[1] both have LID 1");
    assert_eq!(subnet.router.tables(), &before);
}

#[test]
fn too_many_switches_are_refused() {
    let mut topology = Topology::default();
    for guid in 0..=MAX_SWITCHES as u64 {
        topology.add(Node::new(Guid(guid), NodeKind::Switch, 1));
    }
    let error = Router::new(Options::default()).update(&topology).unwrap_err();
    assert_eq!(error, RouteError::TooManySwitches(MAX_SWITCHES + 1));
}
