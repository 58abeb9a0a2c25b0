//! The fleet's bandwidth matrix: taking runs in, judging them, and answering questions.

mod decisions;
mod intake;
mod samples;
mod trends;
mod views;

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use railsight_analysis::bandwidth::{BandwidthSuspicions, HostFacts, Matrix, Meshes, Outlook};
use railsight_api::HostMode;
use railsight_model::NodeName;
use railsight_store::{LogEntry, Spending};

pub(crate) use self::decisions::{check_requirement, expand};
pub use self::trends::{Day, SizeFigure};
use super::Fleet;

/// Figures age, so the matrix is judged this often even if nothing is added to it.
const JUDGE_AT_LEAST_EVERY: Duration = Duration::from_secs(10);
/// The wait between two judgements, for each pair. Judging a pair takes a few microseconds.
const REST_PER_PAIR: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(super) struct Bandwidths {
    pub matrix: Matrix,
    meshes: Meshes,
    out_of_service: HashSet<NodeName>,
    pub suspicions: BandwidthSuspicions,
    /// As it was stored. The conductor keeps the present figures.
    pub spending: Spending,
    judged_at: Timestamp,
    has_changed: bool,
}

impl Bandwidths {
    pub(super) fn note_judged(&mut self, suspicions: BandwidthSuspicions, now: Timestamp) {
        (self.suspicions, self.judged_at, self.has_changed) = (suspicions, now, false);
    }

    pub(super) fn is_judged(&self) -> bool {
        !self.has_changed
    }

    pub(super) fn apply(&mut self, entry: LogEntry) {
        self.has_changed = true;
        match entry {
            LogEntry::Runs(runs) => runs.into_iter().for_each(|run| self.matrix.record(run)),
            LogEntry::Replaced { node, at } => self.matrix.replace(&node, at),
        }
    }
}

impl Fleet {
    pub(crate) fn outlook(&self, now: Timestamp) -> Outlook<'_> {
        let Bandwidths { matrix, meshes, out_of_service, suspicions, .. } = &self.bandwidths;
        Outlook {
            now,
            matrix,
            meshes,
            rules: &self.policy.bandwidth.rules,
            doubts: &suspicions.doubts,
            out_of_service,
        }
    }

    /// Takes in what has changed about the hosts.
    pub(super) fn follow_hosts(&mut self) {
        let idle = self.records.values().filter(|record| record.service.mode != HostMode::Active);
        let bandwidths = &mut self.bandwidths;
        bandwidths.out_of_service = idle.map(|record| record.host.name.clone()).collect();
        bandwidths.meshes = Meshes::new(self.fabric.hosts.values());
        bandwidths.has_changed = true;
        for (a, b) in bandwidths.meshes.direct_pairs() {
            if self
                .records
                .get_mut(a)
                .is_some_and(|record| record.history.been_direct.insert(b.clone()))
            {
                self.unsaved.insert(a.clone());
            }
        }
    }

    /// None if it is not yet due.
    pub(super) fn judge_bandwidth(&self, now: Timestamp) -> Option<BandwidthSuspicions> {
        let Bandwidths { matrix, judged_at, has_changed, .. } = &self.bandwidths;
        let rest = REST_PER_PAIR * matrix.pairs().len() as u32;
        if now < *judged_at + if *has_changed { rest } else { JUDGE_AT_LEAST_EVERY + rest * 10 } {
            return None;
        }
        let been_direct =
            self.records.iter().map(|(node, record)| (node, &record.history.been_direct));
        let hosts = HostFacts {
            fabric: &self.fabric,
            layout: &self.layout,
            been_direct: been_direct.collect(),
        };
        Some(BandwidthSuspicions::new(self.outlook(now), &hosts))
    }

    pub(crate) fn stored_spending(&self) -> &Spending {
        &self.bandwidths.spending
    }
}
