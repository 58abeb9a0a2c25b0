//! Topology labels. A Node whose place is not known keeps the labels that it has.

use std::collections::{BTreeMap, HashMap};

use railsight_api::{Domain, Topology};
use railsight_model::{LeafGroup, NodeName};

const UNIFABRIC_GROUP: &str = "dce.unifabric.io/scaleoutleaf-group";

pub(super) type Wanted<'a> = BTreeMap<NodeName, BTreeMap<&'a str, String>>;

/// Kueue leaves out a Node that lacks a level, so keys beyond the top tier repeat its name.
pub(super) fn add_tiers<'a>(wanted: &mut Wanted<'a>, keys: &'a [String], topology: &Topology) {
    let mut parents = HashMap::<(u8, &str), &Domain>::new();
    for domain in topology.domains.iter().filter(|domain| domain.tier > 0) {
        parents.extend(domain.children.iter().map(|child| ((domain.tier - 1, &**child), domain)));
    }
    for group in topology.domains.iter().filter(|domain| domain.tier == 0) {
        let mut domain = group;
        for key in keys {
            for node in &group.nodes {
                wanted.entry(node.clone()).or_default().insert(key, domain.name.clone());
            }
            domain = parents.get(&(domain.tier, &*domain.name)).copied().unwrap_or(domain);
        }
    }
}

pub(super) fn add_unifabric_groups(wanted: &mut Wanted, groups: &[LeafGroup]) {
    for group in groups {
        for node in &group.nodes {
            wanted.entry(node.clone()).or_default().insert(UNIFABRIC_GROUP, group.name.to_string());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_node_gets_every_level_however_tall_its_tree() {
        let domain = |name, tier, nodes: &[&str], children: &[&str]| json!({"name": name, "tier": tier, "switches": [], "nodes": nodes, "children": children});
        let domains = [
            domain("g1", 0, &["a"], &[]),
            domain("g2", 0, &["b"], &[]),
            domain("s1", 1, &[], &["g1"]),
        ];
        let topology = serde_json::from_value(json!({"domains": domains})).unwrap();
        let (keys, mut wanted) = (["t0", "t1", "t2"].map(String::from), Wanted::new());
        add_tiers(&mut wanted, &keys, &topology);
        assert_eq!(
            json!(wanted),
            json!({"a": {"t0": "g1", "t1": "s1", "t2": "s1"}, "b": {"t0": "g2", "t1": "g2", "t2": "g2"}})
        );
    }
}
