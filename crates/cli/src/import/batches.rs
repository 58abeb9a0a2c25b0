//! Runs as samples, in requests that each hold whole runs.

use std::collections::HashMap;

use anyhow::ensure;
use jiff::SignedDuration;
use railsight_api::{MAX_BODY_BYTES, Sample};
use railsight_model::{ByteSize, Outcome, Tag};

use super::Facts;
use super::filing::Filing;

const MAX_SAMPLES: usize = 1_000_000;

/// The server dates a request's samples alike, and takes like samples of one time for one run. So
/// a run that is like an earlier one goes into a later request, or is dated a moment later.
pub(super) fn of(runs: &[Filing], facts: &Facts) -> anyhow::Result<Vec<Vec<Sample>>> {
    let total: usize = runs.iter().map(|run| run.pairs.len() * (run.sizes + 1)).sum();
    ensure!(
        total <= MAX_SAMPLES,
        "the files hold more than {MAX_SAMPLES} samples: import fewer at a time"
    );
    let mut batches: Vec<Vec<Sample>> = Vec::new();
    let mut room = 0;
    // For each kind of run and pair: how many there were, and the number of the last one's batch.
    let mut earlier = HashMap::new();
    for run in runs {
        for mut keys in keys(run, facts) {
            let (count, batch) = earlier.entry(likeness(&keys)).or_insert((0, 0));
            let later = SignedDuration::from_millis(*count);
            keys.timestamp = keys.timestamp.map(|time| time.checked_add(later)).transpose()?;
            let samples = samples(run, &keys);
            let bytes = serde_json::to_vec(&samples)?.len();
            ensure!(
                bytes <= MAX_BODY_BYTES,
                "{}: its sizes do not fit in a request of {}: sweep in larger steps",
                run.place(),
                ByteSize(MAX_BODY_BYTES as u64)
            );
            match batches.len() {
                open if bytes <= room && open > *batch => batches[open - 1].extend(samples),
                _ => {
                    batches.push(samples);
                    room = MAX_BODY_BYTES;
                }
            }
            room -= bytes;
            (*count, *batch) = (*count + 1, batches.len());
        }
    }
    Ok(batches)
}

/// For each of the run's pairs, what all its samples share.
fn keys<'a>(run: &'a Filing, facts: &'a Facts) -> impl Iterator<Item = Sample> + 'a {
    let logged = &run.logged;
    run.pairs.iter().filter_map(move |[src, dst]| {
        Some(Sample {
            mesh: facts.mesh,
            rail: facts.rail.clone(),
            timestamp: facts.timestamp,
            ranks: logged.ranks,
            transport: logged.transport.clone(),
            tool: Some(Tag::lossy(logged.tool)),
            src_gpu_model: logged.gpu_model.clone(),
            dst_gpu_model: logged.gpu_model.clone(),
            ..Sample::new(src.clone(), dst.clone(), run.collective?)
        })
    })
}

fn likeness(keys: &Sample) -> impl Eq + std::hash::Hash + use<> {
    let mut pair = [keys.src_node.clone(), keys.dst_node.clone()];
    if !keys.collective.is_one_way() {
        pair.sort();
    }
    (pair, keys.collective, keys.ranks, keys.transport.clone(), keys.tool.clone())
}

fn samples(run: &Filing, keys: &Sample) -> Vec<Sample> {
    let figures = run.logged.points.iter().map(|point| Sample {
        size_bytes: Some(point.size_bytes),
        busbw_gb_per_s: Some(point.busbw_gb_per_s),
        algbw_gb_per_s: point.algbw_gb_per_s,
        latency_us: Some(point.latency_us),
        ..keys.clone()
    });
    let end = run.failure.clone().map(|why| Sample {
        outcome: Some(Outcome::Error),
        detail: Some(why),
        ..keys.clone()
    });
    figures.chain(end).collect()
}

#[cfg(test)]
mod tests {
    use railsight_model::{Bandwidth, Collective, Micros, NodeName, Point};

    use super::super::logged::Logged;
    use super::*;

    fn run(dst: &str, sizes: u64) -> Filing {
        let point = |size_bytes| Point {
            size_bytes,
            busbw_gb_per_s: Bandwidth(1.0),
            algbw_gb_per_s: None,
            latency_us: Micros(1.0),
        };
        Filing {
            collective: Some(Collective::AllReduce),
            pairs: vec![["a", dst].map(NodeName::lossy)],
            logged: Logged { points: (1..=sizes).map(point).collect(), ..Logged::default() },
            ..Filing::default()
        }
    }

    #[test]
    fn requests_hold_whole_runs_and_fit_the_limit() {
        let batches = of(&["b", "c", "d"].map(|dst| run(dst, 12_000)), &Facts::default()).unwrap();
        assert_eq!(batches.iter().map(Vec::len).collect::<Vec<_>>(), [24_000, 12_000]);
        assert!(serde_json::to_vec(&batches[0]).unwrap().len() <= MAX_BODY_BYTES);
        assert!(of(&[run("b", 40_000)], &Facts::default()).is_err());
    }

    #[test]
    fn like_runs_never_share_a_request_or_a_time() {
        let facts = Facts { timestamp: Some(jiff::Timestamp::UNIX_EPOCH), ..Facts::default() };
        let batches = of(&["b", "c", "b", "c"].map(|dst| run(dst, 1)), &facts).unwrap();
        let times = |batch: &Vec<Sample>| {
            batch.iter().map(|sample| sample.timestamp.unwrap().as_millisecond()).collect()
        };
        assert_eq!(batches.iter().map(times).collect::<Vec<Vec<_>>>(), [[0, 0], [1, 1]]);
    }
}
