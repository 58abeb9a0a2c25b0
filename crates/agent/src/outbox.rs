//! Reports that the server has not yet acknowledged, in bounded memory.

use std::collections::VecDeque;
use std::time::Duration;

use railsight_model::{PathResult, Report};

/// Path results held in all: some 20 MB. Beyond it the oldest reports are dropped.
const CAPACITY: usize = 30_000;
/// Path results in one request, which keeps it well below the server's limit on bodies.
const BATCH: usize = 2000;
/// Once this many reports wait, each further one covers `COARSE_SPAN`. No probe goes uncounted, and
/// the buffer lasts for hours.
const FINE_REPORTS: usize = 60;
const COARSE_SPAN: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Outbox {
    reports: VecDeque<Report>,
    results_held: usize,
    last_sequence: u64,
    last_closed: Duration,
    pub dropped: u64,
}

impl Outbox {
    pub(crate) fn wants_report(&self, uptime: Duration) -> bool {
        self.reports.len() < FINE_REPORTS || uptime >= self.last_closed + COARSE_SPAN
    }

    pub(crate) fn push(&mut self, results: Vec<PathResult>, stalled: bool, uptime: Duration) {
        if results.is_empty() && !stalled {
            return;
        }
        self.last_sequence += 1;
        self.last_closed = uptime;
        self.results_held += results.len();
        self.reports.push_back(Report {
            sequence: self.last_sequence,
            uptime_ms: uptime.as_millis() as u64,
            stalled,
            results,
        });
        while self.results_held + self.reports.len() > CAPACITY {
            self.pop();
            self.dropped += 1;
        }
    }

    /// The oldest reports: at least one, if there is any.
    pub(crate) fn batch(&self) -> Vec<Report> {
        let mut taken = 0;
        let has_room = |report: &&Report| {
            let was_empty = taken == 0;
            taken += report.results.len();
            was_empty || taken <= BATCH
        };
        self.reports.iter().take_while(has_room).cloned().collect()
    }

    pub(crate) fn acknowledge(&mut self, sequence: u64) {
        while self.reports.front().is_some_and(|report| report.sequence <= sequence) {
            self.pop();
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.reports.len()
    }

    fn pop(&mut self) {
        self.results_held -= self.reports.pop_front().map_or(0, |report| report.results.len());
    }
}

#[cfg(test)]
mod tests {
    use railsight_model::PathId;

    use super::*;

    /// An outbox after `seconds` without a server, on a host with 256 paths.
    fn after_outage(seconds: u64) -> Outbox {
        let mut outbox = Outbox::default();
        for uptime in (1..=seconds).map(Duration::from_secs) {
            if outbox.wants_report(uptime) {
                outbox.push(vec![PathResult::empty(PathId(1)); 256], false, uptime);
            }
        }
        outbox
    }

    #[test]
    fn a_short_outage_loses_nothing_and_drains_in_order() {
        let mut outbox = after_outage(20 * 60);
        let mut sequences = Vec::new();
        while let batch @ [.., last] = outbox.batch().as_slice() {
            assert!(batch.len() * 256 <= BATCH);
            sequences.extend(batch.iter().map(|report| report.sequence));
            outbox.acknowledge(last.sequence);
        }
        assert_eq!(sequences, Vec::from_iter(1..=60 + 38));
        assert_eq!((outbox.dropped, outbox.results_held), (0, 0));
    }

    #[test]
    fn a_long_outage_drops_the_oldest_and_counts_them() {
        let outbox = after_outage(86_400);
        assert_eq!(outbox.len(), CAPACITY / (256 + 1));
        assert_eq!(outbox.batch()[0].sequence, outbox.dropped + 1);
    }
}
