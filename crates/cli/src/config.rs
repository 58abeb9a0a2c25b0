//! The configuration file. Every key is optional, and an unknown one is an error.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::net::IpAddr;
use std::num::{NonZeroU8, NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, anyhow, bail};
use railsight_agent::{Argv, LaunchCommand, TransportChoice};
use railsight_api::ServerUrl;
use railsight_flows::{ElementId, ServicePorts, VendorField};
use railsight_model::ib::Counter;
use railsight_model::{
    ByteSize, Collective, Network, NicFilter, NodeName, Period, Pkey, PortRange, RailName,
    RoceVersion, ServiceLevel, Strategy, TrafficClass, text,
};
use railsight_server::{FloorOverride, RailsBy, ReceiverSettings, Schedule};
use railsight_switches::SwitchSettings;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::args::Listen;

const MAX_BYTES: u64 = 1 << 20;

/// Declares the file's sections, and a list of their keys to make suggestions from.
macro_rules! sections {
    ($($section:ident: $type:ident { $($(#[$meta:meta])* $key:ident: $value:ty,)+ })+) => {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(crate) struct Config {
            $(pub $section: $type,)+
            pub switches: Vec<SwitchSettings>,
            pub receivers: Vec<ReceiverSettings>,
        }

        $(
            #[derive(Default, Deserialize)]
            #[serde(default, deny_unknown_fields, expecting = "a section")]
            pub(crate) struct $type {
                $($(#[$meta])* pub $key: Option<$value>,)+
            }
        )+

        const KEYS: &[(&str, &[&str])] = &[$((stringify!($section), &[$(stringify!($key)),+]),)+];
    };
}

sections! {
    server: Server {
        #[serde(deserialize_with = "parsed")]
        listen: Listen,
        data: PathBuf,
        database: String,
        peer_url: String,
        tls_cert: PathBuf,
        tls_key: PathBuf,
        token_file: PathBuf,
        agent_token_file: PathBuf,
        read_token_file: PathBuf,
    }
    probes: Probes {
        interval: Period,
        report_interval: Period,
        count: u32,
        size: ByteSize,
        timeout: Period,
        traffic_class: TrafficClass,
        service_level: ServiceLevel,
        pkey: Pkey,
        roce: RoceVersion,
        trace: bool,
        large: bool,
    }
    plan: Plan {
        strategy: Strategy,
        peers: usize,
        flow_labels: usize,
        cross_rail: bool,
        sprayed: bool,
        networks: BTreeSet<Network>,
        rails_by: RailsBy,
        rails: BTreeMap<RailName, NicFilter>,
    }
    findings: Findings {
        slow_factor: f64,
        slow_margin: Period,
        slow_margin_software: Period,
        loss_ratio: f64,
        flap_count: usize,
        flap_window: Period,
        silent_after: Period,
    }
    bandwidth: Bandwidth {
        #[serde(deserialize_with = "parsed")]
        schedule: Schedule,
        collectives: Vec<Collective>,
        per_rail: bool,
        min_size: ByteSize,
        max_size: ByteSize,
        max_size_between_providers: ByteSize,
        deadline: Period,
        stream_time: Period,
        gpu_minutes: f64,
        provider_bytes: ByteSize,
        fresh_for: Period,
        stale_until: Period,
        floor_ratio: f64,
        floors: Vec<FloorOverride>,
        regression_ratio: f64,
        pipeline_stale_after: Period,
        failure_ratio: f64,
        max_series: usize,
    }
    infiniband: InfiniBand {
        enabled: bool,
        interval: Period,
        node_name_map: PathBuf,
        error_window: Period,
        errors_per_hour: BTreeMap<Counter, f64>,
        max_metric_ports: usize,
    }
    ethernet: Ethernet {
        enabled: bool,
        interval: Period,
        vendors: PathBuf,
        addresses_file: PathBuf,
        paused_ratio: f64,
        drops_per_s: f64,
        ecmp_busy_ratio: f64,
        max_metric_ports: usize,
    }
    flows: Flows {
        listen: Vec<String>,
        allow: Vec<String>,
        window: Period,
        max_flows: usize,
        services: BTreeMap<String, Vec<ServicePorts>>,
        elements: BTreeMap<VendorField, ElementId>,
        marked_ratio: f64,
        drop_ratio: f64,
        latency: Period,
        latency_rise: Period,
        horizon: Period,
    }
    slurm: Slurm {
        #[serde(deserialize_with = "parsed")]
        server: ServerUrl,
        token_file: PathBuf,
        ca_file: PathBuf,
        deadline: Period,
        gate: crate::slurm::GateMode,
        partitions: Vec<String>,
        #[serde(deserialize_with = "parsed")]
        min_busbw: railsight_model::Bandwidth,
        collective: Collective,
        max_age: Period,
        max_requeues: u32,
        unmeasured: crate::slurm::Fallback,
        server_down: crate::slurm::Fallback,
        drain: crate::slurm::Drain,
        drain_on: Vec<String>,
        max_drained: usize,
        reserve_for: Period,
    }
    notifications: Notifications {
        external_url: String,
        labels: BTreeMap<String, String>,
    }
    retention: Retention {
        reports: Period,
        reports_size: ByteSize,
        history: Period,
        bandwidth: Period,
        latency: Period,
    }
    kube: Kube {
        #[serde(deserialize_with = "parsed")]
        listen: Listen,
        namespace: String,
        lease: String,
        interval: Period,
        unifabric: bool,
        unifabric_groups: bool,
        topology_labels: Vec<String>,
        conditions: bool,
        taint: railsight_kube::Tainting,
        max_tainted: usize,
        gate: bool,
        gpu_resource: String,
        reserve_image: String,
        reserve_priority_class: String,
        reserve_token_file: PathBuf,
        reserve_for: Period,
    }
    agent: Agent {
        #[serde(deserialize_with = "parsed")]
        server: ServerUrl,
        token_file: PathBuf,
        ca_file: PathBuf,
        node: NodeName,
        #[serde(deserialize_with = "parsed")]
        listen: Listen,
        advertise: IpAddr,
        nics: NicFilter,
        storage_nics: NicFilter,
        transport: TransportChoice,
        labels: BTreeMap<String, String>,
        probe_ports: PortRange,
        traffic_class: TrafficClass,
        workers: NonZeroUsize,
        max_queue_pairs: NonZeroU32,
        unifaric_alias: bool,
        lldpd_socket: PathBuf,
        tailscale_socket: PathBuf,
        sweep: bool,
        m_key_file: PathBuf,
    }
    runner: Runner {
        enabled: bool,
        nccl_library: PathBuf,
        nccl_env: BTreeMap<String, String>,
        launch: LaunchCommand,
        reserve: Argv,
        release: Argv,
        busy: Argv,
        gpus: NonZeroU8,
        share_gpus: bool,
    }
}

fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    String::deserialize(deserializer)?.parse().map(Some).map_err(D::Error::custom)
}

impl Config {
    /// Without a file, every key is absent.
    pub(crate) fn load(file: Option<&Path>) -> anyhow::Result<Self> {
        let Some(file) = file else { return Ok(Self::default()) };
        let text = read(file)
            .with_context(|| format!("cannot read the configuration file {}", file.display()))?;
        let mut config =
            Self::parse(&text).map_err(|error| anyhow!("{}, {error}", file.display()))?;
        config.anchor_paths(file.parent().unwrap_or(file));
        Ok(config)
    }

    fn parse(text: &str) -> Result<Self, String> {
        toml::from_str(text).map_err(|error| {
            let before =
                &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
            let number = before.matches('\n').count() + 1;
            let unknown = error
                .message()
                .strip_prefix("unknown field `")
                .and_then(|rest| rest.split_once("`, expected "));
            match unknown {
                Some((key, expected)) => format!(
                    "line {number}: unknown key `{}`. {}",
                    text::excerpt(key),
                    suggestion(key, expected)
                ),
                None => {
                    let line = text.lines().nth(number - 1).unwrap_or_default().trim();
                    // Secrets do not belong in this file, but somebody may try.
                    let is_secret = ["password", "community", "url", "database"]
                        .iter()
                        .any(|it| line.contains(it));
                    let line = line.split('=').next().filter(|_| is_secret).unwrap_or(line).trim();
                    format!("line {number} (`{}`): {}", text::excerpt(line), error.message())
                }
            }
        })
    }

    /// A relative path starts at the file's own folder, wherever the program was started.
    fn anchor_paths(&mut self, folder: &Path) {
        let Self { server, agent, runner, infiniband, ethernet, switches, receivers, .. } = self;
        receivers.iter_mut().for_each(|receiver| receiver.anchor_paths(folder));
        switches.iter_mut().for_each(|switch| switch.anchor_paths(folder));
        let tls = [&mut server.tls_cert, &mut server.tls_key, &mut agent.ca_file];
        let tokens = [
            &mut server.token_file,
            &mut server.agent_token_file,
            &mut server.read_token_file,
            &mut agent.token_file,
            &mut self.kube.reserve_token_file,
        ];
        for path in [
            &mut server.data,
            &mut agent.lldpd_socket,
            &mut agent.tailscale_socket,
            &mut agent.m_key_file,
            &mut infiniband.node_name_map,
            &mut ethernet.vendors,
            &mut ethernet.addresses_file,
            &mut runner.nccl_library,
        ]
        .into_iter()
        .chain(tls)
        .chain(tokens)
        .chain([&mut self.slurm.token_file, &mut self.slurm.ca_file])
        .flatten()
        {
            *path = folder.join(&path);
        }
    }
}

fn read(file: &Path) -> anyhow::Result<String> {
    use std::io::Read;
    let mut bytes = Vec::new();
    std::fs::File::open(file)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        bail!("it is larger than {}", ByteSize(MAX_BYTES));
    }
    Ok(text::decode(&bytes))
}

/// `expected` is serde's list of the keys that may stand where `key` does.
fn suggestion(key: &str, expected: &str) -> String {
    let here = expected.split('`').skip(1).step_by(2).map(|known| (known, None));
    let elsewhere = KEYS
        .iter()
        .flat_map(|&(section, keys)| keys.iter().map(move |&known| (known, Some(section))));
    let key = key.to_lowercase().replace('-', "_");
    let likeness = |known: &str| strsim::jaro_winkler(&key, known);
    // Of equals the first wins, and so a key of this section.
    let best = here.chain(elsewhere).min_by(|a, b| likeness(b.0).total_cmp(&likeness(a.0)));
    match best.filter(|(known, _)| likeness(known) > 0.8) {
        Some((known, None)) => format!("Did you mean `{known}`?"),
        Some((known, Some(section))) => format!("Did you mean `{known}` under [{section}]?"),
        None => format!("Expected {expected}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(text: &str) -> String {
        Config::parse(text).err().unwrap()
    }

    #[test]
    fn an_unknown_key_gets_its_line_and_a_suggestion() {
        assert_eq!(
            error("[probes]\n\nintervall = \"1s\""),
            "line 3: unknown key `intervall`. Did you mean `interval`?"
        );
        assert_eq!(
            error("stratgy = \"topo\""),
            "line 1: unknown key `stratgy`. Did you mean `strategy` under [plan]?"
        );
        assert_eq!(error("[probe]"), "line 1: unknown key `probe`. Did you mean `probes`?");
        assert!(error("[retention]\nzzz = 1").ends_with(
            "Expected one of `reports`, `reports_size`, `history`, `bandwidth`, `latency`"
        ));
    }

    #[test]
    fn a_bad_value_gets_its_line_and_an_example() {
        assert_eq!(
            error("[probes]\ninterval = 5"),
            "line 2 (`interval = 5`): `5` is not a duration such as 500ms, 10s, 5m, 2h or 7d"
        );
    }

    #[test]
    fn a_password_in_the_file_is_refused_and_not_repeated() {
        for value in ["hunter2", "'hunter2'"] {
            let error = error(&format!("[[switches]]\npassword = {value}"));
            assert!(error.starts_with("line 2") && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn the_sample_file_shows_every_key_with_a_valid_value() {
        let sample = include_str!("../../../docs/railsight.toml");
        let switched_on = sample.replace("\n#", "\n").replace("\n ", "\n# ");
        Config::parse(sample).unwrap();
        Config::parse(&switched_on).unwrap();
        for (section, keys) in KEYS {
            let body = switched_on
                .split_once(&format!("\n[{section}]\n"))
                .unwrap()
                .1
                .split("\n[")
                .next()
                .unwrap();
            for key in *keys {
                assert!(
                    body.lines().any(|line| line.starts_with(&format!("{key} = "))),
                    "{section}.{key}"
                );
            }
        }
    }
}
