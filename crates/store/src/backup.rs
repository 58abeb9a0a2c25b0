//! Backups. Whichever database one is of, it is a SQLite file with the same tables.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use railsight_api::Secret;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, PgConnection, SqlitePool};
use tempfile::NamedTempFile;

use crate::sql::{Sql, Transaction, sql};
use crate::{Backend, PostgresUrl, Store, StoreError, notices, postgres, schema, sqlite, tables};

/// How many rows each table has.
pub type Contents = BTreeMap<&'static str, usize>;
/// Those that a server made for itself, by name.
pub type Tokens = BTreeMap<String, Secret>;

const TOKEN_PREFIX: &str = "token:";

/// Where a token is among the singletons.
pub(crate) fn token_key(name: &str) -> String {
    format!("{TOKEN_PREFIX}{name}")
}

pub enum Source<'a> {
    /// With the tokens that its server keeps in files.
    Sqlite(&'a Path, Tokens),
    Postgres(&'a PostgresUrl),
}

/// A backup that has been checked.
pub struct Backup {
    pool: SqlitePool,
    version: i64,
}

impl Backup {
    /// Writes the database as it is at one moment, which holds up no server. `file` must not exist.
    pub async fn take(source: Source<'_>, file: &Path) -> Result<Contents, StoreError> {
        let draft = Draft::beside(file)?;
        let contents = match source {
            Source::Sqlite(database, tokens) => {
                let copy = async {
                    let mut reader = sqlite::read_only(database).connect().await?;
                    let mut from = Transaction::Sqlite(reader.begin().await?);
                    let version = sqlite::check(&mut from, true).await?;
                    draft.fill(&mut from, version, &tokens).await
                };
                copy.await.map_err(|error| error.opening(database))?
            }
            Source::Postgres(url) => {
                let copy = async {
                    let mut reader = postgres::connect(url).await?;
                    let snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
                    let mut from = Transaction::Postgres(reader.begin_with(snapshot).await?);
                    let version = schema::version(&mut from).await?;
                    draft.fill(&mut from, version, &Tokens::new()).await
                };
                copy.await.map_err(|error| url.blame(error))?
            }
        };
        Self::check(draft.aside.path()).await?.close().await;
        draft.publish()?;
        Ok(contents)
    }

    pub async fn open(file: &Path) -> Result<Self, StoreError> {
        let open = async {
            // SQLite would not say why it cannot.
            File::open(file)?;
            Self::check(file).await
        };
        let bad =
            |error: StoreError| StoreError::BadBackup { file: file.into(), cause: error.cause() };
        open.await.map_err(bad)
    }

    async fn check(file: &Path) -> Result<Self, StoreError> {
        let pool = SqlitePoolOptions::new().max_connections(1);
        let pool = pool.connect_with(sqlite::read_only(file)).await?;
        let version = sqlite::check(&mut Transaction::Sqlite(pool.begin().await?), true).await?;
        if version == 0 {
            return Err(std::io::Error::other("it is no backup of railsight").into());
        }
        // All that a server reads as it starts.
        if version == schema::LATEST {
            let store = Store(Backend::Sqlite(pool.clone()));
            store.state(Timestamp::UNIX_EPOCH).await?;
            store.replay_reports(Duration::from_secs(60), drop).await?;
            store.replay_bandwidth(drop).await?;
        }
        Ok(Self { pool, version })
    }

    pub async fn tokens(&self) -> Result<Tokens, StoreError> {
        tokens_in(&mut Transaction::Sqlite(self.pool.begin().await?)).await
    }

    /// Those that a database has after a restore, which need not be the backup's.
    pub async fn tokens_at(url: &PostgresUrl) -> Result<Tokens, StoreError> {
        let read = async {
            let mut reader = postgres::connect(url).await?;
            let mut from = Transaction::Postgres(reader.begin().await?);
            tokens_in(&mut from).await
        };
        read.await.map_err(|error| url.blame(error))
    }

    /// Makes a database of it, less its tokens. `file` must not exist, and gets its folder's owner.
    pub async fn restore_to_file(&self, file: &Path) -> Result<Contents, StoreError> {
        let draft = Draft::beside(file)?;
        let mut from = Transaction::Sqlite(self.pool.begin().await?);
        let contents = draft.fill(&mut from, self.version, &Tokens::new()).await?;
        draft.hand_over(contents.contains_key("receivers")).await?;
        draft.publish()?;
        Ok(contents)
    }

    /// All or nothing. With `replaces`, the leader is put out meanwhile, and whoever leads next
    /// goes on from the backup. Tokens that the database has already are kept.
    pub async fn restore_to_postgres(
        &self,
        url: &PostgresUrl,
        replaces: bool,
    ) -> Result<Contents, StoreError> {
        let restore = async {
            let mut session = postgres::connect_to_write(url).await?;
            // No leader is put out for the sake of a database that we would refuse.
            schema::version(&mut Transaction::Postgres(session.begin().await?)).await?;
            if replaces {
                postgres::seize_lock(&mut session).await?;
            } else if !postgres::try_lock(&mut session).await? {
                return Err(StoreError::InUse(url.to_string()));
            }
            let restored = self.fill_postgres(&mut session, url, replaces).await;
            postgres::release(session).await;
            restored
        };
        restore.await.map_err(|error| url.blame(error))
    }

    async fn fill_postgres(
        &self,
        session: &mut PgConnection,
        url: &PostgresUrl,
        replaces: bool,
    ) -> Result<Contents, StoreError> {
        let mut to = Transaction::Postgres(session.begin().await?);
        schema::migrate(&mut to, schema::LATEST).await?;
        for table in tables::as_of(schema::LATEST) {
            let (all, any) = match table.name {
                "singletons" => ("WHERE name NOT LIKE 'token:%'", "WHERE name NOT LIKE 'token:%'"),
                _ => ("", "LIMIT 1"),
            };
            if replaces {
                // Unlike TRUNCATE, this leaves a backup that is under way its snapshot.
                to.execute(table.delete(all)).await?;
            } else if to.finds_any(table.select(any)).await? {
                return Err(StoreError::NotEmpty(url.to_string()));
            }
        }
        // An older backup fits as it is, since migrations have only ever added tables.
        let mut from = Transaction::Sqlite(self.pool.begin().await?);
        let contents = tables::copy(&mut from, &mut to, self.version).await?;
        notices::renew_streams(&mut to).await?;
        to.run_script("ANALYZE reports, events, latency, findings, bandwidth_log").await?;
        to.commit().await?;
        Ok(contents)
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

async fn tokens_in(transaction: &mut Transaction<'_>) -> Result<Tokens, StoreError> {
    let singletons = sql("SELECT name, value FROM singletons WHERE name LIKE 'token:%'");
    let rows: Vec<(String, String)> = transaction.rows(singletons).await?;
    let token = |(key, json): (String, String)| {
        Ok((key.trim_start_matches(TOKEN_PREFIX).into(), serde_json::from_str(&json)?))
    };
    rows.into_iter().map(token).collect()
}

/// A SQLite file that only its owner can read. It gets its name once it is whole, or is removed.
struct Draft {
    aside: NamedTempFile,
    file: PathBuf,
}

impl Draft {
    fn beside(file: &Path) -> Result<Self, StoreError> {
        if file.symlink_metadata().is_ok() {
            return Err(unwritable(file, std::io::Error::other("it exists already")));
        }
        let aside = NamedTempFile::with_prefix_in(".railsight-", folder_of(file));
        let aside = aside.map_err(|error| unwritable(file, std::io::Error::from(error.kind())))?;
        Ok(Self { aside, file: file.into() })
    }

    async fn connect(&self) -> sqlx::Result<sqlx::SqliteConnection> {
        let options = SqliteConnectOptions::new().filename(self.aside.path());
        options
            .journal_mode(SqliteJournalMode::Off)
            .synchronous(SqliteSynchronous::Off)
            .connect()
            .await
    }

    /// It keeps `from`'s schema, so that the release which wrote that can read it.
    async fn fill(
        &self,
        from: &mut Transaction<'_>,
        version: i64,
        tokens: &Tokens,
    ) -> Result<Contents, StoreError> {
        if version == 0 {
            return Err(std::io::Error::other("no railsight server has used it").into());
        }
        let fill = async {
            let mut writer = self.connect().await?;
            let mut to = Transaction::Sqlite(writer.begin().await?);
            schema::migrate(&mut to, version).await?;
            for (name, token) in tokens {
                let row = vec![token_key(name).into(), serde_json::to_string(token)?.into()];
                to.execute(Sql::insert("singletons", vec![row], "")).await?;
            }
            let contents = tables::copy(from, &mut to, version).await?;
            to.commit().await?;
            writer.close().await?;
            Ok(contents)
        };
        fill.await.map_err(|error| match error {
            StoreError::Full(_) => unwritable(&self.file, error),
            other => other,
        })
    }

    /// To a server, which keeps its tokens in files and may run as another user than we do.
    async fn hand_over(&self, has_receivers: bool) -> Result<(), StoreError> {
        use std::os::unix::fs::{MetadataExt, fchown};
        let hand_over = async {
            let mut writer = self.connect().await?;
            let forget =
                "PRAGMA secure_delete = ON; DELETE FROM singletons WHERE name LIKE 'token:%'";
            sqlx::Executor::execute(&mut writer, forget).await?;
            if has_receivers {
                let mut to = Transaction::Sqlite(writer.begin().await?);
                notices::renew_streams(&mut to).await?;
                to.commit().await?;
            }
            writer.close().await?;
            let folder = folder_of(&self.file).metadata()?;
            let _only_root_may =
                fchown(self.aside.as_file(), Some(folder.uid()), Some(folder.gid()));
            Ok(())
        };
        hand_over.await.map_err(|error: StoreError| unwritable(&self.file, error))
    }

    fn publish(self) -> Result<(), StoreError> {
        let publish = || {
            self.aside.as_file().sync_all()?;
            self.aside.persist_noclobber(&self.file)?;
            File::open(folder_of(&self.file))?.sync_all()
        };
        publish().map_err(|error| unwritable(&self.file, error))
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn unwritable(file: &Path, error: impl Into<StoreError>) -> StoreError {
    StoreError::Unwritable { file: file.into(), cause: error.into().cause() }
}
