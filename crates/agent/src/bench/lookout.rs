//! Whether somebody else is using the GPUs. Their job always wins over our test.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use railsight_model::{Inventory, Period};
use railsight_nccl::Load;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};

use super::process::{Argv, Process};
use crate::Shared;

const INTERVAL: Duration = Duration::from_millis(250);
/// NVML takes seconds to start where the driver is not kept loaded.
const LOOK_TIME: Period = Period::from_secs(15);
/// A process that has ended shows for a moment longer, and its load for up to a second.
const AFTERGLOW: Duration = Duration::from_secs(3);
/// Signs of a process in another container, which NVML may not list. A desktop stays below both.
const BUSY_PERCENT: u32 = 10;
const BUSY_BYTES: u64 = 1 << 30;

pub(super) struct Lookout {
    enabled: bool,
    command: Option<Argv>,
    inventory: watch::Receiver<Arc<Inventory>>,
    /// Held by the thread that calls NVML, so that a call that hangs is not joined by others.
    nvml: Arc<Semaphore>,
    claim: Mutex<Claim>,
}

/// The GPUs on which one process is taken to be ours.
#[derive(Clone, Default)]
struct Claim {
    all: bool,
    uuids: Vec<String>,
    /// Until then, load on the other GPUs may be what is left of ours.
    fades_at: Option<Instant>,
}

/// In rising order of what matters.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sight {
    Idle,
    Unknown(String),
    PerhapsOurs,
    Busy(String),
}

impl Lookout {
    pub(super) fn new(shared: &Shared) -> Self {
        Self {
            enabled: !shared.settings.runner.share_gpus,
            command: shared.settings.runner.busy.clone(),
            inventory: shared.inventory.clone(),
            nvml: Arc::new(Semaphore::new(1)),
            claim: Mutex::default(),
        }
    }

    /// For as long as it is not known which GPUs our processes take.
    pub(super) fn claim_all(&self) {
        self.claim.lock().all = true;
    }

    pub(super) fn narrow_claim(&self, uuids: Vec<String>) {
        let mut claim = self.claim.lock();
        if claim.uuids.iter().any(|old| !uuids.contains(old)) {
            claim.fades_at = Some(Instant::now() + AFTERGLOW);
        }
        (claim.all, claim.uuids) = (false, uuids);
    }

    pub(super) fn drop_claim(&self) {
        if self.has_claim() {
            *self.claim.lock() =
                Claim { fades_at: Some(Instant::now() + AFTERGLOW), ..Claim::default() };
        }
    }

    pub(super) fn has_claim(&self) -> bool {
        !self.claim.lock().is_empty()
    }

    /// Not knowing is reason enough not to start.
    pub(super) async fn ensure_idle(&self) -> Result<(), String> {
        match self.look_until_sure().await {
            Sight::Busy(detail) => Err(detail),
            Sight::Unknown(cause) => {
                Err(format!("cannot tell whether the GPUs are in use: {cause}"))
            }
            Sight::Idle | Sight::PerhapsOurs => Ok(()),
        }
    }

    pub(super) async fn busy(&self) -> Option<String> {
        match self.look_until_sure().await {
            Sight::Busy(detail) => Some(detail),
            _ => None,
        }
    }

    pub(super) async fn until_busy(&self) -> String {
        loop {
            sleep(INTERVAL).await;
            if let Some(detail) = self.busy().await {
                return detail;
            }
        }
    }

    async fn look_until_sure(&self) -> Sight {
        loop {
            match timeout(LOOK_TIME.0, self.look()).await {
                Ok(Sight::PerhapsOurs) => sleep(INTERVAL / 2).await,
                Ok(sight) => return sight,
                Err(_) => return Sight::Unknown(format!("there was no answer in {LOOK_TIME}")),
            }
        }
    }

    /// The claim is read after each answer, since our own processes may start during the question.
    async fn look(&self) -> Sight {
        let asked = Instant::now();
        let mut sight = Sight::Idle;
        if self.enabled && !self.inventory.borrow().gpus.is_empty() {
            sight = match self.loads().await {
                Ok(loads) => self.claim.lock().judge(&loads, asked),
                Err(cause) => Sight::Unknown(cause),
            };
        }
        // The command cannot tell our processes from others.
        if let Some(command) = self.command.as_ref().filter(|_| self.enabled && !self.has_claim()) {
            sight = sight.max(match ask(command).await {
                _ if self.has_claim() => Sight::Idle,
                Sight::Busy(_) if self.claim.lock().is_fading(asked) => Sight::PerhapsOurs,
                said => said,
            });
        }
        sight
    }

    async fn loads(&self) -> Result<Vec<Load>, String> {
        let turn = self.nvml.clone().acquire_owned().await;
        let call = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            railsight_nccl::loads().map_err(|error| error.to_string())
        });
        call.await.map_err(|error| error.to_string())?
    }
}

impl Claim {
    fn is_empty(&self) -> bool {
        !self.all && self.uuids.is_empty()
    }

    fn is_fading(&self, now: Instant) -> bool {
        self.fades_at.is_some_and(|end| now < end)
    }

    fn judge(&self, loads: &[Load], now: Instant) -> Sight {
        let judge = |(index, load): (usize, &Load)| {
            let is_ours = self.all || self.uuids.contains(&load.uuid);
            let sign = match load {
                Load { processes, .. } if *processes > u32::from(is_ours) => {
                    "another process is on it".into()
                }
                _ if is_ours => return Sight::Idle,
                Load { utilisation_percent: percent @ BUSY_PERCENT.., .. } => {
                    format!("it is {percent}% utilised")
                }
                Load { memory_used_bytes: bytes @ BUSY_BYTES.., .. } => {
                    format!("{} MiB of its memory is taken", bytes >> 20)
                }
                _ => return Sight::Idle,
            };
            if load.processes <= 1 && self.is_fading(now) {
                Sight::PerhapsOurs
            } else {
                Sight::Busy(format!("GPU {index} ({}) is busy: {sign}", load.uuid))
            }
        };
        loads.iter().enumerate().map(judge).max().unwrap_or(Sight::Idle)
    }
}

async fn ask(command: &Argv) -> Sight {
    let mut process = match Process::start(command, &[]) {
        Ok(process) => process,
        Err(cause) => return Sight::Unknown(cause),
    };
    match process.exit().await {
        Ok(status) if status.success() => {
            Sight::Busy(process.quote_after("the `busy` command finds the GPUs busy".into()))
        }
        Ok(status) if status.code() == Some(1) => Sight::Idle,
        Ok(status) => {
            Sight::Unknown(process.quote_after(format!("the `busy` command ended with {status}")))
        }
        Err(error) => Sight::Unknown(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(processes: u32, utilisation_percent: u32, mebibytes: u64) -> [Load; 1] {
        [Load {
            uuid: "GPU-a".into(),
            processes,
            utilisation_percent,
            memory_used_bytes: mebibytes << 20,
        }]
    }

    fn busy(sign: &str) -> Sight {
        Sight::Busy(format!("GPU 0 (GPU-a) is busy: {sign}"))
    }

    #[test]
    fn load_without_a_visible_process_is_somebodys() {
        let judge = |load: [Load; 1]| Claim::default().judge(&load, Instant::now());
        assert_eq!(judge(load(0, 2, 300)), Sight::Idle);
        assert_eq!(judge(load(1, 0, 0)), busy("another process is on it"));
        assert_eq!(judge(load(0, 97, 0)), busy("it is 97% utilised"));
        assert_eq!(judge(load(0, 0, 70_000)), busy("70000 MiB of its memory is taken"));
    }

    #[test]
    fn one_process_is_ours_only_on_a_claimed_gpu() {
        let judge = |uuid: &str, load: [Load; 1]| {
            Claim { uuids: vec![uuid.into()], ..Claim::default() }.judge(&load, Instant::now())
        };
        assert_eq!(judge("GPU-a", load(1, 100, 4000)), Sight::Idle);
        assert_eq!(judge("GPU-a", load(2, 100, 4000)), busy("another process is on it"));
        assert_eq!(judge("GPU-b", load(1, 0, 0)), busy("another process is on it"));
    }

    #[test]
    fn what_lingers_of_our_own_is_waited_out() {
        let now = Instant::now();
        let claim = Claim { fades_at: Some(now + AFTERGLOW), ..Claim::default() };
        assert_eq!(claim.judge(&load(1, 100, 4000), now), Sight::PerhapsOurs);
        assert_eq!(claim.judge(&load(0, 0, 0), now), Sight::Idle);
        assert_eq!(claim.judge(&load(2, 0, 0), now), busy("another process is on it"));
        assert_eq!(claim.judge(&load(1, 0, 0), now + AFTERGLOW), busy("another process is on it"));
    }
}
