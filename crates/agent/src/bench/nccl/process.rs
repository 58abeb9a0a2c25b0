//! The agent's hold on its child.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use railsight_model::{Tag, text};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;

use super::messages::{Reply, Request};

/// A killed process stays until the driver has let go of it, which a sick GPU never does.
const REAPING_TIME: Duration = Duration::from_secs(5);
/// For a line of the log that was written before the reply we already have.
const LOG_DELAY: Duration = Duration::from_millis(200);

/// All that is fixed when a child starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Setup {
    pub(super) library: Option<PathBuf>,
    pub(super) env: BTreeMap<String, String>,
    /// UUIDs, in the order of their ranks.
    pub(super) gpus: Vec<String>,
}

/// Killed when dropped.
pub(super) struct Process {
    pub(super) setup: Setup,
    child: Child,
    requests: ChildStdin,
    replies: Lines<BufReader<ChildStdout>>,
    log: watch::Receiver<Log>,
}

/// What is kept of the child's stderr.
#[derive(Debug, Default)]
struct Log {
    network: Option<Tag>,
    last_line: String,
}

impl Process {
    pub(super) async fn start(setup: Setup) -> Result<Self, String> {
        let mut process =
            Self::spawn(setup).map_err(|error| format!("cannot start the NCCL runner: {error}"))?;
        let Setup { library, gpus, .. } = &process.setup;
        process.send(&Request::Open { library: library.clone(), gpus: gpus.len() }).await;
        Ok(process)
    }

    fn spawn(setup: Setup) -> io::Result<Self> {
        // This is the running binary even after an upgrade has replaced the file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("railsight").arg("nccl-worker").envs(&setup.env).envs(insisted(&setup));
        // With NCCL_COMM_ID, NCCL would meet at that address and not at the one in our id.
        command.env_remove("NCCL_COMM_ID").env_remove("RAILSIGHT_TOKEN");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((requests, replies), stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let (writer, log) = watch::channel(Log::default());
        tokio::spawn(follow_log(stderr, writer));
        Ok(Self { setup, child, requests, replies: BufReader::new(replies).lines(), log })
    }

    /// If the child is gone, the next [`Self::receive`] says why.
    pub(super) async fn send(&mut self, request: &Request) {
        let line = serde_json::to_string(request).unwrap_or_default() + "\n";
        let _shows_in_the_reply = self.requests.write_all(line.as_bytes()).await;
    }

    pub(super) async fn receive(&mut self) -> Result<Reply, String> {
        let Ok(Some(line)) = self.replies.next_line().await else {
            return Err(self.cause_of_death().await);
        };
        match serde_json::from_str(&line) {
            Ok(Reply::Failed(cause)) => Err(text::printable(&cause).into()),
            Ok(reply) => Ok(reply),
            Err(_) => Err(format!("the NCCL runner answered `{}`", text::excerpt(&line))),
        }
    }

    /// The network that NCCL chose. It says so as ranks join.
    pub(super) async fn network(&mut self) -> Option<Tag> {
        let named = timeout(LOG_DELAY, self.log.wait_for(|log| log.network.is_some()));
        named.await.ok()?.ok()?.network.clone()
    }

    pub(super) async fn kill(mut self) {
        if timeout(REAPING_TIME, self.child.kill()).await.is_err() {
            tracing::warn!(
                "the NCCL runner is stuck in the GPU's driver, and may still hold memory"
            );
        }
    }

    async fn cause_of_death(&mut self) -> String {
        let status = match timeout(REAPING_TIME, self.child.wait()).await {
            Ok(Ok(status)) => format!(" ({status})"),
            _ => String::new(),
        };
        let end_of_log = async { while self.log.changed().await.is_ok() {} };
        let _ended = timeout(LOG_DELAY, end_of_log).await;

        match self.log.borrow().last_line.as_str() {
            "" => format!("the NCCL runner ended{status}"),
            line => format!("the NCCL runner ended{status} after `{line}`"),
        }
    }
}

/// What the runner relies on, whatever the site has set.
fn insisted(setup: &Setup) -> [(&'static str, String); 5] {
    // Some subsystems log every operation, which slows it. Only whoever asked for a log gets those.
    let asked = setup.env.get("NCCL_DEBUG").is_some_and(|level| level.eq_ignore_ascii_case("INFO"));
    let subsystems = match setup.env.get("NCCL_DEBUG_SUBSYS") {
        Some(wanted) if asked && !wanted.starts_with('^') => format!("INIT,{wanted}"),
        _ => "INIT,ENV".into(),
    };
    [
        ("CUDA_VISIBLE_DEVICES", setup.gpus.join(",")),
        ("NCCL_COMM_BLOCKING", "1".into()),
        // No call tells which network NCCL chose; only its log does.
        ("NCCL_DEBUG", "INFO".into()),
        ("NCCL_DEBUG_SUBSYS", subsystems),
        ("NCCL_DEBUG_FILE", "/proc/self/fd/2".into()),
    ]
}

async fn follow_log(stderr: ChildStderr, log: watch::Sender<Log>) {
    let mut lines = BufReader::new(stderr).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        let line = text::printable(line.trim());
        if !line.is_empty() {
            tracing::debug!("{line}");
            log.send_modify(|log| log.note(&line));
        }
    }
}

impl Log {
    fn note(&mut self, line: &str) {
        const LONGEST_LINE: usize = 300;
        match line.split_once("NCCL INFO ") {
            Some((_, news)) => {
                if let Some(network) = news.strip_prefix("Using network ") {
                    self.network = Some(Tag::lossy(&network.to_lowercase()));
                }
            }
            None => self.last_line = line.chars().take(LONGEST_LINE).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_network_and_the_last_complaint_are_kept() {
        let mut log = Log::default();
        log.note("vm:2595:2595 [0] NCCL INFO NET/Socket : Using [0]lo:127.0.0.1<0>");
        log.note("free(): invalid pointer");
        log.note("vm:2595:2595 [0] NCCL INFO Using network Socket");
        log.note("vm:2595:2595 [0] NCCL INFO Connected all rings, use ring PXN 0 GDR 0");
        assert_eq!(log.network, Some(Tag::lossy("socket")));
        assert_eq!(log.last_line, "free(): invalid pointer");
    }
}
