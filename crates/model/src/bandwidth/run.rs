//! What was measured between two hosts.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Bandwidth, Collective, Inventory, Micros, NodeName, RailName, Tag, vocabulary};

vocabulary! {
    /// How an overlay network joins two hosts. Without an overlay they are `direct`.
    #[derive(Default)]
    pub enum Mesh {
        #[default]
        Direct = "direct",
        HubRelay = "hub-relay",
    }
}

vocabulary! {
    #[derive(Default)]
    pub enum Outcome {
        #[default]
        Success = "success",
        Timeout = "timeout",
        Error = "error",
        /// Not run, or given up, because the hosts had other work. This is no failure.
        Skipped = "skipped",
    }
}

impl Outcome {
    /// How `runs` ended, to follow their number: `, 7 success, 1 skipped`.
    pub fn tally(runs: &[Run]) -> String {
        let ended = |&outcome: &Self| {
            let ended = runs.iter().filter(|run| run.outcome == outcome).count();
            (ended > 0).then(|| format!(", {ended} {outcome}"))
        };
        Self::ALL.iter().filter_map(ended).collect()
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Timeout | Self::Error)
    }
}

vocabulary! {
    /// How far a figure's age lets it be trusted.
    pub enum Freshness {
        Fresh = "fresh",
        Stale = "stale",
        Uncharacterized = "uncharacterized",
    }
}

/// Where a host stands and what GPUs it has: all that makes its bandwidth comparable to another's.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(default)]
pub struct Site {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<Tag>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<Tag>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_model: Option<Tag>,
}

impl Site {
    /// From the agent's labels of these names. Without the label, the GPU model is NVML's.
    pub fn of(inventory: &Inventory) -> Self {
        let label = |key| inventory.labels.get(key).filter(|value| !value.is_empty());
        let model = label("gpu_model").or(inventory.gpus.first().map(|gpu| &gpu.model));
        let [provider, region, gpu_model] = [label("provider"), label("region"), model]
            .map(|text| text.map(|text| Tag::lossy(text)));
        Self { provider, region, gpu_model }
    }

    /// With what it leaves unsaid taken from `other`.
    pub fn or(self, other: &Self) -> Self {
        Self {
            provider: self.provider.or_else(|| other.provider.clone()),
            region: self.region.or_else(|| other.region.clone()),
            gpu_model: self.gpu_model.or_else(|| other.gpu_model.clone()),
        }
    }

    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    pub fn is_beside(&self, other: &Self) -> bool {
        self.provider == other.provider && self.region == other.region
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = [&self.gpu_model, &self.provider, &self.region].into_iter().flatten();
        let words: Vec<_> = known.map(Tag::as_str).collect();
        f.pad(&if words.is_empty() { "unlabelled".into() } else { words.join(" ") })
    }
}

/// Runs that differ in any of these are unlike, and never replace each other.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct RunKind {
    pub collective: Collective,
    pub mesh: Mesh,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranks: Option<u32>,
    /// Absent for a run over whole nodes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rail: Option<RailName>,
    /// What carried the data. For NCCL, its network's name in lower case, such as `ib` or `socket`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transport: Option<Tag>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<Tag>,
}

/// The figures for one message size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Point {
    pub size_bytes: u64,
    /// For a stream, simply its rate.
    pub busbw_gb_per_s: Bandwidth,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub algbw_gb_per_s: Option<Bandwidth>,
    /// The time that one operation takes. For a stream, from one message to the next.
    pub latency_us: Micros,
}

/// One test between two hosts, over one size or many.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Run {
    pub src_node: NodeName,
    pub dst_node: NodeName,
    #[serde(default, skip_serializing_if = "Site::is_unknown")]
    pub src_site: Site,
    #[serde(default, skip_serializing_if = "Site::is_unknown")]
    pub dst_site: Site,
    pub kind: RunKind,
    pub at: Timestamp,
    pub outcome: Outcome,
    /// Why it did not succeed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// Smallest size first. A run that failed keeps the sizes that it finished.
    pub points: Vec<Point>,
}
