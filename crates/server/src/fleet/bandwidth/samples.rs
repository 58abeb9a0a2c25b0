//! Checking samples from outside, and joining them into runs.

use std::time::Duration;

use jiff::Timestamp;
use railsight_api::Sample;
use railsight_model::{Bandwidth, ByteSize, Mesh, Micros, Outcome, Point, Run, RunKind, Site};

const MAX_SIZE_BYTES: u64 = 1 << 40;
const MAX_LATENCY: Micros = Micros(3600e6);
const MAX_RANKS: u32 = 1 << 20;
const MAX_DETAIL_BYTES: usize = 1000;
/// For a sender whose clock is a little ahead.
const MAX_SKEW: Duration = Duration::from_secs(60);

/// The field at fault, a colon, and what is wrong with it.
type Fault = String;

pub(super) fn check_point(point: &Point) -> Result<(), Fault> {
    if !(1..=MAX_SIZE_BYTES).contains(&point.size_bytes) {
        return Err(format!("size_bytes: must be from 1 to {}", ByteSize(MAX_SIZE_BYTES)));
    }
    check_figures(Some(point.busbw_gb_per_s), point.algbw_gb_per_s, Some(point.latency_us))
}

fn check_figures(
    busbw: Option<Bandwidth>,
    algbw: Option<Bandwidth>,
    latency: Option<Micros>,
) -> Result<(), Fault> {
    for (field, figure) in [("busbw_gb_per_s", busbw), ("algbw_gb_per_s", algbw)] {
        if let Some(figure) = figure.filter(|figure| !figure.is_plausible()) {
            return Err(format!(
                "{field}: {:?} is not from 0 to {} gigabytes a second",
                figure.0,
                Bandwidth::MAX.0
            ));
        }
    }
    match latency.filter(|latency| !(0.0..=MAX_LATENCY.0).contains(&latency.0)) {
        Some(latency) => {
            Err(format!("latency_us: {:?} is not from 0 to {} (an hour)", latency.0, MAX_LATENCY.0))
        }
        None => Ok(()),
    }
}

/// The sample's figures, if it is a success.
fn checked_point(sample: &Sample, now: Timestamp) -> Result<Option<Point>, Fault> {
    if sample.src_node == sample.dst_node {
        return Err("dst_node: the same as src_node, and a run within one host is no evidence about a fabric".into());
    }
    if sample.ranks.is_some_and(|ranks| !(2..=MAX_RANKS).contains(&ranks)) {
        return Err(format!(
            "ranks: must be from 2 to {MAX_RANKS}; a one-rank run is no evidence about a fabric"
        ));
    }
    if let Some(timestamp) = sample.timestamp.filter(|&timestamp| timestamp > now + MAX_SKEW) {
        return Err(format!(
            "timestamp: {timestamp} is in the future; the server's time is {now:.0}"
        ));
    }
    check_figures(sample.busbw_gb_per_s, sample.algbw_gb_per_s, sample.latency_us)?;
    if sample.outcome.unwrap_or_default() != Outcome::Success {
        return Ok(None);
    }
    let missing = |field| format!("{field}: missing, and a success needs it");
    let point = Point {
        size_bytes: sample.size_bytes.ok_or_else(|| missing("size_bytes"))?,
        busbw_gb_per_s: sample.busbw_gb_per_s.ok_or_else(|| missing("busbw_gb_per_s"))?,
        algbw_gb_per_s: sample.algbw_gb_per_s,
        latency_us: sample.latency_us.ok_or_else(|| missing("latency_us"))?,
    };
    check_point(&point).map(|()| Some(point))
}

pub(super) fn shortened(mut detail: String) -> String {
    detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
    detail
}

/// `mesh_of` is asked about the samples that name no mesh. The first fault refuses them all.
pub(super) fn into_runs(
    samples: Vec<Sample>,
    mesh_of: impl Fn(&Sample) -> Mesh,
    now: Timestamp,
) -> Result<Vec<Run>, Fault> {
    let is_batch = samples.len() > 1;
    let mut runs: Vec<Run> = Vec::new();
    let mut last_timestamp = None;
    for (index, sample) in samples.into_iter().enumerate() {
        let place = |fault| if is_batch { format!("[{index}].{fault}") } else { fault };
        let point = checked_point(&sample, now).map_err(place)?;
        let mesh = sample.mesh.unwrap_or_else(|| mesh_of(&sample));
        let Sample { collective, ranks, rail, transport, tool, timestamp, .. } = sample;
        let run = Run {
            src_node: sample.src_node,
            dst_node: sample.dst_node,
            src_site: Site {
                provider: sample.src_provider,
                region: sample.src_region,
                gpu_model: sample.src_gpu_model,
            },
            dst_site: Site {
                provider: sample.dst_provider,
                region: sample.dst_region,
                gpu_model: sample.dst_gpu_model,
            },
            kind: RunKind { collective, mesh, ranks, rail, transport, tool },
            // Of two undated samples of one slice, the later in the request is the newer.
            // One that is dated ahead would hide those that follow it.
            at: timestamp
                .filter(|&at| at <= now)
                .unwrap_or(now + Duration::from_nanos(runs.len() as u64)),
            outcome: sample.outcome.unwrap_or_default(),
            detail: sample.detail.filter(|_| point.is_none()).map(shortened),
            points: point.into_iter().collect(),
        };
        match runs.last_mut().filter(|last| timestamp == last_timestamp && continues(last, &run)) {
            Some(last) => {
                last.points.extend(point);
                (last.outcome, last.detail) = (run.outcome, run.detail);
            }
            None => runs.push(run),
        }
        last_timestamp = timestamp;
    }
    Ok(runs)
}

/// Whether `next`, made of one sample, is the next size of `run` or the failure that ended it.
fn continues(run: &Run, next: &Run) -> bool {
    let follows = match (run.points.last(), next.points.first()) {
        (Some(last), Some(point)) => last.size_bytes < point.size_bytes,
        _ => next.outcome.is_failure(),
    };
    follows
        && run.outcome == Outcome::Success
        && (&run.src_node, &run.dst_node, &run.kind) == (&next.src_node, &next.dst_node, &next.kind)
        && (&run.src_site, &run.dst_site) == (&next.src_site, &next.dst_site)
}
