//! What one path's recent reports say, before asking whose fault it is.

use railsight_model::{Failure, Micros, Path};

use crate::baseline::ranked;
use crate::measurements::Sample;
use crate::{Thresholds, Track};

/// Fewer reports than this say nothing, and this many failed ones in a row are a cut.
const ENOUGH_REPORTS: usize = 3;
/// A path's latency is taken from this many reports, so two bad ones change nothing.
const LATENCY_REPORTS: usize = 5;
/// A lossy path has recovered once a clean run should have lost this many: by chance, 1 in 1000.
const EXPECTED_LOSSES_TO_CLEAR: f64 = 7.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Loss {
    pub sent: u64,
    pub lost: u64,
}

impl Loss {
    pub(crate) fn ratio(self) -> f64 {
        self.lost as f64 / self.sent.max(1) as f64
    }

    fn over(samples: &[Sample]) -> Self {
        Self {
            sent: samples.iter().map(Sample::sent).sum(),
            lost: samples.iter().map(|sample| u64::from(sample.lost)).sum(),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Verdict<'a> {
    pub path: &'a Path,
    pub has_answered: bool,
    /// Nothing gets through, for this reason.
    pub cut: Option<Failure>,
    pub loss: Option<Loss>,
    pub latency: Option<Micros>,
    /// The baseline that `latency` is too far above.
    pub slow_against: Option<Micros>,
}

impl<'a> Verdict<'a> {
    /// None while there is too little to go on. `scheduled`: the times include waiting for a CPU.
    pub(crate) fn of(
        track: &'a Track,
        samples: &[Sample],
        scheduled: bool,
        thresholds: &Thresholds,
    ) -> Option<Self> {
        let latest = &samples[samples.len().checked_sub(ENOUGH_REPORTS)?..];
        let nothing_wrong = Self {
            path: &track.path,
            has_answered: track.has_answered,
            cut: None,
            loss: None,
            latency: None,
            slow_against: None,
        };
        Some(if is_cut(latest) {
            let failure = latest.iter().rev().find_map(|sample| sample.failure);
            Self { cut: failure.or(Some(Failure::Other)), ..nothing_wrong }
        } else {
            Self {
                loss: ongoing_loss(samples, thresholds),
                latency: latency(samples, scheduled),
                ..nothing_wrong
            }
        })
    }
}

/// The median of the latest reports' medians. But a busy host delays many of its probes, while only
/// the path can delay them all: so where scheduling is part of the time, the fastest probe.
fn latency(samples: &[Sample], scheduled: bool) -> Option<Micros> {
    let figure = |sample: &Sample| if scheduled { sample.fastest } else { sample.p50 };
    let mut figures: Vec<_> =
        samples.iter().rev().filter_map(figure).take(LATENCY_REPORTS).collect();
    ranked(&mut figures, if scheduled { 0.0 } else { 0.5 })
        .filter(|_| figures.len() >= ENOUGH_REPORTS)
}

fn is_cut(reports: &[Sample]) -> bool {
    reports.iter().all(|sample| sample.answered == 0)
}

fn ongoing_loss(samples: &[Sample], thresholds: &Thresholds) -> Option<Loss> {
    // What was lost in a cut, or on either edge of it, is that cut's doing.
    let after_cut = samples
        .windows(ENOUGH_REPORTS)
        .rposition(is_cut)
        .map_or(0, |start| start + ENOUGH_REPORTS + 1);
    let samples = samples.get(after_cut..)?;

    let first = samples.iter().position(|sample| sample.lost > 0)?;
    let last = samples.iter().rposition(|sample| sample.lost > 0)?;
    let spell = &samples[first..=last];
    // One unbroken outage is a bounce or a stalled host, however many probes it cost. Loss recurs.
    let recurs = spell.len() > 1 && !is_cut(spell);
    let clean_since = Loss::over(&samples[last + 1..]).sent as f64;
    let recovered = clean_since * Loss::over(spell).ratio() >= EXPECTED_LOSSES_TO_CLEAR;
    let enough = Loss::over(samples).ratio() >= thresholds.loss_ratio;
    (recurs && enough && !recovered).then(|| Loss::over(&samples[first..]))
}
