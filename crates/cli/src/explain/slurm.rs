//! A Slurm job's nodes.

use anyhow::{Context, ensure};
use tokio::process::Command;

pub(super) async fn nodes_of(job: &str) -> anyhow::Result<Vec<String>> {
    let mut squeue = Command::new("squeue");
    squeue.args(["--noheader", "--states=all", "--format=%N", &format!("--jobs={job}")]);
    let output = squeue.output().await.context("cannot run Slurm's squeue")?;
    ensure!(output.status.success(), "squeue: {}", String::from_utf8_lossy(&output.stderr).trim());
    let lists = String::from_utf8_lossy(&output.stdout);
    let lists: Vec<_> = lists.split_whitespace().map(str::to_owned).collect();
    ensure!(!lists.is_empty(), "Slurm has given job {job} no nodes");
    Ok(lists)
}
