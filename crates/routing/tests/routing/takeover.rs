use railsight_model::Lid;
use railsight_model::ib::{Engine, LidRange, Lmc, NodeId, PortNumber, Table, Tables, Topology};
use railsight_routing::{Options, Router};
use railsight_sim::shapes::{self, Dice};

use crate::judge::Judge;
use crate::subnet::*;

/// Shortest paths, picked at random.
pub(crate) fn foreign_tables(topology: &Topology, seed: u64) -> Tables {
    let (mut tables, mut dice) = (Tables::default(), Dice::new(seed));
    let judge = Judge { topology, tables: &Tables::default() };
    for (to, lids) in topology.addressed() {
        let distances = judge.distances(judge.switch_of(to).unwrap());
        for (&switch, &distance) in &distances {
            let nearer = |far: NodeId| distances.get(&far).is_some_and(|&d| d < distance);
            let cables =
                topology[switch].cables().filter(|&(_, far)| far == to || nearer(far.node));
            let ports: Vec<_> = cables.map(|(port, _)| port).collect();
            let port = ports.get(dice.below(ports.len().max(1))).unwrap_or(&PortNumber::MANAGEMENT);
            tables.of_mut(switch).grow_to(topology.top_lid());
            tables.of_mut(switch).set(lids.base(), *port);
        }
    }
    tables
}

#[test]
fn sound_tables_are_kept_and_those_with_a_credit_loop_are_replaced() {
    let mut loops = 0;
    for seed in 0..48 {
        let topology = any_fabric(seed);
        let mut subnet =
            Subnet::taken_over(topology.clone(), foreign_tables(&topology, seed), Engine::Auto);
        let looped = subnet.judge().has_credit_loop();
        let update = subnet.update();
        assert_eq!(
            (writes(&update) > 0, !(update.warnings.is_empty() && update.notes.is_empty())),
            (looped, looped),
            "seed {seed}"
        );
        loops += usize::from(looped);
    }
    assert!((10..38).contains(&loops), "{loops}");
}

#[test]
fn minhop_keeps_even_a_credit_loop() {
    let ring = addressed(shapes::ring(7, 1));
    let update =
        Subnet::taken_over(ring.clone(), foreign_tables(&ring, 0), Engine::Minhop).update();
    assert_eq!((writes(&update), update.warnings.len()), (0, 1));
}

#[test]
fn foreign_routes_stay_through_a_repair_and_come_back_after_it() {
    for seed in 0..12 {
        let topology = if seed % 2 == 0 { tree(8, 32, 2) } else { tree(6, 27, 3) };
        let tables = foreign_tables(&topology, seed);
        let mut subnet = Subnet::taken_over(topology.clone(), tables.clone(), Engine::Auto);
        subnet.update();
        shapes::remove_links(&mut subnet.topology, 2, seed);
        assert_eq!(subnet.valid_routes_moved(), 0, "seed {seed}");
        subnet.topology = topology;
        subnet.update();
        assert!(subnet.tables == tables, "seed {seed}");
    }
}

#[test]
fn repairs_make_no_loop_with_routes_that_keep_to_another_order() {
    let mut disturbed = 0;
    for seed in 0..60 {
        let topology = any_fabric(seed);
        let roots = vec![topology.switches().last().unwrap().1.guid];
        let mut other = Router::new(Options { engine: Engine::Updn, roots });
        other.update(&topology).unwrap();
        let mut subnet = Subnet::taken_over(topology, other.tables().clone(), Engine::Auto);
        assert_eq!(writes(&subnet.update()), 0, "seed {seed}");
        for round in 0..3 {
            shapes::remove_links(&mut subnet.topology, 1, seed + round);
            disturbed += usize::from(subnet.valid_routes_moved() > 0);
        }
    }
    // Valid routes move only where they leave no way to mend the others.
    assert!(disturbed <= 9, "{disturbed} of 180");
}

#[test]
fn wrong_entries_are_mended_and_the_others_kept() {
    for seed in 0..12 {
        let topology = tree(8, 32, 2);
        let (mut tables, mut dice) = (foreign_tables(&topology, seed), Dice::new(seed));
        for (spine, _) in topology.switches().skip(8) {
            for port in [0, 9, 200, 255] {
                tables.of_mut(spine).set(Lid(1 + dice.below(32) as u16), PortNumber(port));
            }
        }
        // A forwarding loop between a leaf and a spine.
        tables.of_mut(named(&topology, "leaf0001")).set(Lid(1), PortNumber(5));
        tables.of_mut(named(&topology, "spine0000")).set(Lid(1), PortNumber(2));
        assert_eq!(Subnet::taken_over(topology, tables, Engine::Auto).valid_routes_moved(), 0);
    }
}

#[test]
fn unknown_blocks_are_written_even_when_empty() {
    let mut subnet = Subnet::routed(tree(4, 8, 2), Engine::Auto);
    let host = port(&subnet.topology, "host00003", 1);
    subnet.topology[host].lids = LidRange::new(Lid(130), Lmc::ZERO);
    let writes = subnet.update().waves.concat();
    let empty = writes.iter().filter(|write| write.block == 1 && write.ports == Table::EMPTY_BLOCK);
    assert_eq!(empty.count(), subnet.topology.switches().count());
}
