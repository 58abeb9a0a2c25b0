//! What goes wrong with a database, in words that name the cure.

use std::io;
use std::path::{Path, PathBuf};

use sqlx::sqlite::SqliteError;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot open the database {}: {cause}. Check the file and its folder, or move the file away to start afresh", .file.display())]
    Open { file: PathBuf, cause: String },
    #[error("the database's URL {0}. It must look like postgres://USER:PASSWORD@HOST:5432/NAME")]
    Url(String),
    #[error("cannot use the database {database}: {cause}")]
    Postgres { database: String, cause: String },
    #[error(
        "the database has schema {found}, and this release knows only up to {known}. It is left as it is. Run the release that wrote it, or a later one"
    )]
    Newer { found: i64, known: i64 },
    #[error("the database's disk is full ({0}). What is stored is unharmed: make room there")]
    Full(String),
    #[error(
        "the database is damaged ({0}). It is left as it is. Put a backup in its place with `railsight restore`, or start afresh with another"
    )]
    Damaged(String),
    #[error("the database failed: {0}")]
    Sql(sqlx::Error),
    #[error(
        "the database holds a damaged record ({0}). `railsight restore` can put a backup in its place"
    )]
    Record(String),
    #[error("this server no longer leads")]
    Deposed,
    #[error("cannot restore from {}: {cause}. Nothing was changed", .file.display())]
    BadBackup { file: PathBuf, cause: String },
    #[error("cannot write {}: {cause}. Nothing was changed", .file.display())]
    Unwritable { file: PathBuf, cause: String },
    #[error(
        "a server is using {0}. Pass --replace to have it go on from the backup, and lose what it has now"
    )]
    InUse(String),
    #[error("{0} is not empty. Pass --replace to put the backup in place of what it holds")]
    NotEmpty(String),
}

impl StoreError {
    /// Whether trying again is in vain.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::Newer { .. } | Self::Damaged(_) | Self::Record(_))
    }

    pub(crate) fn opening(self, file: &Path) -> Self {
        match self {
            Self::Sql(_) => Self::Open { file: file.into(), cause: self.cause() },
            Self::Full(cause) => Self::Full(format!("{}: {cause}", file.display())),
            Self::Damaged(cause) => Self::Damaged(format!("{}: {cause}", file.display())),
            other => other,
        }
    }

    /// Without the advice.
    pub(crate) fn cause(&self) -> String {
        match self {
            Self::Sql(sqlx::Error::Database(error)) => error.message().into(),
            Self::Sql(sqlx::Error::Io(error)) => error.to_string(),
            Self::Sql(error) => error.to_string(),
            Self::Full(_) => "the disk is full".into(),
            Self::Damaged(cause) | Self::Record(cause) => format!("it is damaged ({cause})"),
            Self::Newer { found, known } => format!(
                "it has schema {found}, and this release knows only up to {known}. Run the release that wrote it, or a later one"
            ),
            other => other.to_string(),
        }
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        if let sqlx::Error::ColumnDecode { source, .. } = &error {
            return Self::Record(source.to_string());
        }
        let Some(refusal) = error.as_database_error() else { return Self::Sql(error) };
        let (code, message) = (refusal.code().unwrap_or_default(), refusal.message().to_owned());
        let (is_full, is_damaged) = if refusal.try_downcast_ref::<SqliteError>().is_some() {
            const CORRUPT: u32 = 11;
            const FULL: u32 = 13;
            const NOT_A_DATABASE: u32 = 26;
            const CANNOT_GROW_LOG_INDEX: u32 = 4874;
            let code = code.parse().unwrap_or(0);
            let is_missing =
                message.starts_with("no such table") || message.starts_with("no such column");
            (
                matches!(code, FULL | CANNOT_GROW_LOG_INDEX),
                matches!(code & 0xff, CORRUPT | NOT_A_DATABASE) || is_missing,
            )
        } else {
            // disk_full; data_corrupted, index_corrupted, undefined_table and undefined_column.
            (code == "53100", matches!(&*code, "XX001" | "XX002" | "42P01" | "42703"))
        };
        match () {
            () if is_full => Self::Full(message),
            () if is_damaged => Self::Damaged(message),
            () => Self::Sql(error),
        }
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull => Self::Full(error.to_string()),
            _ => Self::Sql(error.into()),
        }
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Record(error.to_string())
    }
}
