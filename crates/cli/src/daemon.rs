//! The commands that run until they are stopped.

use std::fmt::Display;
use std::path::Path;

use jiff::Timestamp;
use railsight_agent::Agent;
use railsight_model::{Inventory, text};
use railsight_server::{Role, Server};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::args::{AgentArgs, Global, ServerArgs};
use crate::config::Config;
use crate::home::Signpost;
use crate::output::Verdict;
use crate::{connect, settings};

pub(crate) async fn server(global: &Global, args: ServerArgs) -> anyhow::Result<Verdict> {
    let stop = stop_on_signal()?;
    let settings = settings::server(global, &args, &Config::load(args.config.as_deref())?)?;
    let (scheme, data) = (scheme(&settings), settings.data.clone());
    let kept = if settings.replica.is_some() { "tokens" } else { "data and tokens" };
    let (server, _signpost) = start_server(settings).await?;
    tracing::info!(
        "listening on {scheme}://{}; {kept} are in {}",
        server.address(),
        data.display()
    );
    server.run(stop).await?;
    Ok(Verdict::Fine)
}

pub(crate) async fn agent(global: &Global, args: Box<AgentArgs>) -> anyhow::Result<Verdict> {
    let stop = stop_on_signal()?;
    let Config { agent: mut file, runner, .. } = Config::load(args.config.as_deref())?;
    let global = Global {
        server: global.server.clone().or(file.server.take()),
        token_file: global.token_file.clone().or(file.token_file.take()),
        ca_file: global.ca_file.clone().or(file.ca_file.take()),
        ..global.clone()
    };
    let settings = settings::agent(args.listen, args.options, file, runner)?;
    let node = settings.node.clone();
    let agent = Agent::start(settings, connect::client(&global, Role::Agent)?)?;
    let inventory = agent.inventory();
    tracing::info!("{node}: {}", what_is_probed(&inventory));
    tracing::info!(
        "metrics on http://{}/metrics; probe port {}",
        agent.address(),
        inventory.contact.probe_port
    );
    agent.run(stop).await?;
    Ok(Verdict::Fine)
}

pub(crate) fn scheme(settings: &railsight_server::Settings) -> &'static str {
    if settings.tls.is_some() { "https" } else { "http" }
}

pub(crate) async fn start_server(
    settings: railsight_server::Settings,
) -> anyhow::Result<(Server, Option<Signpost>)> {
    let data = settings.data.clone();
    // Whoever gives a server its token means to hand it out themselves.
    let makes_its_token = !settings.tokens.contains_key(&Role::Admin);
    let server = Server::start(settings).await?.with_pages(railsight_web::pages);
    let signpost = makes_its_token.then(|| signpost(&server, &data));
    Ok((server, signpost.flatten()))
}

/// A link that opens the console, signed in as the admin.
pub(crate) fn console_link(server: &Server, url: impl Display) -> String {
    format!("{url}{}", railsight_web::signed_in_path(server.token(Role::Admin), Timestamp::now()))
}

pub(crate) fn signpost(server: &Server, data: &Path) -> Option<Signpost> {
    let warn = |error: &anyhow::Error| {
        tracing::warn!("commands on this machine will need --token-file: {error}")
    };
    Signpost::put_up(server.address(), data).inspect_err(warn).ok()
}

pub(crate) fn what_is_probed(inventory: &Inventory) -> String {
    let selected = || inventory.nics.iter().filter(|nic| nic.network.is_some());
    let by_udp = selected().any(|nic| nic.rdma.is_none());
    let probed = || selected().filter(|nic| nic.rdma.is_none() == by_udp);
    let names =
        text::list(probed().map(|nic| format!("{} ({})", nic.label(), nic.technology().title())));
    let over_udp = format!(
        "probing by UDP instead, on {}. UDP timings say nothing about RDMA",
        text::list(probed().map(|nic| nic.label()))
    );
    match probed().next() {
        None => "no NIC to probe".into(),
        Some(nic) if nic.rdma.is_some() => format!("probing {names}"),
        Some(_) if inventory.nics.iter().any(|nic| nic.rdma.is_some()) => {
            format!("no RDMA port is in use; {over_udp}")
        }
        Some(_) => format!("no RDMA devices found; {over_udp}"),
    }
}

pub(crate) fn stop_on_signal() -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let signalled = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        signalled.cancel();
    });
    Ok(stop)
}
