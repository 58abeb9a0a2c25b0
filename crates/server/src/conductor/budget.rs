//! What jobs may cost in a day.
//!
//! A job is charged the most that it could cost before it starts, and the rest is given back when
//! it ends. So no budget is ever overrun, however the jobs turn out.

use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{ByteSize, Collective, Job, Test};
use railsight_store::{Cost, Spending};

const HOUR: i64 = 3600;
const WINDOW_HOURS: i64 = 24;

/// The budget that a job would overrun.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Overrun {
    GpuTime,
    Bytes,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Charge {
    hour: i64,
    pub cost: Cost,
}

pub(super) struct Purse {
    pub spending: Spending,
    pub limit: Cost,
    pub is_unsaved: bool,
}

impl Purse {
    pub(super) fn charge(&mut self, cost: Cost, now: Timestamp) -> Result<Charge, Overrun> {
        let hour = now.as_second() / HOUR;
        // The hour a day ago is let go at its start, so that a nightly pass finds its whole budget.
        self.spending.by_hour.retain(|&old, _| old > hour - WINDOW_HOURS);
        let after = self.spending.by_hour.values().fold(cost, |sum, &spent| sum + spent);
        if cost.gpu_seconds > 0.0 && after.gpu_seconds > self.limit.gpu_seconds {
            return Err(Overrun::GpuTime);
        }
        if cost.bytes > 0 && after.bytes > self.limit.bytes {
            return Err(Overrun::Bytes);
        }
        let spent = self.spending.by_hour.entry(hour).or_default();
        *spent = *spent + cost;
        self.is_unsaved = true;
        Ok(Charge { hour, cost })
    }

    pub(super) fn settle(&mut self, charge: Charge, actual: Cost) {
        if let Some(spent) = self.spending.by_hour.get_mut(&charge.hour) {
            spent.gpu_seconds =
                (spent.gpu_seconds - charge.cost.gpu_seconds).max(0.0) + actual.gpu_seconds;
            spent.bytes = spent.bytes.saturating_sub(charge.cost.bytes) + actual.bytes;
            self.is_unsaved = true;
        }
    }

    pub(super) fn explain(&self, overrun: Overrun) -> String {
        match overrun {
            Overrun::GpuTime => format!(
                "some pairs were not measured: they could overrun the budget of {} GPU minutes a day (bandwidth.gpu_minutes)",
                self.limit.gpu_seconds / 60.0
            ),
            Overrun::Bytes => format!(
                "some pairs were not measured: they could overrun the budget of {} a day between providers (bandwidth.provider_bytes)",
                ByteSize(self.limit.bytes)
            ),
        }
    }
}

/// What the hosts of one pair are charged for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tariff {
    /// All of both hosts': a test on one rail keeps jobs off the other GPUs too.
    pub gpus: usize,
    pub between_providers: bool,
}

impl Tariff {
    pub(super) fn draws_on(self, budget: Overrun) -> bool {
        match budget {
            Overrun::GpuTime => self.gpus > 0,
            Overrun::Bytes => self.between_providers,
        }
    }

    pub(super) fn cost(self, job: &Job, time: Duration) -> Cost {
        Cost {
            gpu_seconds: self.gpus as f64 * time.min(job.deadline.0).as_secs_f64(),
            bytes: if self.between_providers { most_bytes(job) } else { 0 },
        }
    }
}

/// The payload that can cross between the two hosts, both ways together.
fn most_bytes(job: &Job) -> u64 {
    match &job.test {
        Test::Stream(stream) => {
            job.sizes_bytes.iter().map(|&size| stream.max_bytes_per_size + size).sum()
        }
        Test::Nccl { collectives, ranks_per_node, .. } => {
            let operations =
                |size| u64::from(Job::timed_operations(size) + Job::UNTIMED_OPERATIONS);
            let sweep: u64 = job.sizes_bytes.iter().map(|&size| size * operations(size)).sum();
            let crossings = |&collective: &Collective| match collective {
                // Every rank sends half of its buffer to the other host.
                Collective::AllToAll => f64::from(*ranks_per_node),
                Collective::Broadcast => 1.0,
                // A ring crosses once each way.
                _ => 2.0 * collective.bus_factor(2 * ranks_per_node),
            };
            (sweep as f64 * collectives.iter().map(crossings).sum::<f64>()) as u64
        }
    }
}
