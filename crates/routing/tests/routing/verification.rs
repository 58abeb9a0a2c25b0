use std::collections::BTreeMap;

use railsight_model::Lid;
use railsight_model::ib::{Engine, PortNumber};
use railsight_routing::{Fault, verify};
use railsight_sim::shapes::{self, Dice};

use crate::judge::{End, Judge, has_cycle};
use crate::subnet::*;
use crate::takeover::foreign_tables;

#[test]
fn it_agrees_with_the_judge_on_spoilt_tables() {
    for seed in 0..48 {
        let mut topology = any_fabric(seed);
        let (mut tables, mut dice) = (foreign_tables(&topology, seed), Dice::new(seed));
        for (switch, _) in topology.switches().take(seed as usize % 5) {
            tables.of_mut(switch).set(Lid(dice.below(14) as u16), PortNumber(dice.below(9) as u8));
        }
        shapes::remove_links(&mut topology, dice.below(3), seed);
        let (found, judge) =
            (verify(&topology, &tables).unwrap(), Judge { topology: &topology, tables: &tables });

        let hosts = judge.hosts();
        let pairs =
            hosts.iter().flat_map(|a| hosts.iter().filter(move |b| a != *b).map(move |b| (a, b)));
        let lost =
            pairs.filter(|(from, to)| judge.route(from.1, to.0, to.2).1 != End::Arrives).count();
        assert_eq!(found.unreachable_pairs, lost as u64, "seed {seed}");
        assert_eq!(found.unreachable_examples.is_empty(), lost == 0, "seed {seed}");

        let used: BTreeMap<_, _> =
            found.routes_per_link.into_iter().filter(|link| link.1 > 0).collect();
        assert_eq!(used, judge.routes_per_link(), "seed {seed}");

        let mut routes = judge.adapter_routes();
        routes.retain(|&(from, to, lid, _)| judge.route(from, to, lid).1 == End::Arrives);
        let turns = judge.turns(routes);
        let ports = found.credit_loop.unwrap_or_default();
        let onward = ports.iter().cycle().skip(1);
        assert!(ports.iter().zip(onward).all(|(&a, &b)| turns.contains(&(a, b))), "seed {seed}");
        assert_eq!(has_cycle(turns), !ports.is_empty(), "seed {seed}");
    }
}

#[test]
fn it_names_the_switch_at_which_a_route_goes_wrong() {
    let subnet = Subnet::routed(tree(4, 8, 2), Engine::Auto);
    let spine = named(&subnet.topology, "spine0000");
    for (port, fault) in [
        (255, Fault::NoRoute),
        (0, Fault::WrongPort(PortNumber(0))),
        (2, Fault::ForwardingLoop(PortNumber(2))),
    ] {
        let mut tables = subnet.tables.clone();
        tables.of_mut(spine).set(Lid(1), PortNumber(port));
        let found = verify(&subnet.topology, &tables).unwrap();
        let example = found.unreachable_examples[0];
        assert_eq!((found.unreachable_pairs, example.switch, example.fault), (6, spine, fault));
        assert_eq!(subnet.topology.port_name(example.to), "host00000[1]");
    }
}
