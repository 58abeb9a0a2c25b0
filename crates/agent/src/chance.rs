//! Randomness that keeps agents, and the paths of one, from acting in step.

use std::time::Duration;

use railsight_api::random_bytes;

/// From 0 to 1.
pub(crate) fn chance() -> f64 {
    f64::from(u16::from_ne_bytes(random_bytes())) / f64::from(u16::MAX)
}

pub(crate) fn some_of(interval: Duration) -> Duration {
    interval.mul_f64(chance())
}
