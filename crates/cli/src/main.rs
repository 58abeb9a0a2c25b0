//! The `railsight` binary: arguments in, tables and JSON out.

mod allocator;
mod args;
mod backup;
mod bandwidth;
mod config;
mod congestion;
mod connect;
mod daemon;
mod demo;
mod doctor;
mod explain;
mod findings;
mod home;
mod ib;
mod import;
mod input;
mod inspect;
mod kube;
mod manual;
mod notify;
mod operate;
mod output;
mod replica;
mod report;
mod settings;
mod slurm;
mod sm;
mod subnet;
mod switch;
mod top;
mod up;

use std::process::ExitCode;

use clap::Parser;

use crate::args::{Cli, Command};
use crate::output::Verdict;

const COULD_NOT_RUN: u8 = 2;

fn main() -> ExitCode {
    let cli = Cli::parse();
    output::start_logging(cli.global.log_level);
    match run(cli) {
        Ok(Verdict::Fine) => ExitCode::SUCCESS,
        Ok(Verdict::Problem) => ExitCode::FAILURE,
        Ok(Verdict::CannotTell) => ExitCode::from(COULD_NOT_RUN),
        Err(error) => {
            output::complain(&error);
            ExitCode::from(COULD_NOT_RUN)
        }
    }
}

fn run(Cli { global, command }: Cli) -> anyhow::Result<Verdict> {
    // A GPU host has hundreds of cores, and they belong to its jobs.
    let threads = if matches!(command, Command::Server(_) | Command::Up(_) | Command::Demo(_)) {
        allocator::return_what_is_freed();
        4
    } else {
        1
    };
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let verdict = runtime.block_on(async {
        match command {
            Command::Up(args) => up::run(&global, args).await,
            Command::Demo(args) => demo::run(&global, args).await,
            Command::Server(args) => daemon::server(&global, args).await,
            Command::Agent(args) => daemon::agent(&global, args).await,
            Command::Sm(args) => sm::run(&global, args).await,
            Command::Kube(args) => kube::run(&global, args).await,
            Command::Ib(command) => ib::run(&global, command),
            Command::Subnet(command) => subnet::run(&global, command).await,
            Command::Status(args) => report::status(&global, args).await,
            Command::Findings(args) => report::findings(&global, args).await,
            Command::Events(args) => report::events(&global, args).await,
            Command::Paths(args) => report::paths(&global, args).await,
            Command::Explain(args) => explain::explain(&global, args).await,
            Command::Retest(args) => explain::retest(&global, args).await,
            Command::Coverage(args) => explain::coverage(&global, args).await,
            Command::Ping(args) => report::ping(&global, args).await,
            Command::Inventory(args) => report::inventory(&global, args).await,
            Command::Doctor(args) => doctor::run(&global, args).await,
            Command::Congestion(args) => congestion::run(&global, args).await,
            Command::Switch(command) => switch::run(&global, command).await,
            Command::Top(args) => top::run(&global, args).await,
            Command::Bench(args) => bandwidth::bench(&global, args).await,
            Command::Matrix(args) => bandwidth::matrix(&global, args).await,
            Command::Floors(args) => bandwidth::floors(&global, args).await,
            Command::Gate(args) => bandwidth::gate(&global, args).await,
            Command::Place(args) => bandwidth::place(&global, args).await,
            Command::Slurm(args) => slurm::run(&global, args).await,
            Command::Inspect(args) => inspect::run(&global, args),
            Command::Import(args) => import::run(&global, args).await,
            Command::Host(command) => operate::host(&global, command).await,
            Command::Port(command) => operate::port(&global, command).await,
            Command::Acknowledge(args) => operate::acknowledge(&global, args).await,
            Command::Silence(args) => operate::silence(&global, args).await,
            Command::Unsilence { finding } => operate::unsilence(&global, finding).await,
            Command::Backup(args) => backup::back_up(&global, args).await,
            Command::Restore(args) => backup::restore(&global, args).await,
            Command::CheckConfig { file } => settings::check(&file),
            Command::Completions(args) => manual::completions(args),
            Command::Manual(args) => manual::run(args),
            Command::NcclWorker => Err(railsight_agent::nccl_worker().into()),
        }
    });
    // A verbs call into a sick device may never return.
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    verdict
}
