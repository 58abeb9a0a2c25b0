//! One pair of hosts working through its jobs.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use railsight_api::{Order, PREPARATION_TIME, Progress, Stage};
use railsight_model::{
    Curve, Job, JobResult, Mesh, NodeName, Outcome, Period, Run, RunKind, Site, Test,
};

use super::budget::{Charge, Tariff};

/// Agents keep deadlines themselves. The server steps in this much later.
const SLACK: Duration = Duration::from_secs(15);
/// When one end fails, the other may be about to say that a job took its GPUs, or bring its rows.
/// An agent takes up to 3 s to tell.
const GRACE: Duration = Duration::from_secs(6);
const MAX_COMMUNICATOR_BYTES: usize = 1024;

pub(super) struct Bout {
    pub nodes: [NodeName; 2],
    pub tariff: Tariff,
    pub waiting: VecDeque<Job>,
    pub current: Option<Attempt>,
}

impl Bout {
    pub(super) fn is_over(&self) -> bool {
        self.current.is_none() && self.waiting.is_empty()
    }
}

/// A job that has been handed out.
pub(super) struct Attempt {
    pub job: Job,
    pub charge: Charge,
    handed_out_at: Timestamp,
    pub running_since: Option<Timestamp>,
    communicator: Option<String>,
    /// The lead's, then the follower's.
    is_ready: [bool; 2],
    results: [Option<(JobResult, Timestamp)>; 2],
}

/// How an attempt ended, and the host that is to take no further part because of it.
pub(super) struct Ending {
    pub result: JobResult,
    pub drops: Option<NodeName>,
}

impl Attempt {
    pub(super) fn new(job: Job, charge: Charge, now: Timestamp) -> Self {
        let (running_since, communicator, is_ready, results) = Default::default();
        Self { job, charge, handed_out_at: now, running_since, communicator, is_ready, results }
    }

    fn node(&self, end: usize) -> &NodeName {
        &[&self.job.lead, &self.job.follower][end].node
    }

    /// Requests may overtake each other, so a stage never goes back.
    pub(super) fn note(&mut self, node: &NodeName, progress: Progress, now: Timestamp) {
        let end = usize::from(*node != self.job.lead.node);
        match progress.stage {
            _ if progress.job != self.job.id => {}
            Stage::Ready { communicator } => {
                self.is_ready[end] = true;
                if end == 0 {
                    self.communicator =
                        communicator.filter(|id| id.len() <= MAX_COMMUNICATOR_BYTES);
                }
            }
            Stage::Done(result) => _ = self.results[end].get_or_insert((result, now)),
            Stage::Preparing | Stage::Running => {}
        }
    }

    pub(super) fn is_ready(&self) -> bool {
        self.is_ready == [true; 2] && self.running_since.is_none()
    }

    pub(super) fn order(&self) -> Order {
        match self.running_since {
            Some(_) => Order::Run { job: self.job.id, communicator: self.communicator.clone() },
            None => Order::Prepare { job: self.job.clone().into() },
        }
    }

    /// None while it goes on.
    pub(super) fn ending(&self, now: Timestamp) -> Option<Ending> {
        let told = |wanted: fn(Outcome) -> bool| {
            (0..2).find_map(|end| {
                self.results[end]
                    .as_ref()
                    .filter(|(result, _)| wanted(result.outcome))
                    .map(|told| (end, told))
            })
        };
        let named = |end: usize, result: &JobResult| {
            format!(
                "{}: {}",
                self.node(end),
                result.detail.as_deref().unwrap_or(result.outcome.as_str())
            )
        };
        // Figures from beside somebody's job are no figures of the fabric.
        if let Some((end, (result, _))) = told(|outcome| outcome == Outcome::Skipped) {
            return Some(Ending::dropping(self.node(end), Outcome::Skipped, named(end, result)));
        }

        let [lead, follower] =
            self.results.each_ref().map(|told| told.as_ref().map(|(result, _)| result));
        let all_told = lead.is_some() && (follower.is_some() || !self.job.both_ends_run());
        let with_rows = |outcome, detail| {
            let result = JobResult { outcome, detail, ..lead.cloned().unwrap_or_default() };
            Some(Ending { result, drops: None })
        };
        // When one end gives up at the deadline, the other sees its peer vanish.
        if let Some((end, (result, at))) =
            told(|outcome| outcome == Outcome::Timeout).or(told(Outcome::is_failure))
        {
            if !all_told && self.running_since.is_some() && now < *at + GRACE {
                return None;
            }

            return with_rows(result.outcome, Some(named(end, result)));
        }
        match self.running_since {
            Some(_) if all_told => with_rows(Outcome::Success, None),
            Some(since) if since + self.job.deadline.0 + SLACK < now => {
                with_rows(Outcome::Timeout, Some(format!("no result within {}", self.job.deadline)))
            }
            None if self.handed_out_at + PREPARATION_TIME + SLACK < now => {
                let late = self.node(self.is_ready.iter().position(|is_ready| !is_ready)?);
                Some(Ending::dropping(
                    late,
                    Outcome::Error,
                    format!("{late} was not ready within {}", Period(PREPARATION_TIME)),
                ))
            }
            _ => None,
        }
    }
}

impl Ending {
    pub(super) fn dropping(node: &NodeName, outcome: Outcome, detail: String) -> Self {
        Self { result: JobResult::ended(outcome, detail), drops: Some(node.clone()) }
    }
}

/// One run for each collective that was begun. Mesh and sites are left for the fleet to fill in.
pub(super) fn runs_of(job: &Job, result: JobResult, now: Timestamp) -> Vec<Run> {
    let JobResult { mut outcome, mut detail, ranks, transport, tool, mut curves } = result;
    let (asked, usual_ranks) = match &job.test {
        Test::Nccl { collectives, ranks_per_node, .. } => {
            (collectives.clone(), Some(2 * ranks_per_node))
        }
        Test::Stream(stream) => (vec![stream.collective()], None),
    };
    curves.retain(|curve| asked.contains(&curve.collective));
    curves.truncate(asked.len());
    if curves.is_empty() {
        curves.extend(asked.first().map(|&collective| Curve { collective, points: Vec::new() }));
    }
    if outcome == Outcome::Success && curves.iter().all(|curve| curve.points.is_empty()) {
        (outcome, detail) = (Outcome::Error, Some("it gave no figure".into()));
    }
    let last = curves.len().saturating_sub(1);
    let run = |(index, Curve { collective, points })| Run {
        src_node: job.lead.node.clone(),
        dst_node: job.follower.node.clone(),
        src_site: Site::default(),
        dst_site: Site::default(),
        kind: RunKind {
            collective,
            mesh: Mesh::default(),
            ranks: ranks.or(usual_ranks),
            rail: job.rail.clone(),
            transport: transport.clone(),
            tool: tool.clone(),
        },
        at: now,
        outcome: if index == last { outcome } else { Outcome::Success },
        detail: detail.clone().filter(|_| index == last),
        points,
    };
    curves
        .into_iter()
        .enumerate()
        .map(run)
        .filter(|run| run.outcome != Outcome::Success || !run.points.is_empty())
        .collect()
}
