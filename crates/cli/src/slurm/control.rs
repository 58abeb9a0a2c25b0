//! Slurm's own commands, which are its one interface that every release and site has.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use railsight_model::{NodeName, Period, text};
use tokio::process::Command;

/// Starts all that we write into Slurm's reasons and comments, and so tells ours from others'.
pub(super) const MARK: &str = "railsight:";
/// Slurm's own MessageTimeout, unless a site has raised it.
const PATIENCE: Period = Period(Duration::from_secs(10));
const LONGEST_NOTE: usize = 400;

/// What `program` prints, if it succeeds.
pub(crate) async fn ask(program: &str, arguments: &[&str]) -> anyhow::Result<String> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).kill_on_drop(true);
    // A user's defaults for these commands would hide jobs and nodes.
    for (name, _) in std::env::vars_os() {
        if ["SQUEUE_", "SINFO_", "SACCT_"].iter().any(|it| name.to_string_lossy().starts_with(it)) {
            command.env_remove(name);
        }
    }
    let output = tokio::time::timeout(PATIENCE.0, command.output())
        .await
        .map_err(|_| anyhow!("{program} did not answer within {PATIENCE}. Is slurmctld up?"))?
        .with_context(|| format!("cannot run Slurm's {program}, which must be on PATH"))?;
    let (stdout, stderr) = (text::decode(&output.stdout), text::decode(&output.stderr));
    let complaint = stderr.lines().chain(stdout.lines()).take(3).collect::<Vec<_>>().join("; ");
    ensure!(output.status.success(), "{program} failed: {complaint}");
    Ok(stdout)
}

pub(super) async fn scontrol(arguments: &[&str]) -> anyhow::Result<()> {
    ask("scontrol", arguments).await.map(drop)
}

/// One marked line of plain ASCII, which no column or quote of Slurm's output trips over.
pub(super) fn note(words: &str) -> String {
    let words = words.replace('↔', "<->").replace('→', "->").replace('µ', "u");
    let plain = |c: char| if c.is_ascii_graphic() && !"|\"\\`".contains(c) { c } else { ' ' };
    format!("{MARK} {}", words.chars().map(plain).take(LONGEST_NOTE).collect::<String>().trim())
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) name: String,
    /// The base state and its flags, such as `idle+drain`.
    pub(super) state: String,
    pub(super) reason: String,
}

impl Node {
    /// Once for each partition that it is in.
    async fn list(filter: &str) -> anyhow::Result<Vec<Self>> {
        let format = "--Format=NodeList:|,StateComplete:|,Reason:";
        let lines = ask("sinfo", &["--all", "--noheader", "--Node", format, filter]).await?;
        let node = |line: &str| {
            let mut fields = line.splitn(3, '|').map(|field| field.trim().to_owned());
            Some(Self { name: fields.next()?, state: fields.next()?, reason: fields.next()? })
        };
        Ok(lines.lines().filter_map(node).collect())
    }

    pub(super) async fn named(name: &NodeName) -> anyhow::Result<Self> {
        let found = Self::list(&format!("--nodes={name}")).await?.into_iter().next();
        found.with_context(|| {
            format!("no partition of Slurm has a node named {name}. Set agent.node to Slurm's name")
        })
    }

    pub(super) async fn count_drained_by_us() -> anyhow::Result<usize> {
        let drained = Self::list("--states=drain").await?.into_iter();
        let names = drained.filter(Self::is_drained_by_us).map(|node| node.name);
        Ok(names.collect::<std::collections::BTreeSet<_>>().len())
    }

    pub(super) fn is(&self, state: &str) -> bool {
        self.state.split('+').any(|it| it.eq_ignore_ascii_case(state))
    }

    pub(super) fn is_drained_by_us(&self) -> bool {
        self.is("drain") && self.reason.starts_with(MARK)
    }

    pub(super) fn is_out_of_service(&self) -> bool {
        ["drain", "down", "fail"].iter().any(|state| self.is(state))
    }
}

/// It starts now, and Slurm ends it by itself. A name can be had only once.
pub(super) async fn create_reservation(
    name: &str,
    node: &NodeName,
    minutes: u64,
    more: &[&str],
) -> anyhow::Result<()> {
    let (name, node) = (format!("ReservationName={name}"), format!("Nodes={node}"));
    let duration = format!("Duration={minutes}");
    let words = ["create", "reservation", &name, &node, "StartTime=now", &duration, "Users=root"];
    scontrol(&[&words[..], more].concat()).await
}

/// Whether there was one.
pub(super) async fn delete_reservation(name: &str) -> anyhow::Result<bool> {
    let name = format!("ReservationName={name}");
    let all = ask("scontrol", &["--oneliner", "show", "reservations"]).await?;
    let exists = all.lines().any(|line| line.split(' ').next() == Some(&name));
    if exists {
        scontrol(&["delete", &name]).await?;
    }
    Ok(exists)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_is_one_short_plain_line() {
        assert_eq!(note("a ↔ b|\"c\"\n\x1b[0m"), "railsight: a <-> b  c   [0m");
        assert!(note(&"long ".repeat(1000)).len() < 2 * LONGEST_NOTE);
    }
}
