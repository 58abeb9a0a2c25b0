//! From the rows that a benchmark printed to one figure for each size.

use railsight_model::{Bandwidth, Point};

/// Those that can be true, smallest size first. A size that was run more than once has its median.
pub(crate) fn one_per_size(points: impl Iterator<Item = Point>) -> Vec<Point> {
    let mut points: Vec<_> = points.filter(is_plausible).collect();
    points.sort_by(|a, b| {
        a.size_bytes.cmp(&b.size_bytes).then(a.busbw_gb_per_s.0.total_cmp(&b.busbw_gb_per_s.0))
    });
    let sizes = points.chunk_by(|a, b| a.size_bytes == b.size_bytes);
    sizes.map(|repeats| repeats[(repeats.len() - 1) / 2]).collect()
}

fn is_plausible(point: &Point) -> bool {
    const HOUR_US: f64 = 3600e6;
    const TEBIBYTE: u64 = 1 << 40;
    (1..=TEBIBYTE).contains(&point.size_bytes)
        && point.busbw_gb_per_s.is_plausible()
        && point.algbw_gb_per_s.is_none_or(Bandwidth::is_plausible)
        && point.latency_us.0 > 0.0
        && point.latency_us.0 <= HOUR_US
}
