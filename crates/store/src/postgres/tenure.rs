//! Holding the lock: the one session that writes, and the task that keeps it alive.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use sqlx::postgres::{PgPoolOptions, PgRow};
use sqlx::{Connection, Executor, PgConnection, PgPool};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{PATIENCE, PostgresUrl, SILENCE_LIMIT, connect, first, in_time, release, with_holder};
use crate::sql::{Sql, Transaction, sql};
use crate::{Change, StoreError, schema, write};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// A leader that hears nothing steps down before PostgreSQL lets another in.
const CERTAIN_FOR: Duration = SILENCE_LIMIT.saturating_sub(HEARTBEAT);

#[derive(Clone)]
pub(crate) struct Tenure {
    shared: Arc<Shared>,
    _ends_with_its_last_user: Arc<DropGuard>,
}

struct Shared {
    /// It holds the lock, and is never connected anew.
    session: Mutex<Option<PgConnection>>,
    readers: PgPool,
    certain_until: watch::Sender<Instant>,
    ended: CancellationToken,
    why: OnceLock<String>,
}

impl Tenure {
    /// `session` has just got the lock. Brings the schema up to date.
    pub(super) async fn begin(
        url: &PostgresUrl,
        mut session: PgConnection,
    ) -> Result<Self, StoreError> {
        let began = Instant::now();
        let pid = in_time(first(&mut session, sql("SELECT pg_backend_pid()::bigint"))).await?;
        let (pid,): (i64,) = pid.unwrap_or_default();
        let readers = PgPoolOptions::new().max_connections(4).acquire_timeout(PATIENCE * 2);
        let shared = Arc::new(Shared {
            session: Some(session).into(),
            readers: readers.connect_lazy_with(url.options().clone()),
            certain_until: watch::Sender::new(began + CERTAIN_FOR),
            ended: CancellationToken::new(),
            why: OnceLock::new(),
        });
        tokio::spawn(shared.clone().keep_alive(url.clone(), pid));
        let guard = shared.ended.clone().drop_guard();
        let tenure = Self { shared, _ends_with_its_last_user: guard.into() };
        if let Err(error) = tenure.migrate().await {
            tenure.resign().await;
            return Err(error);
        }
        Ok(tenure)
    }

    async fn migrate(&self) -> Result<(), StoreError> {
        self.while_it_lasts(async {
            let mut session = self.shared.session.lock().await;
            let session = session.as_mut().ok_or(StoreError::Deposed)?;
            let mut transaction = Transaction::Postgres(session.begin().await?);
            schema::migrate(&mut transaction, schema::LATEST).await?;
            transaction.commit().await
        })
        .await
    }

    pub(crate) async fn commit(&self, changes: &[Change]) -> Result<(), StoreError> {
        self.while_it_lasts(async {
            let mut session = self.shared.session.lock().await;
            let session = session.as_mut().ok_or(StoreError::Deposed)?;
            write::all(Transaction::Postgres(session.begin().await?), changes).await
        })
        .await
    }

    pub(crate) async fn execute(&self, statement: Sql) -> Result<u64, StoreError> {
        self.while_it_lasts(async {
            let mut session = self.shared.session.lock().await;
            let session = session.as_mut().ok_or(StoreError::Deposed)?;
            Ok(session.execute(statement.for_postgres()).await?.rows_affected())
        })
        .await
    }

    pub(crate) async fn read(&self, query: Sql) -> Result<Vec<PgRow>, StoreError> {
        let rows = self.shared.readers.fetch_all(query.for_postgres());
        self.while_it_lasts(async { Ok(rows.await?) }).await
    }

    /// Across a broken network, `work` itself would wait for many minutes.
    async fn while_it_lasts<T>(
        &self,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        self.shared.ended.run_until_cancelled(work).await.ok_or(StoreError::Deposed)?
    }

    pub(crate) fn is_certain(&self) -> bool {
        !self.shared.ended.is_cancelled() && Instant::now() < *self.shared.certain_until.borrow()
    }

    pub(crate) async fn ended(&self) -> String {
        self.shared.ended.cancelled().await;
        self.shared.why.get().map_or("it resigned", String::as_str).into()
    }

    pub(crate) async fn resign(&self) {
        self.shared.end().await;
    }
}

impl Shared {
    async fn keep_alive(self: Arc<Self>, url: PostgresUrl, pid: i64) {
        if let Some(Err(why)) = self.ended.run_until_cancelled(self.beat(&url, pid)).await {
            self.why.get_or_init(|| why);
        }
        self.end().await;
    }

    /// The session may be busy with a long commit, so a second one asks who has the lock.
    async fn beat(&self, url: &PostgresUrl, pid: i64) -> Result<Infallible, String> {
        let mut lookout = self.while_certain(connect(url)).await?;
        loop {
            let asked_at = Instant::now();
            let holder = self.while_certain(async {
                if let Ok(mut idle) = self.session.try_lock()
                    && let Some(session) = idle.as_mut()
                {
                    session.execute("SELECT 1").await?;
                }
                first(&mut lookout, with_holder("SELECT pid::bigint FROM holder")).await
            });
            if holder.await? != Some((pid,)) {
                return Err("the database has ended its session".into());
            }
            self.certain_until.send_replace(asked_at + CERTAIN_FOR);
            sleep(HEARTBEAT).await;
        }
    }

    async fn while_certain<T>(
        &self,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, String> {
        let deadline = *self.certain_until.borrow();
        let late =
            |_| format!("it has not heard from the database for {} s", CERTAIN_FOR.as_secs());
        timeout_at(deadline, work).await.map_err(late)?.map_err(|error| error.cause())
    }

    async fn end(&self) {
        self.ended.cancel();
        let mut session = self.session.lock().await;
        if let Some(session) = session.take() {
            release(session).await;
            let _or_else_they_are_dropped = timeout(HEARTBEAT, self.readers.close()).await;
        }
    }
}
