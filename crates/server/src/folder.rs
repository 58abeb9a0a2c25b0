//! The data folder: who is using it, and its SQLite database.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, lchown};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use railsight_store::PostgresUrl;

use crate::ServerError;

const DATABASE: &str = "railsight.db";
/// A whole database, which whoever holds the folder puts in the place of the present one.
const RESTORED: &str = "railsight.db.restored";
const REPLACED: &str = "railsight.db.replaced";
const LOCK: &str = "lock";

#[derive(Clone)]
pub(crate) struct Folder(pub PathBuf);

impl Folder {
    /// Two servers on one database would each plan and number findings by themselves. The claim
    /// lasts as long as the file is open.
    pub(crate) fn claim(&self) -> Result<File, ServerError> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0).map_err(self.unusable())?;
        // A restore may run as root, in a folder that is another account's.
        let mut options = File::options();
        options.append(true).create(true).custom_flags(OFlag::O_NOFOLLOW.bits());
        let lock = options.open(self.0.join(LOCK)).map_err(self.unusable())?;
        self.hand_over(LOCK);
        match lock.try_lock() {
            Ok(()) => lock.set_len(0).map(|()| lock).map_err(self.unusable()),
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

    pub(crate) fn database(&self) -> PathBuf {
        self.0.join(DATABASE)
    }

    pub(crate) fn restored(&self) -> PathBuf {
        self.0.join(RESTORED)
    }

    /// Only with the claim, and the database closed. If it is cut short, the next call finishes it.
    pub(crate) fn take_restored(&self) -> Result<(), ServerError> {
        if !self.restored().exists() {
            return Ok(());
        }
        let set_aside = |suffix| {
            let [from, to] =
                [DATABASE, REPLACED].map(|name| self.0.join(format!("{name}{suffix}")));
            match fs::rename(from, &to) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                outcome => outcome,
            }
        };
        let swap = || {
            // A log must never meet another database than its own.
            if self.database().exists() {
                remove_if_there(&self.0.join(format!("{REPLACED}-wal")))?;
            }
            ["", "-wal"].into_iter().try_for_each(set_aside)?;
            remove_if_there(&self.0.join(format!("{DATABASE}-shm")))?;
            File::open(&self.0)?.sync_all()?;
            fs::rename(self.restored(), self.database())?;
            File::open(&self.0)?.sync_all()
        };
        swap().map_err(self.unusable())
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

fn remove_if_there(file: &Path) -> io::Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
