//! Choosing the one figure that stands for a pair, out of all its runs.

use std::cmp::Ordering;
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{Bandwidth, ByteSize, Collective, Mesh, RailName, Requirement, RunKind};

use super::class::nominal;
use super::pair::{SAME_REQUEST, judges};
use super::{Mishap, NodeIndex, Outlook, Pair, Series, Slice};

/// Runs from each end that are this close were meant as two tests, not as a test and its repeat.
const BOTH_WAYS: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Whole nodes, else the weakest rail.
    Any,
    WholeNodes,
    /// The weakest rail.
    Rails,
    Rail(RailName),
}

#[derive(Clone, Debug)]
pub struct Question {
    pub collective: Collective,
    pub size_bytes: Option<u64>,
    pub ranks: Option<u32>,
    pub scope: Scope,
    /// Older figures are stale…
    pub fresh_since: Timestamp,
    /// …and those older than this count as never measured…
    known_since: Timestamp,
    /// …unless they were below this or, without it, below their class's floor.
    pub(super) min_busbw: Option<Bandwidth>,
}

impl Question {
    pub const USUAL_SIZE: u64 = Requirement::USUAL_SIZE;
    /// Smaller messages measure latency, and stand for no other size.
    pub(super) const SMALLEST_TELLING_SIZE: u64 = 64 << 10;

    pub fn new(outlook: &Outlook, requirement: &Requirement) -> Self {
        let max_age = requirement.max_age.unwrap_or(outlook.rules.fresh_for);

        Self {
            collective: requirement.collective,
            size_bytes: requirement.size_bytes,
            ranks: requirement.ranks,
            scope: requirement.rail.clone().map_or(Scope::Any, Scope::Rail),
            min_busbw: requirement.min_busbw_gb_per_s,
            fresh_since: outlook.now - max_age.0,
            known_since: outlook.now - max_age.max(outlook.rules.stale_until).0,
        }
    }

    pub(super) fn is_about(&self, kind: &RunKind) -> bool {
        kind.collective == self.collective
            && self.ranks.is_none_or(|ranks| kind.ranks == Some(ranks))
            && match &self.scope {
                Scope::Any => true,
                Scope::WholeNodes => kind.rail.is_none(),
                Scope::Rails => kind.rail.is_some(),
                Scope::Rail(rail) => kind.rail.as_ref() == Some(rail),
            }
    }

    pub(super) fn is_known(&self, at: Timestamp) -> bool {
        at >= self.known_since
    }

    /// In doublings.
    fn distance(&self, slice: &Slice) -> u32 {
        let wanted = self.size_bytes.unwrap_or(Self::USUAL_SIZE);
        nominal(slice.size_bytes).max(1).ilog2().abs_diff(wanted.max(1).ilog2())
    }

    /// `all_reduce at 16MiB`.
    pub(super) fn describe(&self) -> String {
        let size = self.size_bytes.map(|size| format!(" at {}", ByteSize(size)));
        let ranks = self.ranks.map(|ranks| format!(" with {ranks} ranks"));
        let rail = match &self.scope {
            Scope::Rail(rail) => Some(format!(" on rail {rail}")),
            _ => None,
        };
        [size, ranks, rail].into_iter().flatten().fold(self.collective.to_string(), |a, b| a + &b)
    }
}

impl Series {
    /// The slice that speaks for `size_bytes`; without a size, the one nearest to the usual size.
    pub fn slice_for(&self, size_bytes: Option<u64>) -> Option<&Slice> {
        let wanted = size_bytes.unwrap_or(Question::USUAL_SIZE);
        // Older figures for the sizes that the latest sweep did not reach are no longer true.
        if let Some(last) = self.cut_short_at.filter(|&last| last < wanted) {
            return self.slices.get(self.position(last).ok()?);
        }
        let (exact, below, above) = match self.position(wanted) {
            Ok(at) if self.slices[at].latest.at == self.latest_at => return self.slices.get(at),
            Ok(at) => (self.slices.get(at), at.checked_sub(1), at + 1),
            Err(at) => (None, at.checked_sub(1), at),
        };
        let (below, above) = (below.and_then(|at| self.slices.get(at)), self.slices.get(above));
        let gap = |slice: &&Slice| (slice.size_bytes as f64 / wanted as f64).log2().abs();
        // Between two steps of a sweep, the worse of them.
        let steps = below.zip(above).filter(|(a, b)| gap(a) <= 1.0 && gap(b) <= 1.0);
        let worse_step = steps.map(|(a, b)| if a.latest.busbw <= b.latest.busbw { a } else { b });
        if let Some(exact) = exact {
            let is_later_sweep =
                steps.is_some_and(|(a, b)| a.latest.at.min(b.latest.at) > exact.latest.at);
            return if is_later_sweep { worse_step } else { Some(exact) };
        }
        let neighbours = || below.into_iter().chain(above);
        if size_bytes.is_none() {
            let telling =
                neighbours().filter(|slice| slice.size_bytes >= Question::SMALLEST_TELLING_SIZE);
            return telling.min_by(|a, b| gap(a).total_cmp(&gap(b)));
        }
        neighbours().find(|slice| gap(slice) < 0.03).or(worse_step)
    }
}

/// The latest reading of a slice.
#[derive(Clone, Copy, Debug)]
pub struct Figure<'a> {
    pub series: &'a Series,
    pub slice: &'a Slice,
}

impl Figure<'_> {
    pub fn busbw(self) -> Bandwidth {
        self.slice.latest.busbw
    }

    pub fn at(self) -> Timestamp {
        self.slice.latest.at
    }

    pub(super) fn by_busbw(self, other: Self) -> Ordering {
        self.busbw().0.total_cmp(&other.busbw().0)
    }
}

/// Runs of different parts measure different hardware, so each part must be good by itself.
fn part(kind: &RunKind, ends: [NodeIndex; 2]) -> (Option<&RailName>, Option<NodeIndex>) {
    (kind.rail.as_ref(), kind.collective.is_one_way().then_some(ends[0]))
}

impl Pair {
    /// The weakest of its fresh figures from `since` on; a stale one if some part has nothing newer.
    pub(super) fn figure(
        &self,
        question: &Question,
        mesh: Mesh,
        since: Timestamp,
    ) -> Option<Figure<'_>> {
        let mut figures = self
            .figures(question, mesh)
            .filter(|figure| question.is_known(figure.at()) && figure.at() >= since);
        let first = figures.next()?;
        let Some(second) = figures.next() else { return Some(first) };
        let figures: Vec<_> = [first, second].into_iter().chain(figures).collect();

        let is_stale = |figure: &Figure| figure.at() < question.fresh_since;
        let same_part = |a: &Figure, b: &Figure| {
            part(&a.series.kind, a.series.ends) == part(&b.series.kind, b.series.ends)
        };
        // A later run of the same test says more than one over the transport of the time before.
        let is_repeated_by = |old: &Figure, new: &Figure| {
            let (was, is) = (&old.series.kind, &new.series.kind);
            let gap = if old.series.ends == new.series.ends { SAME_REQUEST } else { BOTH_WAYS };
            (was.ranks, &was.tool) == (is.ranks, &is.tool) && old.at() + gap < new.at()
        };
        let rank = |figure: &Figure| (is_stale(figure), question.distance(figure.slice));
        let stands = |figure: &&Figure| {
            !figures.iter().filter(|other| same_part(figure, other)).any(|other| {
                rank(other) < rank(figure)
                    || rank(other) == rank(figure) && is_repeated_by(figure, other)
            })
        };
        let worst = |per_rail: bool| {
            let alike =
                figures.iter().filter(|figure| figure.series.kind.rail.is_some() == per_rail);
            alike.filter(stands).min_by(|a, b| is_stale(b).cmp(&is_stale(a)).then(a.by_busbw(**b)))
        };
        [worst(false), worst(true)]
            .into_iter()
            .flatten()
            .min_by_key(|figure| is_stale(figure))
            .copied()
    }

    /// One for each series that fits, of any age.
    pub(super) fn figures<'a>(
        &'a self,
        question: &Question,
        mesh: Mesh,
    ) -> impl Iterator<Item = Figure<'a>> {
        self.series
            .iter()
            .filter(move |series| {
                series.kind.mesh == mesh && question.is_about(&series.kind) && series.judges()
            })
            .filter_map(|series| {
                Some(Figure { series, slice: series.slice_for(question.size_bytes)? })
            })
    }

    /// The latest failure that no success at the size in question has followed.
    pub(super) fn standing_failure(&self, question: &Question) -> Option<&Mishap> {
        let is_mended = |mishap: &Mishap| {
            let (rail, direction) = part(&mishap.kind, mishap.ends);
            self.series.iter().any(|series| {
                let later = part(&series.kind, series.ends);
                // One rail, or fewer ranks, leave some hardware untried. But a large run may never be repeated.
                let is_as_large = (later.0.is_none() || rail.is_some())
                    && series
                        .kind
                        .ranks
                        .zip(mishap.kind.ranks)
                        .is_none_or(|(now, then)| now >= then);
                series
                    .slice_for(question.size_bytes)
                    .is_some_and(|slice| slice.latest.at > mishap.at)
                    && question.is_about(&series.kind)
                    && series.judges()
                    && (is_as_large || mishap.at < question.fresh_since)
                    && (later.0 == rail || later.0.is_none() || rail.is_none())
                    && later.1 == direction
            })
        };
        self.mishaps.iter().rev().find(|mishap| {
            mishap.outcome.is_failure()
                && judges(&mishap.kind)
                && question.is_known(mishap.at)
                && question.is_about(&mishap.kind)
                && !is_mended(mishap)
        })
    }
}
