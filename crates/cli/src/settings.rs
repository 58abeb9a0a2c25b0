//! Settles each setting: a flag wins over the configuration file, and that over the default.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use railsight_agent::{NcclSettings, RunnerSettings, Selection};
use railsight_api::{DEFAULT_AGENT_PORT, DEFAULT_SERVER_PORT};
use railsight_model::{NodeName, ProbeSettings};
use railsight_server::{PlanSettings, Policy, Retention, Role, Thresholds, Tls, read_token};

use crate::args::{AgentOptions, Filters, Global, Listen, ServerArgs};
use crate::config::{self, Config};
use crate::output::{Verdict, say};
use crate::{bandwidth, congestion, connect, home, notify, replica, subnet, top};

pub(crate) fn check(file: &Path) -> anyhow::Result<Verdict> {
    let config = Config::load(Some(file))?;
    let args = ServerArgs::default();
    tls(&args, &config.server)
        .and_then(|_| check_data(config.server.data.as_deref()))
        .and_then(|_| replica::check(&config.server))
        .and_then(|_| policy(&args, &config))
        .and_then(|_| crate::slurm::Settings::new(&Global::default(), &config))
        .and_then(|_| crate::kube::settings(&config.kube))
        .and_then(|_| {
            Ok(agent(None, AgentOptions::default(), config.agent, config.runner)?.check()?)
        })
        .with_context(|| file.display().to_string())?;
    say!("{} is valid", file.display());
    Ok(Verdict::Fine)
}

pub(crate) fn server(
    global: &Global,
    args: &ServerArgs,
    config: &Config,
) -> anyhow::Result<railsight_server::Settings> {
    let file = &config.server;
    check_data(args.data.as_deref().or(file.data.as_deref()))?;
    let mut tokens = BTreeMap::new();
    for (role, token_file) in [
        (Role::Admin, &file.token_file),
        (Role::Agent, &file.agent_token_file),
        (Role::Reader, &file.read_token_file),
    ] {
        tokens
            .extend(token_file.as_deref().map(read_token).transpose()?.map(|token| (role, token)));
    }
    tokens.extend(connect::given_token(global)?.map(|token| (Role::Admin, token)));
    let listen = args.listen.or(file.listen).map(|listen| listen.or_port(DEFAULT_SERVER_PORT));
    Ok(railsight_server::Settings {
        listen: listen.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_SERVER_PORT).into()),
        tls: tls(args, file)?,
        tokens,
        policy: policy(args, config)?,
        replica: replica::settings(&args.replica, file)?,
        data: args.data.clone().or(file.data.clone()).map_or_else(home::folder, Ok)?,
    })
}

/// The error leaves the value out, since a URL may hold a password.
pub(crate) fn check_data(folder: Option<&Path>) -> anyhow::Result<()> {
    ensure!(
        !folder.is_some_and(|folder| folder.to_string_lossy().contains("://")),
        "the data folder (--data, server.data) cannot be a URL. Name a PostgreSQL database with --database, RAILSIGHT_DATABASE or server.database"
    );
    Ok(())
}

fn tls(args: &ServerArgs, file: &config::Server) -> anyhow::Result<Option<Tls>> {
    match (
        args.tls_cert.clone().or(file.tls_cert.clone()),
        args.tls_key.clone().or(file.tls_key.clone()),
    ) {
        (Some(certificate), Some(key)) => Ok(Some(Tls { certificate, key })),
        (None, None) => Ok(None),
        _ => bail!(
            "TLS needs both a certificate (--tls-cert, server.tls_cert) and its key (--tls-key, server.tls_key)"
        ),
    }
}

fn policy(args: &ServerArgs, config: &Config) -> anyhow::Result<Policy> {
    let usual = Retention::default();
    let retention = Retention {
        reports: config.retention.reports.unwrap_or(usual.reports),
        reports_size: config.retention.reports_size.unwrap_or(usual.reports_size),
        history: config.retention.history.unwrap_or(usual.history),
        bandwidth: config.retention.bandwidth.unwrap_or(usual.bandwidth),
        latency: config.retention.latency.unwrap_or(usual.latency),
    };
    let report_interval = config.probes.report_interval;
    ensure!(
        report_interval.is_none_or(|interval| (500..=60_000).contains(&interval.0.as_millis())),
        "probes.report_interval must be from 500ms to 1m"
    );
    Ok(Policy {
        probes: probes(args, &config.probes)?,
        report_interval,
        plan: plan(args, &config.plan)?,
        thresholds: thresholds(&config.findings)?,
        retention,
        bandwidth: bandwidth::policy(&config.bandwidth)?,
        subnets: subnet::policy(args.sweep_interval, &config.infiniband)?,
        ethernet: congestion::policy(config)?,
        flows: top::policy(&args.flow_listen, &config.flows)?,
        notify: notify::policy(&args.notify, config)?,
        is_simulated: false,
    })
}

fn probes(args: &ServerArgs, file: &config::Probes) -> anyhow::Result<ProbeSettings> {
    let usual = ProbeSettings::default();
    let probes = ProbeSettings {
        interval: args.interval.or(file.interval).unwrap_or(usual.interval),
        count: file.count.unwrap_or(usual.count),
        size: file.size.unwrap_or(usual.size),
        timeout: file.timeout.unwrap_or(usual.timeout),
        traffic_class: file.traffic_class,
        service_level: file.service_level,
        pkey: file.pkey,
        roce: file.roce.unwrap_or(usual.roce),
        trace: file.trace.unwrap_or(usual.trace),
        large: file.large.unwrap_or(usual.large),
    };
    probes.check().context("probes")?;
    Ok(probes)
}

fn plan(args: &ServerArgs, file: &config::Plan) -> anyhow::Result<PlanSettings> {
    let usual = PlanSettings::default();
    let plan = PlanSettings {
        strategy: args.strategy.or(file.strategy).unwrap_or(usual.strategy),
        peers: file.peers.unwrap_or(usual.peers),
        flow_labels: file.flow_labels.unwrap_or(usual.flow_labels),
        rails_by: file.rails_by.unwrap_or(usual.rails_by),
        named_rails: file.rails.clone().unwrap_or(usual.named_rails),
        cross_rail: file.cross_rail.unwrap_or(usual.cross_rail),
        sprayed: file.sprayed.unwrap_or(usual.sprayed),
        networks: file.networks.clone().unwrap_or(usual.networks),
    };
    ensure!((2..=256).contains(&plan.peers), "plan.peers must be from 2 to 256");
    ensure!((1..=256).contains(&plan.flow_labels), "plan.flow_labels must be from 1 to 256");
    Ok(plan)
}

fn thresholds(file: &config::Findings) -> anyhow::Result<Thresholds> {
    let usual = Thresholds::default();
    let thresholds = Thresholds {
        slow_factor: file.slow_factor.unwrap_or(usual.slow_factor),
        slow_margin: file.slow_margin.map_or(usual.slow_margin, |margin| margin.0.into()),
        slow_margin_software: file
            .slow_margin_software
            .map_or(usual.slow_margin_software, |margin| margin.0.into()),
        loss_ratio: file.loss_ratio.unwrap_or(usual.loss_ratio),
        flap_count: file.flap_count.unwrap_or(usual.flap_count),
        flap_window: file.flap_window.map_or(usual.flap_window, |window| window.0),
        silent_after: file.silent_after.map_or(usual.silent_after, |after| after.0),
    };
    ensure!(
        (1.0..=1e6).contains(&thresholds.slow_factor),
        "findings.slow_factor must be from 1 to 1000000"
    );
    ensure!(
        (0.0..=1.0).contains(&thresholds.loss_ratio),
        "findings.loss_ratio must be from 0 to 1"
    );
    ensure!((2..=32).contains(&thresholds.flap_count), "findings.flap_count must be from 2 to 32");
    Ok(thresholds)
}

pub(crate) fn agent(
    listen: Option<Listen>,
    args: AgentOptions,
    file: config::Agent,
    runner: config::Runner,
) -> anyhow::Result<railsight_agent::Settings> {
    let usual = railsight_agent::Settings::new(args.node.or(file.node).unwrap_or_else(host_name));
    Ok(railsight_agent::Settings {
        listen: listen
            .or(file.listen)
            .map_or(usual.listen, |listen| listen.or_port(DEFAULT_AGENT_PORT)),
        advertise: args.advertise.or(file.advertise),
        probe_ports: args.probe_ports.or(file.probe_ports),
        selection: Selection {
            gpu: args.filters.nics.or(file.nics),
            storage: args.filters.storage_nics.or(file.storage_nics),
        },
        transport: args.transport.or(file.transport).unwrap_or(usual.transport),
        labels: file.labels.into_iter().flatten().chain(args.labels).collect(),
        traffic_class: args.traffic_class.or(file.traffic_class),
        workers: args.workers.or(file.workers).unwrap_or(usual.workers),
        max_queue_pairs: file.max_queue_pairs.map_or(usual.max_queue_pairs, u32::from),
        unifaric_alias: args.unifaric_alias || file.unifaric_alias == Some(true),
        lldpd_socket: file.lldpd_socket,
        tailscale_socket: file.tailscale_socket,
        sweeps: !args.no_sweep && file.sweep.unwrap_or(usual.sweeps),
        m_key: subnet::m_key(file.m_key_file.as_deref())?,
        runner: RunnerSettings {
            enabled: runner.enabled.unwrap_or(usual.runner.enabled),
            nccl: NcclSettings {
                library: args.nccl_library.or(runner.nccl_library),
                env: runner.nccl_env.into_iter().flatten().chain(args.nccl_env).collect(),
            },
            launch: runner.launch,
            reserve: runner.reserve,
            release: runner.release,
            busy: runner.busy,
            gpus: runner.gpus,
            share_gpus: runner.share_gpus.unwrap_or(usual.runner.share_gpus),
        },
        ..usual
    })
}

pub(crate) fn host_name() -> NodeName {
    NodeName::lossy(&nix::unistd::gethostname().unwrap_or_default().to_string_lossy())
}

impl From<Filters> for Selection {
    fn from(filters: Filters) -> Self {
        Self { gpu: filters.nics, storage: filters.storage_nics }
    }
}
