//! How figures age, and where slow begins.

use jiff::Timestamp;
use railsight_model::{Bandwidth, ByteSize, Collective, Freshness, Mesh, Period, Tag};
use serde::Deserialize;

use super::{Class, Question};

const DAY: u64 = 86_400;

#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    pub fresh_for: Period,
    /// Past this age a pair counts as never measured.
    pub stale_until: Period,
    /// A class's floor is this share of what it usually reaches.
    pub floor_ratio: f64,
    /// The first that fits a class wins over its calibrated floor.
    pub floors: Vec<FloorOverride>,
    /// A figure has regressed when it stays below this share of what it was.
    pub regression_ratio: f64,
    /// The pipeline is stale after this long without a success.
    pub pipeline_stale_after: Period,
    /// From this share of runs failing, skips left out, the pipeline is failing.
    pub failure_ratio: f64,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            fresh_for: Period::from_secs(DAY),
            stale_until: Period::from_secs(7 * DAY),
            floor_ratio: 0.8,
            floors: Vec::new(),
            regression_ratio: 0.8,
            pipeline_stale_after: Period::from_secs(DAY * 3 / 2),
            failure_ratio: 0.2,
        }
    }
}

impl Rules {
    pub fn freshness(&self, at: Timestamp, now: Timestamp) -> Freshness {
        if now < at + self.fresh_for.0 {
            Freshness::Fresh
        } else if now <= at + self.stale_until.0 {
            Freshness::Stale
        } else {
            Freshness::Uncharacterized
        }
    }
}

/// A floor for the classes that agree with every key that is given.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FloorOverride {
    #[serde(deserialize_with = "railsight_model::text::deserialize")]
    pub min_busbw: Bandwidth,
    /// Of both ends.
    pub gpu_model: Option<Tag>,
    /// Of the two ends, in either order.
    pub regions: Option<[Tag; 2]>,
    pub mesh: Option<Mesh>,
    pub ranks: Option<u32>,
    /// A floor for NCCL must not be held against TCP, so this has a default and no wildcard.
    #[serde(default)]
    pub collective: Collective,
    /// None: for large messages, and for whatever size stands in for them.
    pub size: Option<ByteSize>,
    /// Whether it is for runs on one rail, or over whole nodes.
    pub per_rail: Option<bool>,
}

impl FloorOverride {
    pub(super) fn fits(&self, class: &Class, question: &Question) -> bool {
        let is_large = question.size_bytes.is_none() || class.size_bytes >= Question::USUAL_SIZE;
        let [a, b] = &class.sites;
        let regions = [a.region.as_ref(), b.region.as_ref()];
        self.collective == class.collective
            && self.size.map_or(is_large, |size| size.0 == class.size_bytes)
            && self.mesh.is_none_or(|mesh| mesh == class.mesh)
            && self.ranks.is_none_or(|ranks| Some(ranks) == class.ranks)
            && self.per_rail.is_none_or(|per_rail| per_rail == class.per_rail)
            && self.gpu_model.as_ref().is_none_or(|model| {
                [a, b].iter().all(|site| site.gpu_model.as_ref() == Some(model))
            })
            && self
                .regions
                .as_ref()
                .is_none_or(|[x, y]| regions == [Some(x), Some(y)] || regions == [Some(y), Some(x)])
    }
}
