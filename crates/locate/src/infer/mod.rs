//! The fewest parts that explain one symptom.
//!
//! Every part that two bad paths cross is a hypothesis. Bad paths through it speak for it and good
//! ones against, by [`odds`]; [`search`] then picks the set that explains most for least.

mod odds;
mod search;
mod testimony;

use std::collections::BTreeMap;

use railsight_model::{Certainty, PathId, SoundingOrder};
use rustc_hash::{FxHashMap, FxHashSet};

use self::odds::Level;
pub use self::odds::{Reading, Symptom};
use self::search::{Choice, Fit, Hypothesis, Outcome, Search};
use self::testimony::Testimony;
use crate::atlas::{Atlas, Exposure};
use crate::part::{Part, Span};

/// For a place that counters, or another symptom, already point at.
const CLUE: f32 = 5.0;
/// For a place that has a finding, so that it does not pass back and forth between equals.
const INCUMBENT: f32 = 2.0;
/// A rival that is less likely than this is not worth a word.
const LEAST_CONFIDENCE: f64 = 0.02;
/// A hypothesis this far below breaking even cannot rival one that does.
const HOPELESS: f32 = -5.0;
/// The paths alone do not tell a culprit from a rival within this of it.
const TWIN: f32 = 5.0;
/// Against blaming all that lies between a rail's leaves, where each part of that is known.
const NEEDLESSLY_VAGUE: f32 = 7.0;

pub struct Inquiry<'a> {
    pub symptom: Symptom,
    pub readings: &'a [(PathId, Reading)],
    pub soundings: &'a [(SoundingOrder, Reading)],
    /// Places. Only these may be named on the word of paths that are not known to cross them.
    pub clues: &'a [Part],
    pub incumbents: &'a [Part],
    /// A path that loses less than this share accuses nothing.
    pub least_loss: f64,
}

#[derive(Clone, Debug)]
pub struct Culprit {
    pub part: Part,
    /// It harms some flows and spares the others.
    pub is_partial: bool,
    /// That its place is the right one, from 0 to 1.
    pub confidence: f64,
    /// The other places that it may be, likeliest first.
    pub suspects: Vec<(Part, f64)>,
    /// What the paths alone do not tell it from.
    pub twins: Vec<Part>,
    /// The paths that cross it or may, good ones too.
    pub victims: Vec<Victim>,
}

#[derive(Clone, Copy, Debug)]
pub struct Victim {
    /// Its place among the readings.
    pub reading: usize,
    /// How often each probe is known to pass the culprit; less than 1 if they are sprayed.
    pub passes: f32,
}

/// What crosses a part: readings or soundings, by their places.
#[derive(Default)]
struct Witnesses {
    paths: Vec<(usize, Exposure)>,
    soundings: Vec<(usize, Exposure)>,
}

fn note(witnesses: &mut Vec<(usize, Exposure)>, at: usize, exposure: Exposure) {
    match witnesses.last_mut().filter(|(last, _)| *last == at) {
        Some((_, sum)) => *sum += exposure,
        None => witnesses.push((at, exposure)),
    }
}

impl Inquiry<'_> {
    /// One for each place, the surest first.
    pub fn culprits(&self, atlas: &Atlas) -> Vec<Culprit> {
        let accused = self.accused(atlas);
        if accused.is_empty() {
            return Vec::new();
        }
        let witnesses = self.witnesses(atlas, accused);
        let bad = self.readings.iter().enumerate().filter(|(_, (_, reading))| reading.is_bad());
        let numbers: FxHashMap<_, _> =
            bad.enumerate().map(|(number, (at, _))| (at, number)).collect();
        let hypotheses = witnesses
            .iter()
            .filter_map(|(&part, witnesses)| self.hypothesis(atlas, part, witnesses, &numbers));
        let hypotheses: Vec<_> = hypotheses.collect();

        let mut outcomes = Search::run(&hypotheses, numbers.len());
        outcomes.sort_by_key(|outcome| std::cmp::Reverse(outcome.choice));
        let mut culprits: Vec<Culprit> = Vec::new();
        for outcome in outcomes {
            let witnesses = &witnesses[&hypotheses[outcome.choice.hypothesis].part];
            let culprit = culprit(&hypotheses, outcome, witnesses);
            // The two directions of a cable may be bad to different degrees.
            match culprits.iter_mut().find(|it| it.part.place() == culprit.part.place()) {
                Some(first) => first.absorb(culprit),
                None => culprits.push(culprit),
            }
        }
        if self.symptom == Symptom::Cut {
            fold_into_holes(&mut culprits, atlas);
        }
        culprits
    }

    /// The parts that two bad paths cross, one of them for sure unless there is a clue.
    fn accused(&self, atlas: &Atlas) -> Vec<Part> {
        let accuses = |reading: &Reading| match *reading {
            Reading::Counted { sent, lost } => {
                lost > 0 && lost as f64 >= sent as f64 * self.least_loss
            }
            _ => reading.is_bad(),
        };
        let mut accusers = FxHashMap::<Part, Vec<_>>::default();
        for (at, (path, _)) in self.readings.iter().enumerate().filter(|(_, it)| accuses(&it.1)) {
            if let Some(itinerary) = atlas.itineraries.get(path) {
                atlas.cross(itinerary, &mut |part, it| {
                    note(accusers.entry(part).or_default(), at, it)
                });
            }
        }
        accusers.retain(|part, paths| {
            let is_sure = paths.iter().any(|(_, exposure)| exposure.times > 0);
            // Where a leaf has one uplink, that cable says it better.
            let is_one_cable = matches!(*part, Part::Uplinks(leaf) if atlas.graph[leaf].lanes.len() == 1)
                && self.is_any_exact(atlas, paths);
            paths.len() >= 2 && !is_one_cable && (is_sure || self.clues.contains(&part.place()))
        });
        accusers.into_keys().collect()
    }

    fn is_any_exact(&self, atlas: &Atlas, paths: &[(usize, Exposure)]) -> bool {
        paths.iter().any(|&(at, _)| atlas.certainty(self.readings[at].0) == Certainty::Exact)
    }

    fn witnesses(&self, atlas: &Atlas, parts: Vec<Part>) -> BTreeMap<Part, Witnesses> {
        let mut all: FxHashMap<_, _> =
            parts.into_iter().map(|it| (it, Witnesses::default())).collect();
        for (at, (path, _)) in self.readings.iter().enumerate() {
            let Some(itinerary) = atlas.itineraries.get(path) else { continue };
            atlas.cross(itinerary, &mut |part, exposure| {
                all.get_mut(&part).into_iter().for_each(|it| note(&mut it.paths, at, exposure));
            });
        }
        for (at, &(order, _)) in self.soundings.iter().enumerate() {
            atlas.cross_sounded(order, &mut |part, exposure| {
                all.get_mut(&part).into_iter().for_each(|it| note(&mut it.soundings, at, exposure));
            });
        }
        all.into_iter().collect()
    }

    /// `numbers` has the bad readings'.
    fn hypothesis(
        &self,
        atlas: &Atlas,
        part: Part,
        witnesses: &Witnesses,
        numbers: &FxHashMap<usize, usize>,
    ) -> Option<Hypothesis> {
        // With one peer, nothing tells which end of the paths is to blame.
        let voice = |at: usize| {
            let mut ends = atlas.itineraries[&self.readings[at].0].ends.into_iter();
            let nic = match part {
                Part::Nic(own) => ends.find(|&nic| nic != own),
                Part::Host(host) => ends.find(|&nic| atlas.seat(nic).host == host),
                _ => None,
            };
            nic.map_or(at, |nic| nic.index())
        };
        let accusers =
            witnesses.paths.iter().filter_map(|(at, _)| Some((*numbers.get(at)?, voice(*at))));
        let bonus =
            |places: &[Part], bonus| if places.contains(&part.place()) { bonus } else { 0.0 };
        let (clue, incumbent) = (bonus(self.clues, CLUE), bonus(self.incumbents, INCUMBENT));

        let is_vague = matches!(part, Part::Rail(_, Span::BetweenLeaves))
            && self.is_any_exact(atlas, &witnesses.paths);
        let bias = if is_vague { -NEEDLESSLY_VAGUE } else { clue };

        let testimony = witnesses.paths.iter().map(|&(at, it)| (self.readings[at].1, it));
        let testimony = Testimony::from_iter(testimony);
        let fit = |level: Level| {
            let soundings = witnesses.soundings.iter();
            let soundings = soundings.map(|&(at, it)| level.odds(self.soundings[at].1, it, true));
            let sounded = soundings.sum::<f32>() + incumbent;
            let (against, gains) = testimony.weigh(level);
            let settled = level.prior(part) + bias + sounded + against;
            let at_best = settled - sounded.min(0.0) + gains.iter().sum::<f32>();
            (at_best > HOPELESS).then_some(Fit { level, settled, sounded, gains })
        };
        let fits: Vec<_> = Level::all(self.symptom, part).into_iter().filter_map(fit).collect();
        (!fits.is_empty()).then(|| Hypothesis { part, accusers: accusers.collect(), fits })
    }
}

/// A switch that drops by destination cuts some of its own NICs off altogether.
fn fold_into_holes(culprits: &mut Vec<Culprit>, atlas: &Atlas) {
    for at in (0..culprits.len()).rev() {
        let Part::Nic(nic) = culprits[at].part else { continue };
        let leaf = atlas.seat(nic).leaf.map(Part::Switch);
        let is_hole_above = |it: &Culprit| it.is_partial && Some(it.part.place()) == leaf;
        if let Some(hole) = culprits.iter().position(is_hole_above) {
            let victim = culprits.remove(at);
            culprits[hole - usize::from(hole > at)].absorb(victim);
        }
    }
}

fn culprit(hypotheses: &[Hypothesis], outcome: Outcome, witnesses: &Witnesses) -> Culprit {
    let Outcome { choice, rivals, team: (team, team_score) } = outcome;
    let part_of = |choice: &Choice| hypotheses[choice.hypothesis].part;
    let fit_of = |choice: &Choice| &hypotheses[choice.hypothesis].fits[choice.fit];
    let (part, place) = (part_of(&choice), part_of(&choice).place());

    // That nothing is wrong scores 0.
    let weight = |score: f32| f64::from(score - choice.score).min(30.0).exp();
    let mut weights = BTreeMap::<Part, f64>::new();
    for rival in rivals.iter().chain([&choice]) {
        *weights.entry(part_of(rival).place()).or_default() += weight(rival.score);
    }
    let is_apart = team.len() > 1 && team.iter().all(|member| part_of(member).place() != place);
    let teamed = if is_apart { weight(team_score) } else { 0.0 };
    let all = weights.values().sum::<f64>() + teamed + weight(0.0);
    for member in &team {
        *weights.entry(part_of(member).place()).or_default() += teamed;
    }
    let confidence = weights.remove(&place).unwrap_or_default() / all;
    let suspects = weights.into_iter().map(|(place, weight)| (place, weight / all));
    let mut suspects: Vec<_> = suspects.filter(|it| it.1 >= LEAST_CONFIDENCE).collect();
    suspects.sort_by(|a, b| b.1.total_cmp(&a.1));

    let by_paths = |choice: &Choice| choice.score - fit_of(choice).sounded;
    let twins =
        rivals.iter().filter(|rival| by_paths(rival) > by_paths(&choice) - TWIN).map(part_of);
    let victim = |&(reading, exposure): &(usize, Exposure)| Victim {
        reading,
        passes: f32::from(exposure.times) + exposure.sprayed,
    };
    Culprit {
        part,
        is_partial: fit_of(&choice).level.share < 1.0,
        confidence,
        suspects,
        twins: twins.filter(|twin| twin.place() != place).collect(),
        victims: witnesses.paths.iter().map(victim).collect(),
    }
}

impl Culprit {
    fn absorb(&mut self, other: Self) {
        let known: FxHashSet<_> = self.victims.iter().map(|victim| victim.reading).collect();
        self.victims.extend(other.victims.iter().filter(|it| !known.contains(&it.reading)));
        self.part = self.part.place();
    }
}
