//! One process's part in sweeps.

use std::path::Path;
use std::time::{Duration, Instant};

use railsight_model::{Collective, Point};
use serde::{Deserialize, Serialize};

use crate::communicator::Communicator;
use crate::device::Device;
use crate::measure::measure;
use crate::pattern::MAX_RANKS;
use crate::sys::Nccl;
use crate::team::Team;
use crate::{CommunicatorId, Error};

/// What to measure. Every process must be given the same, but for its own number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    pub collectives: Vec<Collective>,
    /// Ascending.
    pub sizes_bytes: Vec<u64>,
    /// The sweep is cut short to end in time. Nothing here ends a collective that hangs.
    pub deadline: Duration,
    /// Each has as many GPUs as the others.
    pub processes: usize,
    /// From 0, which has the lowest ranks.
    pub process: usize,
}

impl Sweep {
    pub fn validate(&self, gpus: usize) -> Result<(), Error> {
        let unknown = self.collectives.iter().find(|each| !Collective::RUNNABLE.contains(each));
        let ranks = self.processes.saturating_mul(gpus);
        Err(Error::Invalid(if let Some(collective) = unknown {
            format!("{collective} is not among the collectives that railsight calls")
        } else if self.collectives.is_empty() || self.sizes_bytes.is_empty() {
            "it needs a collective and a size".into()
        } else if !self.sizes_bytes.is_sorted() {
            "its sizes are not in ascending order".into()
        } else if !(1..=MAX_RANKS).contains(&ranks) {
            format!("it has {ranks} ranks, and may have 1 to {MAX_RANKS}")
        } else if self.process >= self.processes {
            format!("there is no process {} among {}", self.process, self.processes)
        } else {
            return Ok(());
        }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// Every rank has joined.
    Connected,
    Began(Collective),
    /// The same on every process.
    Measured(Point),
    /// Not even the first size fits, which is no fault of the fabric. An error follows.
    OutOfRoom,
    /// All that remains is to take the communicator down, which is slow.
    Finished,
}

/// NCCL, and a context on each GPU. These are slow to make, and last until the process ends.
pub struct Runner {
    nccl: &'static Nccl,
    devices: Vec<Device>,
}

impl Runner {
    /// On the first `gpus` that `CUDA_VISIBLE_DEVICES` shows.
    pub fn open(library: Option<&Path>, gpus: usize) -> Result<Self, Error> {
        // NCCL has threads of its own, so it must never be unloaded.
        let nccl = Box::leak(Box::new(Nccl::find(library)?));
        Ok(Self { nccl, devices: Device::open_first(gpus)? })
    }

    /// Starts to listen for the ranks of one sweep.
    pub fn new_communicator(&self) -> Result<CommunicatorId, Error> {
        self.nccl.unique_id()
    }

    /// After a failure the GPUs may still be at work, and only the end of the process stops them.
    pub fn run(
        mut self,
        id: &CommunicatorId,
        sweep: &Sweep,
        mut report: impl FnMut(Progress),
    ) -> Result<Self, Error> {
        let (start, gpus) = (Instant::now(), self.devices.len());
        sweep.validate(gpus)?;
        let (first_rank, ranks) = (sweep.process * gpus, sweep.processes * gpus);
        let communicator = Communicator::join(self.nccl, &mut self.devices, id, first_rank, ranks)?;
        report(Progress::Connected);

        let mut team = Team::new(communicator, sweep.process, sweep.processes, start)?;
        match measure(&mut team, sweep, &mut report) {
            Ok(buffers) => {
                report(Progress::Finished);
                team.communicator.free(buffers)?;
                team.part()?;
                Ok(self)
            }
            // The others come to the same verdict, unless we leave before our last note is sent.
            Err(verdict @ (Error::WrongValues { .. } | Error::NoRoom(_))) => {
                if matches!(verdict, Error::NoRoom(_)) {
                    report(Progress::OutOfRoom);
                }
                let _verdict_matters_more = team.part();
                Err(verdict)
            }
            Err(error) => Err(error),
        }
    }
}
