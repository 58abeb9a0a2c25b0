//! Migrations. One that has been released never changes.

use sqlx::SqlitePool;

use crate::StoreError;

const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/0001_latency.sql"),
    include_str!("../migrations/0002_bandwidth.sql"),
    include_str!("../migrations/0003_subnets.sql"),
    include_str!("../migrations/0004_latency_history.sql"),
    include_str!("../migrations/0005_notifications.sql"),
];

/// Applies the missing migrations, all or none.
pub(crate) async fn migrate(pool: &SqlitePool) -> Result<(), StoreError> {
    let mut transaction = pool.begin().await?;
    sqlx::query("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)")
        .execute(&mut *transaction)
        .await?;
    let found: i64 = sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM migrations")
        .fetch_one(&mut *transaction)
        .await?;
    let known = MIGRATIONS.len() as i64;
    if found > known {
        return Err(StoreError::Newer { found, known });
    }
    for (version, &migration) in (1_i64..).zip(MIGRATIONS).filter(|&(version, _)| version > found) {
        sqlx::raw_sql(migration).execute(&mut *transaction).await?;
        sqlx::query("INSERT INTO migrations VALUES ($1)")
            .bind(version)
            .execute(&mut *transaction)
            .await?;
    }
    Ok(transaction.commit().await?)
}
