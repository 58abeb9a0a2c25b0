//! The one open request by which the agent says where it stands and hears what to do next.

use std::time::Duration;

use railsight_api::{Client, ClientError, Order, Progress, Stage, WorkRequest};
use railsight_model::{JobResult, NodeName, Outcome, PassId, Period};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

/// A server that is silent for this long cannot end the pass, so the agent does.
const PATIENCE: Period = Period::from_secs(30);
/// Between two requests that say the same, should the server answer or fail at once.
const PACE: Duration = Duration::from_millis(250);
const EXCUSE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Orders<'a> {
    client: &'a Client,
    node: &'a NodeName,
    pass: PassId,
    progress: watch::Receiver<Option<Progress>>,
}

impl<'a> Orders<'a> {
    pub(super) fn new(
        client: &'a Client,
        node: &'a NodeName,
        pass: PassId,
        progress: watch::Receiver<Option<Progress>>,
    ) -> Self {
        Self { client, node, pass, progress }
    }

    /// Keeps `current` up to date. A change of progress abandons the open request for a new one.
    pub(super) async fn fetch_until_over(&mut self, current: &watch::Sender<Order>) {
        let mut heard = Instant::now();
        loop {
            let progress = self.progress.borrow_and_update().clone();
            let (request, asked) = (self.request(progress), Instant::now());
            let answer = tokio::select! {
                answer = self.client.work(&request) => answer,
                Ok(()) = self.progress.changed() => continue,
                () = sleep_until(heard + PATIENCE.0) => {
                    return tracing::warn!(
                        "leaving bandwidth pass {}: the server has given no order for {PATIENCE}",
                        self.pass
                    );
                }
            };
            match answer {
                Ok(Order::Leave) | Err(ClientError::Refused { status: 404, .. }) => return,
                Ok(order) => {
                    heard = Instant::now();
                    current.send_if_modified(|old| std::mem::replace(old, order) != *old);
                }
                Err(error) => tracing::debug!("no order for pass {}: {error}", self.pass),
            }
            tokio::select! {
                () = sleep_until(asked + PACE) => {}
                Ok(()) = self.progress.changed() => {}
            }
        }
    }

    /// Without this, an agent that is stopped in the middle of a job would count as a failure.
    pub(super) async fn excuse_this_host(&self) {
        let Some(Progress { job, stage }) = self.progress.borrow().clone() else { return };
        let stage = match stage {
            Stage::Done(_) => stage,
            _ => Stage::Done(JobResult::ended(Outcome::Skipped, "the agent was stopped")),
        };
        let request = self.request(Some(Progress { job, stage }));
        let _no_order_matters_now = timeout(EXCUSE_TIMEOUT, self.client.work(&request)).await;
    }

    fn request(&self, progress: Option<Progress>) -> WorkRequest {
        WorkRequest { node: self.node.clone(), pass: self.pass, progress }
    }
}
