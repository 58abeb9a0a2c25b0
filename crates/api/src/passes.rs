//! Asking the agents to measure bandwidth, and following them as they do.

use jiff::Timestamp;
use railsight_model::{Collective, NodeName, PassId, Requirement, Run, vocabulary};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

vocabulary! {
    #[derive(Default)]
    pub enum Pairing {
        /// A few peers for each host, and more for one in doubt. Up to four hosts get every pair.
        #[default]
        Cover = "cover",
        /// Every pair, of at most 64 hosts.
        AllPairs = "all_pairs",
        /// Each host of one half with one of the other, all at the same moment.
        Bisection = "bisection",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PassRequest {
    /// Names or Slurm host lists. None: every host. Just one: that host, with some peers.
    pub nodes: Vec<String>,
    /// NCCL's collectives, or one of `rdma_write` and `tcp_stream`. Default: the best that each host can run.
    pub collectives: Vec<Collective>,
    /// NCCL on one rail at a time. Streams always are.
    pub per_rail: bool,
    pub min_size_bytes: Option<u64>,
    pub max_size_bytes: Option<u64>,
    pub pairing: Pairing,
    /// Measure only what a gate with this requirement lacks. It decides the collective and the size.
    pub preflight: Option<Requirement>,
    /// Choose the first round, and run nothing.
    pub dry_run: bool,
}

vocabulary! {
    pub enum PassState {
        /// Waiting for hosts that another pass has.
        Queued = "queued",
        Running = "running",
        Finished = "finished",
        Cancelled = "cancelled",
        /// The answer to a dry run.
        Planned = "planned",
    }
}

impl PassState {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PassStatus {
    pub id: PassId,
    pub state: PassState,
    pub scheduled: bool,
    pub requested_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub hosts: usize,
    pub rounds: usize,
    /// The pairs of the present round.
    #[schema(value_type = Vec<Vec<String>>)]
    pub pairs: Vec<[NodeName; 2]>,
    /// Spent so far. For a dry run, the most that the first round could spend.
    pub gpu_minutes: f64,
    pub between_providers_bytes: u64,
    /// Hosts that take no part, or no further part.
    pub left_out: Vec<LeftOut>,
    /// What cut the pass short, such as a budget.
    pub notes: Vec<String>,
    /// In the order in which they ended.
    pub runs: Vec<Run>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LeftOut {
    pub node: NodeName,
    pub reason: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct PassQuery {
    /// Leave out the first so many runs.
    pub skip: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PassList {
    /// Those under way or ended within the hour, oldest first, without their runs.
    pub passes: Vec<PassStatus>,
}
