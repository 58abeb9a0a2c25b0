//! `pairwise` and `topo`, on the examples in Unifabric's guide.

use railsight_model::PathKind::{CrossGroupSameRail, SameLeafCrossRail, SameLeafSameRail};
use railsight_model::Strategy::{Pairwise, Topo};
use railsight_model::{Fabric, FlowLabel, Path};
use railsight_plan::Settings;

use crate::fabrics::{grid, host, rail_optimised, roce, routed, under};
use crate::{heaviest_load, infiniband, of_kind, paths, using};

/// `node-1`, `node-2`, … on rails 172.17.1.0/24 to 172.17.4.0/24, four nodes to a leaf.
fn cluster(nodes: usize) -> Fabric {
    let nic = |n: usize, r: usize| {
        let ip = format!("172.17.{r}.{}/24", 140 + n);
        under(
            &format!("Leaf-{}", n.div_ceil(4)),
            roce(&format!("mlx5_{r}"), &format!("ens{r}"), &ip),
        )
    };
    (1..=nodes).map(|n| host(&format!("node-{n}"), (1..=4).map(|r| nic(n, r)))).collect()
}

/// Who probes whom, as `1>2 3>4`.
fn node_pairs(paths: &[Path]) -> String {
    let number = |name: &str| name.trim_start_matches(|c: char| !c.is_ascii_digit()).to_owned();
    let pair = |p: &Path| [&p.source, &p.target].map(|end| number(end.node.as_str())).join(">");
    let mut pairs: Vec<_> = paths.iter().map(pair).collect();
    pairs.sort();
    pairs.dedup();
    pairs.join(" ")
}

fn has(paths: &[Path], source: &str, target: &str) -> bool {
    let ends = (source.parse().ok(), target.parse().ok());
    paths.iter().any(|path| (path.route.source_ip, path.route.target_ip) == ends)
}

#[test]
fn pairwise_pairs_nodes_by_name_on_every_rail() {
    let paths = paths(&cluster(4), &using(Pairwise));
    assert_eq!(node_pairs(&paths), "1>2 3>4");
    assert_eq!(paths.len(), 2 * 4);
    assert!(paths.iter().all(|p| p.source.nic == p.target.nic && p.flow_label == FlowLabel::FIRST));
}

#[test]
fn pairwise_has_the_first_node_probe_an_odd_one_out() {
    assert_eq!(node_pairs(&paths(&cluster(3), &using(Pairwise))), "1>2 1>3");
    let five = paths(&cluster(5), &using(Pairwise));
    assert_eq!(node_pairs(&five), "1>2 1>5 3>4");
    assert_eq!(node_pairs(&of_kind(&five, CrossGroupSameRail)), "1>5");
}

#[test]
fn pairwise_passes_over_a_neighbour_that_is_out_of_reach() {
    let fabric = grid(4, 1, |h, _| infiniband("mlx5_0", 1, &[0x8001 + h as u16 % 2]));
    assert_eq!(node_pairs(&paths(&fabric, &using(Pairwise))), "0000>0002 0001>0003");
}

#[test]
fn topo_has_neighbours_in_a_group_probe_each_other() {
    let same_rail = |nodes| of_kind(&paths(&cluster(nodes), &using(Topo)), SameLeafSameRail);
    assert_eq!(node_pairs(&same_rail(4)), "1>2 2>1 3>4 4>3");
    assert!(has(&same_rail(4), "172.17.3.141", "172.17.3.142"));
    assert!(has(&same_rail(4), "172.17.3.143", "172.17.3.144"));
    assert_eq!(node_pairs(&same_rail(7)), "1>2 2>1 3>4 4>3 5>6 5>7 6>5 7>5");
}

#[test]
fn topo_crosses_all_rails_from_the_first_node_of_a_group_to_the_last() {
    let crossing = of_kind(&paths(&cluster(8), &using(Topo)), SameLeafCrossRail);
    assert_eq!(node_pairs(&crossing), "1>4 5>8");
    assert_eq!(crossing.len(), 2 * 4 * 3);
    assert!((2..=4).all(|r| has(&crossing, "172.17.1.141", &format!("172.17.{r}.144"))));

    let isolated = Settings { cross_rail: false, ..using(Topo) };
    assert_eq!(of_kind(&paths(&cluster(8), &isolated), SameLeafCrossRail), []);
}

#[test]
fn topo_has_the_first_nodes_of_all_groups_probe_each_other() {
    let crossing = of_kind(&paths(&cluster(9), &using(Topo)), CrossGroupSameRail);
    assert_eq!(node_pairs(&crossing), "1>5 1>9 5>1 5>9 9>1 9>5");
    assert_eq!(crossing.len(), 6 * 4);
    assert!((1..=4).all(|r| has(
        &crossing,
        &format!("172.17.{r}.141"),
        &format!("172.17.{r}.145")
    )));
}

#[test]
fn topo_takes_hosts_without_lldp_for_one_group() {
    let paths = paths(&grid(3, 2, routed), &using(Topo));
    assert_eq!(of_kind(&paths, SameLeafSameRail).len(), 4 * 2);
    assert_eq!(node_pairs(&of_kind(&paths, SameLeafCrossRail)), "0000>0002");
    assert_eq!(of_kind(&paths, CrossGroupSameRail), []);
}

#[test]
fn topo_gives_up_the_full_mesh_beyond_256_groups() {
    let load =
        |groups| heaviest_load(&paths(&rail_optimised(&vec![1; groups], 1, routed), &using(Topo)));
    assert_eq!((load(256), load(257)), (255, 4));
}
