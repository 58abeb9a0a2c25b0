//! The commands that tell the server something.

use clap::Args;
use railsight_api::{AcknowledgeRequest, HostMode, ModeRequest, SilenceRequest};
use railsight_model::{FindingId, NodeName, text};
use railsight_server::Role;

use crate::args::{Global, HostCommand, PortArgs, PortCommand, SilenceArgs};
use crate::connect::client;
use crate::output::{Verdict, say, show};

pub(crate) async fn host(global: &Global, command: HostCommand) -> anyhow::Result<Verdict> {
    let (node, mode, duration, reason) = match command {
        HostCommand::Maintenance { node, duration, reason } => {
            (node, HostMode::Maintenance, duration, reason)
        }
        HostCommand::Retire { node, reason } => (node, HostMode::Retired, None, reason),
        HostCommand::Resume { node } => (node, HostMode::Active, None, None),
        HostCommand::Replaced { node } => return replaced(global, &node).await,
    };
    let host = client(global, Role::Admin)?
        .set_mode(&node, &ModeRequest { mode, duration, reason })
        .await?;
    let until = duration.map(|duration| format!(" for {duration}")).unwrap_or_default();
    show(global.json, &host, |_| match mode {
        HostMode::Active => say!("{node} is back in service."),
        HostMode::Maintenance => {
            say!("{node} is in maintenance{until}. `railsight host resume {node}` ends that.")
        }
        HostMode::Retired => {
            say!("{node} is retired. `railsight host resume {node}` brings it back.")
        }
    })?;
    Ok(Verdict::Fine)
}

async fn replaced(global: &Global, node: &NodeName) -> anyhow::Result<Verdict> {
    let replacement = client(global, Role::Admin)?.forget_figures(node).await?;
    show(global.json, &replacement, |_| say!("{node}'s bandwidth figures are forgotten."))?;
    Ok(Verdict::Fine)
}

pub(crate) async fn port(global: &Global, command: PortCommand) -> anyhow::Result<Verdict> {
    let (PortArgs { node, port }, unused) = match command {
        PortCommand::Unused(args) => (args, true),
        PortCommand::Used(args) => (args, false),
    };
    let host = client(global, Role::Admin)?.set_port_unused(&node, &port, unused).await?;
    show(global.json, &host, |_| {
        say!(
            "{node} {} is {}.",
            text::printable(&port),
            if unused { "marked unused" } else { "in use" }
        )
    })?;
    Ok(Verdict::Fine)
}

#[derive(Args)]
pub(crate) struct AcknowledgeArgs {
    /// Such as F12
    finding: FindingId,
    /// Who is on it, or which ticket
    #[arg(long)]
    note: Option<String>,
    /// Take the acknowledgement back
    #[arg(long, conflicts_with = "note")]
    undo: bool,
}

pub(crate) async fn acknowledge(
    global: &Global,
    AcknowledgeArgs { finding: id, note, undo }: AcknowledgeArgs,
) -> anyhow::Result<Verdict> {
    let request = (!undo).then_some(AcknowledgeRequest { note });
    let finding = client(global, Role::Admin)?.set_acknowledgement(id, request.as_ref()).await?;
    let state = if undo { "no longer acknowledged" } else { "acknowledged" };
    show(global.json, &finding, |_| say!("{id} is {state}."))?;
    Ok(Verdict::Fine)
}

pub(crate) async fn silence(
    global: &Global,
    SilenceArgs { finding: id, duration, reason }: SilenceArgs,
) -> anyhow::Result<Verdict> {
    let finding = client(global, Role::Admin)?
        .set_silence(id, Some(&SilenceRequest { duration, reason }))
        .await?;
    show(global.json, &finding, |_| {
        say!("{id} is silenced for {duration}. `railsight unsilence {id}` ends that.")
    })?;
    Ok(Verdict::Fine)
}

pub(crate) async fn unsilence(global: &Global, id: FindingId) -> anyhow::Result<Verdict> {
    let finding = client(global, Role::Admin)?.set_silence(id, None).await?;
    show(global.json, &finding, |_| say!("{id} is no longer silenced."))?;
    Ok(Verdict::Fine)
}
