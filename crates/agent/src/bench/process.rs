//! The site's own commands: no shell, a process group each, and bounded output.

use std::io::{self, PipeReader, Read};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use railsight_model::{ByteSize, text};
use serde::Deserialize;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::time::timeout;

pub(super) const MAX_OUTPUT: ByteSize = ByteSize(8 << 20);
/// Between SIGTERM and SIGKILL, for a launcher to end its ranks on other hosts.
const GRACE: Duration = Duration::from_secs(3);

/// A program and its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Argv(Vec<String>);

impl TryFrom<Vec<String>> for Argv {
    type Error = &'static str;

    fn try_from(words: Vec<String>) -> Result<Self, Self::Error> {
        match words.first() {
            Some(program) if !program.is_empty() => Ok(Self(words)),
            _ => Err(
                r#"a command is a list that starts with its program, such as ["/opt/bin/reserve", "--now"]"#,
            ),
        }
    }
}

impl Argv {
    pub(super) fn words(&self) -> &[String] {
        &self.0
    }
}

/// Killed, with its whole group, if it is dropped before it has exited.
pub(super) struct Process {
    child: Child,
    group: Pid,
    /// Both stdout and stderr.
    pipe: PipeReader,
    /// The same pipe, to wait on. Read by itself, it could miss the last words before an exit.
    readiness: pipe::Receiver,
    output: Vec<u8>,
}

impl Process {
    pub(super) fn start(argv: &Argv, environment: &[(String, String)]) -> Result<Self, String> {
        let start = || {
            let (pipe, writer) = io::pipe()?;
            let readiness = pipe::Receiver::from_owned_fd(pipe.try_clone()?.into())?;
            let mut command = Command::new(&argv.0[0]);
            command
                .args(&argv.0[1..])
                .envs(environment.iter().cloned())
                .env_remove("RAILSIGHT_TOKEN");
            command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
            let child = command.process_group(0).spawn()?;
            let id = child.id().ok_or(io::ErrorKind::NotFound)?;
            Ok(Self {
                child,
                group: Pid::from_raw(id.cast_signed()),
                pipe,
                readiness,
                output: Vec::new(),
            })
        };
        start().map_err(|error: io::Error| {
            format!("cannot start `{}`: {error}", text::excerpt(&argv.0[0]))
        })
    }

    /// Waits for the program alone: what it leaves in the background may keep the pipe open.
    /// May be cancelled and called again.
    pub(super) async fn exit(&mut self) -> io::Result<ExitStatus> {
        let mut open = true;
        loop {
            tokio::select! {
                status = self.child.wait() => {
                    let _nothing_more_is_awaited = drain(&self.pipe, &mut self.output);
                    return status;
                }
                Ok(()) = self.readiness.readable(), if open => {
                    match self.readiness.try_io(|| drain(&self.pipe, &mut self.output)) {
                        Ok(0) => open = false,
                        _ => tokio::task::yield_now().await,
                    }
                }
            }
        }
    }

    /// Ends its whole group, by force if need be.
    pub(super) async fn stop(&mut self) {
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            if killpg(self.group, signal).is_ok() {
                let _may_be_stuck_in_the_kernel = timeout(GRACE, self.exit()).await;
            }
        }
    }

    /// No more than about [`MAX_OUTPUT`].
    pub(super) fn output(&self) -> String {
        text::decode(&self.output)
    }

    pub(super) fn overflowed(&self) -> bool {
        is_full(&self.output)
    }

    /// `clause`, and then the last line of output that has any words.
    pub(super) fn quote_after(&self, clause: String) -> String {
        const LENGTH: usize = 200;
        let output = self.output();
        let has_words = |line: &&str| line.contains(char::is_alphanumeric);
        match output.lines().rfind(has_words).map(str::trim) {
            Some(line) => {
                format!("{clause}: {}", text::printable(&line[..line.floor_char_boundary(LENGTH)]))
            }
            None => clause,
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.child.id().is_some() {
            let _may_have_ended = killpg(self.group, Signal::SIGKILL);
        }
    }
}

/// Takes at most what a pipe can hold, so that a writer that never pauses does not hold us here.
fn drain(pipe: &PipeReader, output: &mut Vec<u8>) -> io::Result<u64> {
    const CAPACITY: u64 = 1 << 20;

    let sink: &mut dyn io::Write = if is_full(output) { &mut io::sink() } else { output };
    io::copy(&mut pipe.take(CAPACITY), sink)
}

fn is_full(output: &[u8]) -> bool {
    output.len() as u64 >= MAX_OUTPUT.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sh(script: &str) -> Process {
        Process::start(&Argv(["sh", "-c", script].map(Into::into).into()), &[]).unwrap()
    }

    async fn read_until(process: &mut Process, enough: impl Fn(&Process) -> bool) {
        while !enough(process) {
            timeout(Duration::from_millis(10), process.exit()).await.unwrap_err();
        }
    }

    #[tokio::test]
    async fn a_program_is_done_when_it_exits_whatever_it_leaves_running() {
        let mut process = sh("sleep 600 & echo first; printf 'no \\033room\\n---\\n' >&2; exit 3");
        assert_eq!(process.exit().await.unwrap().code(), Some(3));
        assert_eq!(process.quote_after("it failed".into()), r"it failed: no \u{1b}room");
        process.stop().await;
    }

    #[tokio::test]
    async fn endless_output_is_cut_and_a_program_that_ignores_sigterm_is_killed() {
        use std::os::unix::process::ExitStatusExt;
        let mut process = sh("trap '' TERM; head -c 20000000 /dev/zero; exec sleep 600");
        read_until(&mut process, Process::overflowed).await;
        process.stop().await;
        assert_eq!(process.exit().await.unwrap().signal(), Some(Signal::SIGKILL as i32));
        assert!(process.output.len() < 10 << 20);
    }
}
