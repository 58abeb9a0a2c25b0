//! What the agent and its child say to each other, as one line of JSON each.

use std::path::PathBuf;

use railsight_nccl::{Progress, Sweep};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request {
    /// The first, and not answered unless it fails.
    Open { library: Option<PathBuf>, gpus: usize },
    /// Answered by `ready`, once the last communicator is gone.
    Prepare { lead: bool },
    /// Answered by `progress`, up to `finished`.
    Run { communicator: String, sweep: Sweep },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reply {
    Ready {
        communicator: Option<String>,
    },
    Progress(Progress),
    /// The child's last word.
    Failed(String),
}
