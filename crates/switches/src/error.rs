//! What goes wrong, in words that are safe to print and hold no secret.

use std::fmt::Display;

use railsight_model::text::printable;

/// Why a switch cannot be asked, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}: {remedy}")]
pub struct SwitchError {
    cause: String,
    remedy: String,
    pub(crate) recovery: Recovery,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recovery {
    Reconnect,
    /// Switches lock an account after a few failed logins.
    ReconnectRarely,
    /// The connection stands, and may yet deliver.
    Wait,
}

impl SwitchError {
    pub(crate) fn new(cause: impl Display, remedy: impl Display) -> Self {
        let (cause, remedy) = (bounded(&cause.to_string()), bounded(&remedy.to_string()));
        Self { cause, remedy, recovery: Recovery::Reconnect }
    }

    pub(crate) fn then(self, recovery: Recovery) -> Self {
        Self { recovery, ..self }
    }

    pub(crate) fn wrong_password(address: impl Display) -> Self {
        Self::new(format!("{address} refuses the login"), "check the username and password")
            .then(Recovery::ReconnectRarely)
    }

    pub(crate) fn cause(&self) -> &str {
        &self.cause
    }

    pub(crate) fn remedy(&self) -> &str {
        &self.remedy
    }
}

/// A mistake in a vendor file, or a failure to read one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct VendorError(String);

impl VendorError {
    pub(crate) fn new(file: impl Display, line: Option<usize>, cause: impl Display) -> Self {
        let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
        Self(printable(&format!("vendor file {file}{line}: {cause}")).into())
    }
}

/// A switch chooses the length of its own messages.
pub(crate) fn bounded(text: &str) -> String {
    printable(&text[..text.floor_char_boundary(500)]).into()
}
