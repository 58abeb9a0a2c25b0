//! The fabric's tree, cut to Slurm's nodes and under Slurm's names.

use std::collections::{HashMap, HashSet};

use anyhow::ensure;
use railsight_api::{Domain, Topology};
use railsight_model::NodeName;
use railsight_model::text::natural_key;
use serde::Serialize;

const UNPLACED: &str = "unplaced";
const ROOT: &str = "cluster";

#[derive(Serialize)]
pub(super) struct Outline {
    /// Children come before their parent, and so the leaves of one pod come together.
    pub(super) switches: Vec<Switch>,
    /// Slurm's nodes that have no known leaf.
    pub(super) unplaced: Vec<NodeName>,
}

/// To Slurm, all the switches of a domain are one.
#[derive(Default, Serialize)]
pub(super) struct Switch {
    pub(super) name: String,
    pub(super) stands_for: Vec<String>,
    pub(super) nodes: Vec<NodeName>,
    pub(super) children: Vec<String>,
}

struct Walk<'a> {
    domains: HashMap<&'a str, &'a Domain>,
    wanted: Option<HashSet<&'a NodeName>>,
    switches: Vec<Switch>,
}

impl Outline {
    pub(super) fn new(topology: &Topology, wanted: Option<&[NodeName]>) -> anyhow::Result<Self> {
        let mut walk = Walk {
            domains: topology.domains.iter().map(|it| (it.name.as_str(), it)).collect(),
            wanted: wanted.map(|nodes| nodes.iter().collect()),
            switches: Vec::new(),
        };
        ensure!(
            !topology.domains.is_empty(),
            "the server knows no host's leaf yet. Leaves are found by LLDP, InfiniBand sweeps or traces: `railsight inventory NODE` shows a host's"
        );
        let Some(top) = topology.domains.last().and_then(|root| walk.visit(&root.name)) else {
            anyhow::bail!(
                "none of --nodes has a known leaf. Agents must go by Slurm's names: set agent.node"
            );
        };
        let placed: HashSet<_> = walk.switches.iter().flat_map(|it| &it.nodes).collect();
        let unplaced = sorted(wanted.into_iter().flatten().filter(|it| !placed.contains(it)));
        let mut switches = walk.switches;
        // Slurm starts no job across nodes that no switch joins.
        if !unplaced.is_empty() {
            let (nodes, children) = (unplaced.clone(), vec![top, UNPLACED.into()]);
            switches.push(Switch { name: UNPLACED.into(), nodes, ..Switch::default() });
            switches.push(Switch { name: ROOT.into(), children, ..Switch::default() });
        }
        Ok(Self { switches, unplaced })
    }

    pub(super) fn leaves(&self) -> impl Iterator<Item = &Switch> {
        self.switches.iter().filter(|it| !it.nodes.is_empty() && it.name != UNPLACED)
    }

    pub(super) fn block_sizes(&self, given: Vec<usize>) -> anyhow::Result<Vec<usize>> {
        let smallest = self.leaves().map(|leaf| leaf.nodes.len()).min().unwrap_or(1);
        let Some(&base) = given.first() else { return Ok(vec![smallest]) };
        ensure!(
            (1..=smallest).contains(&base),
            "--block-sizes must start with 1 to {smallest}, the size of the smallest leaf group"
        );
        let grows = |pair: &[usize]| {
            pair[1] > pair[0]
                && pair[1].is_multiple_of(pair[0])
                && (pair[1] / pair[0]).is_power_of_two()
        };
        ensure!(
            given.windows(2).all(grows),
            "each of --block-sizes must be 2, 4, 8 or another power of two times the one before"
        );
        Ok(given)
    }
}

impl Walk<'_> {
    /// The name of the domain's switch, unless none of its nodes is wanted.
    fn visit(&mut self, name: &str) -> Option<String> {
        let domain = self.domains.remove(name)?;
        let children: Vec<_> = domain.children.iter().filter_map(|it| self.visit(it)).collect();
        let is_wanted = |node: &&NodeName| self.wanted.as_ref().is_none_or(|it| it.contains(node));
        let nodes = sorted(domain.nodes.iter().filter(is_wanted));
        if nodes.is_empty() && children.is_empty() {
            return None;
        }
        // A leaf group's name may be all digits.
        let name = if domain.tier == 0 { format!("t0-{name}") } else { name.to_owned() };
        let stands_for = domain.switches.clone();
        self.switches.push(Switch { name: name.clone(), stands_for, nodes, children });
        Some(name)
    }
}

fn sorted<'a>(nodes: impl Iterator<Item = &'a NodeName>) -> Vec<NodeName> {
    let mut nodes: Vec<_> = nodes.cloned().collect();
    nodes.sort_by_cached_key(|node| (natural_key(node.as_str()), node.clone()));
    nodes.dedup();
    nodes
}
