//! `railsight kube`: the Kubernetes controller, and the agents' hooks that call it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};
use clap::{Args, Subcommand};
use railsight_api::TokenSource;
use railsight_kube::{Controller, DEFAULT_PORT, Hook, HookAnswer, Reservations, Settings};
use railsight_model::{NodeName, PassId, Period};
use railsight_server::{Role, read_token};

use crate::args::{Global, Listen};
use crate::config::{self, Config};
use crate::connect;
use crate::daemon::stop_on_signal;
use crate::output::Verdict;

#[derive(Args)]
pub(crate) struct KubeArgs {
    /// A configuration file, of which it reads [kube]; flags win over it
    #[arg(long, value_name = "FILE")]
    config: Option<std::path::PathBuf>,
    /// Where to serve /healthz and reservations [default: 0.0.0.0:5030]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Listen>,
    /// Log what it would write to Kubernetes, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(subcommand)]
    hook: Option<HookCommand>,
}

#[derive(Subcommand)]
enum HookCommand {
    /// An agent's `reserve` hook: have the controller keep jobs off a Node's GPUs
    Reserve(HookArgs),
    /// An agent's `release` hook
    Release(HookArgs),
}

#[derive(Args)]
#[command(
    after_help = "It needs the agents' token. Exit status: 0 done, 1 the Node is not free, 2 could not run."
)]
struct HookArgs {
    /// Where `railsight kube` listens, such as http://railsight-controller:5030
    #[arg(long, value_name = "URL")]
    controller: String,
    /// The Node; the agent sets this
    #[arg(long, env = "RAILSIGHT_NODE", value_name = "NAME")]
    node: NodeName,
    /// The pass; the agent sets this
    #[arg(long, env = "RAILSIGHT_PASS", value_name = "ID")]
    pass: PassId,
}

pub(crate) async fn run(global: &Global, args: KubeArgs) -> anyhow::Result<Verdict> {
    if let Some(command) = args.hook {
        anyhow::ensure!(!args.dry_run, "--dry-run is for the controller; a hook has none");
        return hook(global, command).await;
    }
    let stop = stop_on_signal()?;
    let mut file = Config::load(args.config.as_deref())?.kube;
    file.listen = args.listen.or(file.listen);
    file.reserve_token_file.as_deref().map(read_token).transpose()?;
    let settings = Settings { dry_run: args.dry_run, ..settings(&file)? };
    let controller = Controller::start(settings, connect::client(global, Role::Reader)?).await?;
    tracing::info!("listening on http://{}", controller.address());
    controller.run(stop).await;
    Ok(Verdict::Fine)
}

async fn hook(global: &Global, command: HookCommand) -> anyhow::Result<Verdict> {
    let token =
        connect::given_token(global)?.context("give the agents' token with --token-file")?;
    let hook = |HookArgs { controller, node, pass }| Hook { controller, token, node, pass };
    let answer = match command {
        HookCommand::Reserve(args) => hook(args).reserve().await?,
        HookCommand::Release(args) => hook(args).release().await?,
    };
    // The agent quotes the last line in the reason for its skip.
    if let HookAnswer::Refused(why) = &answer {
        eprintln!("{why}");
    }
    Ok(Verdict::problem_if(matches!(answer, HookAnswer::Refused(_))))
}

/// Reads no file, so that a configuration can be checked on another machine.
pub(crate) fn settings(file: &config::Kube) -> anyhow::Result<Settings> {
    let usual = Settings::default();
    let reserving = (&file.reserve_image, &file.reserve_priority_class, &file.reserve_token_file);
    let reservations = match reserving {
        (None, None, None) => None,
        (Some(image), Some(priority_class), Some(token_file)) => Some(Reservations {
            image: image.clone(),
            priority_class: priority_class.clone(),
            token: token_in(token_file),
            duration: file.reserve_for.unwrap_or(Period::from_secs(3600)),
        }),
        _ => bail!(
            "reservations need all of kube.reserve_image, reserve_priority_class and reserve_token_file"
        ),
    };
    let unifabric = file.unifabric.unwrap_or(usual.unifabric);
    let settings = Settings {
        listen: file.listen.map_or(usual.listen, |listen| listen.or_port(DEFAULT_PORT)),
        namespace: file.namespace.clone(),
        lease: file.lease.clone().unwrap_or(usual.lease),
        interval: file.interval.unwrap_or(usual.interval),
        dry_run: false,
        unifabric,
        unifabric_groups: file.unifabric_groups.unwrap_or(unifabric),
        topology_labels: file.topology_labels.clone().unwrap_or(usual.topology_labels),
        conditions: file.conditions.unwrap_or(usual.conditions),
        taint: file.taint.unwrap_or(usual.taint),
        max_tainted: file.max_tainted.unwrap_or(usual.max_tainted),
        gate: file.gate.unwrap_or(usual.gate),
        gpu_resource: file.gpu_resource.clone().unwrap_or(usual.gpu_resource),
        reservations,
    };
    settings.check()?;
    Ok(settings)
}

/// Read each time, so that the token can be changed under a running controller.
fn token_in(file: &Path) -> TokenSource {
    let file = file.to_owned();
    Arc::new(move || read_token(&file).ok())
}
