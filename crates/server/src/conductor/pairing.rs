//! Putting what the matrix knows to the planner of rounds.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use railsight_analysis::bandwidth::{self, Edge, Question, Standing, Survey};
use railsight_api::Pairing;
use railsight_model::{Host, Islands, NodeName, ReasonKind, Requirement, Site};
use railsight_plan::rounds::{self, Ends, KnownPair, PairState, Situation};

use super::budget::Overrun;
use super::cohort::Method;
use super::recipe::{Recipe, tariff};
use crate::fleet::Fleet;

/// Every pair of so few hosts takes no more rounds than a ring.
const FEW_HOSTS: usize = 4;
/// Never measured, and so staler than anything that was.
const WANTED: PairState = PairState::Due { doubtful: false, age_seconds: u64::MAX };

/// What a pass has done so far.
pub(super) struct Progress {
    pub started_at: Timestamp,
    /// The one host that every pair must have, if the pass is about one.
    pub focus: Option<NodeName>,
    /// The lesser name first.
    pub tries: HashMap<[NodeName; 2], u8>,
    /// The budgets that have run out.
    pub overruns: Vec<Overrun>,
}

impl Progress {
    pub(super) fn key([a, b]: [&NodeName; 2]) -> [NodeName; 2] {
        [a.min(b).clone(), a.max(b).clone()]
    }
}

/// Indexes into `hosts`, which run `method`.
pub(super) fn next_round(
    fleet: &Fleet,
    recipe: &Recipe,
    method: Method,
    hosts: &[&Host],
    progress: &Progress,
    now: Timestamp,
) -> Vec<Ends> {
    let can_pair = |ends: Ends| {
        let pair = ends.map(|end| hosts[end]);
        progress.focus.as_ref().is_none_or(|focus| pair.iter().any(|host| host.name == *focus))
            && !progress.overruns.iter().any(|&overrun| tariff(pair).draws_on(overrun))
            && !recipe.jobs(fleet, method, pair).is_empty()
    };
    if recipe.pairing == Pairing::Bisection {
        return rounds::bisection(hosts.len()).into_iter().filter(|&ends| can_pair(ends)).collect();
    }

    let outlook = fleet.outlook(now);
    let collective =
        recipe.collectives(method, &fleet.policy().bandwidth).first().copied().unwrap_or_default();
    let requirement =
        recipe.preflight.clone().unwrap_or(Requirement { collective, ..Requirement::default() });
    let mut question = Question::new(&outlook, &requirement);
    if recipe.preflight.is_none() {
        question.fresh_since = progress.started_at;
    }
    let survey = Survey::new(outlook, question);

    // The pass's hosts come first, so that the islands serve the planner as they are.
    let mut places: HashMap<_, _> =
        hosts.iter().enumerate().map(|(place, host)| (&host.name, place)).collect();
    let mut islands = Islands::new(hosts.len() + outlook.matrix.nodes().len());
    let mut outside_peers = vec![0; hosts.len()];
    let mut states = BTreeMap::new();
    for edge in &survey.edges {
        let names = edge.ends.map(|end| outlook.matrix.name(end));
        let [a, b] = names.map(|name| {
            let next = places.len();
            *places.entry(name).or_insert(next)
        });
        let state = state_of(&survey, edge, progress.started_at, now);
        if a.max(b) < hosts.len() {
            states.insert([a.min(b), a.max(b)], state);
        } else if state == PairState::Good {
            islands.join([a, b]);
            outside_peers.get_mut(a.min(b)).into_iter().for_each(|peers| *peers += 1);
        }
    }

    let ends_of = |names: &[NodeName]| {
        let [a, b] = [places.get(names.first()?)?, places.get(names.get(1)?)?];
        Some([*a.min(b), *a.max(b)]).filter(|ends| ends[1] < hosts.len())
    };
    let wanted: Vec<Ends> = if recipe.preflight.is_some() {
        // A ring through each site leaves out the pairs that are relayed while their like are not.
        let names: Vec<_> = hosts.iter().map(|host| host.name.clone()).collect();
        let reasons =
            bandwidth::gate(outlook, &names, &requirement, Vec::new()).reasons.into_iter();
        reasons
            .filter(|reason| reason.kind == ReasonKind::Unmeasured)
            .filter_map(|reason| ends_of(&reason.nodes))
            .collect()
    } else if recipe.pairing == Pairing::AllPairs
        || hosts.len() <= FEW_HOSTS
        || progress.focus.is_some()
    {
        (0..hosts.len()).flat_map(|b| (0..b).map(move |a| [a, b])).collect()
    } else {
        Vec::new()
    };
    let tries: HashMap<_, _> = progress
        .tries
        .iter()
        .filter_map(|(names, &tries)| Some((ends_of(names)?, tries)))
        .collect();
    for &ends in wanted.iter().chain(tries.keys()) {
        states.entry(ends).or_insert(WANTED);
    }

    let known = |(ends, state)| {
        let tries = tries.get(&ends).copied().unwrap_or(0);
        // It ran, and left no figure that tells: there is no more to learn from it.
        let state = if tries > 0 && matches!(state, PairState::Due { .. }) {
            PairState::Good
        } else {
            state
        };
        KnownPair { ends, state, tries }
    };
    let pairs = states.into_iter().map(known).collect();
    rounds::next_round(Situation {
        sites: &site_numbers(hosts),
        pairs,
        islands,
        outside_peers,
        can_pair: &can_pair,
    })
}

fn state_of(survey: &Survey, edge: &Edge, started_at: Timestamp, now: Timestamp) -> PairState {
    let due = |doubtful, at: Timestamp| PairState::Due {
        doubtful,
        age_seconds: now.duration_since(at).as_secs().unsigned_abs(),
    };
    match edge.standing {
        Standing::Fresh(figure) if survey.is_slow(figure) => PairState::Bad,
        Standing::Fresh(_) => PairState::Good,
        Standing::Stale(figure) => due(survey.is_slow(figure), figure.at()),
        Standing::Failed(mishap) if mishap.at >= started_at => PairState::Bad,
        Standing::Failed(mishap) => due(true, mishap.at),
        Standing::Rerouted(_) => due(true, Timestamp::UNIX_EPOCH),
    }
}

fn site_numbers(hosts: &[&Host]) -> Vec<usize> {
    let mut numbers = HashMap::new();
    let number = |host: &&Host| {
        let next = numbers.len();
        *numbers.entry(Site::of(&host.inventory)).or_insert(next)
    };
    hosts.iter().map(number).collect()
}
