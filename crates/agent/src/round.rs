//! The outcome of probing one path once.

use std::time::Duration;

use railsight_model::{LargeProbes, Micros, Operation, PathId, PathResult, Timing};
use railsight_wire::echo::FIRST_TTL;

use crate::fault::Fault;

#[derive(Clone, Debug, Default)]
pub(crate) struct Round {
    pub samples: Vec<Sample>,
    pub lost: u32,
    pub fault: Option<Fault>,
    pub large: LargeProbes,
    /// The UDP payload of the large probe's longest packet.
    pub large_bytes: Option<usize>,
    /// Known only of UDP.
    pub lengths: Option<Lengths>,
}

/// How many routers an echo passed in each direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lengths {
    pub out: u8,
    pub back: u8,
}

impl Lengths {
    /// From the TTLs with which its request and its reply arrived, where 0 is unknown.
    pub(crate) fn from_ttls(request: u8, reply: u8) -> Option<Self> {
        let routers = |ttl| FIRST_TTL.checked_sub(ttl).filter(|_| ttl > 0);
        Some(Self { out: routers(request)?, back: routers(reply)? })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub operation: Operation,
    pub round_trip: Duration,
    pub timing: Timing,
}

impl Round {
    pub(crate) fn fail(&mut self, fault: Fault) {
        self.lost += u32::from(fault.failure.is_loss());
        self.fault = Some(fault);
    }

    /// The mean without the two slowest probes, which is how perftest makes its `t_avg`.
    pub(crate) fn perftest_mean(&self, operation: Operation) -> Option<Micros> {
        let mut times: Vec<_> = self.round_trips(operation).collect();
        times.sort_unstable();
        times.truncate(times.len().saturating_sub(2).max(times.len().div_ceil(2)));
        times.iter().sum::<Duration>().checked_div(times.len() as u32).map(Micros::from)
    }

    pub(crate) fn round_trips(&self, operation: Operation) -> impl Iterator<Item = Duration> {
        self.samples
            .iter()
            .filter(move |sample| sample.operation == operation)
            .map(|sample| sample.round_trip)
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
            large: self.large,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_leaves_out_the_two_slowest_but_never_most() {
        let mean = |micros: &[u64]| {
            let read = |&us| Sample {
                operation: Operation::Read,
                round_trip: Duration::from_micros(us),
                timing: Timing::Polled,
            };
            Round { samples: micros.iter().map(read).collect(), ..Round::default() }
                .perftest_mean(Operation::Read)
        };
        assert_eq!(mean(&[900, 2, 3, 800, 4]), Some(Micros(3.0)));
        assert_eq!(mean(&[2, 4, 900]), Some(Micros(3.0)));
        assert_eq!(mean(&[7]), Some(Micros(7.0)));
        assert_eq!(mean(&[]), None);
    }
}
