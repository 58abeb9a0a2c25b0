//! The paths that are added to the plan so that every cable carries some.
//!
//! Where forwarding tables foretell a path's course, the right ones are picked. On Ethernet nobody
//! knows the switches' hash, so flow labels are tried, traced, and kept if a cable needs them. Every
//! leaf also tries one new path in each round, which finds new cables and black holes, and some of
//! those stay, to relieve old ones.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use railsight_model::{FlowLabel, NicId, Path, PathId};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::atlas::Atlas;
use crate::part::{CableIx, Lane, NicIx, RailIx, SwitchIx};

/// In each direction of each cable.
pub const PATHS_WANTED: usize = 3;
const PATHS_WANTED_OF_A_SUSPECT: usize = 8;
/// From and to one NIC. At the default ten probes a second each, it sends under 150 packets.
const MAX_PATHS: usize = 14;
/// The same under a leaf with a suspect cable.
const MAX_PATHS_NEAR_A_SUSPECT: usize = 20;
/// A NIC only ever gets added paths to so many others, which bounds its agent's metric series.
const PARTNERS: u64 = 8;
/// Rounds until a new path has been traced and judged.
const TRIAL: u64 = 2;
/// Rounds after which a path is the first to go.
const LIFETIME: u64 = 40;
/// Rounds without progress, after which a leaf's bare cables are taken to be out of use.
const PERSEVERANCE: u64 = 20;
const LABELS: u64 = FlowLabel::DISTINCT as u64;

/// What the latest inquiries want looked at.
#[derive(Clone, Debug, Default)]
pub struct Attention {
    pub suspects: BTreeSet<CableIx>,
    /// Those that may drop only some flows, and need many tried.
    pub hunted: BTreeSet<CableIx>,
    /// They are evidence, and stay.
    pub bad_paths: FxHashSet<PathId>,
    /// They never connect, and so cost next to nothing.
    pub idle_paths: FxHashSet<PathId>,
}

#[derive(Clone, Debug, Default)]
pub struct Cover {
    round: u64,
    added: FxHashMap<PathId, Added>,
    /// By a leaf's first NIC: the least that it has lacked, and the round in which it first did.
    progress: FxHashMap<NicId, (usize, u64)>,
}

#[derive(Clone, Copy, Debug)]
struct Added {
    round: u64,
    /// It stays for its lifetime, needed or not.
    is_relief: bool,
}

pub struct Revision {
    pub cover: Cover,
    pub added: Vec<Path>,
    pub dropped: FxHashSet<PathId>,
}

/// The path between two NICs, if they can reach each other.
type Connect<'a> = &'a dyn Fn(&NicId, &NicId, FlowLabel) -> Option<Path>;

impl Cover {
    pub fn has_added(&self, path: PathId) -> bool {
        self.added.contains_key(&path)
    }

    /// For paths that were added, and that the plan now has anyway.
    pub fn leave_to_the_plan(&mut self, is_planned: impl Fn(PathId) -> bool) {
        self.added.retain(|&path, _| !is_planned(path));
    }

    /// The next round. `atlas` must have the paths of the last.
    pub fn revise(&self, atlas: &Atlas, attention: &Attention, connect: Connect) -> Revision {
        let mut cover = Self { round: self.round + 1, ..self.clone() };
        cover.added.retain(|path, _| atlas.itineraries.contains_key(path));
        let mut round = Round::new(atlas, attention, connect, cover);
        round.drop_unneeded();
        round.add_needed();
        round.revision
    }
}

struct Round<'a> {
    atlas: &'a Atlas,
    attention: &'a Attention,
    connect: Connect<'a>,
    revision: Revision,
    /// Of each lane and each NIC, the paths on it.
    loads: Vec<u32>,
    paths_at: Vec<usize>,
    /// The NICs under each leaf of each rail.
    rails: BTreeMap<RailIx, Vec<(SwitchIx, Vec<NicIx>)>>,
}

impl<'a> Round<'a> {
    fn new(atlas: &'a Atlas, attention: &'a Attention, connect: Connect<'a>, cover: Cover) -> Self {
        let mut paths_at = vec![0; atlas.seats.len()];
        let busy =
            atlas.itineraries.iter().filter(|(path, _)| !attention.idle_paths.contains(path));
        busy.flat_map(|(_, itinerary)| itinerary.ends).for_each(|nic| paths_at[nic.index()] += 1);

        let mut rails = BTreeMap::<_, Vec<(SwitchIx, Vec<_>)>>::new();
        for (at, switch) in atlas.graph.switches.iter().enumerate() {
            for &nic in switch.nics.iter().filter(|_| !switch.lanes.is_empty()) {
                let leaves = rails.entry(atlas.seat(nic).rail).or_default();
                match leaves.last_mut().filter(|(leaf, _)| leaf.index() == at) {
                    Some((_, nics)) => nics.push(nic),
                    None => leaves.push((SwitchIx::new(at), vec![nic])),
                }
            }
        }
        rails.retain(|_, leaves| leaves.len() > 1);
        rails.values_mut().for_each(|leaves| leaves.sort_by_key(|(_, nics)| nics[0]));
        let revision = Revision { cover, added: Vec::new(), dropped: FxHashSet::default() };
        Self { atlas, attention, connect, revision, loads: atlas.loads.clone(), paths_at, rails }
    }

    fn wanted(&self, lane: Lane) -> usize {
        let is_suspect = self.attention.suspects.contains(&lane.cable());
        if is_suspect { PATHS_WANTED_OF_A_SUSPECT } else { PATHS_WANTED }
    }

    fn lack(&self, lane: Lane) -> usize {
        self.wanted(lane).saturating_sub(self.loads[lane.index()] as usize)
    }

    /// Those past their time go first. Then the newest, since a path's history is evidence.
    fn drop_unneeded(&mut self) {
        let (atlas, now) = (self.atlas, self.revision.cover.round);
        let mut added: Vec<_> =
            self.revision.cover.added.iter().map(|(&id, &it)| (id, it)).collect();
        added.sort_unstable_by_key(|&(id, it)| match now - it.round {
            age @ ..LIFETIME => (1, age, id),
            _ => (0, it.round, id),
        });
        for (path, Added { round, is_relief }) in added {
            let (itinerary, age) = (&atlas.itineraries[&path], now - round);
            // What a path of unknown course covers is unknown too, so it has its turn.
            let is_blind = atlas.lanes(itinerary).next().is_none();
            let is_needed = |lane: Lane| self.loads[lane.index()] as usize <= self.wanted(lane);
            let stays = age < if is_relief || is_blind { LIFETIME } else { TRIAL }
                || self.attention.bad_paths.contains(&path)
                || atlas.lanes(itinerary).any(is_needed);
            if !stays {
                atlas.lanes(itinerary).for_each(|lane| self.loads[lane.index()] -= 1);
                let ends = itinerary.ends.map(NicIx::index);
                ends.into_iter()
                    .for_each(|nic| self.paths_at[nic] = self.paths_at[nic].saturating_sub(1));
                self.revision.cover.added.remove(&path);
                self.revision.dropped.insert(path);
            }
        }
    }

    fn add_needed(&mut self) {
        let (atlas, now) = (self.atlas, self.revision.cover.round);
        let mut needs = FxHashMap::<SwitchIx, Need>::default();
        for cable in atlas.graph.cables() {
            let lack: usize = cable.lanes().into_iter().map(|lane| self.lack(lane)).sum();
            let is_hunted = self.attention.hunted.contains(&cable);
            if let Some(leaf) = (lack > 0 || is_hunted).then(|| self.leaf_under(cable)).flatten() {
                let need = needs.entry(leaf).or_default();
                need.lack += lack + usize::from(is_hunted) * PATHS_WANTED;
                need.is_urgent |= is_hunted || self.attention.suspects.contains(&cable);
            }
        }
        let added = self.revision.cover.added.keys();
        let added = added
            .filter(|path| !self.attention.bad_paths.contains(path))
            .map(|path| &atlas.itineraries[path]);
        let blind = added.filter(|itinerary| atlas.lanes(itinerary).next().is_none());
        for leaf in blind.filter_map(|itinerary| atlas.seat(itinerary.ends[0]).leaf) {
            needs.entry(leaf).or_default().awaited += 1;
        }

        let (rails, mut progress) = (std::mem::take(&mut self.rails), FxHashMap::default());
        let mut turns: Vec<_> = rails
            .values()
            .flat_map(|leaves| (0..leaves.len()).map(move |at| (leaves, at)))
            .collect();
        let need_of = |leaf| needs.get(&leaf).copied().unwrap_or_default();
        turns.sort_by_key(|&(leaves, at)| std::cmp::Reverse(need_of(leaves[at].0)));
        for (leaves, at) in turns {
            let (leaf, first) = (&atlas.graph[leaves[at].0], &atlas.seat(leaves[at].1[0]).id);
            let Need { is_urgent, lack, awaited } = need_of(leaves[at].0);
            let best =
                self.revision.cover.progress.get(first).filter(|it| it.0 <= lack && it.0 > 0);
            let (least, since) = best.copied().unwrap_or((lack, now));
            progress.insert(first.clone(), (least, since));
            let uplinks = leaf.lanes.len();
            // It tries again now and then, in case the cables have come into use.
            let perseveres = is_urgent || (now - since) % (PERSEVERANCE * 5) < PERSEVERANCE;
            let tries = if perseveres { (2 * lack).min(2 * uplinks.max(2)) } else { 0 };
            if !leaf.sprays {
                let limit = if is_urgent { MAX_PATHS_NEAR_A_SUSPECT } else { MAX_PATHS };
                let is_relief =
                    (now + at as u64).is_multiple_of((2 * LIFETIME).div_ceil(uplinks as u64));
                let tries = (tries + 1).saturating_sub(awaited);
                self.try_from(leaves, at, Tries { count: tries, limit, is_relief, is_urgent });
            }
        }
        self.revision.cover.progress = progress;
    }

    /// Another in each round, of those that a cable above the leaves serves.
    fn leaf_under(&self, cable: CableIx) -> Option<SwitchIx> {
        let Atlas { graph, tiers, .. } = self.atlas;
        let mut at = graph.start(self.atlas.upward(cable)).switch;
        while tiers[at.index()] > 0 {
            let below = graph[at].lanes.iter().map(|&lane| graph.finish(lane).switch);
            let below = below.filter(|far| tiers[far.index()] < tiers[at.index()]);
            at = below.min_by_key(|far| scatter((far, cable, self.revision.cover.round)))?;
        }
        Some(at)
    }

    /// Adds paths from the NICs under `leaves[at]` to their partners, the least busy first.
    fn try_from(&mut self, leaves: &[(SwitchIx, Vec<NicIx>)], at: usize, mut tries: Tries) {
        let (atlas, now) = (self.atlas, self.revision.cover.round);
        let pairs = leaves[at].1.iter().flat_map(|&source| {
            (0..PARTNERS).map(move |nth| {
                let draw = scatter((&atlas.seat(source).id, nth)) as usize;
                let (_, nics) = &leaves[(at + 1 + draw % (leaves.len() - 1)) % leaves.len()];
                [source, nics[draw / leaves.len() % nics.len()]]
            })
        });
        let mut pairs: Vec<_> = pairs.collect();
        pairs.sort_by_cached_key(|pair| scatter((pair, now)));
        let busiest = |round: &Self, pair: &[NicIx; 2]| {
            round.paths_at[pair[0].index()].max(round.paths_at[pair[1].index()])
        };
        while tries.count > 0
            && let Some(next) = (0..pairs.len()).min_by_key(|&at| busiest(self, &pairs[at]))
            && busiest(self, &pairs[next]) < tries.limit
        {
            let [source, target] = pairs.swap_remove(next);
            let ways = [atlas.forwarded(source, target), atlas.forwarded(target, source)];
            let foreseen: Vec<_> =
                ways.into_iter().flatten().flat_map(|(lanes, _)| lanes).collect();
            let is_of_use = foreseen.is_empty()
                || tries.count == 1
                || foreseen.iter().any(|&lane| {
                    self.lack(lane) > 0
                        || tries.is_urgent && self.attention.hunted.contains(&lane.cable())
                });
            let label = match atlas.seat(source).lid {
                Some(_) => FlowLabel::FIRST,
                None => FlowLabel::nth((scatter((source, now, tries.count)) % LABELS) as u32),
            };
            let path = is_of_use
                .then(|| (self.connect)(&atlas.seat(source).id, &atlas.seat(target).id, label));
            let is_new = |path: &Path| {
                !(atlas.itineraries.contains_key(&path.id)
                    || self.revision.cover.has_added(path.id))
            };
            let Some(path) = path.flatten().filter(is_new) else { continue };
            foreseen.iter().for_each(|lane| self.loads[lane.index()] += 1);
            [source, target].iter().for_each(|nic| self.paths_at[nic.index()] += 1);
            let is_relief = std::mem::take(&mut tries.is_relief);
            self.revision.cover.added.insert(path.id, Added { round: now, is_relief });
            self.revision.added.push(path);
            tries.count -= 1;
        }
    }
}

/// What the cables above one leaf want. The greater is served first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Need {
    is_urgent: bool,
    lack: usize,
    /// Added paths whose course is not known.
    awaited: usize,
}

struct Tries {
    count: usize,
    /// Of the paths at one NIC.
    limit: usize,
    is_relief: bool,
    is_urgent: bool,
}

/// A well-mixed number that is the same in every run.
fn scatter(seed: impl std::hash::Hash) -> u64 {
    let hash = FxBuildHasher.hash_one(seed);
    let hash = (hash ^ hash >> 33).wrapping_mul(0xff51_afd7_ed55_8ccd);
    hash ^ hash >> 33
}
