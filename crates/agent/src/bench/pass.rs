//! One pass, job by job: prepare, wait for the other end, run, report.

use std::future::pending;
use std::sync::Arc;

use railsight_api::{Order, PREPARATION_TIME, Progress, Stage};
use railsight_model::{Job, JobId, JobResult, NcclRunner, Outcome, PassId, Period, Test};
use tokio::sync::watch;
use tokio::time::timeout;

use super::launch::Launcher;
use super::lookout::Lookout;
use super::nccl::Worker;
use super::reservation::Reservation;
use super::{check, stream};
use crate::Shared;

pub(super) struct Pass<'a> {
    shared: &'a Arc<Shared>,
    lookout: &'a Lookout,
    progress: watch::Sender<Option<Progress>>,
    reservation: Reservation,
    /// Outlives a job that went well, which spares the next one CUDA's start.
    worker: Worker,
    launcher: Launcher,
}

/// Why a job ended early.
struct Halt(Outcome, String);

impl Halt {
    fn skipped(detail: String) -> Self {
        Self(Outcome::Skipped, detail)
    }

    fn error(detail: String) -> Self {
        Self(Outcome::Error, detail)
    }
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        id: PassId,
        shared: &'a Arc<Shared>,
        lookout: &'a Lookout,
        progress: watch::Sender<Option<Progress>>,
    ) -> Self {
        Self {
            shared,
            lookout,
            progress,
            reservation: Reservation::new(&shared.settings, id),
            worker: Worker::new(shared.settings.runner.nccl.clone()),
            launcher: Launcher::default(),
        }
    }

    /// Never returns. Follow it with [`Self::end`].
    pub(super) async fn obey(&mut self, mut orders: watch::Receiver<Order>) {
        loop {
            let order = orders.borrow_and_update().clone();
            match &order {
                Order::Prepare { job } => self.take(job, &orders).await,
                Order::Run { job, .. } => {
                    let detail = "the agent was restarted, or lost the server, during the job";
                    self.report(*job, Stage::Done(JobResult::ended(Outcome::Skipped, detail)));
                }
                Order::Wait | Order::Leave => {
                    self.progress.send_if_modified(|progress| progress.take().is_some());
                }
            }
            self.rest_until(moved_on(orders.clone(), job_of(&order))).await;
        }
    }

    pub(super) async fn end(mut self) {
        self.clear_gpus(&mut JobResult::default()).await;
        self.reservation.release().await;
    }

    /// Gives way to a job that starts while the worker sits idle on the GPUs.
    async fn rest_until(&mut self, next_order: impl Future<Output = ()>) {
        tokio::pin!(next_order);
        if self.lookout.has_claim() {
            tokio::select! {
                () = &mut next_order => return,
                _ = self.lookout.until_busy() => self.clear_gpus(&mut JobResult::default()).await,
            }
        }
        next_order.await;
    }

    /// Until the job is done or called off.
    async fn take(&mut self, job: &Job, orders: &watch::Receiver<Order>) {
        self.report(job.id, Stage::Preparing);
        let mut result = JobResult::default();
        let ending = tokio::select! {
            ending = self.attempt(job, orders.clone(), &mut result) => Some(ending),
            () = moved_on(orders.clone(), Some(job.id)) => None,
        };
        if let Some(ending) = ending {
            let result = self.conclude(job, ending, result).await;
            log(job, &result);
            self.report(job.id, Stage::Done(result));
        } else if matches!(job.test, Test::Nccl { .. }) {
            self.clear_gpus(&mut result).await;
        }
    }

    async fn attempt(
        &mut self,
        job: &Job,
        orders: watch::Receiver<Order>,
        result: &mut JobResult,
    ) -> Result<(), Halt> {
        let inventory = self.shared.inventory.borrow().clone();
        check::job(job, &self.shared.settings.node, &inventory).map_err(Halt::error)?;
        let lookout = self.lookout;
        lookout.ensure_idle().await.map_err(Halt::skipped)?;
        tokio::select! {
            busy = lookout.until_busy() => Err(Halt::skipped(busy)),
            ending = self.perform(job, orders, result) => ending,
        }
    }

    async fn perform(
        &mut self,
        job: &Job,
        orders: watch::Receiver<Order>,
        result: &mut JobResult,
    ) -> Result<(), Halt> {
        let limit = Period(PREPARATION_TIME);
        let (communicator, _expecting) = timeout(limit.0, self.prepare(job))
            .await
            .map_err(|_| Halt(Outcome::Timeout, format!("it was not ready after {limit}")))??;
        self.report(job.id, Stage::Ready { communicator });

        let communicator = told_to_run(orders, job.id).await;
        self.report(job.id, Stage::Running);
        if !self.leads(job) && !job.both_ends_run() {
            return pending().await;
        }
        timeout(job.deadline.0, self.run(job, communicator, result)).await.map_err(|_| {
            Halt(Outcome::Timeout, format!("it had not finished after {}", job.deadline))
        })
    }

    /// The communicator's id on the lead of our own runner, and the open door on a stream's follower.
    async fn prepare(
        &mut self,
        job: &Job,
    ) -> Result<(Option<String>, Option<stream::Expecting>), Halt> {
        if job.scheduled {
            self.reservation.obtain().await.map_err(Halt::skipped)?;
        }
        let (is_lead, inventory) = (self.leads(job), self.shared.inventory.borrow().clone());
        match &job.test {
            Test::Nccl { runner: NcclRunner::Own, .. } => {
                self.lookout.claim_all();
                let communicator =
                    self.worker.prepare(job, is_lead, &inventory).await.map_err(Halt::error)?;
                self.lookout.narrow_claim(self.worker.gpus_in_use());
                Ok((communicator, None))
            }
            Test::Nccl { runner: NcclRunner::Launched, .. } => {
                // Already now, since the lead's ranks may get here before the order to run does.
                self.lookout.claim_all();
                Ok((None, None))
            }
            Test::Stream(_) if is_lead => Ok((None, None)),
            Test::Stream(stream) => {
                Ok((None, Some(stream::expect(self.shared, job, stream).map_err(Halt::error)?)))
            }
        }
    }

    async fn run(&mut self, job: &Job, communicator: Option<String>, result: &mut JobResult) {
        match &job.test {
            Test::Nccl { runner: NcclRunner::Own, .. } => {
                self.worker.run(job, &communicator.unwrap_or_default(), result).await
            }
            Test::Nccl { runner: NcclRunner::Launched, collectives, ranks_per_node } => {
                self.launcher.run(self.shared, job, collectives, *ranks_per_node, result).await;
            }
            Test::Stream(stream) => stream::send(self.shared, job, stream, result).await,
        }
    }

    async fn conclude(
        &mut self,
        job: &Job,
        ending: Result<(), Halt>,
        mut result: JobResult,
    ) -> JobResult {
        let launched = matches!(job.test, Test::Nccl { runner: NcclRunner::Launched, .. });
        if launched || ending.is_err() || result.outcome != Outcome::Success {
            self.clear_gpus(&mut result).await;
        }
        if let Err(Halt(outcome, detail)) = ending {
            (result.outcome, result.detail) = (outcome, Some(detail));
        }
        // A job that takes the GPUs' memory as it starts makes ours fail before it is seen.
        if result.outcome.is_failure()
            && let Some(busy) = self.lookout.busy().await
        {
            (result.outcome, result.detail) = (Outcome::Skipped, Some(busy));
        }
        if result.outcome == Outcome::Skipped {
            // Whatever was measured may have shared the host.
            result.curves.clear();
        }
        result
    }

    /// A launch command that is cut off adds the rows that it has printed to `result`.
    async fn clear_gpus(&mut self, result: &mut JobResult) {
        self.worker.stop().await;
        self.launcher.stop(result).await;
        self.lookout.drop_claim();
    }

    fn leads(&self, job: &Job) -> bool {
        job.lead.node == self.shared.settings.node
    }

    fn report(&self, job: JobId, stage: Stage) {
        self.progress.send_replace(Some(Progress { job, stage }));
    }
}

fn job_of(order: &Order) -> Option<JobId> {
    match order {
        Order::Prepare { job } => Some(job.id),
        Order::Run { job, .. } => Some(*job),
        Order::Wait | Order::Leave => None,
    }
}

async fn moved_on(mut orders: watch::Receiver<Order>, from: Option<JobId>) {
    if orders.wait_for(|order| job_of(order) != from).await.is_err() {
        pending().await
    }
}

/// The communicator's id, if the order has one.
async fn told_to_run(mut orders: watch::Receiver<Order>, wanted: JobId) -> Option<String> {
    loop {
        if let Order::Run { job, communicator } = &*orders.borrow_and_update()
            && *job == wanted
        {
            return communicator.clone();
        }
        if orders.changed().await.is_err() {
            return pending().await;
        }
    }
}

fn log(job: &Job, result: &JobResult) {
    let (from, to, outcome) = (&job.lead.node, &job.follower.node, result.outcome);
    match &result.detail {
        Some(detail) => tracing::info!("bandwidth test from {from} to {to}: {outcome}: {detail}"),
        None => tracing::debug!("bandwidth test from {from} to {to}: {outcome}"),
    }
}
