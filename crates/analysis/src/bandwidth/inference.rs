//! Figures for the pairs that were never measured.
//!
//! A schedule measures a few pairs for each host, so most pairs of a large job have no figure. Such
//! a pair is given the least of three fresh measurements:
//!
//! - the weakest link of the best chain of measured pairs that joins the two;
//! - what each of the two reached lately, since a chain may rest on a host's better days;
//! - the median of the sound pairs between the same two sites, over the same mesh.
//!
//! Without a chain, or without such a pair, nothing is inferred.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use railsight_model::{Bandwidth, Islands, Mesh};

use super::matrix::{SiteIndex, sorted};
use super::survey::Gist;
use super::{Edge, Figure, NodeIndex, Standing, Survey};

/// A pair with a fresh figure.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub ends: [NodeIndex; 2],
    pub busbw: Bandwidth,
    at_nanos: i64,
    /// Its place in the survey.
    edge: u32,
    mesh: Mesh,
}

/// The figure for a pair, as indexes into [`Inference::links`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Estimate {
    /// The measurement that sets it.
    pub limit: usize,
    /// The median pair between the same sites, whose class it is judged in.
    pub typical: usize,
}

pub(super) struct Inference<'a> {
    survey: &'a Survey<'a>,
    /// Best first, so of two indexes the greater is the weaker.
    pub links: Vec<Link>,
    /// A maximum spanning forest, best first: it holds every best chain.
    forest: Vec<usize>,
    /// For each host, its best link.
    best: Vec<Option<usize>>,
    /// For each host, the better of its two latest direct links within its site.
    levels: Vec<Option<usize>>,
    /// A mesh of none stands for either.
    typical: BTreeMap<([SiteIndex; 2], Option<Mesh>), usize>,
}

impl<'a> Inference<'a> {
    pub(super) fn new(survey: &'a Survey<'a>) -> Self {
        let matrix = survey.outlook.matrix;
        let fresh = (0..)
            .zip(&survey.edges)
            .filter(|(_, edge)| matches!(edge.standing, Standing::Fresh(_)));
        let link = |(place, edge): (u32, &Edge)| {
            let (Gist { busbw, at_nanos, .. }, mesh) =
                (edge.gist, survey.calibration_of(edge).class.mesh);
            Link { ends: edge.ends, busbw, at_nanos, edge: place, mesh }
        };
        let mut links: Vec<_> = fresh.map(link).collect();
        // Bandwidths are never negative, so their bits sort as they do.
        links.sort_unstable_by_key(|link| (Reverse(link.busbw.0.abs().to_bits()), link.edge));

        let mut islands = Islands::new(matrix.nodes().len());
        let mut forest = Vec::new();
        let mut latest = vec![[None; 2]; matrix.nodes().len()];
        let mut best = vec![None; matrix.nodes().len()];
        let mut between: BTreeMap<_, [Vec<usize>; 2]> = BTreeMap::new();
        for (index, link) in links.iter().enumerate() {
            forest.extend(islands.join(link.ends.map(NodeIndex::get)).then_some(index));
            link.ends.iter().for_each(|end| _ = best[end.get()].get_or_insert(index));
            let sites = sorted(link.ends.map(|end| matrix.site_index(end)));
            let mesh = link.mesh;
            between.entry(sites).or_default()[mesh as usize].push(index);
            if sites[0] == sites[1] && mesh == Mesh::Direct {
                // A slow peer says nothing against a host.
                let [a, b] = link.ends;
                for (end, _) in
                    [(a, b), (b, a)].into_iter().filter(|&(_, peer)| !survey.is_in_doubt(peer))
                {
                    let [newest, next] = &mut latest[end.get()];
                    let this = Some((link.at_nanos, Reverse(index)));
                    *next = this.max(*next);
                    if next > newest {
                        std::mem::swap(next, newest);
                    }
                }
            }
        }
        let level = |two: [Option<(_, Reverse<usize>)>; 2]| {
            two.into_iter().flatten().map(|(_, index)| index.0).min()
        };
        let levels = latest.into_iter().map(level).collect();

        let mut typical = BTreeMap::new();
        for (sites, [direct, relayed]) in between {
            let mut either = [&direct[..], &relayed[..]].concat();
            either.sort();
            for (mesh, ranked) in
                [(Some(Mesh::Direct), direct), (Some(Mesh::HubRelay), relayed), (None, either)]
            {
                let is_sound =
                    |&index: &usize| !links[index].ends.iter().any(|&end| survey.is_in_doubt(end));
                let sound: Vec<_> = ranked.iter().copied().filter(is_sound).collect();
                let ranked = if sound.is_empty() { ranked } else { sound };
                let median = ranked.get(ranked.len().saturating_sub(1) / 2);
                typical.extend(median.map(|&median| ((sites, mesh), median)));
            }
        }
        Self { survey, links, forest, best, levels, typical }
    }

    pub(super) fn figure(&self, link: usize) -> Figure<'a> {
        self.survey.edges[self.links[link].edge as usize]
            .figure()
            .expect("links are made of edges with a figure")
    }

    /// None for a host without a fresh figure.
    pub(super) fn best_link(&self, node: NodeIndex) -> Option<&Link> {
        self.best[node.get()].map(|index| &self.links[index])
    }

    /// The mesh that agents see between the two, if they do.
    pub(super) fn mesh(&self, ends: [NodeIndex; 2]) -> Option<Mesh> {
        let [a, b] = self.survey.names(ends);
        self.survey.outlook.meshes.between(a, b)
    }

    /// `chain` is the weakest link of the pair's best chain.
    pub(super) fn estimate(&self, ends: [NodeIndex; 2], chain: usize) -> Option<Estimate> {
        let sites = ends.map(|end| self.survey.outlook.matrix.site_index(end));
        let typical = *self.typical.get(&(sorted(sites), self.mesh(ends)))?;
        let levels = ends.into_iter().filter_map(|end| self.levels[end.get()]);
        Some(Estimate { limit: levels.fold(chain.max(typical), usize::max), typical })
    }

    /// Visits every pair of `members` that a chain joins, with the weakest link of its best chain.
    /// Returns the groups that no chain joins.
    pub(super) fn chains(
        &self,
        members: &[NodeIndex],
        mut visit: impl FnMut([NodeIndex; 2], usize),
    ) -> Vec<Vec<NodeIndex>> {
        let mut islands = Islands::new(self.levels.len());
        let mut groups = vec![Vec::new(); self.levels.len()];
        members.iter().for_each(|&member| groups[member.get()].push(member));
        for &index in &self.forest {
            let ends = self.links[index].ends.map(NodeIndex::get);
            let [mut joined, others] =
                ends.map(|end| std::mem::take(&mut groups[islands.find(end)]));
            // Long runs with the same first end are kind to a visitor that fills a table.
            let [few, many] =
                if joined.len() <= others.len() { [&joined, &others] } else { [&others, &joined] };
            for &a in few {
                many.iter().for_each(|&b| visit([a, b], index));
            }
            joined.extend(others);
            islands.join(ends);
            groups[islands.find(ends[0])] = joined;
        }
        groups.retain(|group| !group.is_empty());
        groups
    }

    /// The hosts of the best chain from one end to the other.
    pub(super) fn chain(&self, [from, to]: [NodeIndex; 2]) -> Vec<NodeIndex> {
        let mut neighbours = vec![Vec::new(); self.levels.len()];
        for [a, b] in self.forest.iter().map(|&index| self.links[index].ends) {
            neighbours[a.get()].push(b);
            neighbours[b.get()].push(a);
        }
        let mut onward = vec![None; self.levels.len()];
        let mut reached = VecDeque::from([to]);
        while let Some(node) = reached.pop_front() {
            for &next in &neighbours[node.get()] {
                if next != to && onward[next.get()].is_none() {
                    onward[next.get()] = Some(node);
                    reached.push_back(next);
                }
            }
        }
        std::iter::successors(Some(from), |node| onward[node.get()]).collect()
    }
}
