//! PostgreSQL, which several servers share.
//!
//! The leader is whoever's session holds an advisory lock, and it writes through that same session.
//! So a server that has lost the lock has lost the means to commit, and needs no clock to know it.
//! PostgreSQL ends a session that falls silent, which frees the lock of a frozen or vanished leader.

mod batch;
mod election;
mod tenure;
mod url;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, PgConnection};
use tokio::time::timeout;

pub(crate) use self::batch::{is_batched, write_batched};
pub use self::election::{Election, Standing};
pub(crate) use self::tenure::Tenure;
pub use self::url::PostgresUrl;
use crate::StoreError;
use crate::sql::{Sql, decode, sql};

/// After this, PostgreSQL ends a session that holds the lock or may come to.
const SILENCE_LIMIT: Duration = Duration::from_secs(6);
/// For connecting, and for short queries.
const PATIENCE: Duration = Duration::from_secs(5);
/// The first to have `idle_session_timeout`.
const OLDEST_VERSION: i64 = 14;

/// The first half of our advisory locks' keys: "rail".
const LOCKS: i64 = 0x7261_696c;
const LEADERS_LOCK: i64 = 1;
const MIGRATIONS_LOCK: i64 = 2;

/// How the other replicas reach the leader.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leader {
    pub url: String,
    /// The SHA-256 of its TLS certificate, in hex.
    pub certificate: Option<String>,
}

pub(crate) fn announcement(leader: &Leader) -> Result<Sql, StoreError> {
    let text =
        "WITH former AS (DELETE FROM leader) INSERT INTO leader VALUES (pg_backend_pid(), $1)";
    Ok(sql(text).bind(serde_json::to_string(leader)?))
}

pub(crate) fn one_migration_at_a_time() -> Sql {
    sql(AssertSqlSafe(format!("SELECT pg_advisory_xact_lock({LOCKS}, {MIGRATIONS_LOCK})")))
}

/// A query in which `holder` has the `pid` of the session with the leader's lock, or no row.
fn with_holder(query: &'static str) -> Sql {
    sql(AssertSqlSafe(format!(
        "WITH holder AS MATERIALIZED (
             SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted
             AND classid = {LOCKS} AND objid = {LEADERS_LOCK} AND objsubid = 2
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
         {query}"
    )))
}

async fn first<T>(session: &mut PgConnection, query: Sql) -> Result<Option<T>, StoreError>
where
    T: for<'r> sqlx::FromRow<'r, sqlx::postgres::PgRow>,
{
    Ok(decode(session.fetch_all(query.for_postgres()).await?)?.pop())
}

async fn in_time<T>(work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    let late = format!("no answer in {} s", PATIENCE.as_secs());
    timeout(PATIENCE, work).await.map_err(|_| std::io::Error::other(late))?
}

pub(crate) async fn connect(url: &PostgresUrl) -> Result<PgConnection, StoreError> {
    in_time(async { Ok(url.options().connect().await?) }).await
}

/// A session that is fit to hold the lock.
pub(crate) async fn connect_to_write(url: &PostgresUrl) -> Result<PgConnection, StoreError> {
    let mut session = connect(url).await?;
    let traits = sql("SELECT current_setting('server_version_num')::bigint / 10000,
                current_setting('server_encoding'), current_setting('transaction_read_only')");
    let (version, encoding, read_only): (i64, String, String) =
        in_time(first(&mut session, traits)).await?.unwrap_or_default();
    if version < OLDEST_VERSION {
        return Err(url.refusal(format!(
            "it is PostgreSQL {version}, and {OLDEST_VERSION} or later is needed"
        )));
    } else if !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
        return Err(url.refusal(format!("its encoding is {encoding}. Create it with UTF8")));
    } else if read_only == "on" {
        return Err(url.refusal("it is read-only, as a standby is. Name the primary".into()));
    }
    // Agents drop what we acknowledge, so a commit must be on disk. And a plan that was made for
    // an empty table must not scan it when it has grown.
    let limit = SILENCE_LIMIT.as_millis();
    let settings = format!(
        "SET idle_session_timeout = {limit}; SET idle_in_transaction_session_timeout = {limit};
         SET default_transaction_isolation = 'read committed'; SET enable_seqscan = off; SET jit = off;
         SELECT set_config('synchronous_commit', 'on', false)
         WHERE current_setting('synchronous_commit') = 'off'"
    );
    in_time(async { Ok(session.execute(AssertSqlSafe(settings)).await?) }).await?;
    Ok(session)
}

/// Returns whether the session holds the lock now.
pub(crate) async fn try_lock(session: &mut PgConnection) -> Result<bool, StoreError> {
    let take = sql(AssertSqlSafe(format!("SELECT pg_try_advisory_lock({LOCKS}, {LEADERS_LOCK})")));
    Ok(first(session, take).await? == Some((true,)))
}

/// Takes the lock from whoever has it.
pub(crate) async fn seize_lock(session: &mut PgConnection) -> Result<(), StoreError> {
    // A replica may get in between the two statements, and is then put out in its turn.
    in_time(async {
        while !try_lock(session).await? {
            let depose = with_holder("SELECT pg_terminate_backend(pid, 1000) FROM holder");
            session.execute(depose.for_postgres()).await?;
        }
        Ok(())
    })
    .await
}

/// Closing alone would free the lock a moment later.
pub(crate) async fn release(mut session: PgConnection) {
    let farewell = async {
        session.execute("SELECT pg_advisory_unlock_all()").await?;
        sqlx::Connection::close(session).await
    };
    let _or_else_it_is_cut_off = timeout(Duration::from_secs(1), farewell).await;
}
