//! Paths and findings as the API shows them.

use std::cmp::Reverse;

use jiff::Timestamp;
use railsight_analysis::Track;
use railsight_api::{PathList, PathState, PathStatus};
use railsight_model::{Finding, NodeName, PathId, Subject};

use super::Fleet;
use super::crossings::Crossings;

impl Fleet {
    /// Open and silenced ones, worst first.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        self.ledger.unresolved().into_iter().cloned().collect()
    }

    pub(crate) fn reports_stored(&self) -> u64 {
        self.reports_stored
    }

    pub(crate) fn paths(&self, node: Option<&NodeName>, limit: usize, now: Timestamp) -> PathList {
        let tracks = match node {
            Some(node) => self.measurements.tracks_touching(node),
            None => self.measurements.tracks().iter().collect(),
        };
        let freshness = self.freshness(now);
        let has_failed = |track: &&&Track| {
            track.failure().is_some() && freshness.state_of(track) == PathState::Failed
        };
        let others = tracks.iter().filter(|track| !has_failed(track));
        let shown = tracks.iter().filter(has_failed).chain(others).take(limit);
        PathList {
            total: tracks.len(),
            paths: shown.map(|track| self.path_status(track, now)).collect(),
        }
    }

    pub(crate) fn path(&self, id: PathId, now: Timestamp) -> Option<PathStatus> {
        Some(self.path_status(self.measurements.track(id)?, now))
    }

    /// Those that end at `subject` or are known to cross it: failed ones first, then the lossy and slow.
    pub(crate) fn paths_of(&self, subject: &Subject, limit: usize, now: Timestamp) -> PathList {
        let paths = Crossings::new(self, 1).paths_of(subject).into_iter();
        let mut tracks: Vec<_> = paths.filter_map(|it| self.measurements.track(it.id)).collect();
        tracks.sort_by_cached_key(|track| {
            let figure = self.path_figure(track.path.id, now);
            figure.map(|it| {
                let trouble = Reverse((it.trouble() * 1e3) as u64);
                (it.state == PathState::Isolated, it.state != PathState::Failed, trouble)
            })
        });
        let shown = tracks.iter().take(limit).map(|track| self.path_status(track, now));
        PathList { total: tracks.len(), paths: shown.collect() }
    }

    pub(super) fn path_status(&self, track: &Track, now: Timestamp) -> PathStatus {
        let interface = |id| self.fabric.nic(id).and_then(|nic| nic.interface.clone());
        PathStatus {
            path: track.path.clone(),
            source_interface: interface(&track.path.source),
            target_interface: interface(&track.path.target),
            state: self.freshness(now).state_of(track),
            failure: track.failure(),
            measured_at: track.measured_at(),
            timing: track.timing,
            course: Some(self.atlas().course(track.path.id)),
            sent: track.sent(),
            lost: track.lost(),
            round_trips: track
                .round_trips()
                .filter_map(|(operation, histogram)| Some((operation, histogram.summary()?)))
                .collect(),
        }
    }

    pub(super) fn freshness(&self, now: Timestamp) -> Freshness {
        Freshness { since: now - (self.cadence() * 2 + self.silent_after()) }
    }
}

/// A path that has not been measured since then is in an unknown state.
#[derive(Clone, Copy)]
pub(super) struct Freshness {
    since: Timestamp,
}

impl Freshness {
    pub(super) fn state_of(self, track: &Track) -> PathState {
        match track.failure() {
            // Isolated paths are retried too seldom to be fresh.
            _ if track.is_isolated() => PathState::Isolated,
            _ if track.measured_at().is_none_or(|at| at < self.since) => PathState::Unknown,
            Some(_) => PathState::Failed,
            None => PathState::Ok,
        }
    }
}
