//! The server's database: a SQLite file, or PostgreSQL for several servers.
//!
//! All that the server must not forget is a [`Change`]. It commits changes here before it acts on
//! them, and at start-up gets back the changes that rebuild its state.

mod backup;
mod error;
mod events;
mod findings;
mod history;
mod notices;
mod packing;
mod postgres;
mod read;
mod records;
mod reports;
mod schema;
mod sql;
mod sqlite;
mod tables;
mod write;

use std::path::Path;

use sqlx::SqlitePool;

pub use backup::{Backup, Contents, Source, Tokens};
pub use error::StoreError;
pub use history::LatencyChange;
pub use notices::{Notice, NoticeChange, NoticeEvent, ReceiverRecord};
pub use postgres::{Election, Leader, PostgresUrl, Standing};
pub use records::{Change, Cost, Cursor, HostRecord, LogEntry, Service, Spending};

use crate::postgres::Tenure;
use crate::sql::{Row, Sql};

/// On PostgreSQL, it comes from winning an [`Election`].
#[derive(Clone)]
pub struct Store(Backend);

#[derive(Clone)]
enum Backend {
    Sqlite(SqlitePool),
    Postgres(Tenure),
}

impl Store {
    /// Creates the file if need be, and brings its schema up to date.
    pub async fn open(file: &Path) -> Result<Self, StoreError> {
        let pool = sqlite::open(file).await.map_err(|error| error.opening(file))?;
        Ok(Self(Backend::Sqlite(pool)))
    }

    /// False once another server may have the database, even if nothing has said so yet.
    pub fn is_ours(&self) -> bool {
        match &self.0 {
            Backend::Sqlite(_) => true,
            Backend::Postgres(tenure) => tenure.is_certain(),
        }
    }

    /// Waits until the lock is lost, and says why. From then on every call fails.
    pub async fn lost(&self) -> String {
        match &self.0 {
            Backend::Sqlite(_) => std::future::pending().await,
            Backend::Postgres(tenure) => tenure.ended().await,
        }
    }

    /// Tells the other replicas where to send requests.
    pub async fn announce(&self, leader: &Leader) -> Result<(), StoreError> {
        self.execute(postgres::announcement(leader)?).await.map(drop)
    }

    /// Folds SQLite's write-ahead log into the file, or gives up PostgreSQL's lock.
    pub async fn close(&self) {
        match &self.0 {
            Backend::Sqlite(pool) => pool.close().await,
            Backend::Postgres(tenure) => tenure.resign().await,
        }
    }

    async fn rows<T: Row>(&self, query: Sql) -> Result<Vec<T>, StoreError> {
        match &self.0 {
            Backend::Sqlite(pool) => sql::decode(query.for_sqlite().fetch_all(pool).await?),
            Backend::Postgres(tenure) => sql::decode(tenure.read(query).await?),
        }
    }

    /// One statement by itself. Returns how many rows it changed.
    async fn execute(&self, statement: Sql) -> Result<u64, StoreError> {
        match &self.0 {
            Backend::Sqlite(pool) => {
                Ok(statement.for_sqlite().execute(pool).await?.rows_affected())
            }
            Backend::Postgres(tenure) => tenure.execute(statement).await,
        }
    }
}

#[cfg(test)]
mod tests;
