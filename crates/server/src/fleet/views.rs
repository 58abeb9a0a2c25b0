//! Paths and findings as the API shows them.

use jiff::Timestamp;
use railsight_analysis::Track;
use railsight_api::{Figures, PathList, PathState, PathStatus};
use railsight_model::{Finding, Histogram, NodeName, Operation, Path};

use super::{Fleet, Refusal};

impl Fleet {
    /// Open and silenced ones, worst first.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        self.ledger.unresolved().into_iter().cloned().collect()
    }

    pub(crate) fn reports_stored(&self) -> u64 {
        self.reports_stored
    }

    pub(crate) fn knows(&self, node: &NodeName) -> Result<(), Refusal> {
        self.record(node).map(|_| ())
    }

    pub(crate) fn paths(&self, node: Option<&NodeName>, limit: usize, now: Timestamp) -> PathList {
        let mut tracks = self.tracks_touching(node);
        tracks.sort_by_key(|track| self.state_of(track, now) != PathState::Failed);
        PathList {
            total: tracks.len(),
            paths: tracks.iter().take(limit).map(|track| self.path_status(track, now)).collect(),
        }
    }

    pub(super) fn tracks_touching(&self, node: Option<&NodeName>) -> Vec<&Track> {
        let touches = |path: &Path| {
            node.is_none_or(|node| path.source.node == *node || path.target.node == *node)
        };
        self.measurements.tracks().iter().filter(|track| touches(&track.path)).collect()
    }

    fn path_status(&self, track: &Track, now: Timestamp) -> PathStatus {
        let interface = |id| self.fabric.nic(id).and_then(|nic| nic.interface.clone());
        PathStatus {
            path: track.path.clone(),
            source_interface: interface(&track.path.source),
            target_interface: interface(&track.path.target),
            state: self.state_of(track, now),
            failure: track.failure(),
            measured_at: track.measured_at(),
            timing: track.timing,
            sent: track.sent(),
            lost: track.lost(),
            round_trips: track
                .round_trips()
                .filter_map(|(operation, histogram)| Some((operation, histogram.summary()?)))
                .collect(),
        }
    }

    pub(super) fn state_of(&self, track: &Track, now: Timestamp) -> PathState {
        let fresh = track
            .measured_at()
            .is_some_and(|at| now <= at + self.cadence() * 2 + self.silent_after());
        match track.failure() {
            // Isolated paths are retried too seldom to be fresh.
            _ if track.is_isolated() => PathState::Isolated,
            _ if !fresh => PathState::Unknown,
            Some(_) => PathState::Failed,
            None => PathState::Ok,
        }
    }

    /// Old data adds nothing.
    pub(super) fn figures(&self, tracks: &[&Track], now: Timestamp) -> Figures {
        let mut figures = Figures { paths: tracks.len(), ..Figures::default() };
        let mut round_trips = Histogram::default();
        for track in tracks {
            let state = self.state_of(track, now);
            figures.paths_failed += usize::from(state == PathState::Failed);
            figures.paths_isolated += usize::from(state == PathState::Isolated);
            if matches!(state, PathState::Ok | PathState::Failed) {
                figures.sent += track.sent();
                figures.lost += track.lost();
                let judged = Operation::judged_over(track.path.route.transport);
                track
                    .round_trips()
                    .filter(|(operation, _)| *operation == judged)
                    .for_each(|(_, histogram)| round_trips.merge(&histogram));
            }
        }
        Figures { round_trip: round_trips.summary(), ..figures }
    }
}
