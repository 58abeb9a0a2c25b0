//! Latency history.

use jiff::Timestamp;
use railsight_model::{Micros, Network, NicName, NodeName, PathKind, Period, Transport};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct LatencyQuery {
    /// How far back to look: `1h` unless given. Beyond a day, the step is an hour.
    pub since: Option<Period>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LatencyHistory {
    pub node: NodeName,
    /// The length of each point's period.
    pub step_s: u64,
    pub series: Vec<LatencySeries>,
}

/// The probes from and to one NIC, on one class of path.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LatencySeries {
    pub nic: NicName,
    pub network: Network,
    pub transport: Transport,
    pub kind: PathKind,
    /// An end is soft RDMA or UDP.
    pub software: bool,
    /// The `region` labels of the two ends, where agents have them.
    pub regions: Vec<String>,
    /// Oldest first. A period without probes has none.
    pub points: Vec<LatencyPoint>,
}

/// Round trips are RDMA Reads, or echoes over UDP. They are null if none was answered.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LatencyPoint {
    /// The start of the period.
    pub at: Timestamp,
    pub sent: u64,
    pub lost: u64,
    /// Of an hour: the mean of its five-minute medians.
    pub p50_us: Option<Micros>,
    /// Of an hour: that of its worst five minutes.
    pub p99_us: Option<Micros>,
    pub max_us: Option<Micros>,
    /// The class's, at that time.
    pub baseline_us: Option<Micros>,
}
