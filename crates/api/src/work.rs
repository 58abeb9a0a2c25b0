//! How an agent takes part in a bandwidth pass.
//!
//! A sync names the pass. From then on the agent keeps one request open that says where it stands,
//! and the server answers as soon as it has an order that this does not already fulfil, or after
//! [`LONGEST_WAIT`] with the same order again.
//!
//! ```text
//! idle ── prepare ──> preparing ──> ready ── run ──> running ──> done ── wait ──> idle
//! ```
//!
//! An order that does not name the agent's job calls that job off, at any stage.

use std::time::Duration;

use railsight_model::{Job, JobId, JobResult, NodeName, PassId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// For an agent to reserve its host and start its runner.
pub const PREPARATION_TIME: Duration = Duration::from_secs(90);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WorkRequest {
    pub node: NodeName,
    pub pass: PassId,
    /// None while idle.
    #[serde(default)]
    pub progress: Option<Progress>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    pub job: JobId,
    pub stage: Stage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Preparing,
    Ready {
        /// From the lead of an NCCL job: the communicator's id, in hexadecimal.
        communicator: Option<String>,
    },
    Running,
    /// May follow `preparing` at once. Repeating it is harmless.
    Done(JobResult),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum Order {
    /// Nothing to do now, but the pass goes on.
    Wait,
    Prepare {
        job: Box<Job>,
    },
    /// Both ends are ready.
    Run {
        job: JobId,
        communicator: Option<String>,
    },
    /// The pass is over for this host: end the runner and release the reservation.
    #[serde(other)]
    Leave,
}
