//! Passwords and communities, which are read when they are needed and never shown.

use std::fmt;
use std::io;
use std::path::PathBuf;

use railsight_model::{ByteSize, text};

use crate::SwitchError;
use crate::limited::read_limited;

const MAX_SECRET: ByteSize = ByteSize(4096);

#[derive(Clone)]
pub(crate) struct Secret(String);

impl Secret {
    pub(crate) fn expose(&self) -> &str {
        &self.0
    }

    /// A switch may quote a request in its complaint about it, with the header that holds the login.
    pub(crate) fn hide_in(&self, text: &str) -> String {
        text.split("Basic ").next().unwrap_or_default().replace(&self.0, "…")
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

/// Where a secret is kept. `key` is the start of the two settings that can say so.
#[derive(Clone, Debug)]
pub(crate) enum SecretSource {
    File { key: &'static str, file: PathBuf },
    Variable { key: &'static str, name: String },
}

impl SecretSource {
    pub(crate) fn new(
        key: &'static str,
        file: Option<PathBuf>,
        variable: Option<String>,
    ) -> Result<Option<Self>, SwitchError> {
        match (file, variable) {
            (Some(_), Some(_)) => {
                Err(SwitchError::new(format!("both {key}_file and {key}_env are set"), "keep one"))
            }
            (Some(file), None) => Ok(Some(Self::File { key, file })),
            (None, name) => Ok(name.map(|name| Self::Variable { key, name })),
        }
    }

    pub(crate) fn read(&self) -> Result<Secret, SwitchError> {
        let (found, place, remedy) = match self {
            Self::File { key, file } => (
                read_limited(file, MAX_SECRET).map(|bytes| text::decode(&bytes)),
                format!("{key}_file {}", file.display()),
                "put the secret alone in it, on one line",
            ),
            // The name is left out, since people put the secret itself there by mistake.
            Self::Variable { key, name } => (
                std::env::var(name).map_err(|_| io::Error::other("it is not set")),
                format!("the variable that {key}_env names"),
                "export the secret under that name where railsight starts",
            ),
        };
        let unusable = |why: &dyn fmt::Display| {
            SwitchError::new(format!("cannot use {place} ({why})"), remedy)
        };
        match found.map_err(|error| unusable(&error))?.trim_matches(['\n', '\r']) {
            "" => Err(unusable(&"it is empty")),
            secret if secret.contains(char::is_control) => Err(unusable(&"it is not one line")),
            secret => Ok(Secret(secret.into())),
        }
    }
}
