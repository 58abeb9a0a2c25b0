//! What is wrong in the forwarding tables of a sweep.

use railsight_analysis::ib::diagnose_routes;
use railsight_model::Diagnosis;
use railsight_model::ib::Snapshot;

/// Verifying a large subnet's routes takes seconds, and they seldom change.
#[derive(Default)]
pub(super) struct RouteCheck {
    verified: Snapshot,
    found: Option<Vec<Diagnosis>>,
}

impl RouteCheck {
    /// Takes the tables out of `snapshot`.
    pub(super) fn of(&mut self, snapshot: &mut Snapshot) -> Option<Vec<Diagnosis>> {
        let sweeps = std::mem::take(&mut snapshot.sweeps);
        if *snapshot != self.verified {
            (self.found, self.verified) = (diagnose_routes(snapshot), snapshot.clone());
        }
        (snapshot.tables, snapshot.sweeps) = (None, sweeps);
        self.found.clone()
    }
}
