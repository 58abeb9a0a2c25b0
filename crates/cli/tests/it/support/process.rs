//! Child processes.

use std::fs;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::wait_for;

#[derive(Debug)]
pub(crate) struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// What it printed. `what` is for the message if it did not succeed.
    #[track_caller]
    pub(crate) fn succeeded(self, what: &str) -> String {
        assert_eq!(self.code, Some(0), "{what}\n{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

pub(crate) fn run(command: &mut Command) -> Outcome {
    let output = command.output().unwrap_or_else(|error| {
        panic!("{command:?}: {error}; scripts/test installs what tests need")
    });
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub(crate) fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-ec", script]);
    command
}

/// Runs a script that must succeed, and returns what it printed.
#[track_caller]
pub(crate) fn sh(script: &str) -> String {
    run(&mut shell(script)).succeeded(script)
}

/// Killed when dropped. A failing test shows its output.
pub(crate) struct Daemon {
    child: Child,
    log: NamedTempFile,
}

impl Daemon {
    pub(crate) fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let writer = || log.as_file().try_clone().unwrap();
        let child = command.stdin(Stdio::null()).stdout(writer()).stderr(writer()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("{command:?}: {error}")), log }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Both stdout and stderr.
    pub(crate) fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// The rest of the first whole line that holds `marker`.
    #[track_caller]
    pub(crate) fn line_after(&self, marker: &str) -> String {
        let rest = |log: &str| Some(log.split_once(marker)?.1.split_once('\n')?.0.to_owned());
        rest(&wait_for(marker, || self.log(), |log| rest(log).is_some())).unwrap()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id().cast_signed()), signal).unwrap();
    }

    #[track_caller]
    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        wait_for("an exit", || self.child.try_wait().unwrap(), Option::is_some).unwrap().code()
    }

    /// `kill -9`.
    pub(crate) fn kill(&mut self) {
        let _may_have_ended = self.child.kill();
        self.child.wait().unwrap();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- output of process {}\n{}", self.id(), self.log());
        }
    }
}
