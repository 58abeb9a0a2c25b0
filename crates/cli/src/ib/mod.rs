//! `railsight ib`: InfiniBand tools that need no subnet manager of ours.

mod route;

use clap::Subcommand;

use crate::args::Global;
use crate::output::Verdict;

#[derive(Subcommand)]
pub(crate) enum IbCommand {
    /// Compute forwarding tables from the output of ibnetdiscover, for OpenSM's file engine
    Route(route::RouteArgs),
}

pub(crate) fn run(global: &Global, command: IbCommand) -> anyhow::Result<Verdict> {
    match command {
        IbCommand::Route(args) => route::run(global, args),
    }
}
