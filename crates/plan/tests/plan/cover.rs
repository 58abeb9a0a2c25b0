use std::collections::{BTreeSet, HashSet};

use railsight_model::PathKind::{
    CrossGroupSameRail, Loopback, SameLeafCrossRail, SameLeafSameRail,
};
use railsight_model::{Fabric, LinkState, Network, Nic, NodeName, Path, Pkey, ProbeSettings};
use railsight_model::{Strategy, Transport};
use railsight_plan::{Settings, layout, plan};

use crate::fabrics::{grid, host, nic, rail_optimised, routed, switched, under};
use crate::{heaviest_load, infiniband, nics_of, of_kind, paths, using};

fn cover(fabric: &Fabric) -> Vec<Path> {
    paths(fabric, &Settings::default())
}

/// How many labels the pairs of NICs have.
fn label_counts(paths: &[Path]) -> BTreeSet<usize> {
    paths
        .chunk_by(|a, b| (&a.source, &a.target) == (&b.source, &b.target))
        .map(<[_]>::len)
        .collect()
}

/// The paths that come or go when the hosts numbered `leaving` leave.
fn churn(fabric: &Fabric, leaving: std::ops::Range<usize>) -> usize {
    let ids = |fabric: &Fabric| cover(fabric).iter().map(|path| path.id).collect::<HashSet<_>>();
    let staying = fabric.hosts.values().enumerate().filter(|(h, _)| !leaving.contains(h));
    let rest = staying.map(|(_, host)| host.clone()).collect();
    ids(fabric).symmetric_difference(&ids(&rest)).count()
}

#[test]
fn all_three_kinds_appear_and_only_those_that_leave_a_leaf_get_several_labels() {
    let paths = cover(&rail_optimised(&[8; 3], 4, routed));
    let census = |kind| {
        let paths = of_kind(&paths, kind);
        (paths.len(), label_counts(&paths))
    };
    assert_eq!(census(SameLeafSameRail), (24 * 4 * 2, [1].into()));
    assert_eq!(census(CrossGroupSameRail), (3 * 4 * 2 * 4, [4].into()));
    assert_eq!(census(SameLeafCrossRail), (3 * 4 * 2 * 4, [4].into()));
    assert_eq!(heaviest_load(&paths), 6);
}

#[test]
fn labels_vary_between_pairs() {
    let crossing = of_kind(&cover(&rail_optimised(&[4; 4], 4, routed)), CrossGroupSameRail);
    let labels: HashSet<_> = crossing.iter().map(|path| path.flow_label).collect();
    assert!(labels.len() * 10 > crossing.len() * 9);
}

#[test]
fn rails_under_one_switch_are_crossed_on_one_label() {
    let paths = cover(&grid(4, 2, |h, r| under("top", routed(h, r))));
    assert_eq!(of_kind(&paths, SameLeafCrossRail).len(), 4);
    assert_eq!(label_counts(&paths), [1].into());
}

#[test]
fn a_transport_that_ignores_labels_gets_one() {
    let v1 = |h, r| nic(Transport::RoceV1, "mlx4_0", "eth0", &[&format!("10.{r}.0.{h}/24")]);
    let paths = cover(&rail_optimised(&[4, 4], 1, v1));
    assert_eq!(of_kind(&paths, CrossGroupSameRail).len(), 4);
    assert_eq!(label_counts(&paths), [1].into());
}

#[test]
fn without_lldp_routed_paths_share_the_allowance_of_labels() {
    let paths = cover(&grid(40, 8, routed));
    assert_eq!(label_counts(&paths), [2].into());
    assert_eq!(of_kind(&paths, SameLeafCrossRail).len(), 8 * 2 * 2);
    assert_eq!(of_kind(&paths, CrossGroupSameRail), []);
    assert_eq!(heaviest_load(&paths), 6);
    assert_eq!(
        label_counts(&of_kind(&cover(&grid(40, 8, switched)), SameLeafSameRail)),
        [1].into()
    );
}

#[test]
fn settings_set_the_peers_the_labels_and_whether_rails_are_crossed() {
    let fabric = rail_optimised(&[8, 8], 2, routed);
    let settings = Settings { peers: 3, flow_labels: 7, cross_rail: false, ..Settings::default() };
    let chosen = paths(&fabric, &settings);
    assert_eq!(of_kind(&chosen, SameLeafSameRail).len(), 16 * 2 * 3);
    assert_eq!(label_counts(&chosen), [1, 7].into());
    assert_eq!(of_kind(&chosen, SameLeafCrossRail), []);

    let with =
        |peers, flow_labels| paths(&fabric, &Settings { peers, flow_labels, ..settings.clone() });
    assert_eq!(with(0, 0), with(2, 1));
    assert_eq!(with(usize::MAX, 1).len(), 2 * 16 * 15);
}

#[test]
fn two_hosts_probe_each_other() {
    let paths = cover(&grid(2, 1, switched));
    let ends: Vec<_> =
        paths.iter().map(|p| (p.source.node.as_str(), p.target.node.as_str())).collect();
    assert_eq!(ends, [("h0000", "h0001"), ("h0001", "h0000")]);
}

#[test]
fn only_a_host_without_any_peer_probes_itself() {
    let mut fabric = grid(2, 2, switched);
    nics_of(&mut fabric, "h0000").push(infiniband("mlx5_9", 1, &[0xffff]));
    let udp = |name, ips| nic(Transport::Udp, name, name, ips);
    let lone = host("lone", [udp("eth0", &["192.0.2.1/24"]), udp("eth1", &[])]);
    fabric.hosts.insert(lone.name.clone(), lone);
    for &strategy in Strategy::ALL {
        let loops = of_kind(&paths(&fabric, &using(strategy)), Loopback);
        let ends: Vec<_> = loops.iter().map(|p| format!("{} {}", p.source, p.target)).collect();
        assert_eq!(ends, ["lone:eth0 lone:eth0"]);
    }
}

#[test]
fn storage_is_planned_by_rail_and_can_be_left_out() {
    let fabric = rail_optimised(&[4, 4], 4, |h, r| Nic {
        network: Some(Network::ALL[r / 2]),
        ..routed(h, r)
    });
    let only =
        |network| paths(&fabric, &Settings { networks: [network].into(), ..Settings::default() });
    let (gpu, storage) = (only(Network::Gpu), only(Network::Storage));
    assert!(storage.iter().all(|p| p.network == Network::Storage && p.source.nic == p.target.nic));
    assert_eq!(of_kind(&storage, CrossGroupSameRail).len(), 2 * 2 * 2 * 4);
    assert_eq!(gpu.len() + storage.len(), cover(&fabric).len());
}

#[test]
fn a_port_that_is_down_or_has_not_heard_its_leaf_changes_nothing() {
    let healthy = rail_optimised(&[4, 4], 2, routed);
    let mut fabric = healthy.clone();
    nics_of(&mut fabric, "h0000")[0].state = LinkState::Down;
    nics_of(&mut fabric, "h0005")[1].neighbours.clear();
    assert_eq!(layout(&fabric, &Settings::default()), layout(&healthy, &Settings::default()));
    assert_eq!(cover(&fabric), cover(&healthy));
}

#[test]
fn every_nic_of_a_rail_with_two_on_each_host_is_probed_by_two_hosts() {
    let filter = "interface=*".parse().unwrap();
    let named_rails = [("both".parse().unwrap(), filter)].into();
    let paths = paths(
        &rail_optimised(&[4, 4], 2, routed),
        &Settings { named_rails, ..Settings::default() },
    );
    let probers: HashSet<_> =
        of_kind(&paths, SameLeafSameRail).into_iter().map(|p| (p.target, p.source.node)).collect();
    assert_eq!(probers.len(), 16 * 2);
    assert_eq!(heaviest_load(&paths), 6);
}

#[test]
fn a_tenant_partition_spares_the_one_full_member_of_the_default_one() {
    let fabric = grid(50, 1, |h, _| {
        infiniband("mlx5_0", 1, &[if h == 0 { 0xffff } else { 0x7fff }, 0x8005])
    });
    assert_eq!(heaviest_load(&cover(&fabric)), 2);

    let settings = Settings::default();
    let default_only = ProbeSettings { pkey: Some(Pkey(0x7fff)), ..ProbeSettings::default() };
    let paths = plan(&fabric, &layout(&fabric, &settings), &settings, &default_only).paths;
    let hub = NodeName::lossy("h0000");
    assert_eq!(paths.len(), 2 * 49);
    assert!(paths.iter().all(|path| path.source.node == hub || path.target.node == hub));
}

#[test]
fn limited_members_spread_over_the_full_ones() {
    let fabric =
        grid(200, 1, |h, _| infiniband("mlx5_0", 1, &[if h < 100 { 0xffff } else { 0x7fff }]));
    assert!(heaviest_load(&cover(&fabric)) <= 12);
}

#[test]
fn a_host_that_joins_or_leaves_anywhere_disturbs_few_paths() {
    const RAILS: usize = 2;
    let fabrics = [
        rail_optimised(&[8; 4], RAILS, routed),
        rail_optimised(&[40], RAILS, switched),
        rail_optimised(&[1; 40], RAILS, routed),
        grid(40, RAILS, routed),
    ];
    for fabric in &fabrics {
        let worst = (0..fabric.hosts.len()).map(|h| churn(fabric, h..h + 1)).max().unwrap();
        assert!(worst <= 38 * RAILS, "{worst}");
    }
    assert_eq!(churn(&fabrics[0], 3..4), 6 * RAILS, "a host that is no gateway");
}

#[test]
fn a_group_that_joins_or_leaves_disturbs_only_the_leaves_beside_it() {
    let fabric = rail_optimised(&[8; 6], 2, routed);
    let own_paths = cover(&fabric).len() / 6;
    for group in 0..6 {
        // On each rail two gateways of the leaf before it move four labels to the leaf after it.
        assert_eq!(churn(&fabric, 8 * group..8 * group + 8), own_paths + 2 * (2 * 4) * 2);
    }
}
