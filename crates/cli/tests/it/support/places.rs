//! Where the tests find what is not theirs.

use std::path::{Path, PathBuf};

pub(crate) const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A folder that `scripts/install-test-tools` has filled.
pub(crate) fn installed(folder: &str) -> PathBuf {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let cache =
        variable("XDG_CACHE_HOME").unwrap_or_else(|| variable("HOME").unwrap().join(".cache"));
    cache.join("railsight").join(folder)
}

/// The text of one of `crates/formats/fixtures`.
pub(crate) fn recording(name: &str) -> String {
    std::fs::read_to_string(format!("{REPOSITORY}/crates/formats/fixtures/{name}")).unwrap()
}

/// Other projects' recordings. Without them, it says that the test is skipped.
pub(crate) fn corpus() -> Option<PathBuf> {
    let corpus = Path::new(REPOSITORY).join("../shared/corpus");
    if !corpus.exists() {
        eprintln!("skipped: there is no ../shared");
    }
    corpus.exists().then_some(corpus)
}
