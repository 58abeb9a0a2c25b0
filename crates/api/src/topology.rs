//! The GPU network as a tree, for schedulers.

use railsight_model::NodeName;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A tree: every domain but the last is the child of one in the next tier. It has the hosts in
/// maintenance, but not those that are retired or whose leaves are not known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Topology {
    /// By tier, then by name.
    pub domains: Vec<Domain>,
}

/// Hosts that reach each other without going above one tier of switches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Domain {
    /// Fit for a Kubernetes label. In tier 0 it is the leaf group's.
    pub name: String,
    /// 0 is a leaf group, 1 is what shares spines, and so on.
    pub tier: u8,
    /// Those of this tier. A root that has none holds parts that no known cable joins.
    pub switches: Vec<String>,
    /// Only in tier 0.
    pub nodes: Vec<NodeName>,
    /// Names in the tier below.
    pub children: Vec<String>,
}
