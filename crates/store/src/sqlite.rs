//! Opening a SQLite file. It is looked at before anything is written to it.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, SqlitePool};

use crate::sql::{Transaction, sql};
use crate::{Change, StoreError, schema, tables, write};

/// In a larger file, checking every page would hold up the start. Backups check them all.
const CHECKED_WHOLE_BYTES: u64 = 256 << 20;
const BULKY_TABLES: [&str; 3] = ["reports", "latency", "bandwidth_log"];

pub(crate) async fn open(file: &Path) -> Result<SqlitePool, StoreError> {
    // It holds the probe key. SQLite gives its journal the same mode.
    let size = File::options().append(true).create(true).mode(0o600).open(file)?.metadata()?.len();
    if size > 0 {
        inspect(file, size <= CHECKED_WHOLE_BYTES).await?;
    }
    let options = SqliteConnectOptions::new()
        .filename(file)
        .journal_mode(SqliteJournalMode::Wal)
        // A log that grew behind a long query shrinks back to this.
        .pragma("journal_size_limit", (16 << 20).to_string())
        // Agents drop what we acknowledge, so a commit must survive a power cut too.
        .synchronous(SqliteSynchronous::Full);
    let pool = SqlitePoolOptions::new().max_connections(4).test_before_acquire(false);
    let pool = pool.connect_with(options).await?;
    let mut transaction = Transaction::Sqlite(pool.begin().await?);
    schema::migrate(&mut transaction, schema::LATEST).await?;
    transaction.commit().await?;
    Ok(pool)
}

async fn inspect(file: &Path, is_thorough: bool) -> Result<(), StoreError> {
    let mut log = file.as_os_str().to_owned();
    log.push("-wal");
    // Or else even a reader would make a log and its index.
    let mut reader = read_only(file).immutable(!Path::new(&log).exists()).connect().await?;
    let checked = async {
        let mut transaction = Transaction::Sqlite(reader.begin().await?);
        if check(&mut transaction, is_thorough).await? == 0
            && transaction.finds_any(sql("SELECT 1 FROM sqlite_schema LIMIT 1")).await?
        {
            let cause = "it holds another program's tables, and is left as it is";
            return Err(StoreError::from(std::io::Error::other(cause)));
        }
        Ok(())
    };
    let checked = checked.await;
    reader.close().await?;
    checked
}

pub(crate) fn read_only(file: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new().filename(file).read_only(true)
}

/// Refuses a newer schema and damaged pages. Returns the schema's version.
pub(crate) async fn check(
    transaction: &mut Transaction<'_>,
    is_thorough: bool,
) -> Result<i64, StoreError> {
    const FIRST_FAULT: &str = "1";
    let version = schema::version(transaction).await?;
    let mut scopes = vec![FIRST_FAULT];
    if !is_thorough {
        scopes = tables::as_of(version).iter().map(|table| table.name).collect();
        scopes.retain(|table| !BULKY_TABLES.contains(table));
    }
    for scope in scopes {
        let check = sql(AssertSqlSafe(format!("PRAGMA quick_check({scope})")));
        let verdict = transaction.rows::<(String,)>(check).await?.into_iter().next();
        if let Some((fault,)) = verdict.filter(|(verdict,)| verdict != "ok") {
            return Err(StoreError::Damaged(fault.lines().last().unwrap_or_default().into()));
        }
    }
    Ok(version)
}

pub(crate) async fn commit(pool: &SqlitePool, changes: &[Change]) -> Result<(), StoreError> {
    let mut connection = pool.acquire().await?;
    let committed = write::all(Transaction::Sqlite(connection.begin().await?), changes).await;
    // On a full disk SQLite rolls back by itself. sqlx would go on counting that transaction, and
    // make savepoints of all later ones.
    if committed.is_err() {
        connection.close_on_drop();
    }
    committed
}
