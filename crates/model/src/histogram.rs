//! Distributions of round-trip times.
//!
//! A path yields a handful of samples per report and a server holds some 200,000 paths, so only
//! occupied buckets are kept. Dense histograms would take kilobytes each.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Micros;

/// 32 buckets to each doubling keep a quantile within 1.6% of the sample it stands for.
const PRECISION_BITS: u32 = 5;
const BUCKETS_PER_DOUBLING: u64 = 1 << PRECISION_BITS;
/// About 18 minutes; longer samples count as this long.
const MAX_NANOS: u64 = (1 << 40) - 1;

/// Log-linear buckets of nanoseconds. Bucket `b` below 32 holds `b`; from there on it starts at
/// `(32 + b % 32) << (b / 32 - 1)`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(from = "Unchecked")]
pub struct Histogram {
    /// Pairs of bucket and count, by bucket.
    #[schema(value_type = Vec<Vec<u32>>)]
    buckets: Vec<(u16, u32)>,
    sum_ns: u64,
    max_ns: u64,
}

/// A histogram from outside, whose buckets may be in any order or out of range.
#[derive(Deserialize)]
struct Unchecked {
    buckets: Vec<(u16, u32)>,
    sum_ns: u64,
    max_ns: u64,
}

impl From<Unchecked> for Histogram {
    fn from(raw: Unchecked) -> Self {
        let mut histogram =
            Self { buckets: Vec::new(), sum_ns: raw.sum_ns, max_ns: raw.max_ns.min(MAX_NANOS) };
        for (bucket, count) in raw.buckets.into_iter().filter(|&(_, count)| count > 0) {
            histogram.add(bucket.min(bucket_of(MAX_NANOS)), count);
        }
        histogram
    }
}

fn bucket_of(nanos: u64) -> u16 {
    let shift = nanos.max(1).ilog2().saturating_sub(PRECISION_BITS);
    (u64::from(shift) * BUCKETS_PER_DOUBLING + (nanos >> shift)) as u16
}

fn middle_of(bucket: u16) -> u64 {
    let shift = (u64::from(bucket) / BUCKETS_PER_DOUBLING).saturating_sub(1);
    ((u64::from(bucket) - shift * BUCKETS_PER_DOUBLING) << shift) + (1 << shift >> 1)
}

impl Histogram {
    pub fn record(&mut self, sample: Duration) {
        let nanos = sample.as_nanos().min(MAX_NANOS.into()) as u64;
        self.add(bucket_of(nanos), 1);
        self.sum_ns = self.sum_ns.saturating_add(nanos);
        self.max_ns = self.max_ns.max(nanos);
    }

    pub fn merge(&mut self, other: &Self) {
        for &(bucket, count) in &other.buckets {
            self.add(bucket, count);
        }
        self.sum_ns = self.sum_ns.saturating_add(other.sum_ns);
        self.max_ns = self.max_ns.max(other.max_ns);
    }

    fn add(&mut self, bucket: u16, count: u32) {
        match self.buckets.binary_search_by_key(&bucket, |&(bucket, _)| bucket) {
            Ok(at) => self.buckets[at].1 = self.buckets[at].1.saturating_add(count),
            Err(at) => self.buckets.insert(at, (bucket, count)),
        }
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().map(|&(_, count)| u64::from(count)).sum()
    }

    /// The sample with that share of all samples at or below it.
    pub fn quantile(&self, share: f64) -> Option<Micros> {
        let rank = (share * self.count() as f64).ceil() as u64;
        let mut seen = 0;
        let &(bucket, _) = self.buckets.iter().find(|&&(_, count)| {
            seen += u64::from(count);
            seen >= rank
        })?;
        Some(Micros::from_nanos(middle_of(bucket).min(self.max_ns)))
    }

    /// None without a sample.
    pub fn summary(&self) -> Option<Summary> {
        Some(Summary {
            samples: self.count(),
            p50_us: self.quantile(0.5)?,
            p99_us: self.quantile(0.99)?,
            max_us: Micros::from_nanos(self.max_ns),
            mean_us: Micros::from_nanos(self.sum_ns / self.count()),
        })
    }
}

impl FromIterator<Duration> for Histogram {
    fn from_iter<I: IntoIterator<Item = Duration>>(samples: I) -> Self {
        let mut histogram = Self::default();
        samples.into_iter().for_each(|sample| histogram.record(sample));
        histogram
    }
}

/// Round-trip times in brief.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Summary {
    pub samples: u64,
    pub p50_us: Micros,
    pub p99_us: Micros,
    pub max_us: Micros,
    pub mean_us: Micros,
}

/// The last 30 to 60 batches of samples, in the memory of two histograms.
#[derive(Clone, Debug, Default)]
pub struct RecentHistogram {
    older: Histogram,
    newer: Histogram,
    batches_in_newer: u8,
}

impl RecentHistogram {
    const BATCHES: u8 = 30;

    /// An empty batch still ages the others.
    pub fn push(&mut self, batch: &Histogram) {
        if self.batches_in_newer == Self::BATCHES {
            self.older = std::mem::take(&mut self.newer);
            self.batches_in_newer = 0;
        }
        self.newer.merge(batch);
        self.batches_in_newer += 1;
    }

    pub fn histogram(&self) -> Histogram {
        let mut both = self.older.clone();
        both.merge(&self.newer);
        both
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn quantiles_are_within_the_stated_error(
            mut nanos in prop::collection::vec((0..40_u32).prop_flat_map(|bits| 0..=1_u64 << bits), 1..200),
            share in 0.01..1.0_f64,
        ) {
            let (left, right) = nanos.split_at(nanos.len() / 2);
            let mut histogram: Histogram = left.iter().copied().map(Duration::from_nanos).collect();
            histogram.merge(&right.iter().copied().map(Duration::from_nanos).collect());
            nanos.sort_unstable();
            let exact = nanos[(share * nanos.len() as f64).ceil() as usize - 1] as f64 / 1e3;
            prop_assert!((histogram.quantile(share).unwrap().0 - exact).abs() <= exact * 0.016);
        }

        #[test]
        fn any_histogram_from_outside_can_be_summarised(buckets: Vec<(u16, u32)>, sum_ns: u64, max_ns: u64) {
            let occupied = buckets.iter().any(|&(_, count)| count > 0);
            let mut histogram = Histogram::from(Unchecked { buckets, sum_ns, max_ns });
            histogram.merge(&histogram.clone());
            prop_assert_eq!(histogram.summary().is_some(), occupied);
        }
    }

    #[test]
    fn an_old_spike_leaves_the_recent_maximum() {
        let batch = |micros| Histogram::from_iter([Duration::from_micros(micros)]);
        let mut recent = RecentHistogram::default();
        recent.push(&batch(900));
        (0..59).for_each(|_| recent.push(&batch(3)));
        assert_eq!(recent.histogram().summary().unwrap().max_us, Micros(900.0));
        recent.push(&batch(3));
        assert_eq!(recent.histogram().summary().unwrap().max_us, Micros(3.0));
    }
}
