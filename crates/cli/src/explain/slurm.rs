//! A Slurm job's nodes.

use anyhow::{bail, ensure};
use railsight_model::text::excerpt;

use crate::slurm::ask;

pub(super) async fn nodes_of(job: &str) -> anyhow::Result<Vec<String>> {
    let is_id = job.starts_with(|c: char| c.is_ascii_digit())
        && job.chars().all(|c| c.is_ascii_digit() || "_+".contains(c));
    ensure!(is_id, "`{}` is not the id of a Slurm job, such as 123 or 123_4", excerpt(job));
    let jobs = format!("--jobs={job}");
    let lists = match ask("squeue", &["--noheader", "--states=all", "--format=%N", &jobs]).await {
        Ok(lists) if !lists.is_empty() => lists,
        // slurmctld forgets a job minutes after its end, and accounting does not.
        unlisted => {
            let arguments =
                ["--noheader", "--allocations", "--parsable2", "--format=NodeList", &jobs];
            match (ask("sacct", &arguments).await, unlisted) {
                (Ok(lists), _) if !lists.is_empty() => lists.replace("None assigned", ""),
                (_, Err(error)) => return Err(error.context(format!("cannot find job {job}"))),
                _ => bail!("Slurm knows no job {job}"),
            }
        }
    };
    let lists: Vec<_> = lists.split_whitespace().map(str::to_owned).collect();
    ensure!(
        !lists.is_empty(),
        "job {job} has no nodes, since it has not started. `scontrol show job {job}` says why"
    );
    Ok(lists)
}
