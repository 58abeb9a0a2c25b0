//! The outcome of probing one path once.

use std::time::Duration;

use railsight_model::{Failure, Operation, PathId, PathResult, Timing};

#[derive(Clone, Debug, Default)]
pub(crate) struct Round {
    pub samples: Vec<Sample>,
    pub lost: u32,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub operation: Operation,
    pub round_trip: Duration,
    pub timing: Timing,
}

/// A failure, and the particulars that do not belong in a metric label.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, thiserror::Error)]
#[error("{failure}: {detail}")]
pub(crate) struct Fault {
    pub failure: Failure,
    pub detail: String,
}

impl Fault {
    pub(crate) fn new(failure: Failure, detail: impl ToString) -> Self {
        Self { failure, detail: detail.to_string() }
    }
}

impl Round {
    pub(crate) fn fail(&mut self, fault: Fault) {
        self.lost += u32::from(fault.failure.is_loss());
        self.fault = Some(fault);
    }

    pub(crate) fn result(&self, path: PathId) -> PathResult {
        let mut result = PathResult::empty(path);
        for sample in &self.samples {
            result.round_trips.entry(sample.operation).or_default().record(sample.round_trip);
        }
        let uses =
            |timing: &Timing| self.samples.iter().filter(|sample| sample.timing == *timing).count();
        let timing =
            Timing::ALL.iter().copied().max_by_key(uses).filter(|_| !self.samples.is_empty());
        PathResult {
            lost: self.lost,
            failure: self.fault.as_ref().map(|fault| fault.failure),
            timing,
            ..result
        }
    }
}

impl From<Fault> for Round {
    fn from(fault: Fault) -> Self {
        let mut round = Self::default();
        round.fail(fault);
        round
    }
}
