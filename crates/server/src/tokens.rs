//! Who may do what.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use railsight_api::Secret;
use railsight_model::text;
use ring::digest::{SHA256, digest};

use crate::ServerError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// May do everything.
    Admin,
    /// May report, and probe other agents.
    Agent,
    /// May look.
    Reader,
}

impl Role {
    /// Where in the data folder the server keeps a token that it made.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Admin => "token",
            Self::Agent => "agent-token",
            Self::Reader => "read-token",
        }
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Agent => "agent",
            Self::Reader => "read-only",
        }
    }
}

pub(crate) struct Tokens(BTreeMap<Role, Secret>);

impl Tokens {
    pub(crate) fn load(
        folder: &Path,
        mut tokens: BTreeMap<Role, Secret>,
    ) -> Result<Self, ServerError> {
        for role in [Role::Admin, Role::Agent, Role::Reader] {
            let file = folder.join(role.file_name());
            if !tokens.contains_key(&role) && !file.exists() {
                create(&file)
                    .map_err(|cause| ServerError::DataFolder { folder: folder.into(), cause })?;
            }
            let token = tokens.remove(&role).map_or_else(|| read_token(&file), Ok)?;
            tokens.insert(role, token);
        }
        Ok(Self(tokens))
    }

    pub(crate) fn of(&self, role: Role) -> &Secret {
        &self.0[&role]
    }

    pub(crate) fn allows(&self, offered: &str, needed: Role) -> Result<(), Option<Role>> {
        // Comparing digests tells an attacker with a stopwatch nothing about the token.
        let hash = |token: &str| digest(&SHA256, token.as_bytes());
        let offered = hash(offered);
        let held =
            self.0.iter().filter(|(_, token)| hash(token.expose()).as_ref() == offered.as_ref());
        let roles: Vec<_> = held.map(|(&role, _)| role).collect();
        if roles.contains(&needed) || roles.contains(&Role::Admin) {
            Ok(())
        } else {
            Err(roles.first().copied())
        }
    }
}

pub fn read_token(file: &Path) -> Result<Secret, ServerError> {
    let unusable = |cause| ServerError::TokenFile { file: file.into(), cause };
    let token =
        Secret::new(&text::decode(&fs::read(file).map_err(|error| unusable(error.to_string()))?));
    if token.is_token() { Ok(token) } else { Err(unusable("it holds no token".into())) }
}

/// Written aside and renamed, so that neither a crash nor an early reader sees half of it.
fn create(file: &Path) -> io::Result<()> {
    let aside = file.with_extension("new");
    let mut writer =
        OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&aside)?;
    writeln!(writer, "{}", Secret::random().expose())?;
    writer.sync_all()?;
    fs::rename(aside, file)
}
