//! The figures of every assigned path: for `/metrics`, and for the next report.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use railsight_api::{AssignedPath, Assignment, PathState};
use railsight_formats::exposition::Buckets;
use railsight_model::{
    Failure, Histogram, Micros, Operation, PathId, PathKind, PathResult, ProbeSettings,
    RecentHistogram,
};

use crate::round::Round;

/// Seconds. Dense where hardware RDMA lives, and sparse out to a wide-area overlay.
const BOUNDS: &[f64] =
    &[2e-6, 4e-6, 8e-6, 16e-6, 32e-6, 64e-6, 128e-6, 256e-6, 1e-3, 4e-3, 16e-3, 64e-3, 256e-3];
/// The loss ratio is over this many rounds.
const LOSS_ROUNDS: usize = 60;

#[derive(Default)]
pub(crate) struct Board {
    assignment: Option<Arc<Assignment>>,
    scores: BTreeMap<PathId, Score>,
    unreported: BTreeMap<PathId, PathResult>,
    stalled: bool,
}

/// A path that has had at least one round.
#[derive(Clone)]
pub(crate) struct Score {
    pub latest: PathResult,
    pub sent: u64,
    pub lost: u64,
    pub failures: BTreeMap<Failure, u64>,
    pub round_trips: Vec<RoundTrips>,
    /// Sent and lost, round by round.
    recent_loss: VecDeque<(u32, u32)>,
    has_answered: bool,
}

#[derive(Clone)]
pub(crate) struct RoundTrips {
    pub operation: Operation,
    pub ever: Buckets,
    pub recent: RecentHistogram,
    pub latest_mean: Option<Micros>,
}

/// A copy to write metrics from, so that a slow scrape holds up no prober.
pub(crate) struct Snapshot {
    pub assignment: Arc<Assignment>,
    scores: BTreeMap<PathId, Score>,
}

impl Board {
    /// Paths that leave the plan take their series with them.
    pub(crate) fn assign(&mut self, assignment: Arc<Assignment>) {
        let mut old = std::mem::take(&mut self.scores);
        self.scores = assignment
            .paths
            .iter()
            .filter_map(|assigned| old.remove_entry(&assigned.path.id))
            .collect();
        self.assignment = Some(assignment);
    }

    pub(crate) fn probe_settings(&self) -> ProbeSettings {
        self.assignment.as_ref().map(|assignment| assignment.settings.clone()).unwrap_or_default()
    }

    pub(crate) fn record(&mut self, assigned: &AssignedPath, round: &Round) {
        let path = &assigned.path;
        let result = round.result(path.id);
        let score = self.scores.entry(path.id).or_insert_with(|| Score::new(assigned));
        if let Some(fault) =
            round.fault.as_ref().filter(|fault| score.latest.failure != Some(fault.failure))
        {
            tracing::debug!("{} → {}: {fault}", path.source, path.target);
        }
        self.unreported
            .entry(path.id)
            .or_insert_with(|| PathResult::empty(path.id))
            .absorb(&result);
        score.record(round, result);
    }

    pub(crate) fn is_isolated(&self, assigned: &AssignedPath) -> bool {
        self.scores
            .get(&assigned.path.id)
            .is_some_and(|score| score.state(assigned) == PathState::Isolated)
    }

    /// A probe that is answered after the prober has given up is our fault, not the fabric's.
    pub(crate) fn note_slow_answer(&mut self, held: Duration) {
        self.stalled |= self
            .assignment
            .as_ref()
            .is_some_and(|assignment| held >= assignment.settings.timeout.0);
    }

    /// The results since the last call, and whether this agent stalled meanwhile.
    pub(crate) fn take_unreported(&mut self) -> (Vec<PathResult>, bool) {
        (
            std::mem::take(&mut self.unreported).into_values().collect(),
            std::mem::take(&mut self.stalled),
        )
    }

    pub(crate) fn snapshot(&self) -> Option<Snapshot> {
        Some(Snapshot { assignment: self.assignment.clone()?, scores: self.scores.clone() })
    }
}

impl Snapshot {
    pub(crate) fn paths(&self) -> impl Iterator<Item = (&AssignedPath, &Score)> {
        self.assignment
            .paths
            .iter()
            .filter_map(|assigned| Some((assigned, self.scores.get(&assigned.path.id)?)))
    }
}

impl Score {
    fn new(assigned: &AssignedPath) -> Self {
        let round_trips = |&operation| RoundTrips {
            operation,
            ever: Buckets::new(BOUNDS),
            recent: RecentHistogram::default(),
            latest_mean: None,
        };
        Self {
            latest: PathResult::empty(assigned.path.id),
            sent: 0,
            lost: 0,
            failures: BTreeMap::new(),
            round_trips: Operation::all_over(assigned.path.route.transport)
                .iter()
                .map(round_trips)
                .collect(),
            recent_loss: VecDeque::new(),
            has_answered: false,
        }
    }

    fn record(&mut self, round: &Round, result: PathResult) {
        let sent = round.samples.len() as u32 + round.lost;
        self.sent += u64::from(sent);
        self.lost += u64::from(round.lost);
        self.has_answered |= !round.samples.is_empty();
        if self.recent_loss.len() == LOSS_ROUNDS {
            self.recent_loss.pop_front();
        }
        self.recent_loss.push_back((sent, round.lost));
        if let Some(failure) = result.failure {
            *self.failures.entry(failure).or_default() += 1;
        }
        for RoundTrips { operation, ever, recent, latest_mean } in &mut self.round_trips {
            round.round_trips(*operation).for_each(|time| ever.observe(time.as_secs_f64()));
            *latest_mean = round.perftest_mean(*operation);
            recent.push(result.round_trips.get(operation).unwrap_or(&Histogram::default()));
        }
        self.latest = result;
    }

    pub(crate) fn state(&self, assigned: &AssignedPath) -> PathState {
        match self.latest.answered() {
            0 if !self.has_answered && assigned.path.kind == PathKind::SameLeafCrossRail => {
                PathState::Isolated
            }
            0 => PathState::Failed,
            _ => PathState::Ok,
        }
    }

    /// None while no probe has been sent.
    pub(crate) fn loss_ratio(&self) -> Option<f64> {
        let (sent, lost) = self
            .recent_loss
            .iter()
            .fold((0, 0), |total, round| (total.0 + round.0, total.1 + round.1));
        (sent > 0).then(|| f64::from(lost) / f64::from(sent))
    }
}
