//! Bandwidth figures that were measured elsewhere.

use jiff::Timestamp;
use railsight_model::{Bandwidth, Collective, Mesh, Micros, NodeName, Outcome, RailName, Tag};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// One size of one run. Samples that follow each other with rising sizes, and agree in all else,
/// are one run; a last one that is no success says how that run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    pub src_node: NodeName,
    pub dst_node: NodeName,
    pub collective: Collective,
    /// Required for a success, as are `busbw_gb_per_s` and `latency_us`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub busbw_gb_per_s: Option<Bandwidth>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latency_us: Option<Micros>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub algbw_gb_per_s: Option<Bandwidth>,
    /// Default: what the hosts' agents see, else `direct`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mesh: Option<Mesh>,
    /// Default: `success`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// Why it is no success.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// Default: now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<Timestamp>,
    /// At least 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranks: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rail: Option<RailName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transport: Option<Tag>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<Tag>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub src_provider: Option<Tag>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub src_region: Option<Tag>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub src_gpu_model: Option<Tag>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dst_provider: Option<Tag>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dst_region: Option<Tag>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dst_gpu_model: Option<Tag>,
}

impl Sample {
    /// With every optional key absent.
    pub fn new(src_node: NodeName, dst_node: NodeName, collective: Collective) -> Self {
        Self {
            src_node,
            dst_node,
            collective,
            size_bytes: None,
            busbw_gb_per_s: None,
            latency_us: None,
            algbw_gb_per_s: None,
            mesh: None,
            outcome: None,
            detail: None,
            timestamp: None,
            ranks: None,
            rail: None,
            transport: None,
            tool: None,
            src_provider: None,
            src_region: None,
            src_gpu_model: None,
            dst_provider: None,
            dst_region: None,
            dst_gpu_model: None,
        }
    }
}

/// What became of the samples of one request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    pub stored: usize,
    /// The server had them already.
    pub repeated: usize,
    /// From before the retention window, or from before a host was replaced.
    pub expired: usize,
}
