//! Failures, each a clause that names the cause.

use std::path::PathBuf;

use railsight_model::{ByteSize, Collective};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// In the dynamic loader's words, which begin with the file's name.
    #[error("cannot load {cause}")]
    NoLibrary { cause: String },
    #[error("{} has no `{symbol}`, so it is too old or is another library", file.display())]
    NoSymbol { file: PathBuf, symbol: &'static str },
    #[error("{call} failed: {cause}")]
    Call { call: &'static str, cause: String },
    #[error("the sweep cannot be run: {0}")]
    Invalid(String),
    #[error("a GPU has too little free memory for messages of {0}. Ask for a smaller size")]
    NoRoom(ByteSize),
    #[error("{collective} of {size} gave wrong values on rank {rank}")]
    WrongValues { collective: Collective, size: ByteSize, rank: usize },
    #[error("the all_reduce by which the ranks keep in step gave wrong values")]
    Garbled,
}
