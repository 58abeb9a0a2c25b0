//! Backing up and restoring, beside a running server or without one.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use railsight_store::{Backup, Contents, PostgresUrl, Source, StoreError, Tokens};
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
        folder.refuse_if_once_of_replica()?;
        if !folder.database().try_exists().map_err(folder.unusable())? {
            return Err(ServerError::NoDatabase(folder.0));
        }
        let mut tokens = Tokens::new();
        for name in Role::ALL.map(Role::file_name) {
            if folder.0.join(name).exists() {
                tokens.insert(name.into(), read_token(&folder.0.join(name))?);
            }
        }
        Ok(Backup::take(Source::Sqlite(&folder.database(), tokens), file).await?)
    }

    /// Only with `replaces` may there be data, or a running server. That goes on from the backup.
    /// Also returns where the SQLite file that it replaced is kept.
    pub async fn restore(
        &self,
        file: &Path,
        replaces: bool,
    ) -> Result<(Contents, Option<PathBuf>), ServerError> {
        let backup = Backup::open(file).await?;
        let restored = match self {
            Self::Postgres(url) => {
                restore_to_postgres(&backup, url, replaces).await.map(|contents| (contents, None))
            }
            Self::Folder(folder) => restore(&backup, &Folder(folder.clone()), replaces).await,
        };
        backup.close().await;
        restored
    }
}

async fn restore_to_postgres(
    backup: &Backup,
    url: &PostgresUrl,
    replaces: bool,
) -> Result<Contents, ServerError> {
    let made = backup.tokens().await?;
    let contents = backup.restore_to_postgres(url, replaces).await?;
    match Backup::tokens_at(url).await {
        Ok(kept) => {
            let cure = "stop the replicas, restore into a new database, and start them on that";
            warn_of_other_tokens(&made, &kept, cure);
        }
        Err(error) => tracing::warn!("cannot tell whether the backup's tokens count: {error}"),
    }
    Ok(contents)
}

fn warn_of_other_tokens(made: &Tokens, kept: &Tokens, cure: &str) {
    let differs = |name: &&str| made.get(*name).zip(kept.get(*name)).is_some_and(|(a, b)| a != b);
    let names = Vec::from_iter(Role::ALL.map(Role::file_name).into_iter().filter(differs));
    if !names.is_empty() {
        tracing::warn!(
            "the tokens that were here are kept, and differ from the backup's ({}). Agents and people who have the backup's are locked out. Give them these, or {cure}",
            names.join(", ")
        );
    }
}

/// Withdraws a restored database that nobody has taken, or the next start would.
struct Offer(PathBuf);

impl Drop for Offer {
    fn drop(&mut self) {
        let _gone_if_taken = fs::remove_file(&self.0);
    }
}

async fn restore(
    backup: &Backup,
    folder: &Folder,
    replaces: bool,
) -> Result<(Contents, Option<PathBuf>), ServerError> {
    folder.refuse_if_of_replica()?;
    let (mut claim, name) = (try_claim(folder)?, folder.database().display().to_string());
    if !replaces && claim.is_none() {
        return Err(StoreError::InUse(name).into());
    } else if !replaces && folder.database().metadata().is_ok_and(|file| file.len() > 0) {
        return Err(StoreError::NotEmpty(name).into());
    }
    let made = backup.tokens().await?;
    let replaced_before = folder.replaced();
    let contents = backup.restore_to_file(&folder.restored()).await?;
    let _offer = Offer(folder.restored());

    let deadline = Instant::now() + PATIENCE;
    while claim.is_none() && folder.has_restored() {
        if Instant::now() > deadline {
            if fs::remove_file(folder.restored()).is_ok() {
                return Err(ServerError::RestoreNotTaken(folder.0.clone()));
            }
            // The server has begun to take it, and it or the next will finish.
            break;
        }
        sleep(LOOK_EVERY).await;
        claim = try_claim(folder)?;
    }
    if let Some(lock) = &claim {
        folder.take_restored()?;
        // The folder's SQLite file counts again.
        lock.set_len(0).map_err(folder.unusable())?;
        // Tokens that are here already are those that the agents have.
        for name in Role::ALL.map(Role::file_name) {
            if let Some(token) = made.get(name).filter(|_| !folder.0.join(name).exists()) {
                tokens::write(&folder.0.join(name), token).map_err(folder.unusable())?;
                folder.hand_over(name);
            }
        }
    }
    let read = |name: &str| Some((name.to_owned(), read_token(&folder.0.join(name)).ok()?));
    let kept = Tokens::from_iter(Role::ALL.map(Role::file_name).into_iter().filter_map(read));
    warn_of_other_tokens(&made, &kept, "stop the server, delete those files, and restore again");
    Ok((contents, folder.replaced().into_iter().find(|file| !replaced_before.contains(file))))
}

fn try_claim(folder: &Folder) -> Result<Option<fs::File>, ServerError> {
    match folder.hold() {
        Err(ServerError::DataFolderInUse(_)) => Ok(None),
        claim => claim.map(Some),
    }
}
