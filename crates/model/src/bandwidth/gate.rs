//! What a job needs of the fabric, and whether some hosts offer it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Bandwidth, Collective, FindingId, Mesh, NodeName, Period, RailName, vocabulary};

/// What every pair of a job's hosts must meet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Requirement {
    /// Default: `all_reduce`.
    pub collective: Collective,
    /// Default: the measured size that is nearest to 16 MiB.
    pub size_bytes: Option<u64>,
    /// Count only runs of so many ranks.
    pub ranks: Option<u32>,
    /// Count only this rail's runs. Default: runs over whole nodes, else the weakest rail's.
    pub rail: Option<RailName>,
    /// Default: the floor of each pair's class.
    pub min_busbw_gb_per_s: Option<Bandwidth>,
    /// The pair must be direct, and this many times as fast as it is through a relay.
    pub min_direct_ratio: Option<f64>,
    /// Default: the age up to which a figure is fresh.
    pub max_age: Option<Period>,
}

impl Requirement {
    /// The message size that a pair is judged and shown at, unless another is asked for.
    pub const USUAL_SIZE: u64 = 16 << 20;
}

vocabulary! {
    pub enum GateVerdict {
        Pass = "pass",
        /// It would have been refused, but only a warning was asked for.
        Warn = "warn",
        Refuse = "refuse",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GateReport {
    pub verdict: GateVerdict,
    pub nodes: Vec<NodeName>,
    pub collective: Collective,
    /// The pair with the lowest figure. Null if none has one.
    pub weakest: Option<WeakestPair>,
    pub pairs: PairCounts,
    /// Why it is no pass.
    pub reasons: Vec<Reason>,
    /// How many more reasons there are than the 1000 that are listed.
    pub reasons_omitted: usize,
    /// What was inferred, and what could not be checked.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PairCounts {
    pub total: usize,
    /// With a figure of their own that is recent enough.
    pub measured: usize,
    pub inferred: usize,
    /// Stale, failed, or with nothing to infer from.
    pub unknown: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WeakestPair {
    pub src_node: NodeName,
    pub dst_node: NodeName,
    pub busbw_gb_per_s: Bandwidth,
    /// What it was held against.
    pub floor_gb_per_s: Option<Bandwidth>,
    pub size_bytes: u64,
    pub mesh: Mesh,
    pub rail: Option<RailName>,
    /// For an inferred figure, of the measurement that it was taken from.
    pub measured_at: Timestamp,
    pub age_s: u64,
    /// Null for a pair that was measured itself.
    pub inferred_from: Option<String>,
}

vocabulary! {
    /// Later releases add kinds.
    pub enum ReasonKind {
        CriticalFinding = "critical_finding",
        OutOfService = "out_of_service",
        BelowFloor = "below_floor",
        BelowRatio = "below_ratio",
        Relayed = "relayed",
        RunFailed = "run_failed",
        Stale = "stale",
        Unmeasured = "unmeasured",
        /// Groups of hosts that no chain of measured pairs joins.
        Unlinked = "unlinked",
        /// Of a placement: the host is fit, but others are better.
        NotBest = "not_best",
        #[serde(other)]
        Other = "other",
    }
}

impl ReasonKind {
    /// Whether a measurement might remove it.
    pub fn wants_measuring(self) -> bool {
        matches!(self, Self::RunFailed | Self::Stale | Self::Unmeasured | Self::Unlinked)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reason {
    #[schema(value_type = String, example = "below_floor")]
    pub kind: ReasonKind,
    /// One host, or one pair. Where the text speaks of many pairs, one of them.
    pub nodes: Vec<NodeName>,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<FindingId>,
}

impl Reason {
    pub fn new<'a>(
        kind: ReasonKind,
        nodes: impl IntoIterator<Item = &'a NodeName>,
        text: String,
    ) -> Self {
        Self { kind, nodes: nodes.into_iter().cloned().collect(), text, finding: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Placement {
    /// Empty if no set of the size that was asked for passes the gate.
    pub nodes: Vec<NodeName>,
    /// The same, as Slurm's `--nodelist` takes it.
    pub nodelist: String,
    /// Why there is no set.
    pub shortfall: Option<String>,
    /// The gate's report on the set.
    pub gate: Option<GateReport>,
    /// How many leaf groups the set spans, where they are known.
    pub leaf_groups: usize,
    pub excluded: Vec<Exclusion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Exclusion {
    pub node: NodeName,
    #[schema(value_type = String, example = "below_floor")]
    pub kind: ReasonKind,
    pub reason: String,
}
