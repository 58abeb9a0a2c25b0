//! The scripts that drive Chromium.

use std::process::Command;

/// One of `crates/web/browser`.
pub(crate) fn script(name: &str) -> Command {
    let mut command = Command::new("node");
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../web/browser")).arg(name);
    command
}
