//! Why a probe, a trace or a stream has failed.

use railsight_model::Failure;

/// A failure, and the particulars that do not belong in a metric label.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, thiserror::Error)]
#[error("{failure}: {detail}")]
pub(crate) struct Fault {
    pub failure: Failure,
    pub detail: String,
}

impl Fault {
    pub(crate) fn new(failure: Failure, detail: impl ToString) -> Self {
        Self { failure, detail: detail.to_string() }
    }

    /// For a fault that the other end reported.
    pub(crate) fn at_the_peer(self) -> Self {
        Self { detail: format!("at the peer, {}", self.detail), ..self }
    }
}

/// Does `work` on another thread than the one that answers peers.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Fault::new(Failure::Other, error))?
}
