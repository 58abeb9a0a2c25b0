//! How much of a sweep a path has time for. Times are in seconds.
//!
//! Every process decides for itself, so all that goes in must be agreed among them first.

use railsight_model::Job;

/// Spent on timing one size.
const TIMING: f64 = 1.0;
const LONGEST_OPERATION: f64 = 2.0;
/// Of the deadline. The rest is for a forecast that proves too hopeful.
const USABLE_SHARE: f64 = 0.85;
/// The time of a message below this size says little of a much larger one's…
const TELLING_SIZE_BYTES: u64 = 1 << 20;
/// …so it is scaled up by no more than this.
const LONGEST_GUESS: f64 = 16.0;

/// The time that one operation of a size took.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    pub(crate) size_bytes: u64,
    pub(crate) seconds: f64,
}

/// One collective's share of the deadline.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pace {
    /// Since the sweep began.
    ends_at: f64,
}

impl Pace {
    /// Time that earlier collectives left unused goes to the later ones.
    pub(crate) fn new(deadline: f64, elapsed: f64, collectives_left: usize) -> Self {
        Self { ends_at: elapsed + (deadline * USABLE_SHARE - elapsed) / collectives_left as f64 }
    }

    /// How many operations to time, after one took as long as `trial`. `sizes_left` counts this one.
    pub(crate) fn timed_operations(self, trial: Timing, elapsed: f64, sizes_left: usize) -> u32 {
        let time = TIMING.min((self.ends_at - elapsed) / sizes_left as f64);
        ((time / trial.seconds) as u32).clamp(1, Job::timed_operations(trial.size_bytes))
    }

    /// Whether to go on from `last` to `size_bytes`. `latency` is the time of a tiny operation.
    pub(crate) fn allows(self, size_bytes: u64, last: Timing, latency: f64, elapsed: f64) -> bool {
        let mut growth = size_bytes as f64 / last.size_bytes as f64;
        if last.size_bytes < TELLING_SIZE_BYTES {
            growth = growth.min(LONGEST_GUESS);
        }
        let latency = latency.min(last.seconds);
        let operation = latency + (last.seconds - latency) * growth;
        let least = f64::from(Job::UNTIMED_OPERATIONS + 1) * operation + 2.0 * latency;
        operation <= LONGEST_OPERATION && elapsed + least <= self.ends_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// The largest size reached, its timed operations, and the time of the whole sweep.
    fn sweep(sizes: &[u64], latency: f64, bytes_per_second: f64, deadline: f64) -> (u64, u32, f64) {
        let pace = Pace::new(deadline, 0.0, 1);
        let (mut last, mut operations, mut elapsed) = (None, 0, 0.0);
        for (index, &size_bytes) in sizes.iter().enumerate() {
            if last.is_some_and(|last| !pace.allows(size_bytes, last, latency, elapsed)) {
                break;
            }
            let timing = Timing {
                size_bytes,
                seconds: 1.1 * latency + size_bytes as f64 / bytes_per_second,
            };
            elapsed += 2.0 * timing.seconds + latency;
            operations = pace.timed_operations(timing, elapsed, sizes.len() - index);
            elapsed += f64::from(operations) * timing.seconds + latency;
            last = Some(timing);
        }
        (last.unwrap().size_bytes, operations, elapsed)
    }

    fn default_sizes() -> Vec<u64> {
        (0..14).map(|step| 8 << (2 * step)).collect()
    }

    #[test]
    fn a_fast_path_runs_everything() {
        let (size, operations, _) = sweep(&default_sizes(), 20e-6, 40e9, 60.0);
        assert_eq!((size, operations), (512 * MIB, Job::timed_operations(512 * MIB)));
    }

    #[test]
    fn a_slow_path_stops_before_an_operation_of_two_seconds() {
        let (size, operations, _) = sweep(&default_sizes(), 0.01, 25e6, 60.0);
        assert_eq!((size, operations), (32 * MIB, 1));
    }

    #[test]
    fn latency_is_not_mistaken_for_a_low_rate() {
        assert_eq!(sweep(&[8, 16 * MIB], 0.0045, 1.7e9, 60.0).0, 16 * MIB);
        assert_eq!(sweep(&default_sizes(), 0.6, 1e9, 120.0).0, 512 * MIB);
    }

    #[test]
    fn the_deadline_is_kept() {
        for (latency, rate, deadline) in [(0.2, 1e6, 10.0), (0.05, 1e8, 5.0), (1e-4, 1e7, 1.0)] {
            let (.., elapsed) = sweep(&default_sizes(), latency, rate, deadline);
            assert!(elapsed < deadline, "{elapsed} of {deadline}");
        }
    }

    #[test]
    fn collectives_share_what_is_left() {
        assert_eq!(Pace::new(100.0, 25.0, 3).ends_at, 45.0);
    }
}
