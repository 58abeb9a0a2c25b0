//! The LID book on disk, in OpenSM's format so that either manager can follow the other.

use std::fs::{DirBuilder, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use railsight_formats::guid2lid;
use railsight_model::ib::LidBook;
use railsight_model::text;
use tempfile::NamedTempFile;

use crate::{Error, files};

const FILE_NAME: &str = "guid2lid";

/// The first book that exists is read, in the order of these fields.
#[derive(Clone, Debug)]
pub struct LidFiles {
    /// The folder in which the book is kept.
    pub data: Option<PathBuf>,
    /// It must exist if it is needed.
    pub given: Option<PathBuf>,
    pub opensm_cache: PathBuf,
}

impl LidFiles {
    pub(crate) fn read(&self) -> Result<LidBook, Error> {
        match self.data.as_ref().map(|folder| read(&folder.join(FILE_NAME))) {
            Some(Ok(book)) => {
                if let Some(given) = &self.given {
                    tracing::warn!("{} is not read: the data folder has a book", given.display());
                }
                return Ok(book);
            }
            Some(Err(error)) if !error.is_absent_file() => return Err(error),
            _ => {}
        }
        match &self.given {
            Some(file) => read(file),
            None => read(&self.opensm_cache.join(FILE_NAME)).or_else(|error| {
                if !error.is_absent_file() {
                    tracing::warn!("{error}. Ports without a LID may not get their former one");
                }
                Ok(LidBook::new())
            }),
        }
    }
}

fn read(file: &Path) -> Result<LidBook, Error> {
    let reading = guid2lid::read(&files::read(file)?);
    files::warn(file, &reading.warnings);
    tracing::info!("{}: the LIDs of {}", file.display(), text::count(reading.book.len(), "port"));
    Ok(reading.book)
}

pub(crate) struct LidStore {
    folder: PathBuf,
}

impl LidStore {
    /// Fails now if the book could not be written later.
    pub(crate) fn open(folder: PathBuf) -> Result<Self, Error> {
        let store = Self { folder };
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&store.folder);
        made.and_then(|()| store.draft()).map_err(|cause| store.unwritable(cause))?;
        Ok(store)
    }

    /// After a crash, or another manager's write, the file is one whole book or another.
    pub(crate) fn keep(&self, book: &LidBook) -> Result<(), Error> {
        let replace = || {
            let draft = self.draft()?;
            let mut out = BufWriter::new(draft.as_file());
            guid2lid::write(&mut out, book)?;
            out.flush()?;
            drop(out);
            draft.as_file().sync_all()?;
            draft.persist(self.folder.join(FILE_NAME))?;
            File::open(&self.folder)?.sync_all()
        };
        replace().map_err(|cause| self.unwritable(cause))
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::with_prefix_in(format!(".{FILE_NAME}-"), &self.folder)
    }

    fn unwritable(&self, cause: io::Error) -> Error {
        Error::Unwritable { folder: self.folder.clone(), cause }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use railsight_model::ib::{LidRange, Lmc};
    use railsight_model::{Guid, Lid};

    use super::*;

    fn book(ports: u16) -> LidBook {
        (1..=ports).map(|n| (Guid(n.into()), LidRange::new(Lid(n), Lmc::ZERO).unwrap())).collect()
    }

    #[test]
    fn our_own_book_comes_before_the_given_one_and_that_before_opensm_s() {
        let root = tempfile::tempdir().unwrap();
        let [data, given, opensm_cache] =
            ["data", "given", "cache"].map(|name| root.path().join(name));
        let keep = |folder: &Path, ports| {
            LidStore::open(folder.into()).unwrap().keep(&book(ports)).unwrap()
        };
        let mut files = LidFiles { data: Some(data.clone()), given: None, opensm_cache };
        assert_eq!(files.read().unwrap(), book(0));
        keep(&files.opensm_cache, 1);
        assert_eq!(files.read().unwrap(), book(1));
        files.given = Some(given.join(FILE_NAME));
        assert!(files.read().unwrap_err().is_absent_file());
        keep(&given, 2);
        assert_eq!(files.read().unwrap(), book(2));
        keep(&data, 3);
        assert_eq!(files.read().unwrap(), book(3));
    }

    #[test]
    fn two_managers_with_one_folder_leave_only_whole_books() {
        let (folder, books) = (tempfile::tempdir().unwrap(), [book(900), book(2000)]);
        std::thread::scope(|scope| {
            for book in &books {
                scope.spawn(|| {
                    let store = LidStore::open(folder.path().into()).unwrap();
                    for _ in 0..5 {
                        store.keep(book).unwrap();
                        assert!(books.contains(&read(&folder.path().join(FILE_NAME)).unwrap()));
                    }
                });
            }
        });
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
