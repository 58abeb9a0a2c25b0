//! Every key of the configuration file. `docs/railsight.toml` is generated from these declarations.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::net::IpAddr;
use std::num::{NonZeroU8, NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;

use railsight_agent::{Argv, LaunchCommand, TransportChoice};
use railsight_api::ServerUrl;
use railsight_flows::{ElementId, ServicePorts, VendorField};
use railsight_kube::Tainting;
use railsight_model::ib::Counter;
use railsight_model::{
    ByteSize, Collective, Network, NicFilter, NodeName, Period, Pkey, PortRange, RailName,
    RoceVersion, ServiceLevel, Strategy, TrafficClass,
};
use railsight_server::{FloorOverride, RailsBy, ReceiverSettings, Schedule};
use railsight_switches::SwitchSettings;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

#[cfg(test)]
use super::sample::{Key, Table};
use crate::args::Listen;
use crate::slurm::{Drain, Fallback, GateMode};

/// Declares the file's sections, a list of their keys to make suggestions from, and the sample.
///
/// The sample shows a key's `default`, which a test holds to the real one, or else an `example`.
/// Either is written as in TOML, with arrays and tables in raw strings. A key without a doc comment
/// shares the one before it.
macro_rules! sections {
    ($($section:ident: $type:ident {
        $($(#[doc = $comment:literal])* $(#[serde $serde:tt])? $key:ident: $value:ty = $shown:ident($toml:literal),)+
    })+) => {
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
                $($(#[serde $serde])? pub $key: Option<$value>,)+
            }
        )+

        pub(super) const KEYS: &[(&str, &[&str])] =
            &[$((stringify!($section), &[$(stringify!($key)),+]),)+];

        #[cfg(test)]
        pub(super) const SECTIONS: &[Table] = &[$(Table {
            name: stringify!($section),
            comment: &[],
            keys: &[$(Key::$shown(stringify!($key), &[$($comment),*], stringify!($toml))),+],
        }),+];
    };
}

/// The sample's entries of the lists whose types are in other crates. A test compares their keys.
macro_rules! lists {
    ($($(#[doc = $about:literal])+ $list:ident {
        $($(#[doc = $comment:literal])* $key:ident = $toml:literal,)+
    })+) => {
        #[cfg(test)]
        pub(super) const LISTS: &[Table] = &[$(Table {
            name: stringify!($list),
            comment: &[$($about),+],
            keys: &[$(Key::example(stringify!($key), &[$($comment),*], stringify!($toml))),+],
        }),+];
    };
}

sections! {
    server: Server {
        /// For the API, the console and /metrics.
        #[serde(deserialize_with = "parsed")]
        listen: Listen = default("127.0.0.1:5028"),
        /// The database and tokens. Default: ~/.local/share/railsight.
        data: PathBuf = example("/var/lib/railsight"),
        /// PostgreSQL in place of SQLite, which several servers can share.
        /// RAILSIGHT_DATABASE wins over it, and PGPASSWORD or ~/.pgpass can hold the password.
        /// Default: SQLite in the data folder.
        database: String = example("postgres://railsight@db.example.net/railsight"),
        /// Where the other servers of that database reach this one. Default: where it listens.
        peer_url: String = example("http://10.0.0.11:5028"),
        /// Serve HTTPS with this PEM certificate chain and key. Default: plain HTTP.
        tls_cert: PathBuf = example("server.pem"),
        tls_key: PathBuf = example("server.key"),
        /// Tokens of your own. Default: the server makes each in its data folder.
        token_file: PathBuf = example("admin-token"),
        agent_token_file: PathBuf = example("agent-token"),
        read_token_file: PathBuf = example("read-token"),
    }

    probes: Probes {
        /// From one round on a path to the next: 50ms to 1d.
        interval: Period = default("1s"),
        /// From one report of an agent to the next: 500ms to 1m. A longer one costs the server
        /// less, and findings come later. Default: as `interval`, but from 500ms to 2s. It is never
        /// less than 1s for every 400 hosts.
        report_interval: Period = example("10s"),
        /// Probes of each operation in a round: 1 to 1000. An agent's UDP paths share at most 1024.
        count: u32 = default(5),
        /// 1B to 4KiB. A UDP probe is at least 36 bytes.
        size: ByteSize = default("8B"),
        /// A probe unanswered for this long is lost: 10ms to 10s. On iWARP, 160ms at most.
        timeout: Period = default("500ms"),
        /// The IP traffic class byte, DSCP × 4 + ECN.
        /// Default: what jobs on each host use, else 106.
        traffic_class: TrafficClass = example(106),
        /// Default: NCCL_IB_SL or 0 on InfiniBand, and the traffic class's priority on RoCE.
        service_level: ServiceLevel = example(0),
        /// The InfiniBand partition. Default: the first that both ends share.
        pkey: Pkey = example(0x7fff),
        /// The RoCE version to use where both ends have both: "v2" or "v1".
        roce: RoceVersion = default("v2"),
        /// Find the routers on each routed path, with a few packets of short TTL.
        trace: bool = default(true),
        /// End some rounds with a probe that fills the MTU.
        large: bool = default(true),
    }

    plan: Plan {
        /// "cover", "topo" or "pairwise" (also "none").
        strategy: Strategy = default("cover"),
        /// With cover: how many hosts probe each NIC (2 to 256), and how many flow labels a path
        /// gets when it leaves its leaf (1 to 256).
        peers: usize = default(2),
        flow_labels: usize = default(4),
        /// false plans no path from one rail to another.
        cross_rail: bool = default(true),
        /// true says that switches choose a port for each packet (spraying, or adaptive routing),
        /// in case traces and sweeps do not show it.
        /// A link is then only named where its counters point at it.
        sprayed: bool = default(false),
        /// The networks whose paths are planned.
        networks: BTreeSet<Network> = default(r#"["gpu", "storage"]"#),
        /// What makes NICs one rail: "auto", "subnet" or "name".
        rails_by: RailsBy = default("auto"),
        /// Rails that you name win over inferred ones. Default: none.
        rails: BTreeMap<RailName, NicFilter> =
            example(r#"{ rail0 = "cidr=10.0.0.0/16", rail1 = "interface=ens2*" }"#),
    }

    findings: Findings {
        /// A path is slow when its round trip is above both baseline × slow_factor and baseline +
        /// margin.
        slow_factor: f64 = default(2.0),
        slow_margin: Period = default("10us"),
        /// The margin for soft RDMA and UDP.
        slow_margin_software: Period = default("1ms"),
        /// A path is lossy from this share of probes lost.
        loss_ratio: f64 = default(0.005),
        /// A link is flapping when it has gone down flap_count times (2 to 32) within flap_window.
        flap_count: usize = default(3),
        flap_window: Period = default("10m"),
        /// An agent is silent after this long, or after three missed reports if that is longer.
        silent_after: Period = default("10s"),
    }

    bandwidth: Bandwidth {
        /// When passes start by themselves: a time of day on the server's clock, or an interval
        /// such as "12h". Only agents with runner.reserve take part. Default: never.
        #[serde(deserialize_with = "parsed")]
        schedule: Schedule = example("02:00"),
        /// For hosts with GPUs: all_reduce, all_gather, reduce_scatter, alltoall, broadcast,
        /// sendrecv.
        collectives: Vec<Collective> = default(r#"["all_reduce"]"#),
        /// Whether scheduled passes run NCCL on one rail at a time.
        per_rail: bool = default(false),
        /// NCCL's sweep doubles from one size to the other.
        min_size: ByteSize = default("8B"),
        max_size: ByteSize = default("512MiB"),
        /// In place of max_size, between hosts whose `provider` labels differ.
        max_size_between_providers: ByteSize = default("16MiB"),
        /// For one collective's sweep: 1s to 1h.
        deadline: Period = default("2m"),
        /// How long an RDMA or TCP test sends each size: 10ms to 1m.
        stream_time: Period = default("1s"),
        /// What all passes together may use in a day. Default: 30 for each GPU of the fleet.
        gpu_minutes: f64 = example(600),
        /// The bytes that they may send in a day between providers.
        provider_bytes: ByteSize = default("100GiB"),
        /// A figure is fresh, then stale, then uncharacterized.
        fresh_for: Period = default("24h"),
        stale_until: Period = default("7d"),
        /// A class's floor is this share of what it usually reaches.
        floor_ratio: f64 = default(0.8),
        /// Floors of your own; the first that fits a class wins.
        /// Each needs min_busbw, is for all_reduce of large messages unless `collective` and `size`
        /// say otherwise, and may name gpu_model, regions, mesh, ranks and per_rail. Default: none.
        floors: Vec<FloorOverride> =
            example(r#"[{ min_busbw = "300GB/s", gpu_model = "H100", regions = ["us", "us"], ranks = 16 }]"#),
        /// A figure has regressed when it stays below this share of what it was.
        regression_ratio: f64 = default(0.8),
        /// The pipeline is stale after this long without a success.
        /// Default: one and a half times fresh_for.
        pipeline_stale_after: Period = example("36h"),
        /// From this share of a day's runs failing, skips left out, a finding opens.
        failure_ratio: f64 = default(0.2),
        /// With more series than this in a family, /metrics gives each class's median instead.
        max_series: usize = default(20000),
    }

    infiniband: InfiniBand {
        /// false sweeps no subnet.
        enabled: bool = default(true),
        /// From one sweep to the next: 100ms to 1h.
        interval: Period = default("10s"),
        /// Names for switches and adapters, as ibnetdiscover takes them.
        /// Default: their own descriptions.
        node_name_map: PathBuf = example("/etc/infiniband-diags/ib-node-name-map"),
        /// How long errors count against a cable: 1s to 1d.
        error_window: Period = default("10m"),
        /// Limits in place of those of `ib diag`. Default: none.
        errors_per_hour: BTreeMap<Counter, f64> =
            example(r#"{ symbol_errors = 120, transmit_discards = 360000 }"#),
        /// How many ports have series in /metrics.
        max_metric_ports: usize = default(16384),
    }

    ethernet: Ethernet {
        /// false takes no counters from hosts or switches.
        enabled: bool = default(true),
        /// How often they are read: 200ms to 10m. Rates cover three intervals.
        interval: Period = default("5s"),
        /// A folder of your own vendor files. Default: only the built-in ones.
        vendors: PathBuf = example("/etc/railsight/vendors"),
        /// Lines of an address, its switch and its port, which name the hops of traces.
        /// Default: only what switches say.
        addresses_file: PathBuf = example("/etc/railsight/addresses"),
        /// Pauses are a finding once they stop a link for this share of the time, and drops in a
        /// lossless class from this rate.
        paused_ratio: f64 = default(0.01),
        drops_per_s: f64 = default(10),
        /// Equal-cost links are compared once one of them is this busy.
        ecmp_busy_ratio: f64 = default(0.3),
        /// How many ports of switches have series in /metrics.
        max_metric_ports: usize = default(4096),
    }

    flows: Flows {
        /// UDP addresses that take sFlow, IPFIX and NetFlow v9. Default: none.
        listen: Vec<String> = example(r#"[":6343", ":2055", ":4739"]"#),
        /// Where datagrams may come from. Default: anywhere.
        allow: Vec<String> = example(r#"["10.0.0.0/24", "fd00::1"]"#),
        /// The time that rates and scores cover: 1s to 1h.
        /// No less than the exporters' active timeout.
        window: Period = default("1m"),
        /// Flows kept in each quarter of a window, counted once for each place that sees them: 100
        /// to 10000000.
        max_flows: usize = default(100000),
        /// Services of your own, which win over the well-known ones. Default: none.
        services: BTreeMap<String, Vec<ServicePorts>> =
            example(r#"{ checkpoints = ["tcp/9000-9010", "udp/9000"] }"#),
        /// A vendor's IPFIX or NetFlow elements, as ENTERPRISE:NUMBER or NUMBER. Default: none.
        elements: BTreeMap<VendorField, ElementId> =
            example(r#"{ queue_pair = "32473:1", latency_ns = "32473:2" }"#),
        /// Thresholds: each scores 50, and more is a finding.
        marked_ratio: f64 = default(0.5),
        drop_ratio: f64 = default(0.001),
        latency: Period = default("1ms"),
        /// The least rise of latency above its baseline that is a finding.
        latency_rise: Period = default("50us"),
        /// A trend that will cross a threshold within this time is a finding: 1m to 30d.
        horizon: Period = default("1h"),
    }

    slurm: Slurm {
        /// Default: those of [agent].
        #[serde(deserialize_with = "parsed")]
        server: ServerUrl = example("http://127.0.0.1:5028"),
        ca_file: PathBuf = example("ca.pem"),
        /// Holds the read-only token.
        /// Default: RAILSIGHT_TOKEN, else that of a server on this machine.
        token_file: PathBuf = example("read-token"),
        /// How long a hook waits for the server, and for the doctor: from 1s to 20s.
        deadline: Period = default("5s"),
        /// What becomes of a job whose nodes fail the gate: "warn" or "requeue".
        gate: GateMode = default("warn"),
        /// The partitions whose jobs are judged. Default: all.
        partitions: Vec<String> = example(r#"["gpu"]"#),
        /// As the flags of `railsight gate`.
        /// Default: each class's floor, and `bandwidth.fresh_for`.
        #[serde(deserialize_with = "parsed")]
        min_busbw: railsight_model::Bandwidth = example("100GB/s"),
        max_age: Period = example("24h"),
        /// The collective whose figures are judged.
        collective: Collective = default("all_reduce"),
        /// After so many restarts a job runs wherever it is put: from 0 to 4.
        max_requeues: u32 = default(3),
        /// With gate = "requeue", a job whose nodes lack fresh figures, and one that the server
        /// gives no answer about: "run" or "requeue".
        unmeasured: Fallback = default("run"),
        server_down: Fallback = default("run"),
        /// Whether the health check drains and resumes nodes: "off", "dry-run" or "on".
        drain: Drain = default("off"),
        /// The kinds of finding that it drains for. slurm.md lists the others that it can.
        drain_on: Vec<String> = default(r#"["nic_down", "nic_flapping", "host_storm"]"#),
        /// The most nodes of the cluster that it keeps drained at one time.
        max_drained: usize = default(2),
        /// When a reservation for a scheduled pass runs out, if it is not released: from 1m to 1d.
        reserve_for: Period = default("1h"),
    }

    notifications: Notifications {
        /// Where browsers reach this server, for links to the console. Default: no links.
        external_url: String = example("https://head.example.net:5028"),
        /// Added to every alert and webhook. They tell several servers apart. Default: none.
        labels: BTreeMap<String, String> = example(r#"{ cluster = "east" }"#),
    }

    retention: Retention {
        /// Agents' reports.
        reports: Period = default("1h"),
        /// The oldest go sooner when all together would be larger.
        /// The file needs some more for indexes.
        reports_size: ByteSize = default("4GiB"),
        /// Events and resolved findings.
        history: Period = default("90d"),
        /// Bandwidth runs.
        bandwidth: Period = default("35d"),
        /// Each NIC's latency and loss by the hour. The last day is also kept by five minutes.
        latency: Period = default("30d"),
    }

    kube: Kube {
        /// For /healthz, and agents' requests for reservations.
        #[serde(deserialize_with = "parsed")]
        listen: Listen = default("0.0.0.0:5030"),
        /// Holds the Lease and the reservations. Default: that of the controller's credentials.
        namespace: String = example("railsight"),
        /// The replica that holds this Lease leads.
        lease: String = default("railsight"),
        /// From one round to the next: 100ms to 10m.
        interval: Period = default("5s"),
        /// true writes Unifabric's FabricNode objects.
        unifabric: bool = default(false),
        /// true writes its ScaleoutLeafGroup objects and their Node label. Default: as `unifabric`.
        unifabric_groups: bool = example(false),
        /// A Node label for each tier of switches, from the leaves up. Default: none.
        topology_labels: Vec<String> =
            example(r#"["railsight.io/leaf-group", "railsight.io/spine-group"]"#),
        /// false writes no FabricProblem condition, and no Events for findings.
        conditions: bool = default(true),
        /// Whether a critical finding taints its Node: "off", "dry-run" or "on".
        taint: Tainting = default("off"),
        /// No more Nodes than this have the taint at once.
        max_tainted: usize = default(2),
        /// false leaves Pods with the scheduling gate railsight.io/bandwidth alone, and watches no
        /// Pods.
        gate: bool = default(true),
        /// What a reservation takes all of.
        gpu_resource: String = default("nvidia.com/gpu"),
        /// Reservations need these three: an image that has `sleep`, a PriorityClass with a value
        /// below 0 that never preempts, and the agents' token. Default: none.
        reserve_image: String = example("railsight:0.1.0"),
        reserve_priority_class: String = example("railsight-reservation"),
        reserve_token_file: PathBuf = example("agent-token"),
        /// A reservation that is not released ends after this long: 1s to 1d.
        reserve_for: Period = default("1h"),
    }

    agent: Agent {
        /// Default: this one.
        #[serde(deserialize_with = "parsed")]
        server: ServerUrl = example("http://127.0.0.1:5028"),
        /// Default: RAILSIGHT_TOKEN, else the agent token of a server on this machine.
        token_file: PathBuf = example("agent-token"),
        /// Who signed the server's certificate. Default: the system's authorities.
        ca_file: PathBuf = example("ca.pem"),
        /// Default: the host name.
        node: NodeName = example("gpu017"),
        /// For /metrics and /healthz.
        #[serde(deserialize_with = "parsed")]
        listen: Listen = default("0.0.0.0:5027"),
        /// Where peers reach this host.
        /// Default: the address that faces the server, then those of its NICs.
        advertise: IpAddr = example("192.0.2.17"),
        /// The NICs of each network. Default: every RDMA port is on the GPU network.
        nics: NicFilter = example("interface=ens*,!ens9"),
        storage_nics: NicFilter = example("cidr=10.200.0.0/16"),
        /// "auto", "rdma" or "udp".
        transport: TransportChoice = default("auto"),
        /// Paths between different regions get baselines of their own. `provider`, `region` and
        /// `gpu_model` sort bandwidth figures. `mesh`, "direct" or "hub-relay", stands in for
        /// asking WireGuard or Tailscale. Default: none.
        labels: BTreeMap<String, String> = example(r#"{ region = "eu-west" }"#),
        /// Default: this range, and the next free port if it is full.
        probe_ports: PortRange = example("20000-20010"),
        /// Wins over [probes] on this host. Default: none.
        traffic_class: TrafficClass = example(106),
        /// How many RDMA paths are probed at once.
        workers: NonZeroUsize = default(5),
        /// For probing and answering together.
        max_queue_pairs: NonZeroU32 = default(1024),
        /// Also export Unifabric's gauge as unifaric_rdma_latency_us.
        unifaric_alias: bool = default(false),
        /// Default: lldpd's usual places.
        lldpd_socket: PathBuf = example("/run/lldpd.socket"),
        /// Where tailscaled is asked which peers it relays, if its interface is one of the NICs.
        /// Default: this one.
        tailscale_socket: PathBuf = example("/var/run/tailscale/tailscaled.sock"),
        /// false keeps this host from sweeping an InfiniBand subnet.
        sweep: bool = default(true),
        /// Holds the subnet's M_Key. RAILSIGHT_M_KEY wins over it. Default: no key.
        m_key_file: PathBuf = example("m-key"),
    }

    runner: Runner {
        /// false keeps this host out of all bandwidth tests.
        enabled: bool = default(true),
        /// Default: libnccl.so.2, wherever the dynamic loader finds it.
        nccl_library: PathBuf = example("/opt/nccl/lib/libnccl.so.2"),
        /// Set what your jobs set. These win over what the agent works out from its NICs.
        /// Default: none.
        nccl_env: BTreeMap<String, String> = example(r#"{ NCCL_IB_GID_INDEX = "3" }"#),
        /// The commands below are lists of words. They get no shell and no RAILSIGHT_TOKEN, and
        /// their programs are found on PATH or named in full.
        ///
        /// Starts nccl-tests or rccl-tests in place of the agent's own runner: on the first host of
        /// a pair, once for each collective. The placeholders are {program} (all_reduce_perf),
        /// {collective}, {hosts} ({src},{dst}), {ranks}, {ranks_per_node}, {min_bytes},
        /// {max_bytes}, {factor}, {iterations}, and {nic} and {dst_nic} (empty unless one rail is
        /// tested). The command has NCCL's variables in its environment; the word {nccl_env}
        /// becomes a NAME=VALUE word for each. Default: none.
        launch: LaunchCommand =
            example(r#"["mpirun", "-H", "{src}:{ranks_per_node},{dst}:{ranks_per_node}", "env", "{nccl_env}", "{program}", "-b", "{min_bytes}", "-e", "{max_bytes}", "-f", "{factor}", "-n", "{iterations}"]"#),
        /// Scheduled passes test only hosts whose `reserve` exits with 0, which it does once it has
        /// kept jobs off the host. `release` runs when the pass ends, unless `reserve` refused.
        /// Each has a minute, and RAILSIGHT_NODE and RAILSIGHT_PASS in its environment. ["true"]
        /// suits a host that runs no jobs. Default: none.
        reserve: Argv = example(r#"["/etc/railsight/reserve"]"#),
        release: Argv = example(r#"["/etc/railsight/release"]"#),
        /// For GPUs that NVML does not see, such as AMD's: how many there are, and a command that
        /// exits with 0 if they are in use and with 1 if not. It is not asked while `launch` runs.
        /// Default: none.
        gpus: NonZeroU8 = example(8),
        busy: Argv = example(r#"["/etc/railsight/gpus-busy"]"#),
        /// true runs tests even on GPUs that are in use, as several agents on one card must.
        share_gpus: bool = default(false),
    }
}

lists! {
    /// One entry for each Alertmanager or webhook. --alertmanager and --webhook add to these.
    receivers {
        /// "alertmanager" or "webhook".
        kind = "alertmanager",
        /// Either the URL, or a file that holds it.
        url = "https://alertmanager.example.net:9093",
        url_file = "webhook-url",
        /// For the log and the metrics. Default: the kind and a hash of the URL.
        name = "pager",
        /// "info", "warning" or "critical". Default: "warning".
        min_severity = "warning",
        /// Either a bearer token, or a name and password. Default: neither.
        token_file = "alertmanager-token",
        username = "railsight",
        password_file = "alertmanager-password",
        /// The authority that signed its certificate, as PEM. Default: the system's.
        ca_file = "alertmanager-ca.pem",
    }

    /// One entry for each switch that the server asks. It needs the first three keys. A key that
    /// would have no effect is an error; switches.md has more.
    switches {
        /// What findings call it.
        name = "leaf1",
        /// HOST or HOST:PORT.
        address = "leaf1.example.net:9339",
        /// "gnmi", "nxapi" or "snmp".
        protocol = "gnmi",
        /// A vendor file. Default: by the protocol.
        vendor = "cumulus",
        /// 200ms to 1h. Default: `ethernet.interval`, or longer where the switch needs that.
        interval = "20s",
        /// The login, with its password in a file or in a variable.
        username = "railsight",
        password_file = "/etc/railsight/switch-password",
        password_env = "SWITCH_PASSWORD",
        /// For SNMP v2c, in place of a login.
        community_file = "/etc/railsight/switch-community",
        community_env = "SWITCH_COMMUNITY",
        /// For SNMPv3. Default: "sha", "aes", and the password of the login.
        auth = "sha256",
        privacy = "aes256",
        privacy_password_file = "/etc/railsight/switch-privacy",
        privacy_password_env = "SWITCH_PRIVACY",
        /// "verify", "unverified" or "off". Default: "verify".
        tls = "verify",
        /// Who signed its certificate. Default: the system's authorities.
        ca_file = "/etc/railsight/switch-ca.pem",
        /// The name in its certificate. Default: the address.
        server_name = "leaf1.example.net",
        /// A client certificate and its key. Default: none.
        tls_cert = "client.pem",
        tls_key = "client.key",
    }
}

fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    String::deserialize(deserializer)?.parse().map(Some).map_err(D::Error::custom)
}
