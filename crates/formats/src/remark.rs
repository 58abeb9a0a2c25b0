//! What a reader has to say about a file: why it refuses it, or what it doubts.

use std::fmt;

/// An error or a warning. Safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// Counted from 1. `None` if it is about the whole file.
    pub line: Option<usize>,
    pub cause: String,
}

impl Remark {
    pub(crate) fn at(line: usize, cause: impl ToString) -> Self {
        Self { line: Some(line), cause: cause.to_string() }
    }

    pub(crate) fn general(cause: impl ToString) -> Self {
        Self { line: None, cause: cause.to_string() }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Remark {}

/// Keeps the first warnings, and counts the rest.
#[derive(Default)]
pub(crate) struct Warnings {
    kept: Vec<Remark>,
    others: usize,
}

impl Warnings {
    const MAX_KEPT: usize = 50;

    pub(crate) fn at(&mut self, line: usize, cause: impl fmt::Display) {
        if self.kept.len() < Self::MAX_KEPT {
            self.kept.push(Remark::at(line, cause));
        } else {
            self.others += 1;
        }
    }

    /// In the order of their lines.
    pub(crate) fn into_vec(mut self) -> Vec<Remark> {
        self.kept.sort_by_key(|warning| warning.line);
        if self.others > 0 {
            self.kept.push(Remark::general(format!("further warnings: {}", self.others)));
        }
        self.kept
    }
}
