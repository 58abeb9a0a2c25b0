//! Runs jobs in a child process.

use std::time::Duration;

use railsight_host::Sysfs;
use railsight_model::{Curve, Inventory, Job, JobResult, Outcome, Tag, Test};
use railsight_nccl::{CommunicatorId, Progress, Sweep};
use tokio::time::timeout;

use super::messages::{Reply, Request};
use super::process::{Process, Setup};
use super::{NcclSettings, environment, placement};

/// For the child to take down the last job's communicator. After that a new one is quicker.
const TEARDOWN_TIME: Duration = Duration::from_secs(10);
const OUT_OF_TURN: &str = "the NCCL runner answered out of turn";

/// Dropping it kills the child, which frees all GPU memory.
pub(crate) struct Worker {
    settings: NcclSettings,
    process: Option<Process>,
    state: State,
}

/// Of the child. A future that is dropped half-way leaves it `Busy`, and so not to be used again.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Idle,
    Prepared { is_lead: bool },
    Busy,
}

impl Worker {
    pub(crate) fn new(settings: NcclSettings) -> Self {
        Self { settings, process: None, state: State::Idle }
    }

    /// Starts the child if none runs or its environment or GPUs must differ. On the lead, returns
    /// the communicator's id in hexadecimal.
    pub(crate) async fn prepare(
        &mut self,
        job: &Job,
        is_lead: bool,
        inventory: &Inventory,
    ) -> Result<Option<String>, String> {
        let (sweep, gpus) = sweep(job, is_lead)?;
        sweep.validate(gpus).map_err(|error| error.to_string())?;
        let nic = if is_lead { &job.lead.nic } else { &job.follower.nic }.as_ref();
        let setup = Setup {
            library: self.settings.library.clone(),
            env: environment(&self.settings, nic, inventory),
            gpus: placement::choose(&Sysfs::system(), inventory, nic, gpus)?,
        };
        let ready = self.ready_child(setup, is_lead).await;
        match ready {
            Ok(_) => self.state = State::Prepared { is_lead },
            Err(_) => self.stop().await,
        }
        ready
    }

    async fn ready_child(&mut self, setup: Setup, is_lead: bool) -> Result<Option<String>, String> {
        let was_busy = std::mem::replace(&mut self.state, State::Busy) == State::Busy;
        if let Some(process) = self.process.as_mut().filter(|old| !was_busy && old.setup == setup)
            && let Ok(Ok(communicator)) = timeout(TEARDOWN_TIME, ready(process, is_lead)).await
        {
            return Ok(communicator);
        }
        self.stop().await;
        ready(self.process.insert(Process::start(setup).await?), is_lead).await
    }

    /// Fills `result` as rows arrive, so that they survive if this future is dropped. It has no
    /// deadline of its own: drop it, and call [`Self::stop`].
    pub(crate) async fn run(&mut self, job: &Job, communicator: &str, result: &mut JobResult) {
        match self.follow(job, communicator, result).await {
            Ok(()) => self.state = State::Idle,
            Err(cause) => {
                if result.outcome != Outcome::Skipped {
                    result.outcome = Outcome::Error;
                }
                result.detail = Some(cause);
                self.stop().await;
            }
        }
    }

    async fn follow(&mut self, job: &Job, id: &str, result: &mut JobResult) -> Result<(), String> {
        let state = std::mem::replace(&mut self.state, State::Busy);
        let (State::Prepared { is_lead }, Some(process)) = (state, &mut self.process) else {
            return Err("the NCCL runner was not prepared for the job".into());
        };
        let id = id.parse::<CommunicatorId>().map_err(|error| error.to_string())?;
        let (sweep, gpus) = sweep(job, is_lead)?;
        result.tool = Some(Tag::lossy("railsight"));
        result.ranks = u32::try_from(sweep.processes * gpus).ok();

        process.send(&Request::Run { communicator: id.to_string(), sweep }).await;
        loop {
            let Reply::Progress(progress) = process.receive().await? else {
                return Err(OUT_OF_TURN.into());
            };
            match progress {
                Progress::Connected => result.transport = process.network().await,
                Progress::Began(collective) => {
                    result.curves.push(Curve { collective, points: Vec::new() })
                }
                Progress::Measured(point) => {
                    result.curves.last_mut().ok_or(OUT_OF_TURN)?.points.push(point)
                }
                Progress::OutOfRoom => result.outcome = Outcome::Skipped,
                Progress::Finished => return Ok(()),
            }
        }
    }

    /// The UUIDs of the GPUs on which the child has, or is about to have, a context.
    pub(crate) fn gpus_in_use(&self) -> Vec<String> {
        self.process.as_ref().map(|process| process.setup.gpus.clone()).unwrap_or_default()
    }

    pub(crate) async fn stop(&mut self) {
        if let Some(process) = self.process.take() {
            process.kill().await;
        }
    }
}

async fn ready(process: &mut Process, lead: bool) -> Result<Option<String>, String> {
    process.send(&Request::Prepare { lead }).await;
    match process.receive().await? {
        Reply::Ready { communicator } => Ok(communicator),
        _ => Err(OUT_OF_TURN.into()),
    }
}

/// This end's part in `job`, and how many GPUs that takes.
fn sweep(job: &Job, is_lead: bool) -> Result<(Sweep, usize), String> {
    let Test::Nccl { collectives, ranks_per_node, .. } = &job.test else {
        return Err("the job is not one for NCCL".into());
    };
    let sweep = Sweep {
        collectives: collectives.clone(),
        sizes_bytes: job.sizes_bytes.clone(),
        deadline: job.deadline.0,
        processes: 2,
        process: usize::from(!is_lead),
    };
    Ok((sweep, *ranks_per_node as usize))
}
