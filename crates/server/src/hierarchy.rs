//! Folds a fabric, which has many ways between two hosts, into a tree.
//!
//! A switch's height is its distance from the nearest leaf. A domain of tier N is what hangs
//! together by switches no higher than N. A leaf group holds its leaves together, so rails that
//! never meet still make one tree.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use railsight_api::{Domain, Topology};
use railsight_model::{LeafGroup, text};
use ring::digest::{SHA256, digest};

const HIGHEST_TIER: u8 = 6;
const ROOT: &str = "fabric";

struct Switches<'a> {
    neighbours: HashMap<&'a str, BTreeSet<&'a str>>,
    heights: HashMap<&'a str, u8>,
}

pub(crate) fn build(groups: Vec<LeafGroup>, cables: &[[String; 2]]) -> Topology {
    let switches = Switches::new(&groups, cables);
    // Each domain goes with one of its leaves, by which the next tier finds it.
    let mut top: Vec<(Domain, &str)> =
        groups.iter().filter_map(|it| Some((of_group(it), it.switches.first()?.as_str()))).collect();
    let parts = switches.islands(HIGHEST_TIER).values().collect::<BTreeSet<_>>().len();
    let mut domains = Vec::new();
    let mut tier = 0;
    while top.len() > parts {
        tier += 1;
        let above = switches.tier_above(&top, tier);
        domains.extend(std::mem::replace(&mut top, above).into_iter().map(|(domain, _)| domain));
    }
    let children: Vec<_> = top.iter().map(|(domain, _)| domain.name.clone()).collect();
    domains.extend(top.into_iter().map(|(domain, _)| domain));
    if children.len() > 1 {
        let (name, tier) = (ROOT.to_owned(), tier + 1);
        domains.push(Domain { name, tier, switches: Vec::new(), nodes: Vec::new(), children });
    }
    Topology { domains }
}

fn of_group(group: &LeafGroup) -> Domain {
    Domain {
        name: group.name.to_string(),
        tier: 0,
        switches: group.switches.clone(),
        nodes: group.nodes.clone(),
        children: Vec::new(),
    }
}

impl<'a> Switches<'a> {
    fn new(groups: &'a [LeafGroup], cables: &'a [[String; 2]]) -> Self {
        let mut neighbours = HashMap::<&str, BTreeSet<&str>>::new();
        let by_hosts = groups.iter().flat_map(|group| group.switches.windows(2));
        for ends in cables.iter().map(|ends| &ends[..]).chain(by_hosts) {
            neighbours.entry(&ends[0]).or_default().insert(&ends[1]);
            neighbours.entry(&ends[1]).or_default().insert(&ends[0]);
        }
        let mut heights = HashMap::new();
        let mut row: Vec<&str> =
            groups.iter().flat_map(|group| &group.switches).map(String::as_str).collect();
        for height in 0..=HIGHEST_TIER {
            row.retain(|&switch| {
                let is_new = !heights.contains_key(switch);
                heights.entry(switch).or_insert(height);
                is_new
            });
            row = row.iter().filter_map(|&it| neighbours.get(it)).flatten().copied().collect();
        }
        Self { neighbours, heights }
    }

    /// Numbers the switches up to `tier`, alike where they hang together.
    fn islands(&self, tier: u8) -> HashMap<&'a str, usize> {
        let is_low = |switch: &str| self.heights.get(switch).is_some_and(|&height| height <= tier);
        let mut islands = HashMap::new();
        for (island, &start) in self.heights.keys().enumerate() {
            let mut waiting = vec![start];
            while let Some(switch) = waiting.pop() {
                if is_low(switch) && !islands.contains_key(switch) {
                    islands.insert(switch, island);
                    waiting.extend(self.neighbours.get(switch).into_iter().flatten().copied());
                }
            }
        }
        islands
    }

    fn tier_above(&self, below: &[(Domain, &'a str)], tier: u8) -> Vec<(Domain, &'a str)> {
        let islands = self.islands(tier);
        let mut families = BTreeMap::<usize, Vec<&(Domain, &'a str)>>::new();
        for child in below {
            families.entry(islands[child.1]).or_default().push(child);
        }
        let mut above = Vec::new();
        for (island, family) in families {
            let own = islands.iter().filter(|&(&it, &on)| on == island && self.heights[it] == tier);
            let mut switches: Vec<_> = own.map(|(&switch, _)| switch.to_owned()).collect();
            switches.sort();
            let children: Vec<_> = family.iter().map(|child| child.0.name.clone()).collect();
            // By one member, so that the name outlasts most changes to the others.
            let hash = digest(&SHA256, switches.first().unwrap_or(&children[0]).as_bytes());
            let name = format!("t{tier}-{}", text::hex(&hash.as_ref()[..6]));
            above.push((Domain { name, tier, switches, nodes: Vec::new(), children }, family[0].1));
        }
        above.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        above
    }
}
