//! Reading the bandwidth matrix, and deciding by it.

use jiff::Timestamp;
use railsight_model::{
    Bandwidth, ByteSize, Collective, Freshness, Mesh, Micros, NodeName, Period, Requirement, Run,
    RunKind, Site,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GateRequest {
    /// Names or Slurm host lists, for two hosts or more.
    pub nodes: Vec<String>,
    #[serde(default)]
    pub require: Requirement,
    /// Answer `warn` in place of `refuse`.
    #[serde(default)]
    pub warn: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PlaceRequest {
    pub count: usize,
    /// Names or Slurm host lists to choose from. Default: every host.
    #[serde(default)]
    pub among: Vec<String>,
    #[serde(default)]
    pub require: Requirement,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct MatrixQuery {
    /// Names or a Slurm host list. One host: its pairs. More: the pairs among them.
    pub nodes: Option<String>,
    #[param(value_type = Option<String>)]
    pub collective: Option<Collective>,
    /// Such as `16MiB`. Default: of each series, the size that is nearest to that.
    #[param(value_type = Option<String>)]
    pub size: Option<ByteSize>,
    /// At most this many: 1000 unless given, 100000 at most.
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct MatrixView {
    /// How many there are, before the limit.
    pub total: usize,
    /// Those below their floor first, then by their hosts' names.
    pub cells: Vec<Cell>,
}

/// The latest sample of one slice.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Cell {
    pub src_node: NodeName,
    pub dst_node: NodeName,
    #[serde(flatten)]
    pub kind: RunKind,
    pub size_bytes: u64,
    pub busbw_gb_per_s: Bandwidth,
    pub algbw_gb_per_s: Option<Bandwidth>,
    pub latency_us: Micros,
    pub measured_at: Timestamp,
    pub freshness: Freshness,
    /// What the sound hosts of its class reach. Null while there are too few figures to tell.
    #[serde(default)]
    pub usual_gb_per_s: Option<Bandwidth>,
    pub floor_gb_per_s: Option<Bandwidth>,
}

#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct HistoryQuery {
    /// The two hosts, in either order.
    pub src_node: NodeName,
    pub dst_node: NodeName,
    #[param(value_type = Option<String>)]
    pub collective: Option<Collective>,
    /// How far back to look, such as `7d`.
    pub since: Option<Period>,
    /// The latest so many: 1000 unless given, 10000 at most.
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct History {
    /// Oldest first, failed and skipped ones too. Sites are as they are now.
    pub runs: Vec<Run>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct FloorQuery {
    #[param(value_type = Option<String>)]
    pub collective: Option<Collective>,
    /// Default: as for the matrix.
    #[param(value_type = Option<String>)]
    pub size: Option<ByteSize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FloorList {
    pub classes: Vec<ClassFloor>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ClassFloor {
    pub collective: Collective,
    pub size_bytes: u64,
    /// Of the two ends.
    #[schema(value_type = Vec<Site>)]
    pub sites: [Site; 2],
    pub mesh: Mesh,
    pub ranks: Option<u32>,
    /// Its figures are each pair's weakest rail, not whole nodes.
    pub per_rail: bool,
    pub pairs: usize,
    /// Of the pairs' latest figures.
    pub median_gb_per_s: Bandwidth,
    /// What its sound hosts reach, or used to. Null while there are too few figures to tell.
    pub usual_gb_per_s: Option<Bandwidth>,
    /// Configured, or else a share of the usual figure.
    pub floor_gb_per_s: Option<Bandwidth>,
    pub configured: bool,
}

/// From `at` on, `node` is another machine.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Replacement {
    pub node: NodeName,
    pub at: Timestamp,
}
