//! The recent past of every planned path.

use jiff::Timestamp;
use railsight_model::{NicId, NodeName, Path, PathId, PathResult, Plan};
use rustc_hash::FxHashMap;

use crate::Track;

#[derive(Debug, Default)]
pub struct Measurements {
    /// In the plan's order, so that each source's paths are together.
    tracks: Vec<Track>,
    index: FxHashMap<PathId, u32>,
    /// The places of the tracks that reach each host from another.
    inbound: FxHashMap<NodeName, Vec<u32>>,
    /// Every end of a path, once. A walk over all tracks looks these up, and not two for each track.
    nics: Vec<NicId>,
    excused_until: FxHashMap<NicId, Timestamp>,
}

/// The tracks of a new plan, as yet without their past.
pub struct Succession {
    next: Measurements,
    /// For each track, the place of the present one of the same path.
    predecessors: Vec<Option<u32>>,
}

impl Measurements {
    /// Tracks exactly the paths of `plan`, keeping the past of those that stay.
    pub fn follow(&mut self, plan: Plan, has_answered: impl Fn(&Path) -> bool) {
        self.hand_over(self.succession(plan, has_answered));
    }

    /// The slow half of [`Self::follow`], which changes nothing.
    pub fn succession(&self, plan: Plan, has_answered: impl Fn(&Path) -> bool) -> Succession {
        let mut next = Self::default();
        let (mut places, mut predecessors) = (FxHashMap::default(), Vec::new());
        next.tracks.reserve_exact(plan.paths.len());
        next.index.reserve(plan.paths.len());
        for (at, path) in (0..).zip(plan.paths) {
            let ends = [&path.source, &path.target].map(|nic| {
                *places.entry(nic.clone()).or_insert_with(|| {
                    next.nics.push(nic.clone());
                    next.nics.len() as u32 - 1
                })
            });
            if path.source.node != path.target.node {
                next.inbound.entry(path.target.node.clone()).or_default().push(at);
            }
            next.index.insert(path.id, at);
            let predecessor = self.index.get(&path.id).copied();
            predecessors.push(predecessor);
            let has_answered = predecessor.is_none() && has_answered(&path);
            next.tracks.push(Track::new(path, ends, has_answered));
        }
        Succession { next, predecessors }
    }

    /// The quick half, for a succession of the present plan. Returns what is left of that plan.
    pub fn hand_over(&mut self, Succession { mut next, predecessors }: Succession) -> Self {
        for (track, predecessor) in next.tracks.iter_mut().zip(predecessors) {
            if let Some(at) = predecessor {
                track.inherit(&mut self.tracks[at as usize]);
            }
        }
        next.excused_until = std::mem::take(&mut self.excused_until);
        std::mem::replace(self, next)
    }

    /// Returns the path, unless it has left the plan or is not `source`'s to report on.
    pub fn record(
        &mut self,
        source: &NodeName,
        result: &PathResult,
        at: Timestamp,
    ) -> Option<&Path> {
        let track = &mut self.tracks[*self.index.get(&result.path)? as usize];
        if track.path.source.node != *source {
            return None;
        }
        track.record(result, at);
        Some(&track.path)
    }

    /// What the paths of `nic` measured before `until` has a known cause, such as a restart of its
    /// agent, and is not held against them.
    pub fn excuse(&mut self, nic: NicId, until: Timestamp) {
        let excused = self.excused_until.entry(nic).or_insert(until);
        *excused = until.max(*excused);
    }

    /// What the path has lost so far is not held against anything else.
    pub fn forgive(&mut self, path: PathId) {
        if let Some(track) = self.index.get(&path).map(|&at| &mut self.tracks[at as usize]) {
            let last_loss = track.samples().rfind(|sample| sample.lost > 0);
            track.forgiven_until = last_loss.map_or(track.forgiven_until, |sample| sample.at);
        }
    }

    pub(crate) fn excused_until(&self, nic: &NicId) -> Timestamp {
        self.excused_until.get(nic).copied().unwrap_or(Timestamp::MIN)
    }

    /// Whether what `path` measured at that time has a known cause.
    pub(crate) fn is_excused(&self, path: &Path, at: Timestamp) -> bool {
        at < self.excused_until(&path.source).max(self.excused_until(&path.target))
    }

    /// What [`Track::ends`] are places in.
    pub(crate) fn nics(&self) -> &[NicId] {
        &self.nics
    }

    /// The NICs at either end of these tracks, each once.
    pub fn ends_of<'a>(
        &self,
        tracks: impl Iterator<Item = &'a Track>,
    ) -> impl Iterator<Item = &NicId> {
        let mut is_end = vec![false; self.nics.len()];
        tracks.flat_map(Track::ends).for_each(|end| is_end[end] = true);
        self.nics.iter().zip(is_end).filter_map(|(nic, is_end)| is_end.then_some(nic))
    }

    pub fn track(&self, path: PathId) -> Option<&Track> {
        self.index.get(&path).map(|&at| &self.tracks[at as usize])
    }

    pub fn tracks(&self) -> &[Track] {
        &self.tracks
    }

    pub fn tracks_from(&self, node: &NodeName) -> &[Track] {
        let start = self.tracks.partition_point(|track| track.path.source.node < *node);
        let end = self.tracks.partition_point(|track| track.path.source.node <= *node);
        &self.tracks[start..end]
    }

    /// From the host and to it, in the plan's order.
    pub fn tracks_touching(&self, node: &NodeName) -> Vec<&Track> {
        let inbound = self.inbound.get(node).into_iter().flatten();
        let mut tracks: Vec<_> = inbound.map(|&at| &self.tracks[at as usize]).collect();
        let own = tracks.partition_point(|track| track.path.source.node < *node);
        tracks.splice(own..own, self.tracks_from(node));
        tracks
    }
}
