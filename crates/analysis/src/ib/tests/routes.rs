use railsight_model::Lid;
use railsight_model::ib::{Engine, Table};

use super::*;
use crate::ib::{Removal, what_if};

fn table<'a>(snapshot: &'a mut Snapshot, switch: &str) -> &'a mut Table {
    snapshot.tables.as_mut().unwrap().of_mut(port(&snapshot.topology, switch, 0).node)
}

#[test]
fn a_missing_entry_is_unreachable_and_a_missing_table_unknown() {
    let mut snapshot = healthy();
    table(&mut snapshot, "leaf0002").set(Lid(1), PortNumber::NO_ROUTE);
    let phrases = ["4 of 240 pairs", "leaf0002 has no route"];
    assert_one(&diagnose(&snapshot), FindingKind::Unreachable, &phrases);
    *table(&mut snapshot, "leaf0002") = Table::default();
    assert_eq!(diagnose(&snapshot), []);
}

#[test]
fn shortest_paths_round_a_ring_are_a_credit_loop() {
    let mut snapshot = managed(shapes::ring(6, 2));
    let mut router = Router::new(Options { engine: Engine::Minhop, ..Options::default() });
    router.update(&snapshot.topology).unwrap();
    snapshot.tables = Some(router.tables().clone());
    assert_one(&diagnose(&snapshot), FindingKind::CreditLoop, &["6 links"]);
}

#[test]
fn an_idle_spine_is_unbalanced_and_lost_cables_are_not() {
    let mut snapshot = healthy();
    for leaf in 0..4 {
        let entries = table(&mut snapshot, &format!("leaf000{leaf}")).entries_mut();
        entries.iter_mut().filter(|port| matches!(port, 7 | 8)).for_each(|port| *port -= 2);
    }
    assert_one(&diagnose(&snapshot), FindingKind::RoutesUnbalanced, &["24 routes", "12 would do"]);
    let mut damaged = tree(32, 1);
    shapes::remove_links(&mut damaged, 6, 1);
    assert_eq!(diagnose(&managed(damaged)), []);
}

#[test]
fn without_one_of_two_spines_the_load_doubles_and_nobody_is_cut_off() {
    let real = healthy();
    let spine = [Removal::parse(&real.topology, "spine0001").unwrap()];
    for (topology, tables) in [(&real.topology, real.tables.as_ref()), (&tree(16, 1), None)] {
        let outcome = what_if(topology, tables, &spine).unwrap();
        assert_eq!((outcome.before.worst_link_load, outcome.after.worst_link_load), (12, 24));
        assert_eq!((outcome.cut_off.len(), outcome.after.unreachable_pairs), (0, 0));
        // Each leaf sent 6 of the 12 other hosts that way, and perhaps some switches.
        assert!((24..=40).contains(&outcome.routes_moved), "{outcome:?}");
    }
}

#[test]
fn hosts_are_cut_off_with_their_leaf_its_uplinks_or_their_cable() {
    let topology = tree(16, 1);
    let cut_off = |names: &str| {
        let parse = |name| Removal::parse(&topology, name).unwrap();
        what_if(&topology, None, &Vec::from_iter(names.split(' ').map(parse))).unwrap().cut_off
    };
    assert_eq!(cut_off("leaf0000:2"), ["host00001[1]"]);
    assert_eq!(cut_off("leaf0000").len(), 4);
    assert_eq!(cut_off("leaf0000:5 leaf0000:6 spine0001"), cut_off("leaf0000"));
    assert_eq!(cut_off("spine0000 spine0001").len(), 12);
    assert_eq!(cut_off("spine0000 spine0001 leaf0000 leaf0001 leaf0002 leaf0003").len(), 16);
}

#[test]
fn a_switch_goes_by_its_description_its_host_name_or_its_guid() {
    let mut topology = tree(16, 1);
    let uplink = port(&topology, "leaf0001", 5);
    topology[uplink.node].description = "MF0;sw1:MQM8700/U1".into();
    for name in ["MF0;sw1:MQM8700/U1", "sw1", "0x0200000000200001"] {
        assert_eq!(Removal::parse(&topology, name), Ok(Removal::Switch(uplink.node)));
        assert_eq!(Removal::parse(&topology, &format!("{name}:5")), Ok(Removal::Cable(uplink)));
    }
    let error = |name| Removal::parse(&topology, name).unwrap_err().to_string();
    assert!(error("Spine001").contains("nearest names are spine0001"));
    assert_eq!(error("leaf0002:300"), "leaf0002 has no cable in port 300");
}
