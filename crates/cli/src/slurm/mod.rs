//! `railsight slurm`: topology files, and the hooks that Slurm and the agent run.

mod control;
mod drain;
mod gate;
mod health;
mod reserve;
mod settings;
mod topology;

use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, Subcommand};
use railsight_model::NodeName;

pub(crate) use self::control::ask;
pub(crate) use self::settings::{Drain, Fallback, GateMode, Settings};
use crate::args::Global;
use crate::config::Config;
use crate::output::Verdict;

#[derive(Args)]
pub(crate) struct SlurmArgs {
    /// The configuration file, for its [slurm] section
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: SlurmCommand,
}

#[derive(Subcommand)]
enum SlurmCommand {
    /// Write topology.conf or topology.yaml for the discovered fabric
    Topology(topology::TopologyArgs),
    /// As PrologSlurmctld: judge the job's nodes. Exits with 1 only to have the job requeued
    Gate,
    /// As a node's Prolog: log what the doctor finds, and exit with 0 whatever happens
    Prolog(health::HostArgs),
    /// As HealthCheckProgram: check this node, and drain or resume it if slurm.drain allows
    Health {
        #[command(flatten)]
        host: health::HostArgs,
        /// Say what would be drained or resumed, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// As runner.reserve: keep jobs off an idle node for a while. Exits with 1 if it is not idle
    Reserve(NodeArg),
    /// As runner.release: end that reservation
    Release(NodeArg),
}

#[derive(Args)]
struct NodeArg {
    /// The node, by Slurm's name
    #[arg(env = "RAILSIGHT_NODE")]
    node: NodeName,
}

pub(crate) async fn run(global: &Global, args: SlurmArgs) -> anyhow::Result<Verdict> {
    let settings = Config::load(args.config.as_deref()).and_then(|it| Settings::new(global, &it));
    match args.command {
        SlurmCommand::Topology(args) => topology::run(&settings?, args).await,
        SlurmCommand::Gate => {
            let job = gate::Job::from_environment()?;
            Ok(harmless(async { gate::run(&settings?, &job).await }.await))
        }
        SlurmCommand::Prolog(host) => {
            Ok(harmless(async { health::prolog(&settings?, host).await }.await))
        }
        SlurmCommand::Health { host, dry_run } => health::run(&settings?, host, dry_run).await,
        SlurmCommand::Reserve(NodeArg { node }) => reserve::reserve(&settings?, &node).await,
        SlurmCommand::Release(NodeArg { node }) => reserve::release(&node).await,
    }
}

/// Slurm punishes a job or a node for any status but 0, and our own troubles are no reason to.
fn harmless(outcome: anyhow::Result<Verdict>) -> Verdict {
    outcome.context("the job runs unchecked").unwrap_or_else(|error| {
        crate::output::complain(&error);
        Verdict::Fine
    })
}
