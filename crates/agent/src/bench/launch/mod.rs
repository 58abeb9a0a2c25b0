//! nccl-tests or rccl-tests, started by the site's own command once for each collective.

mod command;

use std::process::ExitStatus;

use railsight_formats::nccl_tests;
use railsight_model::{Collective, Curve, Job, JobResult, Outcome, Tag, text};

use self::command::Launch;
pub use self::command::LaunchCommand;
use super::nccl;
use super::process::{MAX_OUTPUT, Process};
use crate::Shared;

const SEPARATE_JOBS: &str = "the launcher started separate jobs of one rank each. Build nccl-tests with MPI=1, against the MPI that the launcher uses";

#[derive(Default)]
pub(super) struct Launcher {
    /// Kept here, so that a run that is cut off can still be ended gently and read.
    running: Option<Process>,
}

impl Launcher {
    /// Follow it with [`Self::stop`] if it is cancelled.
    pub(super) async fn run(
        &mut self,
        shared: &Shared,
        job: &Job,
        collectives: &[Collective],
        ranks_per_node: u32,
        result: &mut JobResult,
    ) {
        let (settings, inventory) = (&shared.settings.runner, shared.inventory.borrow().clone());
        let environment = nccl::environment(&settings.nccl, job.lead.nic.as_ref(), &inventory);
        let environment = &Vec::from_iter(environment);
        result.ranks = Some(2 * ranks_per_node);
        for &collective in collectives {
            result.curves.push(Curve { collective, points: Vec::new() });
            let launch = Launch { job, collective, ranks_per_node, environment };
            if let Err(detail) = self.launch(settings.launch.as_ref(), &launch, result).await {
                (result.outcome, result.detail) = (Outcome::Error, Some(detail));
                return;
            }
        }
    }

    /// Ends the command, and puts the rows that it has printed into the last curve.
    pub(super) async fn stop(&mut self, result: &mut JobResult) {
        if let Some(process) = &mut self.running {
            process.stop().await;
            let _it_was_cut_off = record(process, result);
        }
        self.running = None;
    }

    async fn launch(
        &mut self,
        command: Option<&LaunchCommand>,
        launch: &Launch<'_>,
        result: &mut JobResult,
    ) -> Result<(), String> {
        let argv = command.ok_or("this host has no `launch` command")?.fill(launch)?;
        let process = self.running.insert(Process::start(&argv, launch.environment)?);
        let status = process
            .exit()
            .await
            .map_err(|error| format!("the launch command was lost: {error}"))?;
        // It may have left ranks behind.
        process.stop().await;
        let verdict = judge(record(process, result), status, process);
        self.running = None;
        verdict
    }
}

/// `table` is what [`record`] made of the output.
fn judge(
    table: Option<Result<(), String>>,
    status: ExitStatus,
    process: &Process,
) -> Result<(), String> {
    let ended = format!("the launch command ended with {status}");
    match table {
        Some(Ok(())) if status.success() => Ok(()),
        _ if process.overflowed() => {
            Err(format!("the launch command printed more than {MAX_OUTPUT}. Lower NCCL_DEBUG"))
        }
        Some(Err(flaw)) if status.success() => Err(flaw),
        Some(Err(flaw)) => Err(format!("{ended}: {flaw}")),
        None if status.success() => {
            Err(process.quote_after("the launch command printed no table of nccl-tests".into()))
        }
        _ => Err(process.quote_after(ended)),
    }
}

/// Puts the good rows into the last curve. None if the output is not that of nccl-tests at all.
fn record(process: &Process, result: &mut JobResult) -> Option<Result<(), String>> {
    let runs = nccl_tests::read(&process.output());
    let (run, curve) = (runs.first()?, result.curves.last_mut()?);
    if runs.iter().any(nccl_tests::Run::is_single_rank) {
        return Some(Err(SEPARATE_JOBS.into()));
    }
    if let Some(other) = run.collective.filter(|&other| other != curve.collective) {
        return Some(Err(format!(
            "{other} was run in place of {}. Name the program as {{program}} in the launch command",
            curve.collective
        )));
    }
    curve.points = run.points();
    result.ranks = run.ranks_per_group().or(result.ranks);
    result.transport = run.network.as_deref().map(Tag::lossy).or(result.transport.take());
    result.tool = Some(Tag::lossy(run.tool));
    Some(run.failure.as_deref().map_or(Ok(()), |failure| Err(text::printable(failure).into())))
}
