//! `railsight backup` and `railsight restore`, which work on the database and not through the API.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use railsight_model::text;
use railsight_server::{Contents, Database};
use serde::Serialize;

use crate::args::Global;
use crate::config::Config;
use crate::output::{self, Verdict, say};
use crate::{connect, daemon, home, replica, settings};

#[derive(Args)]
pub(crate) struct BackupArgs {
    /// A new file. It holds secrets, so only its owner can read it
    file: PathBuf,
    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
pub(crate) struct RestoreArgs {
    /// What `railsight backup` wrote
    file: PathBuf,
    /// Replace what the database holds; servers that are running go on from the backup
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
struct Place {
    /// The data folder of a server on SQLite [default: that of the server on this machine]
    #[arg(long, value_name = "DIR", conflicts_with = "database")]
    data: Option<PathBuf>,
    /// A PostgreSQL database: postgres://USER@HOST/NAME [default: RAILSIGHT_DATABASE]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// The server's configuration file; flags win over it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Serialize)]
struct Receipt {
    file: String,
    database: String,
    /// By table.
    rows: Contents,
    /// Where a restore has put the SQLite file that was there.
    #[serde(skip_serializing_if = "Option::is_none")]
    replaced: Option<String>,
}

pub(crate) async fn back_up(global: &Global, args: BackupArgs) -> anyhow::Result<Verdict> {
    let database = args.place.database(global)?;
    let rows = until_signal(database.back_up(&args.file)).await??;
    output::show(global.json, &Receipt::new(&args.file, &database, rows), |it| {
        say!("Backed up {} to {}: {}.", it.database, it.file, it.counts());
    })?;
    Ok(Verdict::Fine)
}

pub(crate) async fn restore(global: &Global, args: RestoreArgs) -> anyhow::Result<Verdict> {
    let database = args.place.database(global)?;
    let (rows, replaced) = until_signal(database.restore(&args.file, args.replace)).await??;
    let replaced = replaced.map(|file| file.display().to_string());
    let receipt = Receipt { replaced, ..Receipt::new(&args.file, &database, rows) };
    output::show(global.json, &receipt, |it| {
        say!("Restored {} to {}: {}.", it.file, it.database, it.counts());
        if let Some(file) = &it.replaced {
            say!("What was there is kept as {}.", file);
        }
    })?;
    Ok(Verdict::Fine)
}

/// Dropping `work` removes what it has half written, which dying of the signal would not.
async fn until_signal<T>(work: impl Future<Output = T>) -> anyhow::Result<T> {
    daemon::stop_on_signal()?.run_until_cancelled(work).await.context("stopped before the end")
}

impl Place {
    fn database(&self, global: &Global) -> anyhow::Result<Database> {
        let file = Config::load(self.config.as_deref())?.server;
        settings::check_data(self.data.as_deref().or(file.data.as_deref()))?;
        if let Some(folder) = &self.data {
            return Ok(Database::Folder(folder.clone()));
        } else if let Some(url) = replica::database(self.database.as_deref(), &file)? {
            return Ok(Database::Postgres(url));
        }
        Ok(Database::Folder(match (file.data, &global.server) {
            (Some(folder), _) => folder,
            (None, Some(server)) => connect::data_folder_of(server).with_context(|| {
                format!(
                    "this command works on the database itself, and that of {server} is not known here. Name it with --database, or with --data on the server's machine"
                )
            })?,
            (None, None) => {
                let usual = connect::data_folder_of(&"127.0.0.1".parse()?);
                usual.map_or_else(home::folder, Ok)?
            }
        }))
    }
}

impl Receipt {
    fn new(file: &Path, database: &Database, rows: Contents) -> Self {
        let database = match database {
            Database::Folder(folder) => folder.display().to_string(),
            Database::Postgres(url) => url.to_string(),
        };
        Self { file: file.display().to_string(), database, rows, replaced: None }
    }

    fn counts(&self) -> String {
        let count = |noun| {
            text::count(self.rows.get(format!("{noun}s").as_str()).copied().unwrap_or(0), noun)
        };
        ["host", "finding", "event", "report"].map(count).join(", ")
    }
}
