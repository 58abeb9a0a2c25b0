//! Backing up and restoring, beside a running server or without one.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use railsight_store::{Backup, Contents, PostgresUrl, Source, StoreError};
use tokio::time::{Instant, sleep};

use crate::folder::Folder;
use crate::{Role, ServerError, read_token, tokens};

/// For a running server to take a restored database.
const PATIENCE: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Where a fleet's data is.
pub enum Database {
    /// The SQLite file of this data folder.
    Folder(PathBuf),
    Postgres(PostgresUrl),
}

impl Database {
    pub async fn back_up(&self, file: &Path) -> Result<Contents, ServerError> {
        let folder = match self {
            Self::Postgres(url) => return Ok(Backup::take(Source::Postgres(url), file).await?),
            Self::Folder(folder) => Folder(folder.clone()),
        };
        folder.refuse_if_of_replica()?;
        if !folder.database().try_exists().map_err(folder.unusable())? {
            return Err(ServerError::NoDatabase(folder.0));
        }
        let mut tokens = railsight_store::Tokens::new();
        for name in Role::ALL.map(Role::file_name) {
            if folder.0.join(name).exists() {
                tokens.insert(name.into(), read_token(&folder.0.join(name))?);
            }
        }
        Ok(Backup::take(Source::Sqlite(&folder.database(), tokens), file).await?)
    }

    /// Only with `replaces` may there be data, or a running server. That goes on from the backup.
    pub async fn restore(&self, file: &Path, replaces: bool) -> Result<Contents, ServerError> {
        let backup = Backup::open(file).await?;
        let restored = match self {
            Self::Postgres(url) => {
                backup.restore_to_postgres(url, replaces).await.map_err(Into::into)
            }
            Self::Folder(folder) => restore(&backup, &Folder(folder.clone()), replaces).await,
        };
        backup.close().await;
        restored
    }
}

async fn restore(
    backup: &Backup,
    folder: &Folder,
    replaces: bool,
) -> Result<Contents, ServerError> {
    folder.refuse_if_of_replica()?;
    let (mut claim, name) = (try_claim(folder)?, folder.database().display().to_string());
    if !replaces && claim.is_none() {
        return Err(StoreError::InUse(name).into());
    } else if !replaces && folder.database().metadata().is_ok_and(|file| file.len() > 0) {
        return Err(StoreError::NotEmpty(name).into());
    }
    let made = backup.tokens().await?;
    let contents = backup.restore_to_file(&folder.restored()).await?;

    let deadline = Instant::now() + PATIENCE;
    while claim.is_none() && folder.restored().exists() {
        if Instant::now() > deadline && fs::remove_file(folder.restored()).is_ok() {
            return Err(ServerError::RestoreNotTaken(folder.0.clone()));
        }
        sleep(LOOK_EVERY).await;
        claim = try_claim(folder)?;
    }
    if claim.is_some() {
        folder.take_restored()?;
        // Tokens that are here already are those that the agents have.
        for name in Role::ALL.map(Role::file_name) {
            if let Some(token) = made.get(name).filter(|_| !folder.0.join(name).exists()) {
                tokens::write(&folder.0.join(name), token).map_err(folder.unusable())?;
                folder.hand_over(name);
            }
        }
    }
    Ok(contents)
}

fn try_claim(folder: &Folder) -> Result<Option<fs::File>, ServerError> {
    match folder.claim() {
        Err(ServerError::DataFolderInUse(_)) => Ok(None),
        claim => claim.map(Some),
    }
}
