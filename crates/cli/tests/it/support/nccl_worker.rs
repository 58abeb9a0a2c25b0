//! `railsight nccl-worker`, driven as an agent drives it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use railsight_model::{Collective, Curve};
use railsight_nccl::{Progress, Sweep};
use serde_json::{Value, json};

use super::gpu::GpuHost;
use super::{PATIENCE, RAILSIGHT};

/// Killed when dropped.
pub(crate) struct Worker {
    pub child: Child,
    replies: Receiver<String>,
}

/// What one worker said of a sweep.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Findings {
    pub curves: Vec<Curve>,
    pub failure: Option<String>,
}

impl Worker {
    pub(crate) fn on(host: &GpuHost, gpus: usize) -> Self {
        let mut command = Command::new(RAILSIGHT);
        Self::start(host.runs(command.env_clear().stderr(Stdio::null())), None, gpus)
    }

    /// Workers that share this machine's first GPU and talk over loopback.
    pub(crate) fn on_one_real_gpu(count: usize) -> Vec<Self> {
        let start = |number| {
            Self::start(Command::new(RAILSIGHT).envs(one_gpu_environment(number)), None, 1)
        };
        (0..count).map(start).collect()
    }

    pub(crate) fn start(command: &mut Command, library: Option<&str>, gpus: usize) -> Self {
        let command = command.arg("nccl-worker").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let (sender, replies) = mpsc::channel();
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut worker = Self { child, replies };
        worker.send(json!({"open": {"library": library, "gpus": gpus}}));
        worker
    }

    pub(crate) fn send(&mut self, request: Value) {
        let line = format!("{request}\n");
        let _shows_in_the_reply = self.child.stdin.as_ref().unwrap().write_all(line.as_bytes());
    }

    #[track_caller]
    pub(crate) fn reply(&self) -> Value {
        let line = self.replies.recv_timeout(PATIENCE).unwrap();
        serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error}: {line}"))
    }

    #[track_caller]
    pub(crate) fn findings(&self) -> Findings {
        let mut findings = Findings::default();
        loop {
            let mut reply = self.reply();
            if let Some(failure) = reply["failed"].as_str() {
                return Findings { failure: Some(failure.into()), ..findings };
            }
            match serde_json::from_value(reply["progress"].take()).unwrap() {
                Progress::Connected => {}
                Progress::Began(collective) => {
                    findings.curves.push(Curve { collective, points: Vec::new() })
                }
                Progress::Measured(point) => findings.curves.last_mut().unwrap().points.push(point),
                Progress::OutOfRoom => {}
                Progress::Finished => return findings,
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _may_have_ended = self.child.kill();
        self.child.wait().unwrap();
    }
}

/// NCCL lets ranks share a GPU only if it takes them to be on different hosts.
pub(crate) fn one_gpu_environment(rank: usize) -> [(&'static str, String); 3] {
    [
        ("NCCL_HOSTID", format!("host-{rank}")),
        ("NCCL_SOCKET_IFNAME", "lo".into()),
        ("NCCL_IB_DISABLE", "1".into()),
    ]
}

/// Why the tests that need a real GPU cannot run here.
pub(crate) fn no_real_gpu() -> Option<String> {
    match railsight_nccl::gpus() {
        Ok(gpus) if gpus.is_empty() => Some("this machine has no GPU".into()),
        Ok(_) => railsight_nccl::find_library(None)
            .err()
            .map(|error| format!("{error}; see LD_LIBRARY_PATH")),
        Err(error) => Some(error.to_string()),
    }
}

/// Sets all `workers` going on one sweep.
#[track_caller]
pub(crate) fn begin(
    workers: &mut [Worker],
    collectives: &[Collective],
    sizes: &[u64],
    deadline: Duration,
) {
    for (index, worker) in workers.iter_mut().enumerate() {
        worker.send(json!({"prepare": {"lead": index == 0}}));
    }
    let replies: Vec<_> = workers.iter().map(Worker::reply).collect();
    assert!(replies.iter().all(|reply| reply["ready"].is_object()), "{replies:?}");
    let (communicator, processes) = (&replies[0]["ready"]["communicator"], workers.len());
    for (process, worker) in workers.iter_mut().enumerate() {
        let (collectives, sizes_bytes) = (collectives.into(), sizes.into());
        let sweep = Sweep { collectives, sizes_bytes, deadline, processes, process };
        worker.send(json!({"run": {"communicator": communicator, "sweep": sweep}}));
    }
}

/// What the workers found, on which they must agree.
#[track_caller]
pub(crate) fn agreed(workers: &[Worker]) -> Findings {
    let first = workers[0].findings();
    for other in &workers[1..] {
        assert_eq!(other.findings(), first);
    }
    first
}

/// A sweep with time to spare.
#[track_caller]
pub(crate) fn sweep(workers: &mut [Worker], collectives: &[Collective], sizes: &[u64]) -> Findings {
    begin(workers, collectives, sizes, Duration::from_secs(600));
    agreed(workers)
}
