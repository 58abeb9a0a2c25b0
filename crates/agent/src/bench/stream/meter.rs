//! How much one size may send, and what figure its arrivals make.

use std::time::Duration;

use railsight_model::{Bandwidth, Micros, Point};
use serde::{Deserialize, Serialize};

/// The first of this many parts, by time or by bytes, is warm-up.
const PARTS: u32 = 4;

/// Sending ends with the time or the messages, but not before one message has arrived.
#[derive(Clone, Copy, Debug)]
pub(super) struct Allowance {
    pub size: u32,
    pub dwell: Duration,
    pub messages: u64,
}

impl Allowance {
    pub(super) fn new(size: u32, dwell: Duration, max_bytes: u64) -> Self {
        Self { size, dwell, messages: (max_bytes / u64::from(size)).max(1) }
    }

    pub(super) fn bytes(self) -> u64 {
        self.messages * u64::from(self.size)
    }

    pub(super) fn is_used_up_by(self, delivery: Delivery) -> bool {
        delivery.bytes >= self.bytes()
            || delivery.bytes >= self.size.into() && delivery.time >= self.dwell
    }
}

/// What has reached the receiver, and in how long.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Delivery {
    pub bytes: u64,
    pub time: Duration,
}

impl Delivery {
    pub(super) fn point(self, size: u32) -> Point {
        let messages = self.bytes.max(1) as f64 / f64::from(size);
        Point {
            size_bytes: size.into(),
            busbw_gb_per_s: Bandwidth::of(self.bytes, self.time),
            algbw_gb_per_s: None,
            latency_us: Micros(Micros::from(self.time).0 / messages),
        }
    }
}

pub(super) struct Meter {
    allowance: Allowance,
    pub total: Delivery,
    warm_up: Option<Delivery>,
}

impl Meter {
    pub(super) fn new(allowance: Allowance) -> Self {
        Self { allowance, total: Delivery::default(), warm_up: None }
    }

    /// `bytes` more had arrived at `time` from the start.
    pub(super) fn record(&mut self, bytes: u64, time: Duration) {
        self.total = Delivery { bytes: self.total.bytes + bytes, time };
        let is_warm = time >= self.allowance.dwell / PARTS
            || self.total.bytes >= self.allowance.bytes() / u64::from(PARTS);
        if is_warm && bytes > 0 {
            self.warm_up.get_or_insert(self.total);
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.allowance.is_used_up_by(self.total)
    }

    /// Without the warm-up, which holds the slow start and any shaper's burst, unless too little
    /// would be left to time.
    pub(super) fn figure(&self) -> Delivery {
        let (total, warm_up) = (self.total, self.warm_up.unwrap_or_default());
        let rest = Delivery {
            bytes: total.bytes - warm_up.bytes,
            time: total.time.saturating_sub(warm_up.time),
        };
        if rest.bytes >= self.allowance.size.into() && rest.time >= warm_up.time {
            rest
        } else {
            total
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of messages of 1 MB, for a second. Arrivals are megabytes at milliseconds.
    fn meter(max_bytes: u64, arrivals: &[(u64, u64)]) -> Meter {
        let mut meter = Meter::new(Allowance::new(1_000_000, Duration::from_secs(1), max_bytes));
        for &(megabytes, millis) in arrivals {
            assert!(!meter.is_done(), "before {millis} ms");
            meter.record(megabytes * 1_000_000, Duration::from_millis(millis));
        }
        assert!(meter.is_done());
        meter
    }

    fn rate_and_latency(meter: &Meter) -> (f64, f64) {
        let point = meter.figure().point(1_000_000);
        (point.busbw_gb_per_s.0, point.latency_us.0)
    }

    #[test]
    fn neither_a_slow_start_nor_a_burst_is_in_the_figure() {
        for early in [1, 5000] {
            let meter = meter(u64::MAX, &[(early, 10), (1, 250), (500, 500), (1000, 1000)]);
            assert_eq!(rate_and_latency(&meter), (2.0, 500.0));
        }
    }

    #[test]
    fn the_byte_budget_ends_a_size_early_and_includes_the_warm_up() {
        let meter = meter(8_500_000, &[(2, 4), (3, 7), (3, 10)]);
        assert_eq!(rate_and_latency(&meter), (1.0, 1000.0));
    }

    #[test]
    fn one_message_is_waited_for_whatever_the_limits() {
        let meter = meter(0, &[(0, 1500), (1, 2000)]);
        assert_eq!(rate_and_latency(&meter), (0.0005, 2e6));
    }

    #[test]
    fn a_backlog_that_is_read_at_once_does_not_pass_for_speed() {
        let meter = meter(4_000_000, &[(1, 399), (3, 400)]);
        assert_eq!(rate_and_latency(&meter).0, 0.01);
    }
}
