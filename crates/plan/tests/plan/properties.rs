//! What holds for any fabric, checked against `Route::between` pair by pair.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use railsight_model::{Fabric, Network, Nic, NicId, NodeName, Path, PathKind, ProbeSettings};
use railsight_model::{Route, Strategy as Planner, Transport};
use railsight_plan::{Settings, layout};

use crate::fabrics::{host, nic, rail_optimised, routed, switched, under};
use crate::{heaviest_load, infiniband, of_kind, paths, using};

/// Rail-optimised RoCE in groups of `sizes`.
fn regular(sizes: std::ops::Range<usize>) -> impl Strategy<Value = Fabric> {
    (vec(sizes, 1..7), 1..5_usize, any::<bool>()).prop_map(|(groups, rails, is_routed)| {
        rail_optimised(&groups, rails, if is_routed { routed } else { switched })
    })
}

const SORTS: usize = 12;

fn nic_of_sort(sort: usize, h: usize, r: usize) -> Nic {
    let (device, interface) = (format!("dev{r}"), format!("ens{r}"));
    let (v4, v6) = (format!("10.{r}.0.{h}/24"), format!("fd00:{r}::{h}/64"));
    let over = |technology, ips: &[&str]| nic(technology, &device, &interface, ips);
    match sort {
        0 => over(Transport::RoceV2, &[&v4]),
        1 => over(Transport::RoceV2, &[&v6]),
        2 => over(Transport::RoceV2, &[&v4, &v6, &format!("fe80::{r}:{h}/64")]),
        3 => over(Transport::RoceV2, &[&format!("fe80::{r}:{h}/64")]),
        4 => over(Transport::RoceV1, &[&format!("10.{r}.{}.{h}/24", h % 2)]),
        5 => over(Transport::Iwarp, &[&v4]),
        6 => over(Transport::Udp, &[&v4, &v6]),
        7 => over(Transport::Udp, &[]),
        8 => infiniband(&device, 1, &[0xffff]),
        9 => infiniband(&device, 1, &[0x7fff]),
        10 => infiniband(&device, 1, &[0x7fff, 0x8005]),
        _ => infiniband(&device, 2, &[0xffff]),
    }
}

/// Hosts of a few sorts in random groups, with NICs that are missing, unheard, miscabled or storage.
fn motley() -> impl Strategy<Value = Fabric> {
    let hosts = vec((0..4_usize, 0..4_usize, vec(0..16_u8, 1..4)), 1..24);
    (vec(0..SORTS, 4), hosts).prop_map(|(sorts, hosts)| {
        let hosts = hosts.into_iter().enumerate().map(|(h, (sort, group, quirks))| {
            let nics = quirks.into_iter().enumerate().filter_map(|(r, quirk)| {
                let nic = nic_of_sort(sorts[sort], h, r);
                match quirk {
                    0 => None,
                    1 => Some(nic),
                    2 => Some(under(&format!("leaf-{}-0", (group + 1) % 4), nic)),
                    3 => Some(Nic { network: Some(Network::Storage), ..nic }),
                    4 => Some(Nic { network: None, ..nic }),
                    _ => Some(under(&format!("leaf-{group}-{r}"), nic)),
                }
            });
            host(&format!("h{h}"), nics)
        });
        hosts.collect()
    })
}

fn route(fabric: &Fabric, source: &NicId, target: &NicId) -> Option<Route> {
    Route::between(fabric.nic(source)?, fabric.nic(target)?, &ProbeSettings::default())
}

/// For each NIC, the other hosts that it can reach on its rail.
fn reachable(fabric: &Fabric) -> BTreeMap<NicId, BTreeSet<NodeName>> {
    let rails = layout(fabric, &Settings::default()).rails;
    let hosts_of = |nic: &NicId| {
        let peers = rails.keys().filter(|peer| peer.node != nic.node && rails[*peer] == rails[nic]);
        peers.filter(|peer| route(fabric, nic, peer).is_some()).map(|p| p.node.clone()).collect()
    };
    rails.keys().map(|nic| (nic.clone(), hosts_of(nic))).collect()
}

/// The ends of `paths`, first as they are and then swapped.
fn both_ways(paths: &[Path]) -> [Vec<(&NicId, &NicId)>; 2] {
    let forth = paths.iter().map(|path| (&path.source, &path.target));
    [forth.clone().collect(), forth.map(|(source, target)| (target, source)).collect()]
}

fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> usize {
    items.collect::<BTreeSet<_>>().len()
}

fn leaf<'a>(fabric: &'a Fabric, nic: &NicId) -> Option<&'a str> {
    fabric.nic(nic)?.leaves().next()
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_strategy_gives_sorted_distinct_paths_that_can_be_probed(fabric in motley()) {
        let rails = layout(&fabric, &Settings::default()).rails;
        for &strategy in Planner::ALL {
            let paths = paths(&fabric, &using(strategy));
            prop_assert!(paths.is_sorted_by_key(|p| (&p.source, &p.target, p.flow_label)));
            prop_assert_eq!(distinct(paths.iter().map(|path| path.id)), paths.len());
            let real = paths.iter().filter(|path| path.kind != PathKind::Loopback);
            let busy: HashSet<_> = real.flat_map(|p| [&p.source.node, &p.target.node]).collect();
            for Path { source, target, kind, network, route: planned, .. } in &paths {
                prop_assert_eq!(route(&fabric, source, target), Some(*planned));
                let networks = [source, target].map(|end| fabric.nic(end).unwrap().network);
                prop_assert_eq!(networks, [Some(*network); 2]);
                prop_assert_eq!(*kind == PathKind::SameLeafCrossRail, rails[source] != rails[target]);
                prop_assert_eq!(*kind == PathKind::Loopback, source.node == target.node);
                prop_assert_eq!(*kind == PathKind::Loopback, !busy.contains(&source.node));
            }
        }
    }

    #[test]
    fn no_strategy_leaves_out_a_nic_that_has_a_peer(fabric in motley()) {
        let reachable = reachable(&fabric);
        for &strategy in Planner::ALL {
            let paths = paths(&fabric, &using(strategy));
            for (nic, _) in reachable.iter().filter(|(_, hosts)| !hosts.is_empty()) {
                let is_planned = paths.iter().any(|p| (p.source == *nic) != (p.target == *nic));
                prop_assert!(is_planned, "{strategy} leaves out {nic}");
            }
        }
    }

    #[test]
    fn the_order_of_an_inventory_does_not_matter(fabric in motley()) {
        let mut reversed = fabric.clone();
        reversed.hosts.values_mut().for_each(|host| host.inventory.nics.reverse());
        let settings = Settings::default();
        prop_assert_eq!(layout(&fabric, &settings), layout(&reversed, &settings));
        prop_assert_eq!(paths(&fabric, &settings), paths(&reversed, &settings));
    }

    #[test]
    fn cover_gives_every_nic_its_peers_in_both_directions(fabric in motley(), peers in 2..5_usize) {
        let paths = paths(&fabric, &Settings { peers, cross_rail: false, ..Settings::default() });
        let directions = both_ways(&paths);
        for (nic, hosts) in reachable(&fabric) {
            for ends in &directions {
                let far = ends.iter().filter(|(near, _)| **near == nic).map(|(_, far)| &far.node);
                prop_assert!(distinct(far) >= peers.min(hosts.len()), "{nic}");
            }
        }
    }

    #[test]
    fn cover_takes_peers_from_the_same_leaf_first(fabric in regular(1..7)) {
        let layout = layout(&fabric, &Settings::default());
        let local = of_kind(&paths(&fabric, &Settings::default()), PathKind::SameLeafSameRail);
        for ends in both_ways(&local) {
            for nic in layout.rails.keys() {
                let others = layout.groups[&layout.group_of[&nic.node]].nodes.len() - 1;
                prop_assert_eq!(ends.iter().filter(|(near, _)| *near == nic).count(), others.min(2));
            }
        }
    }

    #[test]
    fn cover_crosses_every_leaf_both_ways_from_two_hosts_on_four_labels(fabric in regular(1..7)) {
        let layout = layout(&fabric, &Settings::default());
        prop_assume!(fabric.hosts.len() > 1 && distinct(layout.rails.keys().map(|n| leaf(&fabric, n))) > 1);
        let mut crossing = paths(&fabric, &Settings::default());
        crossing.retain(|path| leaf(&fabric, &path.source) != leaf(&fabric, &path.target));
        for ends in both_ways(&crossing) {
            prop_assert_eq!(ends.len(), 4 * distinct(ends.iter()));
            for group in layout.groups.values() {
                for switch in &group.switches {
                    let near = ends.iter().filter(|(near, _)| leaf(&fabric, near) == Some(switch));
                    let hosts = distinct(near.map(|(near, _)| &near.node));
                    prop_assert!(hosts >= group.nodes.len().min(2), "{switch}");
                }
            }
        }
    }

    #[test]
    fn cover_puts_at_most_6_paths_each_way_on_a_nic_in_groups_of_four(fabric in regular(4..12)) {
        prop_assert!(heaviest_load(&paths(&fabric, &Settings::default())) <= 6);
    }

    #[test]
    fn cover_puts_at_most_10_paths_each_way_on_a_nic_in_groups_of_two(fabric in regular(2..6)) {
        prop_assert!(heaviest_load(&paths(&fabric, &Settings::default())) <= 10);
    }

    #[test]
    fn cover_puts_at_most_13_paths_each_way_on_a_nic_in_any_groups(fabric in regular(1..6)) {
        prop_assert!(heaviest_load(&paths(&fabric, &Settings::default())) <= 13);
    }
}
