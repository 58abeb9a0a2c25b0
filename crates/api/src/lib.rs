//! The HTTP API's types, and its client.

mod admin;
mod client;
mod coverage;
mod ethernet;
mod events;
mod explain;
mod latency;
mod listen;
mod matrix;
mod passes;
mod samples;
mod secret;
mod subnets;
mod sync;
mod topology;
mod traffic;
mod views;
mod work;

pub use admin::{AcknowledgeRequest, HostMode, ModeRequest, SilenceRequest};
pub use client::{Client, ClientError, ServerUrl, TokenSource, tls_provider};
pub use coverage::{Coverage, CoverageCounts, CoverageQuery, RailCoverage, Unmeasured};
pub use ethernet::{Congestion, CongestionQuery, DeviceType, FleetAudit, Load, PauseRoot, Pauses};
pub use ethernet::{PortLoad, PriorityLoad, SwitchState, SwitchStatus, TelemetryReceipt};
pub use events::{EventBatch, EventReceipt, ReportedEvent};
pub use explain::{ExplainRequest, RetestRequest};
pub use latency::{LatencyHistory, LatencyPoint, LatencyQuery, LatencySeries};
pub use listen::listen;
pub use matrix::{Cell, ClassFloor, FloorList, FloorQuery, History, HistoryQuery, MatrixQuery};
pub use matrix::{GateRequest, MatrixView, PlaceRequest, Replacement};
pub use passes::{LeftOut, Pairing, PassList, PassQuery, PassRequest, PassState, PassStatus};
pub use samples::{Receipt, Sample};
pub use secret::{Secret, random_bytes};
pub use subnets::{LinkEnd, LinkStatus, ManagerStatus, MissingLink, SubnetDetail, SubnetList};
pub use subnets::{MAX_SWEEP_BYTES, Rerouted, SubnetStatus, SweepOrder, SweepReceipt, SweepReport};
pub use sync::{
    AssignedPath, Assignment, PROTOCOL, ProbeAccess, SyncRequest, SyncResponse, Target, Whois,
};
pub use topology::{Domain, Topology};
pub use traffic::{CollectorStatus, ExporterList, TrafficQuery, TrafficView};
pub use views::{ClassStatus, Figures, Fitness, HostDetail, HostState, HostStatus, Status};
pub use views::{ErrorBody, EventList, EventQuery, FindingList, FindingQuery};
pub use views::{
    PathList, PathQuery, PathState, PathStatus, ReportList, ReportQuery, StoredReport,
};

pub use work::{LONGEST_WAIT, Order, PREPARATION_TIME, Progress, Stage, WorkRequest};

pub const DEFAULT_SERVER_PORT: u16 = 5028;
/// Unifabric's metrics port.
pub const DEFAULT_AGENT_PORT: u16 = 5027;
/// On every answer of a server whose cluster is simulated.
pub const SIMULATED_HEADER: &str = "railsight-simulated";
/// The server refuses a larger request body.
pub const MAX_BODY_BYTES: usize = 4 << 20;
