//! Failures, each a clause that names the cause.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// In the dynamic loader's words, which begin with the file's name.
    #[error("cannot load {cause}")]
    NoLibrary { cause: String },
    #[error("{} has no `{symbol}`, so it is too old or is another library", file.display())]
    NoSymbol { file: PathBuf, symbol: &'static str },
    #[error("{call} failed: {cause}")]
    Call { call: &'static str, cause: String },
}
