//! The command line.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use clap::{Args, Parser, Subcommand};
use railsight_agent::TransportChoice;
use railsight_api::ServerUrl;
use railsight_model::{
    ByteSize, FindingId, NicFilter, NodeName, ParseError, Period, PortRange, Strategy, TrafficClass,
};

use crate::bandwidth;
use crate::operate::AcknowledgeArgs;

/// Tells whether an RDMA fabric is fit for the next job, and if not, what to fix.
#[derive(Parser)]
#[command(name = "railsight", version, max_term_width = 100)]
#[command(
    after_help = "Start with `railsight up` or `railsight demo`. Exit status: 0 fine, 1 found a problem, 2 could not run."
)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Options of every command", next_display_order = 100)]
pub(crate) struct Global {
    /// The server [default: http://127.0.0.1:5028]
    #[arg(long, global = true, env = "RAILSIGHT_SERVER", value_name = "URL")]
    pub server: Option<ServerUrl>,
    /// A file that holds the token [default: RAILSIGHT_TOKEN, else that of a server on this machine]
    #[arg(long, global = true, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// The authority that signed the server's certificate, as PEM [default: the system's]
    #[arg(long, global = true, env = "RAILSIGHT_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// error, warn, info, debug or trace [default: info]
    #[arg(long, global = true, env = "RAILSIGHT_LOG", value_name = "LEVEL")]
    pub log_level: Option<tracing::Level>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run the server and this host's agent in one process
    Up(Box<UpArgs>),
    /// Run the server on a simulated cluster, with a week of history and a few faults
    Demo(crate::demo::DemoArgs),
    /// Run the server, which plans probes and keeps results and findings
    Server(ServerArgs),
    /// Run this host's agent, which probes and answers its peers
    Agent(Box<AgentArgs>),
    /// Run the subnet manager of an InfiniBand fabric
    Sm(Box<crate::sm::SmArgs>),
    /// Run the Kubernetes controller, which labels Nodes and gates Pods
    Kube(crate::kube::KubeArgs),
    /// Work with an InfiniBand fabric, whichever manager runs it
    #[command(subcommand)]
    Ib(crate::ib::IbCommand),
    /// Show the InfiniBand subnets that the server watches
    #[command(subcommand)]
    Subnet(crate::subnet::SubnetCommand),
    /// Show whether the fabric is fit, and why any host is not measured
    Status(StatusArgs),
    /// Show what is wrong and what to do about it
    Findings(FindingsArgs),
    /// Show what changed, and when
    Events(EventsArgs),
    /// Show latency and loss path by path
    Paths(PathsArgs),
    /// Tell whether the network is slowing some hosts
    Explain(crate::explain::ExplainArgs),
    /// Confirm a repair, by new measurements of a finding's subject
    Retest(crate::explain::RetestArgs),
    /// Show the NICs and links that are not measured
    Coverage(crate::explain::CoverageArgs),
    /// Measure once, from this host to another host's agent
    Ping(PingArgs),
    /// Show a host's RDMA ports
    Inventory(InventoryArgs),
    /// Check that this host, or the whole fleet, is set up for RDMA
    Doctor(crate::doctor::DoctorArgs),
    /// Show marks, pauses and drops on Ethernet ports, and where pauses start
    Congestion(crate::congestion::CongestionArgs),
    /// Ask an Ethernet switch, as the server would
    #[command(subcommand)]
    Switch(crate::switch::SwitchCommand),
    /// Show the traffic that switches export, live
    Top(crate::top::TopArgs),
    /// Measure bandwidth between hosts: NCCL with GPUs, else RDMA Writes or TCP
    Bench(bandwidth::BenchArgs),
    /// Show the latest bandwidth of each pair, or one pair's history
    Matrix(bandwidth::MatrixArgs),
    /// Show what each class of pairs measures, and its floor
    Floors(bandwidth::FloorsArgs),
    /// Tell whether some hosts have the bandwidth that a job needs
    Gate(bandwidth::GateArgs),
    /// Choose the best hosts for a job
    Place(bandwidth::PlaceArgs),
    /// Write Slurm's topology, and serve as its hooks
    Slurm(crate::slurm::SlurmArgs),
    /// Read another tool's output, and show what is wrong in it
    Inspect(crate::inspect::InspectArgs),
    /// Store the bandwidth figures in the output of nccl-tests or perftest
    Import(crate::import::ImportArgs),
    /// Take a host out of service, or bring it back
    #[command(subcommand)]
    Host(HostCommand),
    /// Mark a port as unused, or as in use
    #[command(subcommand)]
    Port(PortCommand),
    /// Tell the others that somebody is on a finding
    Acknowledge(AcknowledgeArgs),
    /// Keep a finding out of `findings`, `status` and the metrics for a while
    Silence(SilenceArgs),
    /// End a finding's silence
    Unsilence { finding: FindingId },
    /// Write the server's database to a file, while the server runs or not
    Backup(crate::backup::BackupArgs),
    /// Fill a SQLite or PostgreSQL database from a backup of either
    Restore(crate::backup::RestoreArgs),
    /// Check a configuration file
    CheckConfig { file: PathBuf },
    /// Print the script that makes a shell complete railsight's commands
    Completions(crate::manual::CompletionsArgs),
    /// Print a reference of all commands, as Markdown
    #[command(hide = true)]
    Manual(crate::manual::ManualArgs),
    /// Call NCCL for the agent that started this process
    #[command(hide = true)]
    NcclWorker,
}

#[derive(Args)]
pub(crate) struct UpArgs {
    #[command(flatten)]
    pub server: ServerArgs,
    /// Where the agent serves /metrics [default: the server's address, port 5027]
    #[arg(long, value_name = "ADDR")]
    pub agent_listen: Option<Listen>,
    #[command(flatten)]
    pub agent: AgentOptions,
}

#[derive(Args, Default)]
pub(crate) struct ServerArgs {
    /// Where to serve the API [default: 127.0.0.1:5028]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<Listen>,
    /// The folder for the database and tokens [default: ~/.local/share/railsight]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// A configuration file; flags win over it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// How often each path is probed [default: 1s]
    #[arg(long, value_name = "DURATION")]
    pub interval: Option<Period>,
    /// How paths are chosen: cover, topo or pairwise (also called none) [default: cover]
    #[arg(long)]
    pub strategy: Option<Strategy>,
    /// How often each InfiniBand subnet is swept [default: 10s]
    #[arg(long, value_name = "DURATION")]
    pub sweep_interval: Option<Period>,
    /// Take sFlow, IPFIX and NetFlow v9 on this UDP address; may be repeated [default: none]
    #[arg(long, value_name = "ADDR")]
    pub flow_listen: Vec<Listen>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    #[command(flatten)]
    pub replica: crate::replica::ReplicaArgs,
    #[command(flatten)]
    pub notify: crate::notify::NotifyArgs,
}

#[derive(Args)]
pub(crate) struct AgentArgs {
    /// Where to serve /metrics [default: 0.0.0.0:5027]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<Listen>,
    /// A configuration file; flags win over it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub options: AgentOptions,
}

#[derive(Args, Default)]
pub(crate) struct AgentOptions {
    /// This host's name [default: its host name]
    #[arg(long, env = "RAILSIGHT_NODE", value_name = "NAME")]
    pub node: Option<NodeName>,
    #[command(flatten)]
    pub filters: Filters,
    /// auto, rdma or udp [default: auto, which is RDMA where it works]
    #[arg(long)]
    pub transport: Option<TransportChoice>,
    /// Describe this host; paths between different `region`s are judged apart
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    pub labels: Vec<(String, String)>,
    /// The address at which peers reach this host [default: the one that faces the server]
    #[arg(long, value_name = "IP")]
    pub advertise: Option<IpAddr>,
    /// Ports for peers' probes [default: 20000-20010, then the next free one]
    #[arg(long, value_name = "FIRST-LAST")]
    pub probe_ports: Option<PortRange>,
    /// The traffic class of RDMA probes, 0-255 [default: the server's setting, else what jobs use]
    #[arg(long, value_name = "CLASS")]
    pub traffic_class: Option<TrafficClass>,
    /// How many RDMA paths are probed at once [default: 5]
    #[arg(long, value_name = "N")]
    pub workers: Option<NonZeroUsize>,
    /// Also export Unifabric's gauge under its misspelt name, unifaric_rdma_latency_us
    #[arg(long)]
    pub unifaric_alias: bool,
    /// Never sweep an InfiniBand subnet from this host
    #[arg(long, env = "RAILSIGHT_NO_SWEEP")]
    pub no_sweep: bool,
    /// The NCCL library for bandwidth tests [default: libnccl.so.2, wherever the system has it]
    #[arg(long, value_name = "FILE")]
    pub nccl_library: Option<PathBuf>,
    /// Set a variable for NCCL, as jobs here do: NCCL_IB_GID_INDEX=3
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    pub nccl_env: Vec<(String, String)>,
}

#[derive(Args, Default)]
pub(crate) struct Filters {
    /// The GPU network's NICs: 'interface=ens*,!ens9' or 'cidr=10.1.0.0/16' [default: every RDMA port]
    #[arg(long, value_name = "FILTER")]
    pub nics: Option<NicFilter>,
    /// The storage network's NICs, which are planned by themselves
    #[arg(long, value_name = "FILTER")]
    pub storage_nics: Option<NicFilter>,
}

#[derive(Args)]
pub(crate) struct StatusArgs {
    /// List every host; a large cluster otherwise shows only those that need attention
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub(crate) struct FindingsArgs {
    /// Silenced and resolved findings too
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub(crate) struct EventsArgs {
    /// Only this host's
    #[arg(long)]
    pub node: Option<NodeName>,
    /// How far back to look
    #[arg(long, value_name = "DURATION")]
    pub since: Option<Period>,
    /// Show the latest N
    #[arg(long, value_name = "N", default_value_t = 200)]
    pub limit: u32,
}

#[derive(Args)]
pub(crate) struct PathsArgs {
    /// Only the paths from and to this host
    pub node: Option<NodeName>,
    /// Show at most N, failed ones first
    #[arg(long, value_name = "N", default_value_t = 1000)]
    pub limit: u32,
}

#[derive(Args)]
pub(crate) struct PingArgs {
    /// A node name, a host name or an address; with :PORT if its agent is not on 5027
    pub host: String,
    #[command(flatten)]
    pub filters: Filters,
    /// auto, rdma or udp
    #[arg(long, default_value_t)]
    pub transport: TransportChoice,
    /// Probes of each operation
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub count: u32,
    /// Bytes in each probe, up to 4KiB [default: the server's setting, else 8]
    #[arg(long)]
    pub size: Option<ByteSize>,
    /// The traffic class of RDMA probes, 0-255 [default: the server's setting, else what jobs use]
    #[arg(long, value_name = "CLASS")]
    pub traffic_class: Option<TrafficClass>,
}

#[derive(Args)]
pub(crate) struct InventoryArgs {
    /// Ask the server about this host, with rails and LLDP neighbours [default: look at this machine]
    #[arg(conflicts_with_all = ["nics", "storage_nics"])]
    pub node: Option<NodeName>,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Subcommand)]
pub(crate) enum HostCommand {
    /// Stop probing a host and raising findings about it, for a while
    Maintenance {
        node: NodeName,
        /// End it after this long [default: at `railsight host resume`]
        #[arg(long = "for", value_name = "DURATION")]
        duration: Option<Period>,
        /// Why, for whoever looks next
        #[arg(long)]
        reason: Option<String>,
    },
    /// Stop probing a host and raising findings about it, for good
    Retire {
        node: NodeName,
        /// Why, for whoever looks next
        #[arg(long)]
        reason: Option<String>,
    },
    /// Bring a host back into service
    Resume { node: NodeName },
    /// Forget the bandwidth figures of a host without an agent, whose name another machine has taken
    Replaced { node: NodeName },
}

#[derive(Subcommand)]
pub(crate) enum PortCommand {
    /// Stop probing a port and raising findings about it
    Unused(PortArgs),
    /// Take a port into use again
    Used(PortArgs),
}

#[derive(Args)]
pub(crate) struct PortArgs {
    pub node: NodeName,
    /// Its interface or its RDMA device
    pub port: String,
}

#[derive(Args)]
pub(crate) struct SilenceArgs {
    /// Such as F12
    pub finding: FindingId,
    /// For how long
    #[arg(long = "for", value_name = "DURATION", default_value = "1d")]
    pub duration: Period,
    /// Why, for whoever looks next
    #[arg(long)]
    pub reason: Option<String>,
}

fn label(text: &str) -> Result<(String, String), ParseError> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into()))
        .ok_or_else(|| ParseError::new(text, "a label such as region=eu-west"))
}

fn variable(text: &str) -> Result<(String, String), ParseError> {
    label(text).map_err(|_| ParseError::new(text, "a variable such as NCCL_IB_GID_INDEX=3"))
}

/// `IP`, `IP:PORT`, `NAME:PORT`, or `:PORT` for every address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Listen {
    ip: IpAddr,
    port: Option<u16>,
}

impl Listen {
    pub(crate) fn or_port(self, usual: u16) -> SocketAddr {
        SocketAddr::new(self.ip, self.port.unwrap_or(usual))
    }
}

impl FromStr for Listen {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let alone = text.trim_matches(['[', ']']).parse().ok().map(|ip| Self { ip, port: None });
        let everywhere = || {
            Some(Self {
                ip: Ipv4Addr::UNSPECIFIED.into(),
                port: Some(text.strip_prefix(':')?.parse().ok()?),
            })
        };
        let with_port = || {
            let address = text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6)?;
            Some(Self { ip: address.ip(), port: Some(address.port()) })
        };
        alone
            .or_else(everywhere)
            .or_else(with_port)
            .ok_or_else(|| ParseError::new(text, "an address such as 0.0.0.0:5028 or [::1]:5028"))
    }
}
