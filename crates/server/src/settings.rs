//! How a server is set up.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use railsight_analysis::Thresholds;
use railsight_analysis::bandwidth::Rules;
use railsight_analysis::ib::watch;
use railsight_api::Secret;
use railsight_formats::node_name_map;
use railsight_model::{ByteSize, Collective, Period, ProbeSettings};

use crate::{EthernetPolicy, FlowPolicy, NotifyPolicy, PlanSettings, Role, Schedule};

#[derive(Clone, Debug)]
pub struct Settings {
    pub listen: SocketAddr,
    pub data: PathBuf,
    pub tls: Option<Tls>,
    /// A role without one gets a token in the data folder.
    pub tokens: BTreeMap<Role, Secret>,
    pub policy: Policy,
    /// None: alone, on SQLite in the data folder.
    pub replica: Option<crate::ReplicaSettings>,
}

/// PEM files.
#[derive(Clone, Debug)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// What to measure, and what to make of it.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub probes: ProbeSettings,
    /// None: as often as paths are probed, within reason.
    pub report_interval: Option<Period>,
    pub plan: PlanSettings,
    pub thresholds: Thresholds,
    pub retention: Retention,
    pub bandwidth: BandwidthPolicy,
    pub subnets: SubnetPolicy,
    pub ethernet: EthernetPolicy,
    pub flows: FlowPolicy,
    pub notify: NotifyPolicy,
    /// The cluster is not real. Every answer says so, and real agents are turned away.
    pub is_simulated: bool,
}

/// How InfiniBand subnets are watched.
#[derive(Clone, Debug)]
pub struct SubnetPolicy {
    pub enabled: bool,
    pub interval: Period,
    /// In place of nodes' own descriptions.
    pub names: node_name_map::Reading,
    pub max_metric_ports: usize,
    pub rules: watch::Rules,
}

impl Default for SubnetPolicy {
    fn default() -> Self {
        Self {
            enabled: true,
            interval: Period::from_secs(10),
            names: node_name_map::Reading::default(),
            max_metric_ports: 16_384,
            rules: watch::Rules::default(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub reports: Period,
    /// The oldest reports go sooner when all together would be larger.
    pub reports_size: ByteSize,
    /// Events and resolved findings.
    pub history: Period,
    pub bandwidth: Period,
    /// Each NIC's latency and loss by the hour.
    pub latency: Period,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            reports: Period::from_secs(3600),
            reports_size: ByteSize(4 << 30),
            history: Period::from_secs(90 * 86_400),
            bandwidth: Period::from_secs(35 * 86_400),
            latency: Period::from_secs(30 * 86_400),
        }
    }
}

/// What bandwidth passes measure and may cost, and what is made of the figures.
#[derive(Clone, Debug)]
pub struct BandwidthPolicy {
    /// None: no load unless somebody asks for it.
    pub schedule: Option<Schedule>,
    /// For hosts with GPUs, unless a request names others. Never empty.
    pub collectives: Vec<Collective>,
    /// Whether scheduled passes run NCCL one rail at a time.
    pub per_rail: bool,
    pub min_size: ByteSize,
    pub max_size: ByteSize,
    pub max_size_between_providers: ByteSize,
    /// For one collective's sweep.
    pub deadline: Period,
    /// How long a stream sends each size.
    pub stream_time: Period,
    /// In a day. None: in proportion to the fleet's GPUs.
    pub gpu_minutes: Option<f64>,
    /// In a day, between hosts whose `provider` labels differ.
    pub provider_bytes: ByteSize,
    /// Of each family in `/metrics`.
    pub max_series: usize,
    pub rules: Rules,
}

impl Default for BandwidthPolicy {
    fn default() -> Self {
        Self {
            schedule: None,
            collectives: vec![Collective::AllReduce],
            per_rail: false,
            min_size: ByteSize(8),
            max_size: ByteSize(512 << 20),
            max_size_between_providers: ByteSize(16 << 20),
            deadline: Period::from_secs(120),
            stream_time: Period::from_secs(1),
            gpu_minutes: None,
            provider_bytes: ByteSize(100 << 30),
            max_series: 20_000,
            rules: Rules::default(),
        }
    }
}
