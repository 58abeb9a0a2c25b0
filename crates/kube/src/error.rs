use railsight_api::ClientError;
use railsight_model::{Problem, text};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot find a Kubernetes cluster: {0}. Set KUBECONFIG, or run in a Pod with a ServiceAccount"
    )]
    NoCluster(String),
    #[error("cannot {action}: {message}")]
    Refused { action: String, code: u16, message: String },
    /// It may have been done all the same.
    #[error("cannot {action}: no answer from Kubernetes: {cause}")]
    Unanswered { action: String, cause: String },
    #[error(transparent)]
    Server(#[from] ClientError),
    #[error(transparent)]
    Problem(#[from] Problem),
}

impl Error {
    pub(crate) fn of(action: &str, error: &kube::Error) -> Self {
        let action = action.into();
        match error {
            // An admission webhook that is down gives a 500, before anything is stored.
            kube::Error::Api(status) if status.code < 500 || status.message.contains("webhook") => {
                Self::Refused {
                    action,
                    code: status.code,
                    message: text::printable(&status.message).into(),
                }
            }
            other => Self::Unanswered { action, cause: text::root_cause(other) },
        }
    }

    /// The object came, went or changed since we looked. The next round will see that.
    pub(crate) fn is_overtaken(&self) -> bool {
        matches!(self, Self::Refused { code: 404 | 409, .. })
    }
}

/// Lets a round go on past a write that failed for a reason of that one object.
pub(crate) fn carry_on<T>(written: Result<T, Error>) -> Result<(), Error> {
    match written {
        Err(error) if error.is_overtaken() => tracing::debug!("{error}"),
        Err(error @ Error::Refused { code: 400 | 422, .. }) => tracing::warn!("{error}"),
        other => drop(other?),
    }
    Ok(())
}

/// Logs a failure once, however many rounds it lasts.
#[derive(Default)]
pub(crate) struct Complaint(Option<String>);

impl Complaint {
    pub(crate) fn note<T>(&mut self, outcome: Result<T, Error>) -> Option<T> {
        let failure = outcome.as_ref().err().map(Error::to_string);
        if let Some(new) = failure.as_ref().filter(|_| failure != self.0) {
            tracing::warn!("{new}");
        }
        self.0 = failure;
        outcome.ok()
    }
}
