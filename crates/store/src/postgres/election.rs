//! Trying for the lock, and finding out who has it.

use railsight_api::Secret;
use sqlx::{Connection, Executor, PgConnection};

use super::{
    Leader, PostgresUrl, SILENCE_LIMIT, Tenure, connect_to_write, first, in_time, try_lock,
    with_holder,
};
use crate::backup::token_key;
use crate::sql::{Transaction, sql};
use crate::{Backend, Store, StoreError, schema};

pub enum Standing {
    /// The store is this server's until it is [lost](Store::lost) or closed.
    Leads(Store),
    Follows(Leader),
    /// Whoever has the lock is not ready to serve.
    Waits,
}

pub struct Election {
    url: PostgresUrl,
    session: Option<PgConnection>,
}

impl Election {
    /// Makes the tables in an empty database. Older ones are left for the leader to migrate, since
    /// an older release may be leading.
    pub async fn join(url: &PostgresUrl) -> Result<Self, StoreError> {
        let join = async {
            let mut session = connect_to_write(url).await?;
            let mut transaction = Transaction::Postgres(session.begin().await?);
            if schema::version(&mut transaction).await? == 0 {
                schema::migrate(&mut transaction, schema::LATEST).await?;
            }
            transaction.commit().await?;
            Ok(Self { url: url.clone(), session: Some(session) })
        };
        join.await.map_err(|error| url.blame(error))
    }

    /// The token of this name that all replicas use: `proposal`, unless one came before it.
    pub async fn agree_on(&mut self, name: &str, proposal: &Secret) -> Result<Secret, StoreError> {
        let propose = sql("INSERT INTO singletons VALUES ($1, $2) ON CONFLICT DO NOTHING");
        let propose = propose.bind(token_key(name)).bind(serde_json::to_string(proposal)?);
        let agreed = sql("SELECT value FROM singletons WHERE name = $1").bind(token_key(name));
        let agree = async {
            let mut session = self.take_session().await?;
            session.execute(propose.for_postgres()).await?;
            let (json,): (String,) = first(&mut session, agreed).await?.unwrap_or_default();
            self.session = Some(session);
            Ok(serde_json::from_str(&json)?)
        };
        agree.await.map_err(|error| self.url.blame(error))
    }

    /// Tries once. After an error, the next call connects anew.
    pub async fn stand(&mut self) -> Result<Standing, StoreError> {
        let stand = async {
            let mut session = self.take_session().await?;
            if in_time(try_lock(&mut session)).await? {
                let tenure = Tenure::begin(&self.url, session).await?;
                return Ok(Standing::Leads(Store(Backend::Postgres(tenure))));
            }
            let leader = in_time(find_leader(&mut session)).await?;
            self.session = Some(session);
            Ok(leader.map_or(Standing::Waits, Standing::Follows))
        };
        stand.await.map_err(|error| self.url.blame(error))
    }

    async fn take_session(&mut self) -> Result<PgConnection, StoreError> {
        match self.session.take() {
            Some(session) => Ok(session),
            None => connect_to_write(&self.url).await,
        }
    }
}

async fn find_leader(session: &mut PgConnection) -> Result<Option<Leader>, StoreError> {
    // PostgreSQL's own limits miss a client that has stopped in the middle of a statement.
    let depose_if_stuck = with_holder(
        "SELECT pg_terminate_backend(pid) FROM holder JOIN pg_stat_activity USING (pid)
         WHERE usename = current_user AND wait_event IN ('ClientRead', 'ClientWrite')
         AND state_change < clock_timestamp() - $1 * INTERVAL '1 s'",
    );
    let overdue = SILENCE_LIMIT.as_secs().cast_signed() + 1;
    session.execute(depose_if_stuck.bind(overdue).for_postgres()).await?;
    let card = with_holder("SELECT card FROM holder JOIN leader USING (pid)");
    let card: Option<(String,)> = first(session, card).await?;
    Ok(card.map(|(json,)| serde_json::from_str(&json)).transpose()?)
}
