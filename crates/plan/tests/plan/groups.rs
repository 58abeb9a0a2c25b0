use railsight_model::{Fabric, Network, Nic};
use railsight_plan::{Settings, layout};

use crate::fabrics::{host, routed, under};

/// One host for each word, with a NIC under the leaf named by each letter; `-` has heard none.
fn cabled(hosts: &str) -> Fabric {
    let cable = |h, (r, leaf): (usize, char)| match leaf {
        '-' => routed(h, r),
        _ => under(&leaf.to_string(), routed(h, r)),
    };
    let hosts = hosts.split(' ').enumerate();
    hosts
        .map(|(h, word)| host(&h.to_string(), word.chars().enumerate().map(|c| cable(h, c))))
        .collect()
}

/// Each group's leaves and hosts.
fn groups(hosts: &str) -> Vec<String> {
    let layout = layout(&cabled(hosts), &Settings::default());
    let mut groups = Vec::new();
    for group in layout.groups.values() {
        assert!(group.nodes.iter().all(|node| layout.group_of[node] == group.name));
        let nodes: Vec<_> = group.nodes.iter().map(|node| node.as_str()).collect();
        groups.push(format!("{}:{}", group.switches.concat(), nodes.concat()));
    }
    groups.sort();
    groups
}

#[test]
fn a_group_has_the_name_that_unifabric_gives_it() {
    let leaves = ["LEAF03", "LEAF01", "LEAF04", "LEAF02", "LEAF01"].iter().enumerate();
    let storage = Nic { network: Some(Network::Storage), ..under("STORAGE", routed(0, 8)) };
    let unprobed = Nic { network: None, ..under("MANAGEMENT", routed(0, 9)) };
    let nics = leaves.map(|(r, leaf)| under(leaf, routed(0, r))).chain([storage, unprobed]);
    let layout = layout(&Fabric::from_iter([host("a", nics)]), &Settings::default());
    let names: Vec<_> = layout.groups.keys().map(|name| name.as_str()).collect();
    assert_eq!(names, ["409bf491f7136a8a"]);
}

#[test]
fn disjoint_leaves_make_separate_groups_and_no_leaves_make_none() {
    assert_eq!(groups("AB AB CD -- EF"), ["AB:01", "CD:2", "EF:4"]);
}

#[test]
fn a_miscabled_host_joins_the_group_it_overlaps_most() {
    assert_eq!(groups("ABC ABC ABC DEF DEF DEC"), ["ABC:012", "DEF:345"]);
    assert_eq!(groups("AB AB AX"), ["AB:012"]);
}

#[test]
fn a_miscabled_host_does_not_merge_groups_however_small() {
    assert_eq!(groups("AD AC BC"), ["AD:01", "BC:2"]);
}

#[test]
fn two_hosts_with_swapped_cables_found_no_group() {
    assert_eq!(groups("AA AA AA AB BA BB BB BB"), ["A:01234", "B:567"]);
}

#[test]
fn hosts_that_have_heard_some_leaves_join_those_that_have_heard_all() {
    assert_eq!(groups("A- -B AB"), ["AB:012"]);
    assert_eq!(groups("A-- A-- ABC ABC --C"), ["ABC:01234"]);
}

#[test]
fn racks_that_share_a_switch_by_design_stay_apart() {
    assert_eq!(groups("AS AS AS BS BS BS"), ["AS:012", "BS:345"]);
    assert_eq!(groups("ABS ABS ABS ABS CDS CDS"), ["ABS:0123", "CDS:45"]);
}
