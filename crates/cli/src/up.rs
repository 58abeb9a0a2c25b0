//! `railsight up`: a server, its host's agent, and what a newcomer needs to know.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use railsight_agent::Agent;
use railsight_api::{Client, DEFAULT_AGENT_PORT, PathQuery, PathState, Secret, ServerUrl};
use railsight_model::{NodeName, Operation, PathKind, text};
use railsight_server::Role;
use tokio_util::sync::CancellationToken;

use crate::args::{Global, UpArgs};
use crate::config::Config;
use crate::output::{Verdict, say};
use crate::{daemon, report, settings};

const FIRST_RESULT_WAIT: Duration = Duration::from_secs(15);

pub(crate) async fn run(global: &Global, args: Box<UpArgs>) -> anyhow::Result<Verdict> {
    let stop = daemon::stop_on_signal()?;
    let config = Config::load(args.server.config.as_deref())?;
    let server_settings = settings::server(global, &args.server, &config)?;
    let (scheme, data) = (daemon::scheme(&server_settings), server_settings.data.clone());
    // A certificate names a host, which the user has to tell us.
    let named = global
        .server
        .clone()
        .or(config.agent.server.clone())
        .filter(|_| server_settings.tls.is_some());
    let (server, _signpost) = daemon::start_server(server_settings).await?;
    let address = server.address();
    let url =
        named.clone().map_or_else(|| format!("{scheme}://{}", from_here(address)).parse(), Ok)?;
    let authority = global.ca_file.clone().or(config.agent.ca_file.clone());
    let client = |role| {
        let token = server.token(role).clone();
        Client::new(url.clone(), Arc::new(move || Some(token.clone())), authority.as_deref())
    };

    let listen = args.agent_listen.or(config.agent.listen);
    let mut agent_settings = settings::agent(listen, args.agent, config.agent, config.runner)?;
    agent_settings.listen_flag = "--agent-listen";
    if listen.is_none() {
        agent_settings.listen = metrics_address(address.ip());
    }
    let node = agent_settings.node.clone();
    let agent = Agent::start(agent_settings, client(Role::Agent)?)?;

    say!("railsight {} is up. Ctrl-C stops it.", env!("CARGO_PKG_VERSION"));
    say!("  console  {}", daemon::console_link(&server, &url));
    say!("  server   {url}");
    say!("  metrics  http://{}/metrics", from_here(agent.address()));
    say!("  data     {}", data.display());
    say!("\n{node}: {}.", text::printable(&daemon::what_is_probed(&agent.inventory())));
    let advice = Advice {
        ca_file: authority.clone(),
        address,
        scheme,
        url: url.clone(),
        named,
        agent_token: server.token(Role::Agent).clone(),
    };
    let reader = client(Role::Reader)?;
    let welcome = tokio::spawn(async move {
        let _advice_is_due_anyway =
            tokio::time::timeout(FIRST_RESULT_WAIT, show_first_results(&reader, &node)).await;
        advice.give();
    });

    // The server stops last, so that it can take the agent's last report.
    let agent_stopped = CancellationToken::new();
    let (serve, stops_agent) = (server.run(agent_stopped.clone()), stop.clone().drop_guard());
    let serving = tokio::spawn(async move {
        let _if_the_server_fails = stops_agent;
        serve.await
    });
    let outcome = agent.run(stop).await;
    welcome.abort();
    agent_stopped.cancel();
    serving.await??;
    outcome?;
    Ok(Verdict::Fine)
}

pub(crate) fn from_here(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}

fn metrics_address(ip: IpAddr) -> SocketAddr {
    let usual = SocketAddr::new(ip, DEFAULT_AGENT_PORT);
    if let Err(error) = TcpListener::bind(usual) {
        tracing::warn!(
            "cannot listen on {usual}: {error}. The agent's metrics get a free port; choose one with --agent-listen"
        );
        return SocketAddr::new(ip, 0);
    }
    usual
}

async fn show_first_results(client: &Client, node: &NodeName) {
    let query = PathQuery { node: Some(node.clone()), limit: None };
    let paths = loop {
        match client.paths(&query).await {
            Ok(list)
                if list.total > 0
                    && list.paths.iter().all(|path| path.state != PathState::Unknown) =>
            {
                break list.paths;
            }
            _ => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    };
    if paths.iter().any(|status| status.path.kind != PathKind::Loopback) {
        return say!("\n{}", report::path_table(&paths));
    }
    for status in &paths {
        let transport = status.path.route.transport;
        let figures =
            match (status.round_trips.get(&Operation::judged_over(transport)), status.failure) {
                (Some(summary), _) => format!(
                    "round trip p50 {}, p99 {}; {} of {} lost",
                    summary.p50_us, summary.p99_us, status.lost, status.sent
                ),
                (None, failure) => failure.map_or("no result", |failure| failure.as_str()).into(),
            };
        say!("{} self-probe on {}: {figures}", transport.title(), status.path.source.nic);
    }
}

/// Commands to paste.
struct Advice {
    address: SocketAddr,
    scheme: &'static str,
    url: ServerUrl,
    named: Option<ServerUrl>,
    agent_token: Secret,
    ca_file: Option<PathBuf>,
}

impl Advice {
    fn give(&self) {
        let (program, ip, port) = (program(), self.address.ip(), self.address.port());
        let outward = if ip.is_loopback() || ip.is_unspecified() {
            railsight_host::primary_address()
        } else {
            Some(ip)
        };
        let host = outward.map_or_else(
            || format!("{}:{port}", settings::host_name()),
            |ip| SocketAddr::new(ip, port).to_string(),
        );
        let server = self
            .named
            .as_ref()
            .map_or_else(|| format!("{}://{host}", self.scheme), ToString::to_string);

        let is_default = self.url.to_string() == "http://127.0.0.1:5028";
        let flag = if is_default {
            String::new()
        } else {
            format!(" --server {}", text::shell_word(&self.url.to_string()))
        };
        let trust = self.ca_file.as_ref().map_or_else(String::new, |file| {
            format!(" --ca-file {}", text::shell_word(&file.display().to_string()))
        });
        say!("\nTo watch, in another terminal:\n    {program} status{flag}{trust}");
        if ip.is_loopback() {
            let everywhere =
                if outward.is_some_and(|ip| ip.is_ipv6()) { "'[::]'" } else { "0.0.0.0" };
            say!(
                "\nTo join another host, first restart this one so that it listens on the network:"
            );
            say!(
                "    {program} {} --listen {everywhere}:{port}",
                arguments_without_listen().join(" ")
            );
            say!("then copy the binary to the other host, and run there:");
        } else {
            say!("\nTo join another host, copy the binary to it, and run there:");
        }
        let token = text::shell_word(self.agent_token.expose());
        say!(
            "    RAILSIGHT_TOKEN={token} {program} agent --server {}{trust}\n",
            text::shell_word(&server)
        );
    }
}

/// As a shell finds it from any folder.
pub(crate) fn program() -> String {
    let typed = std::env::args_os().next().unwrap_or_default().to_string_lossy().into_owned();
    let full = std::env::current_exe().ok().filter(|_| typed.contains('/'));
    text::shell_word(&full.map_or(typed, |path| path.display().to_string())).into()
}

fn arguments_without_listen() -> Vec<String> {
    let mut typed =
        std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    let mut kept = Vec::new();
    while let Some(argument) = typed.next() {
        if argument == "--listen" {
            typed.next();
        } else if argument.contains("postgres://") || argument.contains("postgresql://") {
            // It may hold a password.
            kept.push(if argument.starts_with("--") { "--database=URL" } else { "URL" }.into());
        } else if !argument.starts_with("--listen=") {
            kept.push(text::shell_word(&argument).into());
        }
    }
    kept
}
