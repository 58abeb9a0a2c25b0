//! Statements and transactions that suit either database.

use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{AssertSqlSafe, Executor, FromRow, Postgres, SqlSafeStr, SqlStr, Sqlite};

use crate::StoreError;

/// PostgreSQL wants to know the type of a null too.
pub(crate) enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Vec<u8>),
}

macro_rules! values_from {
    ($($type:ty => $convert:expr,)+) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )+};
}

values_from! {
    i64 => |number| Value::Integer(Some(number)),
    u32 => |number| Value::Integer(Some(i64::from(number))),
    Option<i64> => Value::Integer,
    String => |text| Value::Text(Some(text)),
    &str => |text| Value::Text(Some(String::from(text))),
    Option<String> => Value::Text,
    Option<&str> => |text| Value::Text(Option::map(text, String::from)),
    Vec<u8> => Value::Bytes,
}

pub(crate) struct Sql {
    sqlite: SqlStr,
    postgres: SqlStr,
    values: Vec<Value>,
}

pub(crate) fn sql(text: impl SqlSafeStr) -> Sql {
    let text = text.into_sql_str();
    Sql { sqlite: text.clone(), postgres: text, values: Vec::new() }
}

macro_rules! bound {
    ($text:expr, $values:expr) => {
        $values.into_iter().fold(sqlx::query($text), |query, value| match value {
            Value::Integer(number) => query.bind(number),
            Value::Text(text) => query.bind(text),
            Value::Bytes(bytes) => query.bind(bytes),
        })
    };
}

impl Sql {
    /// Inserts one or more whole rows.
    pub(crate) fn insert(table: &'static str, rows: Vec<Vec<Value>>, clause: &'static str) -> Self {
        let text = |mark: fn(usize) -> String| {
            let mut numbers = 1..;
            let tuples = rows
                .iter()
                .map(|row| Vec::from_iter(numbers.by_ref().take(row.len()).map(mark)).join(", "));
            let tuples = Vec::from_iter(tuples).join("), (");
            AssertSqlSafe(format!("INSERT INTO {table} VALUES ({tuples}) {clause}")).into_sql_str()
        };
        // SQLite would look each numbered parameter up among all the others.
        let (sqlite, postgres) = (text(|_| "?".into()), text(|number| format!("${number}")));
        Self { sqlite, postgres, values: rows.into_iter().flatten().collect() }
    }

    /// Where the dialects differ.
    pub(crate) fn on_postgres(self, text: &'static str) -> Self {
        Self { postgres: text.into_sql_str(), ..self }
    }

    pub(crate) fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    pub(crate) fn for_sqlite(self) -> Query<'static, Sqlite, SqliteArguments> {
        bound!(self.sqlite, self.values)
    }

    pub(crate) fn for_postgres(self) -> Query<'static, Postgres, PgArguments> {
        bound!(self.postgres, self.values)
    }
}

/// A tuple that can be read from either database.
pub(crate) trait Row: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> {}

impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>> Row for T {}

pub(crate) fn decode<R: sqlx::Row, T: for<'r> FromRow<'r, R>>(
    rows: Vec<R>,
) -> Result<Vec<T>, StoreError> {
    rows.iter().map(|row| Ok(T::from_row(row)?)).collect()
}

/// Rolled back if it is dropped.
pub(crate) enum Transaction<'c> {
    Sqlite(sqlx::Transaction<'c, Sqlite>),
    Postgres(sqlx::Transaction<'c, Postgres>),
}

impl Transaction<'_> {
    pub(crate) async fn execute(&mut self, statement: Sql) -> Result<(), StoreError> {
        match self {
            Self::Sqlite(it) => it.execute(statement.for_sqlite()).await.map(drop)?,
            Self::Postgres(it) => it.execute(statement.for_postgres()).await.map(drop)?,
        }
        Ok(())
    }

    /// Several statements, without parameters.
    pub(crate) async fn run_script(&mut self, script: &'static str) -> Result<(), StoreError> {
        match self {
            Self::Sqlite(it) => it.execute(script).await.map(drop)?,
            Self::Postgres(it) => it.execute(script).await.map(drop)?,
        }
        Ok(())
    }

    pub(crate) async fn rows<T: Row>(&mut self, query: Sql) -> Result<Vec<T>, StoreError> {
        match self {
            Self::Sqlite(it) => decode(it.fetch_all(query.for_sqlite()).await?),
            Self::Postgres(it) => decode(it.fetch_all(query.for_postgres()).await?),
        }
    }

    pub(crate) async fn finds_any(&mut self, query: Sql) -> Result<bool, StoreError> {
        Ok(match self {
            Self::Sqlite(it) => !it.fetch_all(query.for_sqlite()).await?.is_empty(),
            Self::Postgres(it) => !it.fetch_all(query.for_postgres()).await?.is_empty(),
        })
    }

    pub(crate) async fn commit(self) -> Result<(), StoreError> {
        match self {
            Self::Sqlite(it) => Ok(it.commit().await?),
            Self::Postgres(it) => Ok(it.commit().await?),
        }
    }
}
