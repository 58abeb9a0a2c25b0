//! Asks a scheduler which nodes a job has.

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(super) enum Scheduler {
    Slurm,
    Kubernetes,
}

impl Scheduler {
    /// Slurm's ids are numbers: `123`, `123_4` in an array, `123+1` in a heterogeneous job.
    fn of(job: &str) -> Self {
        let is_number = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
        if job.splitn(2, ['_', '+']).all(is_number) { Self::Slurm } else { Self::Kubernetes }
    }
}

/// Names, or Slurm host lists.
pub(super) async fn nodes_of(
    job: &str,
    scheduler: Option<Scheduler>,
) -> anyhow::Result<Vec<String>> {
    match scheduler.unwrap_or_else(|| Scheduler::of(job)) {
        Scheduler::Slurm => super::slurm::nodes_of(job).await,
        Scheduler::Kubernetes => {
            Ok(railsight_kube::nodes_of_job(job).await?.iter().map(ToString::to_string).collect())
        }
    }
}
