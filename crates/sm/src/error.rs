//! Why the manager could not run.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use railsight_formats::Remark;
use railsight_model::Problem;
use railsight_subnet::manager::Failure;
use railsight_umad::NoPort;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", .file.display())]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("{}: {cause}", .file.display())]
    Invalid { file: PathBuf, cause: Remark },
    #[error("cannot keep LIDs in {}: {cause}. Choose another folder with --data", .folder.display())]
    Unwritable { folder: PathBuf, cause: io::Error },
    #[error("{} has `sm_inactive TRUE`: set it to FALSE, or look on with --dry-run", .0.display())]
    Inactive(PathBuf),
    #[error("{0}")]
    Listen(Problem),
    #[error(transparent)]
    NoPort(#[from] NoPort),
    #[error(transparent)]
    Manager(#[from] Failure),
    #[error("cannot start: {0}")]
    Resources(io::Error),
    #[error("the manager has crashed. The fabric goes on as it was last configured")]
    Crashed,
    #[error("the manager did not stop within {0:?}")]
    Stuck(Duration),
}

impl Error {
    pub(crate) fn is_absent_file(&self) -> bool {
        matches!(self, Self::Unreadable { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}
