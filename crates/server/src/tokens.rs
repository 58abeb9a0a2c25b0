//! Who may do what.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use railsight_api::Secret;
use railsight_model::text;
use railsight_store::Election;
use ring::digest::{SHA256, digest};

use crate::ServerError;
use crate::folder::Folder;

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
    pub(crate) const ALL: [Self; 3] = [Self::Admin, Self::Agent, Self::Reader];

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
        folder: &Folder,
        mut tokens: BTreeMap<Role, Secret>,
    ) -> Result<Self, ServerError> {
        for role in Role::ALL {
            let file = folder.0.join(role.file_name());
            if !tokens.contains_key(&role) && !file.exists() {
                write(&file, &Secret::random()).map_err(folder.unusable())?;
            }
            let token = tokens.remove(&role).map_or_else(|| read_token(&file), Ok)?;
            tokens.insert(role, token);
        }
        Ok(Self(tokens))
    }

    /// For each role without a token, the first replica's goes by the database to all data folders.
    pub(crate) async fn agree(
        folder: &Folder,
        mut tokens: BTreeMap<Role, Secret>,
        election: &mut Election,
    ) -> Result<Self, ServerError> {
        for role in Role::ALL {
            let Entry::Vacant(place) = tokens.entry(role) else { continue };
            let file = folder.0.join(role.file_name());
            let own = file.exists().then(|| read_token(&file)).transpose()?;
            let proposal = own.clone().unwrap_or_else(Secret::random);
            let agreed = place.insert(election.agree_on(role.file_name(), &proposal).await?);
            if own.as_ref() == Some(agreed) {
                continue;
            } else if own.is_some() {
                let former = file.with_extension("old");
                fs::rename(&file, &former).map_err(folder.unusable())?;
                tracing::warn!(
                    "the replicas have another {} token than this folder had, which is now in {}",
                    role.title(),
                    former.display()
                );
            }
            write(&file, agreed).map_err(folder.unusable())?;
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
pub(crate) fn write(file: &Path, token: &Secret) -> io::Result<()> {
    let aside = file.with_extension("new");
    let _only_there_after_a_crash = fs::remove_file(&aside);
    let mut writer = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&aside)?;
    writeln!(writer, "{}", token.expose())?;
    writer.sync_all()?;
    fs::rename(aside, file)
}
