//! `railsight switch` against others' servers.

mod gnmi;
mod gnmi_switch;
mod nxapi;
mod server;
mod snmp;
mod vendors;

use std::process::Command;

use serde_json::Value;

use crate::support::assert_mentions;
use crate::support::process::run;

#[track_caller]
fn json_of(code: i32, command: &mut Command) -> Value {
    let outcome = run(command);
    assert_eq!(outcome.code, Some(code), "{outcome:?}");
    outcome.json()
}

/// Every wrong secret in these tests has `hunter2` in it.
#[track_caller]
fn fails_with(phrases: &[&str], command: &mut Command) {
    let outcome = run(command.env("WRONG", "hunter2hunter2").env("RAILSIGHT_LOG", "trace"));
    assert_eq!(outcome.code, Some(2), "{outcome:?}");
    assert_mentions(&outcome.stderr, phrases);
    assert!(!format!("{outcome:?}").contains("hunter2"), "{outcome:?}");
}
