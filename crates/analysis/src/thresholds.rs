//! Where normal ends.

use std::time::Duration;

use railsight_model::Micros;

#[derive(Clone, Debug, PartialEq)]
pub struct Thresholds {
    /// A slow path takes this many times its class's baseline…
    pub slow_factor: f64,
    /// …and this much more than it.
    pub slow_margin: Micros,
    /// The margin where the kernel does the work, so that scheduling is part of every sample.
    pub slow_margin_software: Micros,
    /// A lossy path loses at least this share of its probes.
    pub loss_ratio: f64,
    /// A flapping link has gone down this often within `flap_window`.
    pub flap_count: usize,
    pub flap_window: Duration,
    /// An agent is silent after this long, or after three missed reports if that is longer.
    pub silent_after: Duration,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            slow_factor: 2.0,
            slow_margin: Micros(10.0),
            slow_margin_software: Micros(1000.0),
            loss_ratio: 0.005,
            flap_count: 3,
            flap_window: Duration::from_secs(600),
            silent_after: Duration::from_secs(10),
        }
    }
}

impl Thresholds {
    pub(crate) fn slow_above(&self, baseline: Micros, software: bool) -> Micros {
        let margin = if software { self.slow_margin_software } else { self.slow_margin };
        Micros((baseline.0 * self.slow_factor).max(baseline.0 + margin.0))
    }
}
