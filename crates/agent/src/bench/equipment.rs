//! The GPUs of this host, and which tests it can run on them.

use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;
use std::time::Duration;

use railsight_model::{BenchAbilities, Gpu, NcclRunner};

use super::RunnerSettings;

/// A driver or a library may be installed after the agent has started.
const INTERVAL: Duration = Duration::from_secs(60);
const FIRST_LOOK_TIME: Duration = Duration::from_secs(10);

pub(crate) struct Equipment {
    pub(crate) gpus: Vec<Gpu>,
    pub(crate) abilities: Option<BenchAbilities>,
    news: Receiver<(Vec<Gpu>, Option<BenchAbilities>)>,
}

impl Equipment {
    /// Looks on a thread of its own, because NVML hangs with a sick GPU.
    pub(crate) fn start(settings: &RunnerSettings) -> Self {
        let (tell, news) = sync_channel(1);
        let own = settings.clone();
        thread::spawn(move || {
            let mut gpus = Vec::new();
            loop {
                // A GPU that has failed does not make this a host without GPUs.
                let listed = list_gpus(&own).map(|listed| gpus = listed);
                let abilities = abilities(&own, listed.map(|()| gpus.len()));
                if tell.send((gpus.clone(), abilities)).is_err() {
                    return;
                }
                thread::sleep(INTERVAL);
            }
        });
        let (gpus, abilities) = news.recv_timeout(FIRST_LOOK_TIME).unwrap_or_else(|_| {
            (Vec::new(), abilities(settings, Err("NVML does not answer".into())))
        });
        Self { gpus, abilities, news }
    }

    /// Whether there has been another look.
    pub(crate) fn refresh(&mut self) -> bool {
        self.news.try_recv().map(|news| (self.gpus, self.abilities) = news).is_ok()
    }
}

fn list_gpus(settings: &RunnerSettings) -> Result<Vec<Gpu>, String> {
    let unseen = |index: u8| Gpu {
        model: "unknown".into(),
        uuid: index.to_string(),
        pci_address: String::new(),
    };
    match settings.gpus {
        Some(count) => Ok((0..count.get()).map(unseen).collect()),
        None => railsight_nccl::gpus().map_err(|error| error.to_string()),
    }
}

fn abilities(settings: &RunnerSettings, gpus: Result<usize, String>) -> Option<BenchAbilities> {
    settings.enabled.then(|| {
        let runner = nccl_runner(settings, gpus);
        BenchAbilities {
            nccl: runner.clone().unwrap_or(None),
            nccl_problem: runner.err(),
            reserves: settings.reserve.is_some(),
        }
    })
}

fn nccl_runner(
    settings: &RunnerSettings,
    gpus: Result<usize, String>,
) -> Result<Option<NcclRunner>, String> {
    if settings.launch.is_some() {
        return Ok(Some(NcclRunner::Launched));
    }
    match gpus {
        Err(cause) => Err(format!("{cause}. Check that `nvidia-smi` works")),
        Ok(0) => Ok(None),
        Ok(_) => match railsight_nccl::find_library(settings.nccl.library.as_deref()) {
            Ok(()) => Ok(Some(NcclRunner::Own)),
            Err(error) => Err(format!(
                "{error}. Install NCCL, name its libnccl.so.2 with --nccl-library, or set a `launch` command under [runner]"
            )),
        },
    }
}
