//! Every pair's runs within the retention window.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use railsight_model::{NodeName, Run, RunKind, Site};

use super::tally::Tally;
use super::{Family, Pair, RunTotals};

/// A host's place in one [`Matrix`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeIndex(u32);

impl NodeIndex {
    pub fn get(self) -> usize {
        self.0 as usize
    }
}

/// Equal for hosts whose [`Site`]s are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SiteIndex(u32);

#[derive(Debug)]
struct Node {
    name: NodeName,
    site: SiteIndex,
    /// Of the latest run that named the site.
    site_at: Timestamp,
}

/// What the matrix would make of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    New,
    Repeated,
    /// One of its hosts has been replaced since.
    Obsolete,
}

#[derive(Debug, Default)]
pub struct Matrix {
    nodes: Vec<Node>,
    node_indexes: HashMap<NodeName, NodeIndex>,
    sites: Vec<Site>,
    site_indexes: HashMap<Site, SiteIndex>,
    /// The lesser index first.
    pairs: BTreeMap<[NodeIndex; 2], Pair>,
    /// Shared by all series, of which there may be millions.
    kinds: HashSet<Arc<RunKind>>,
    replaced_at: HashMap<NodeName, Timestamp>,
    readings: usize,
    pub(super) tally: Tally,
}

impl Matrix {
    pub fn admission(&self, run: &Run) -> Admission {
        let is_repeat = || {
            let ends = [self.index(&run.src_node)?, self.index(&run.dst_node)?];
            Some(self.pair(ends)?.holds(ends, run))
        };
        let is_replaced = |node| self.replaced_at.get(node).is_some_and(|&at| run.at < at);
        if is_replaced(&run.src_node) || is_replaced(&run.dst_node) {
            Admission::Obsolete
        } else if is_repeat() == Some(true) {
            Admission::Repeated
        } else {
            Admission::New
        }
    }

    /// Runs may come in any order, and more than once.
    pub fn record(&mut self, run: Run) {
        if self.admission(&run) != Admission::New {
            return;
        }
        self.tally.count(&run);
        let ends = [
            self.enrol(&run.src_node, &run.src_site, run.at),
            self.enrol(&run.dst_node, &run.dst_site, run.at),
        ];
        let kind = self.kinds.get(&run.kind).cloned().unwrap_or_else(|| {
            let kind = Arc::new(run.kind.clone());
            self.kinds.insert(kind.clone());
            kind
        });
        self.readings += self.pairs.entry(sorted(ends)).or_default().record(ends, kind, run);
    }

    fn enrol(&mut self, name: &NodeName, site: &Site, at: Timestamp) -> NodeIndex {
        let index = self.index(name).unwrap_or_else(|| {
            let (index, site) = (NodeIndex(self.nodes.len() as u32), self.intern(Site::default()));
            self.nodes.push(Node { name: name.clone(), site, site_at: Timestamp::MIN });
            self.node_indexes.insert(name.clone(), index);
            index
        });
        let (known, known_at) = (self.site(index), self.nodes[index.get()].site_at);
        if site.is_unknown() {
            return index;
        }
        if site != known {
            let merged =
                if at >= known_at { site.clone().or(known) } else { known.clone().or(site) };
            self.nodes[index.get()].site = self.intern(merged);
        }
        self.nodes[index.get()].site_at = at.max(known_at);
        index
    }

    fn intern(&mut self, site: Site) -> SiteIndex {
        *self.site_indexes.entry(site).or_insert_with_key(|site| {
            self.sites.push(site.clone());
            SiteIndex(self.sites.len() as u32 - 1)
        })
    }

    /// Another machine has had this name since `at`. It inherits no figures, and late ones are refused.
    pub fn replace(&mut self, name: &NodeName, at: Timestamp) {
        self.replaced_at.insert(name.clone(), at);
        if let Some(index) = self.index(name) {
            let site = self.intern(Site::default());
            self.nodes[index.get()] = Node { name: name.clone(), site, site_at: Timestamp::MIN };

            self.pairs.retain(|ends, _| !ends.contains(&index));
        }
    }

    pub fn forget_before(&mut self, time: Timestamp) {
        self.readings = self.pairs.values_mut().map(|pair| pair.forget_before(time)).sum();
        self.pairs.retain(|_, pair| !pair.series.is_empty() || !pair.mishaps.is_empty());
        self.kinds.retain(|kind| Arc::strong_count(kind) > 1);
        self.replaced_at.retain(|_, at| *at >= time);
        self.tally.forget_before(time);
    }

    pub fn index(&self, name: &NodeName) -> Option<NodeIndex> {
        self.node_indexes.get(name).copied()
    }

    pub fn name(&self, node: NodeIndex) -> &NodeName {
        &self.nodes[node.get()].name
    }

    pub fn site(&self, node: NodeIndex) -> &Site {
        self.site_at(self.site_index(node))
    }

    pub(super) fn site_index(&self, node: NodeIndex) -> SiteIndex {
        self.nodes[node.get()].site
    }

    pub(super) fn site_at(&self, index: SiteIndex) -> &Site {
        &self.sites[index.0 as usize]
    }

    /// Every host that has been named in a run.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeIndex> + use<> {
        (0..self.nodes.len() as u32).map(NodeIndex)
    }

    /// In either order.
    pub fn pair(&self, ends: [NodeIndex; 2]) -> Option<&Pair> {
        self.pairs.get(&sorted(ends))
    }

    pub fn pairs(&self) -> impl ExactSizeIterator<Item = ([NodeIndex; 2], &Pair)> {
        self.pairs.iter().map(|(&ends, pair)| (ends, pair))
    }

    pub fn has_kind(&self, kind: &RunKind) -> bool {
        self.kinds.contains(kind)
    }

    pub fn kinds(&self) -> impl ExactSizeIterator<Item = &RunKind> {
        self.kinds.iter().map(|kind| &**kind)
    }

    pub fn readings(&self) -> usize {
        self.readings
    }

    pub fn totals(&self) -> &RunTotals {
        &self.tally.totals
    }

    /// The stored totals also count the runs that have left the retention window.
    pub fn restore_totals(&mut self, totals: RunTotals) {
        self.tally.totals = totals;
    }

    pub fn last_success(&self, family: Family) -> Option<Timestamp> {
        self.tally.last_success.get(&family).copied()
    }
}

pub(super) fn sorted<T: Ord>([a, b]: [T; 2]) -> [T; 2] {
    if a <= b { [a, b] } else { [b, a] }
}
