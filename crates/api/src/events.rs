//! Events that a subnet manager adds to the timeline.

use railsight_model::{EventKind, NodeName};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EventBatch {
    /// The manager's host, which needs no agent.
    pub node: NodeName,
    /// Up to 500.
    pub events: Vec<ReportedEvent>,
}

impl EventBatch {
    pub const MAX_EVENTS: usize = 500;
    pub const MAX_SUMMARY_BYTES: usize = 1000;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ReportedEvent {
    /// How long ago it happened, so that no wall clocks need agree.
    #[serde(default)]
    pub age_ms: u32,
    /// `sm_role`, `subnet_up`, `routing`, `link_lost`, `link_returned`, `repartitioned` or `sm_problem`.
    #[schema(value_type = String, example = "subnet_up")]
    pub kind: EventKind,
    /// 1 to 1,000 bytes.
    pub summary: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EventReceipt {
    pub stored: usize,
}
