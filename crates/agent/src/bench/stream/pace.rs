//! How many RDMA Writes to post. A request cannot be taken back, so the queue grows only as the
//! path proves itself, and never holds more than the path should carry within the dwell.

use railsight_verbs::BulkWriter;

use super::meter::{Allowance, Delivery};

/// More than a millisecond at 400 Gb/s, which outlasts the waking of a thread.
const QUEUE_BYTES: u32 = 64 << 20;
/// A full queue is this many batches, and so as many completions.
const BATCHES: u32 = 8;

/// The size of the next batch, with `queued` messages under way. Zero: wait for those.
pub(super) fn next_batch(allowance: Allowance, delivered: Delivery, queued: u32) -> u32 {
    if allowance.is_used_up_by(delivered) {
        return 0;
    }
    let depth = (QUEUE_BYTES / allowance.size).clamp(2, BulkWriter::DEPTH);
    let batch = depth.div_ceil(BATCHES);
    let arrived = delivered.bytes / u64::from(allowance.size);
    let within_dwell = (arrived as f64 * allowance.dwell.div_duration_f64(delivered.time)) as u64;
    let due = within_dwell.min(allowance.messages).saturating_sub(arrived);
    let window = due.min(arrived + 1).clamp(1, depth.into()) as u32;
    match window.saturating_sub(queued) {
        // Topping up by ones would bring a completion for every message.
        room if room < batch && queued >= 2 * batch => 0,
        room => room.min(batch),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;
    use std::time::Duration;

    use super::super::meter::Meter;
    use super::*;

    const DWELL: Duration = Duration::from_secs(1);

    /// Sends over a link that takes one message at a time. Also returns the number of completions.
    fn simulate(allowance: Allowance, bytes_per_s: f64, round_trip: Duration) -> (Meter, u64) {
        let each = Duration::from_secs_f64(f64::from(allowance.size) / bytes_per_s);
        let (mut meter, mut batches) = (Meter::new(allowance), VecDeque::new());
        let (mut link_free, mut queued, mut completions) = (Duration::ZERO, 0, 0);
        loop {
            while let count @ 1.. = next_batch(allowance, meter.total, queued) {
                link_free = link_free.max(meter.total.time) + each * count;
                batches.push_back((count, link_free + round_trip));
                queued += count;
                assert!(queued <= BulkWriter::DEPTH);
            }
            let Some((count, at)) = batches.pop_front() else { return (meter, completions) };
            meter.record(u64::from(count) * u64::from(allowance.size), at);
            queued -= count;
            completions += 1;
        }
    }

    #[test]
    fn a_link_of_any_speed_is_filled_and_left_near_the_dwell() {
        for size in [64 << 10, 1 << 20, 64 << 20] {
            for (rate, micros) in [(1e5, 50_000), (1e7, 20_000), (1e9, 2000), (5e10, 5)] {
                let allowance = Allowance::new(size, DWELL, u64::MAX);
                let (meter, _) = simulate(allowance, rate, Duration::from_micros(micros));
                let (measured, time) =
                    (meter.figure().point(size).busbw_gb_per_s, meter.total.time);
                let case = format!("{size} at {rate}: {measured} in {time:?}");
                assert!((0.9..1.001).contains(&(measured.0 * 1e9 / rate)), "{case}");
                let one_message = Duration::from_secs_f64(f64::from(size) / rate);
                assert!(time >= DWELL && time < DWELL.mul_f64(1.1) + one_message, "{case}");
            }
        }
    }

    #[test]
    fn completions_are_moderated_on_a_fast_link() {
        let allowance = Allowance::new(64 << 10, DWELL, u64::MAX);
        let (meter, completions) = simulate(allowance, 5e10, Duration::from_micros(5));
        assert!(meter.total.bytes / (64 << 10) > 30 * completions);
    }

    #[test]
    fn the_byte_budget_is_kept_to_but_for_one_message() {
        for (budget, sent) in [(0, 1000), (999, 1000), (2500, 2000), (1_234_567, 1_234_000)] {
            let (meter, _) = simulate(Allowance::new(1000, DWELL, budget), 1e9, DWELL / 1000);
            assert_eq!(meter.total.bytes, sent);
        }
        let (meter, _) = simulate(Allowance::new(1000, Duration::ZERO, u64::MAX), 1e9, DWELL);
        assert_eq!(meter.total.bytes, 1000);
    }
}
