//! How runs have ended.

use std::collections::BTreeMap;

use jiff::Timestamp;
use railsight_model::{Collective, Outcome, Run, vocabulary};

vocabulary! {
    /// Figures of the two are never mixed.
    pub enum Family {
        Nccl = "nccl",
        Stream = "stream",
    }
}

impl Family {
    pub fn of(collective: Collective) -> Self {
        if collective.is_nccl() { Self::Nccl } else { Self::Stream }
    }
}

/// Every run since the database was made.
pub type RunTotals = BTreeMap<(Family, Outcome), u64>;

const HOUR: i64 = 3600;

#[derive(Debug, Default)]
pub(super) struct Tally {
    pub totals: RunTotals,
    pub last_success: BTreeMap<Family, Timestamp>,
    pub first_run: BTreeMap<Family, Timestamp>,
    by_hour: BTreeMap<(i64, Family, Outcome), u64>,
}

impl Tally {
    pub(super) fn count(&mut self, run: &Run) {
        let family = Family::of(run.kind.collective);
        *self.totals.entry((family, run.outcome)).or_default() += 1;
        *self.by_hour.entry((run.at.as_second() / HOUR, family, run.outcome)).or_default() += 1;
        let first = self.first_run.entry(family).or_insert(run.at);
        *first = run.at.min(*first);
        if run.outcome == Outcome::Success {
            let last = self.last_success.entry(family).or_insert(run.at);
            *last = run.at.max(*last);
        }
    }

    /// From the start of the hour that `since` is in.
    pub(super) fn recent(&self, family: Family, outcome: Outcome, since: Timestamp) -> u64 {
        let hours =
            self.by_hour.range((since.as_second() / HOUR, Family::Nccl, Outcome::Success)..);
        hours.filter(|(key, _)| (key.1, key.2) == (family, outcome)).map(|(_, runs)| runs).sum()
    }

    pub(super) fn forget_before(&mut self, time: Timestamp) {
        self.by_hour.retain(|&(hour, ..), _| hour >= time.as_second() / HOUR);
        // A family that has left no trace is no longer expected to run.
        self.first_run.retain(|family, _| self.by_hour.keys().any(|key| key.1 == *family));
    }
}
