//! What the readers of benchmarks' logs share: telling one run from the next.

use std::collections::HashMap;

use railsight_model::text::count;

/// Readers stop once they have found more runs than this.
pub const MAX_RUNS: usize = 10_000;

/// Runs that are being read. Labelled processes that print at once each fill their own.
pub(crate) struct Drafts<T> {
    all: Vec<T>,
    by_source: HashMap<String, usize>,
}

impl<T> Default for Drafts<T> {
    fn default() -> Self {
        Self { all: Vec::new(), by_source: HashMap::new() }
    }
}

impl<T> Drafts<T> {
    /// The run that `source` last began, or else the latest.
    pub(crate) fn of(&mut self, source: &str) -> Option<&mut T> {
        match self.by_source.get(source) {
            Some(&index) if !source.is_empty() => self.all.get_mut(index),
            _ => self.all.last_mut(),
        }
    }

    /// Whether `source` has begun a run before.
    pub(crate) fn is_writing(&self, source: &str) -> bool {
        self.by_source.contains_key(source)
    }

    pub(crate) fn begin(&mut self, source: &str, draft: T) {
        self.by_source.insert(source.into(), self.all.len());
        self.all.push(draft);
    }

    pub(crate) fn is_overfull(&self) -> bool {
        self.all.len() > MAX_RUNS
    }

    pub(crate) fn into_vec(self) -> Vec<T> {
        self.all
    }
}

/// Whether a line that quotes a command tells of its end, and so says nothing of the next run.
pub(crate) fn is_epilogue(line: &str) -> bool {
    ["Command being timed", "Killed", "Aborted", "Terminated", "Segmentation fault", "Bus error"]
        .iter()
        .any(|phrase| line.contains(phrase))
}

/// The failure of a run whose output stops short.
pub(crate) fn ends_after(rows: usize) -> String {
    match rows {
        0 => "the output ends before the first row".into(),
        rows => format!("the output ends after {}", count(rows, "row")),
    }
}
