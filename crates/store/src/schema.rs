//! Migrations. One that has been released never changes, and a new one is written for both databases.

use crate::StoreError;
use crate::sql::{Transaction, sql};
use crate::tables;

pub(crate) const LATEST: i64 = 5;

const SQLITE: &[(i64, &str)] = &[
    (1, include_str!("../migrations/0001_latency.sql")),
    (2, include_str!("../migrations/0002_bandwidth.sql")),
    (3, include_str!("../migrations/0003_subnets.sql")),
    (4, include_str!("../migrations/0004_latency_history.sql")),
    (LATEST, include_str!("../migrations/0005_notifications.sql")),
];

const POSTGRES: &[(i64, &str)] = &[(LATEST, include_str!("../migrations/postgres/0005_all.sql"))];

/// 0 for a database that no server has used. It only reads, and refuses a schema that is newer
/// than ours or lacks a table.
pub(crate) async fn version(transaction: &mut Transaction<'_>) -> Result<i64, StoreError> {
    let ledger = sql("SELECT 1 FROM sqlite_schema WHERE name = 'migrations'").on_postgres(
        "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'migrations'",
    );
    if !transaction.finds_any(ledger).await? {
        return Ok(0);
    }
    let newest = sql("SELECT COALESCE(MAX(version), 0) FROM migrations");
    let (found,) = transaction.rows::<(i64,)>(newest).await?.pop().unwrap_or_default();
    if found > LATEST {
        return Err(StoreError::Newer { found, known: LATEST });
    }
    for table in tables::as_of(found) {
        transaction.execute(table.select("LIMIT 0")).await?;
    }
    Ok(found)
}

/// Applies the missing migrations up to `target`.
pub(crate) async fn migrate(
    transaction: &mut Transaction<'_>,
    target: i64,
) -> Result<(), StoreError> {
    let migrations = match transaction {
        Transaction::Sqlite(_) => SQLITE,
        Transaction::Postgres(_) => {
            transaction.execute(crate::postgres::one_migration_at_a_time()).await?;
            POSTGRES
        }
    };
    let found = version(transaction).await?;
    if found == 0 {
        transaction
            .run_script("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)")
            .await?;
    }
    for &(version, migration) in migrations {
        if found < version && version <= target {
            transaction.run_script(migration).await?;
            transaction.execute(sql("INSERT INTO migrations VALUES ($1)").bind(version)).await?;
        }
    }
    Ok(())
}
