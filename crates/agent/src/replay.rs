//! The `/metrics` of an agent that is known only by what it tells the server, as the demo's are.

use std::iter::repeat_n;
use std::sync::Arc;
use std::time::Duration;

use railsight_api::Assignment;
use railsight_ethernet::DeviceReport;
use railsight_formats::exposition::{Exposition, Labels};
use railsight_model::{Inventory, NodeName, PathResult, Report, Timing};

use crate::board::Board;
use crate::fault::Fault;
use crate::round::{Round, Sample};
use crate::{metrics, telemetry, unifabric};

#[derive(Default)]
pub struct Replay {
    assignment: Option<Arc<Assignment>>,
    board: Board,
}

impl Replay {
    pub fn is_assigned(&self) -> bool {
        self.assignment.is_some()
    }

    pub fn assign(&mut self, assignment: Assignment) {
        self.board.assign(self.assignment.insert(assignment.into()).clone());
    }

    /// Each result counts as one round.
    pub fn record(&mut self, report: &Report) {
        for assigned in self.assignment.iter().flat_map(|assignment| &assignment.paths) {
            if let Some(result) = report.results.iter().find(|it| it.path == assigned.path.id) {
                self.board.record(assigned, &as_round(result));
            }
        }
        self.board.take_unreported();
    }

    /// The families of paths and NICs. Those about the agent's own process are left out.
    pub fn page(
        &self,
        node: &NodeName,
        inventory: &Inventory,
        counters: Option<&DeviceReport>,
    ) -> String {
        let (mut page, node) = (Exposition::default(), Labels::default().with("node", node));
        if let Some(snapshot) = self.board.snapshot() {
            unifabric::write(&mut page, &snapshot, inventory, false);
            metrics::paths(&mut page, &snapshot);
        }
        metrics::nics(&mut page, &node, inventory);
        if let Some(counters) = counters {
            telemetry::write_ports(&mut page, &node, counters);
        }
        page.finish()
    }
}

fn as_round(result: &PathResult) -> Round {
    let timing = result.timing.unwrap_or(Timing::Polled);
    let samples = result.round_trips.iter().flat_map(|(&operation, histogram)| {
        histogram.samples().flat_map(move |(time, count)| {
            let round_trip = Duration::from_secs_f64(time.seconds());
            repeat_n(Sample { operation, round_trip, timing }, count as usize)
        })
    });
    Round {
        samples: samples.collect(),
        lost: result.lost,
        fault: result.failure.map(|failure| Fault::new(failure, "as reported")),
        large: result.large,
        ..Round::default()
    }
}
