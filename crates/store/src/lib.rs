//! The server's database.
//!
//! All that the server must not forget is a [`Change`]. It commits changes here before it acts on
//! them, and at start-up gets back the changes that rebuild its state.

mod history;
mod notices;
mod packing;
mod read;
mod records;
mod reports;
mod schema;
mod write;

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

pub use history::LatencyChange;
pub use notices::{Notice, NoticeChange, NoticeEvent, ReceiverRecord};
pub use records::{Change, Cost, Cursor, HostRecord, LogEntry, Service, Spending};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot open the database {}: {cause}. Check the file and its folder, or move the file away to start afresh", .file.display())]
    Open { file: PathBuf, cause: String },
    #[error(
        "the database has schema {found}, and this release knows only up to {known}. Run the release that wrote it, or a later one"
    )]
    Newer { found: i64, known: i64 },
    #[error("the database failed: {0}")]
    Sql(sqlx::Error),
    #[error("the database holds a damaged record: {0}")]
    Record(String),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error)
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Record(error.to_string())
    }
}

#[derive(Clone)]
pub struct Store {
    pool: SqlitePool,
}

impl Store {
    /// Creates the file if need be, and brings its schema up to date.
    pub async fn open(file: &Path) -> Result<Self, StoreError> {
        let unusable = |cause| StoreError::Open { file: file.into(), cause };
        // It holds the probe key. SQLite gives its journal the same mode.
        File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(file)
            .map_err(|error| unusable(error.to_string()))?;
        let options = SqliteConnectOptions::new()
            .filename(file)
            .journal_mode(SqliteJournalMode::Wal)
            // A log that grew behind a long query shrinks back to this.
            .pragma("journal_size_limit", (16 << 20).to_string())
            // Agents drop what we acknowledge, so a commit must survive a power cut too.
            .synchronous(SqliteSynchronous::Full);
        let pool = SqlitePoolOptions::new().max_connections(4).test_before_acquire(false);
        let open = async {
            let pool = pool.connect_with(options).await?;
            schema::migrate(&pool).await.map(|()| Self { pool })
        };
        open.await.map_err(|error| match error {
            StoreError::Sql(error) => unusable(error.to_string()),
            other => other,
        })
    }

    /// Waits for queries under way, and folds the write-ahead log into the file.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}

#[cfg(test)]
mod tests;
