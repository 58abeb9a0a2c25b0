//! The data folder: who is using it, and its SQLite database.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, lchown};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use nix::fcntl::OFlag;
use railsight_store::PostgresUrl;

use crate::ServerError;

const DATABASE: &str = "railsight.db";
/// A whole database, which whoever holds the folder puts in the place of the present one.
const RESTORED: &str = "railsight.db.restored";
/// The same, once that has begun and can no longer be called off.
const INCOMING: &str = "railsight.db.incoming";
const REPLACED: &str = "railsight.db.replaced-";
/// It names the last server's PostgreSQL database, and is empty for SQLite.
const LOCK: &str = "lock";

#[derive(Clone)]
pub(crate) struct Folder(pub PathBuf);

impl Folder {
    /// Two servers on one database would each plan and number findings by themselves. The claim
    /// lasts as long as the file is open.
    pub(crate) fn claim(&self) -> Result<File, ServerError> {
        let lock = self.hold()?;
        lock.set_len(0).map(|()| lock).map_err(self.unusable())
    }

    /// A claim that leaves the note of the last server's database.
    pub(crate) fn hold(&self) -> Result<File, ServerError> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0).map_err(self.unusable())?;
        // A restore may run as root, in a folder that is another account's.
        let mut options = File::options();
        options.append(true).create(true).custom_flags(OFlag::O_NOFOLLOW.bits());
        let lock = options.open(self.0.join(LOCK)).map_err(self.unusable())?;
        self.hand_over(LOCK);
        match lock.try_lock() {
            Ok(()) => Ok(lock),
            Err(TryLockError::WouldBlock) => Err(ServerError::DataFolderInUse(self.0.clone())),
            Err(TryLockError::Error(cause)) => Err(self.unusable()(cause)),
        }
    }

    /// A SQLite file that is left in a replica's folder must not be taken for its database.
    pub(crate) fn claim_for(&self, database: &PostgresUrl) -> Result<File, ServerError> {
        let mut lock = self.claim()?;
        write!(lock, "{database}").map_err(self.unusable())?;
        Ok(lock)
    }

    pub(crate) fn refuse_if_of_replica(&self) -> Result<(), ServerError> {
        let database = fs::read_to_string(self.0.join(LOCK)).unwrap_or_default();
        let is_running = || File::open(self.0.join(LOCK)).is_ok_and(|it| it.try_lock().is_err());
        if !database.is_empty() && is_running() {
            return Err(ServerError::FolderOfReplica { folder: self.0.clone(), database });
        }
        Ok(())
    }

    pub(crate) fn refuse_if_once_of_replica(&self) -> Result<(), ServerError> {
        let database = fs::read_to_string(self.0.join(LOCK)).unwrap_or_default();
        if !database.is_empty() {
            return Err(ServerError::FolderLeftBehind { folder: self.0.clone(), database });
        }
        Ok(())
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.0.join(DATABASE)
    }

    pub(crate) fn restored(&self) -> PathBuf {
        self.0.join(RESTORED)
    }

    pub(crate) fn has_restored(&self) -> bool {
        self.restored().exists() || self.0.join(INCOMING).exists()
    }

    /// The databases that restores have set aside.
    pub(crate) fn replaced(&self) -> BTreeSet<PathBuf> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let is_database = |name: &String| !name.ends_with("-wal") && !name.ends_with("-shm");
        let names = names.filter(|name| name.starts_with(REPLACED)).filter(is_database);
        names.map(|name| self.0.join(name)).collect()
    }

    /// Only with the claim, and the database closed. If it is cut short, the next call finishes it.
    pub(crate) fn take_restored(&self) -> Result<(), ServerError> {
        let incoming = self.0.join(INCOMING);
        let swap = || {
            if_there(fs::rename(self.restored(), &incoming))?;
            if !incoming.exists() {
                return Ok(());
            }
            let replaced = self.name_for_replaced(&incoming)?;
            // A log must never meet another database than its own.
            for suffix in ["", "-wal"] {
                let [from, to] = [DATABASE, replaced.as_str()]
                    .map(|name| self.0.join(format!("{name}{suffix}")));
                if_there(fs::rename(from, to))?;
            }
            if_there(fs::remove_file(self.0.join(format!("{DATABASE}-shm"))))?;
            File::open(&self.0)?.sync_all()?;
            fs::rename(&incoming, self.database())?;
            if self.0.join(&replaced).exists() {
                tracing::info!("a restored backup takes over; the old database is {replaced}");
            } else {
                tracing::info!("a restored backup takes over");
            }
            File::open(&self.0)?.sync_all()
        };
        swap().map_err(self.unusable())
    }

    /// A free name with the time of the restore. A swap that was cut short gets the one it had.
    fn name_for_replaced(&self, incoming: &Path) -> io::Result<String> {
        let time = Timestamp::try_from(incoming.metadata()?.modified()?).unwrap_or_default();
        let time = time.strftime("%Y%m%dT%H%M%SZ").to_string();
        let name = |number: usize| match number {
            0 => format!("{REPLACED}{time}"),
            _ => format!("{REPLACED}{time}.{number}"),
        };
        let taken = (0..).take_while(|&number| self.0.join(name(number)).exists()).count();
        Ok(name(if self.database().exists() { taken } else { taken.saturating_sub(1) }))
    }

    /// What root makes here must stay usable for the server's account.
    pub(crate) fn hand_over(&self, name: &str) {
        let file = self.0.join(name);
        if let Ok(folder) = self.0.metadata()
            && file.symlink_metadata().is_ok_and(|it| it.is_file() && it.uid() == 0)
        {
            let _only_root_may = lchown(file, Some(folder.uid()), Some(folder.gid()));
        }
    }

    pub(crate) fn unusable(&self) -> impl Fn(io::Error) -> ServerError {
        |cause| ServerError::DataFolder { folder: self.0.clone(), cause }
    }
}

fn if_there(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
