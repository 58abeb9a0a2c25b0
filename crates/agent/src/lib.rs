//! Probes its peers, answers their probes, and reports.
//!
//! ```text
//! survey ── inventory ──> uplink <──> server
//!                         │    ^
//!              assignment │    │ reports
//!                         v    │
//!   peers <── probes ── probers ──> board ──> /metrics
//!   peers ── probes ──> responders
//!   routers <── traces, soundings ── tracer ──> uplink
//!   NICs ── counters ──> telemetry ──> server, /metrics
//! ```
//!
//! Only the uplink, bandwidth passes and sweeps need the server. The rest goes on with the last assignment.

mod bench;
mod board;
mod chance;
mod fault;
mod large;
mod metrics;
mod outbox;
mod peer;
mod ping;
mod ports;
mod probers;
mod rdma;
mod replay;
mod round;
mod settings;
mod survey;
mod sweeper;
mod telemetry;
mod trace;
mod udp;
mod unifabric;
mod uplink;
mod whereabouts;

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use railsight_api::{Client, ClientError};
use railsight_model::{Inventory, Problem};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use bench::{Argv, LaunchCommand, NcclSettings, RunnerSettings, nccl_worker};
pub use ping::{Ping, PingPath, PingResult};
pub use railsight_host::Selection;
pub use replay::Replay;
pub use settings::{Settings, TransportChoice};
pub use survey::look_once;

use crate::board::Board;
use crate::peer::{Doorman, Keys, Rejection};
use crate::ports::ProbePort;
use crate::rdma::Rdma;
use crate::survey::Survey;
use crate::telemetry::Telemetry;
use crate::trace::Tracer;
use crate::uplink::{Orders, Uplink, UplinkStatus};

/// What the agent's tasks share.
struct Shared {
    settings: Settings,
    inventory: watch::Receiver<Arc<Inventory>>,
    keys: Keys,
    doorman: Doorman,
    rdma: Arc<Rdma>,
    outlets: Arc<udp::Outlets>,
    tracer: Tracer,
    streams: bench::stream::Expected,
    board: Mutex<Board>,
    telemetry: Telemetry,
    uplink: Mutex<UplinkStatus>,
}

impl Shared {
    fn turn_away(&self, why: Rejection, peer: SocketAddr) {
        // Peers find a restarted agent before the server has told it their key.
        if why != Rejection::WrongKey || self.keys.cluster_key().is_some() {
            self.doorman.reject(why, peer);
        }
    }
}

/// An agent that has its ports and knows its NICs, and is ready to run.
pub struct Agent {
    shared: Arc<Shared>,
    client: Client,
    survey: Survey,
    http: TcpListener,
    address: SocketAddr,
    probe_port: ProbePort,
    traces: trace::Inbox,
}

impl Agent {
    pub fn start(settings: Settings, client: Client) -> Result<Self, Problem> {
        settings.check()?;
        raise_limits();
        let (http, address) = railsight_api::listen(settings.listen, settings.listen_flag)?;
        let whereabouts = whereabouts::Whereabouts::new(&settings, client.server().clone());
        let probe_port = ProbePort::bind(whereabouts.probe_ip(), settings.probe_ports.as_ref())?;
        let rdma = Arc::new(Rdma::new(&settings));
        let survey = Survey::start(settings.clone(), whereabouts, probe_port.number, rdma.clone())?;
        let (tracer, traces) = Tracer::new(probe_port.udp.clone());
        let shared = Shared {
            inventory: survey.subscribe(),
            keys: Keys::new(&settings.node, client.token()),
            doorman: Doorman::new(probe_port.number),
            rdma,
            outlets: Arc::default(),
            tracer,
            streams: bench::stream::Expected::default(),
            board: Mutex::default(),
            telemetry: Telemetry::start(&settings, survey.lldp(), survey.subscribe()),
            uplink: Mutex::default(),
            settings,
        };
        Ok(Self { shared: Arc::new(shared), client, survey, http, address, probe_port, traces })
    }

    /// Where `/metrics` is served.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn inventory(&self) -> Arc<Inventory> {
        self.shared.inventory.borrow().clone()
    }

    /// Runs until `stop`, then hands in its last report and leaves its pass.
    /// Fails only if the server has never let it in.
    pub async fn run(self, stop: CancellationToken) -> Result<(), ClientError> {
        let Self { shared, client, survey, http, probe_port, traces, .. } = self;
        let threads = CancellationToken::new();
        let _end_threads = threads.clone().drop_guard();
        survey.keep_looking(threads.clone());
        udp::answer(probe_port.udp, shared.clone(), threads.clone());
        trace::start(traces, shared.clone(), threads.clone());

        let (assign, assignments) = watch::channel(None);
        let mut tasks = tokio::task::JoinSet::new();
        tasks.spawn(metrics::serve(http, shared.clone()));
        tasks.spawn(peer::serve(probe_port.tcp, shared.clone()));
        tasks.spawn(probers::follow(assignments, shared.clone()));
        let (name_pass, passes) = watch::channel(None);
        let (order_sweeps, sweeps) = watch::channel(Vec::new());
        tasks.spawn(sweeper::follow(sweeps, client.clone(), shared.clone()));
        let (order_telemetry, interval) = watch::channel(None);
        tasks.spawn(telemetry::report(interval, client.clone(), shared.clone()));
        let leave = stop.child_token();
        let bench =
            tokio::spawn(bench::serve(passes, client.clone(), shared.clone(), leave.clone()));
        let outcome = Uplink::new(
            client,
            shared,
            Orders {
                assignment: assign,
                pass: name_pass,
                sweeps: order_sweeps,
                telemetry: order_telemetry,
            },
        )
        .run(stop)
        .await;
        leave.cancel();
        if let Err(error) = bench.await {
            tracing::error!("bandwidth tests had stopped: {error}");
        }
        outcome
    }
}

/// Every path takes descriptors and pinned memory, and soft limits are often far below hard ones.
fn raise_limits() {
    use nix::sys::resource::{Resource, getrlimit, setrlimit};
    for resource in [Resource::RLIMIT_NOFILE, Resource::RLIMIT_MEMLOCK] {
        if let Err(error) =
            getrlimit(resource).and_then(|(_, hard)| setrlimit(resource, hard, hard))
        {
            tracing::debug!("cannot raise {resource:?}: {error}");
        }
    }
}
