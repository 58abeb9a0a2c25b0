//! The questions behind `explain` and `retest`.

use railsight_model::Period;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ExplainRequest {
    /// Names or Slurm host lists.
    pub nodes: Vec<String>,
    /// How far back to look. Default: `1h`.
    #[serde(default)]
    pub since: Option<Period>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetestRequest {
    /// When to give up. Default: `10m`. At most `1d`.
    pub timeout: Option<Period>,
}
