//! What operators tell the server.

use railsight_model::{Period, vocabulary};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

vocabulary! {
    #[derive(Default)]
    pub enum HostMode {
        #[default]
        Active = "active",
        /// Out of the plan and free of findings for a while.
        Maintenance = "maintenance",
        /// Out of the plan and free of findings for good.
        Retired = "retired",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ModeRequest {
    pub mode: HostMode,
    /// Ends maintenance by itself after this long.
    pub duration: Option<Period>,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SilenceRequest {
    pub duration: Period,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AcknowledgeRequest {
    /// Who is on it, or which ticket. At most 1,000 bytes.
    pub note: Option<String>,
}
