//! Our own NCCL runner.
//!
//! ```text
//! Worker ── requests on stdin ──> `railsight nccl-worker` ──> NCCL
//!        <── replies on stdout ──
//!        <── NCCL's log on stderr ──
//! ```
//!
//! The child lives from job to job, because CUDA and NCCL are slow to start. Killing it is the one
//! sure way to end a collective and to give back GPU memory.

mod child;
mod environment;
mod messages;
mod placement;
mod process;
mod worker;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use child::nccl_worker;
pub(crate) use environment::environment;
pub(crate) use worker::Worker;

#[derive(Clone, Debug, Default)]
pub struct NcclSettings {
    /// None: `libnccl.so.2`, wherever the dynamic loader finds it.
    pub library: Option<PathBuf>,
    /// Wins over the agent's own environment.
    pub env: BTreeMap<String, String>,
}
