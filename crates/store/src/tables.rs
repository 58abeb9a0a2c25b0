//! The tables that hold a fleet, and copying them from one database to another.

use std::pin::Pin;

use sqlx::{AssertSqlSafe, Executor, Row};
use tokio_stream::{Stream, StreamExt};

use self::Kind::{Bytes, Integer, Text};
use crate::sql::{Sql, Transaction, Value, sql};
use crate::{Contents, StoreError};

/// One statement inserts no more than this.
const BATCH_ROWS: usize = 512;
const BATCH_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Integer,
    Text,
    Bytes,
}

pub(crate) struct Table {
    pub name: &'static str,
    /// The migration that made it.
    since: i64,
    /// All of them, in their order.
    pub columns: &'static [(&'static str, Kind)],
}

#[rustfmt::skip]
const TABLES: &[Table] = &[
    Table { name: "hosts", since: 1, columns: &[("node", Text), ("record", Text)] },
    Table { name: "cursors", since: 1, columns: &[("node", Text), ("boot_id", Text), ("sequence", Integer), ("last_seen", Integer)] },
    Table { name: "reports", since: 1, columns: &[("position", Integer), ("node", Text), ("boot_id", Text), ("sequence", Integer), ("measured_at", Integer), ("report", Bytes)] },
    Table { name: "findings", since: 1, columns: &[("id", Integer), ("resolved_at", Integer), ("silenced_until", Integer), ("entry", Text)] },
    Table { name: "events", since: 1, columns: &[("id", Integer), ("at", Integer), ("node", Text), ("event", Text)] },
    Table { name: "singletons", since: 1, columns: &[("name", Text), ("value", Text)] },
    Table { name: "bandwidth_log", since: 2, columns: &[("id", Integer), ("latest_at", Integer), ("entry", Text)] },
    Table { name: "run_totals", since: 2, columns: &[("family", Text), ("outcome", Text), ("runs", Integer)] },
    Table { name: "subnets", since: 3, columns: &[("id", Integer), ("record", Text)] },
    Table { name: "latency", since: 4, columns: &[("node", Text), ("step_s", Integer), ("start_s", Integer), ("figures", Bytes)] },
    Table { name: "receivers", since: 5, columns: &[("name", Text), ("record", Text)] },
    Table { name: "notices", since: 5, columns: &[("receiver", Text), ("sequence", Integer), ("notice", Text)] },
];

pub(crate) fn as_of(version: i64) -> &'static [Table] {
    &TABLES[..TABLES.partition_point(|table| table.since <= version)]
}

type Rows<'a> = Pin<Box<dyn Stream<Item = sqlx::Result<Vec<Value>>> + Send + 'a>>;

impl Table {
    pub(crate) fn select(&self, clause: &'static str) -> Sql {
        let columns = Vec::from_iter(self.columns.iter().map(|&(name, _)| name)).join(", ");
        sql(AssertSqlSafe(format!("SELECT {columns} FROM {} {clause}", self.name)))
    }

    pub(crate) fn delete(&self, clause: &'static str) -> Sql {
        sql(AssertSqlSafe(format!("DELETE FROM {} {clause}", self.name)))
    }

    fn rows<'a>(&'static self, from: &'a mut Transaction<'_>) -> Rows<'a> {
        macro_rules! decoded {
            ($rows:expr) => {
                Box::pin(
                    $rows
                        .map(move |row| {
                            let row = row?;
                            let value = |(place, &(_, kind)): (usize, &(&str, Kind))| match kind {
                                Integer => row.try_get(place).map(Value::Integer),
                                Text => row.try_get(place).map(Value::Text),
                                Bytes => row.try_get(place).map(Value::Bytes),
                            };
                            self.columns.iter().enumerate().map(value).collect()
                        })
                        .fuse(),
                )
            };
        }
        match from {
            Transaction::Sqlite(it) => decoded!(it.fetch(self.select("").for_sqlite())),
            Transaction::Postgres(it) => decoded!(it.fetch(self.select("").for_postgres())),
        }
    }
}

/// Copies the tables of schema `version`. A row that `to` has already stays as it is.
pub(crate) async fn copy(
    from: &mut Transaction<'_>,
    to: &mut Transaction<'_>,
    version: i64,
) -> Result<Contents, StoreError> {
    let mut contents = Contents::new();
    for table in as_of(version) {
        let (mut rows, mut count) = (table.rows(from), 0);
        loop {
            let batch = next_batch(&mut rows).await?;
            if batch.is_empty() {
                break;
            }
            count += batch.len();
            to.execute(Sql::insert(table.name, batch, "ON CONFLICT DO NOTHING")).await?;
        }
        contents.insert(table.name, count);
    }
    Ok(contents)
}

async fn next_batch(rows: &mut Rows<'_>) -> sqlx::Result<Vec<Vec<Value>>> {
    let size = |value: &Value| match value {
        Value::Text(Some(text)) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Integer(_) | Value::Text(None) => 0,
    };
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while batch.len() < BATCH_ROWS && bytes < BATCH_BYTES {
        let Some(row) = rows.try_next().await? else { break };
        bytes += row.iter().map(size).sum::<usize>();
        batch.push(row);
    }
    Ok(batch)
}
