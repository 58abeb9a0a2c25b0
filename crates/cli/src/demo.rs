//! `railsight demo`: a real server, a simulated cluster, and what to try on them.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, ensure};
use clap::Args;
use jiff::Timestamp;
use railsight_api::{Client, DEFAULT_AGENT_PORT, DEFAULT_SERVER_PORT};
use railsight_demo::Week;
use railsight_model::text;
use railsight_server::{Policy, Role, Server};
use railsight_sim::fleet::Fabric;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::args::{Global, Listen};
use crate::config::Config;
use crate::output::{Verdict, say};
use crate::{connect, daemon, notify, up};

#[derive(Args)]
pub(crate) struct DemoArgs {
    /// How many hosts to simulate, each with eight RoCE NICs and one on InfiniBand
    #[arg(long, default_value_t = 32, value_name = "N")]
    nodes: usize,
    /// Where to serve the API [default: 127.0.0.1:5028]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Listen>,
    /// Serve the simulated agents' metrics here, on port 5027 unless ADDR has one [default: nowhere]
    #[arg(long, value_name = "ADDR")]
    agent_listen: Option<Listen>,
    #[command(flatten)]
    notify: notify::NotifyArgs,
}

pub(crate) async fn run(global: &Global, args: DemoArgs) -> anyhow::Result<Verdict> {
    let (least, most) = Week::HOSTS.into_inner();
    ensure!(Week::HOSTS.contains(&args.nodes), "--nodes must be from {least} to {most}");
    let notify = notify::policy(&args.notify, &Config::default())?;
    let stop = daemon::stop_on_signal()?;
    stop_on_hang_up(stop.clone())?;
    let data = tempfile::Builder::new().prefix("railsight-demo-").tempdir();
    let data = data.context("cannot make a temporary folder. Name a writable one in TMPDIR")?;

    let open = |listen: Listen| {
        railsight_api::listen(listen.or_port(DEFAULT_AGENT_PORT), "--agent-listen")
    };
    let agents_port = args.agent_listen.map(open).transpose()?;

    let Week { past, fleet } = block_in_place(|| Week::play(args.nodes, Timestamp::now()))?;
    let listen = args.listen.map(|listen| listen.or_port(DEFAULT_SERVER_PORT));
    let settings = railsight_server::Settings {
        listen: listen.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_SERVER_PORT).into()),
        data: data.path().into(),
        tls: None,
        replica: None,
        tokens: connect::given_token(global)?
            .map(|token| (Role::Admin, token))
            .into_iter()
            .collect(),
        policy: Policy { notify, ..past.policy().clone() },
    };
    let makes_its_token = settings.tokens.is_empty();
    let server = Server::start_after(past, settings).await?.with_pages(railsight_web::pages);
    let _signpost = makes_its_token.then(|| daemon::signpost(&server, data.path()));
    let url = format!("http://{}", up::from_here(server.address()));
    let token = server.token(Role::Agent).clone();
    let client = Client::new(url.parse()?, Arc::new(move || Some(token.clone())), None)?;

    say!(
        "railsight {} is up, with a SIMULATED cluster. Ctrl-C stops it.",
        env!("CARGO_PKG_VERSION")
    );
    say!("  console  {}", daemon::console_link(&server, &url));
    say!("  server   {url}");
    if let Some((listener, address)) = agents_port {
        tokio::spawn(fleet.clone().serve_metrics(listener));
        say!(
            "  agents   http://{}/targets (for Prometheus's http_sd_configs)",
            up::from_here(address)
        );
    }
    say!("  data     {} (removed at exit)", data.path().display());
    advise(&fleet.fabric, &url);

    for collector in server.flow_addresses() {
        let fleet = fleet.clone();
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            let Err(error) = fleet.export_flows(collector).await;
            tracing::warn!("the simulated switches cannot export flows: {error}");
        }));
    }
    // The server stops last, so that no agent finds it gone.
    let agents_stopped = CancellationToken::new();
    let serving = tokio::spawn(server.run(agents_stopped.clone()));
    fleet.run(|| client.clone(), stop).await;
    agents_stopped.cancel();
    serving.await??;
    Ok(Verdict::Fine)
}

/// So that closing the terminal leaves no folder behind.
fn stop_on_hang_up(stop: CancellationToken) -> std::io::Result<()> {
    let mut hang_up = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        hang_up.recv().await;
        stop.cancel();
    });
    Ok(())
}

fn advise(fabric: &Fabric, url: &str) {
    say!(
        "\n{} hosts with eight RoCE rails and InfiniBand for storage, a week of history, and a few faults.",
        fabric.design().hosts
    );
    say!("\nTo try, in another terminal:");
    if url != format!("http://127.0.0.1:{DEFAULT_SERVER_PORT}") {
        say!("    export RAILSIGHT_SERVER={}", text::shell_word(url));
    }
    let names = Vec::from_iter(fabric.hosts().take(3).map(|host| fabric.name(host).as_str()));
    let job = names.join(" ");
    let (explain, gate) = (format!("explain {job}"), format!("gate {job}"));
    let commands = [
        "status",
        "findings",
        "events",
        "coverage",
        "congestion",
        "top --once",
        "subnet list",
        &explain,
        &gate,
        "place --count 3",
    ];
    commands.iter().for_each(|command| say!("    {} {command}", up::program()));
    say!("");
}
