//! Whether the tests themselves still run.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use railsight_model::{Evidence, FindingKind, Outcome, Period, Subject, text};

use super::{BandwidthSuspicions, WITNESSES, retest, warning};
use crate::Topic;
use crate::bandwidth::{Family, Figure, Mishap, NodeIndex, Outlook, Standing, Survey};

const WINDOW: Period = Period::from_secs(86_400);
const MIN_FAILURES: u64 = 3;

pub(super) fn check(outlook: &Outlook, found: &mut BandwidthSuspicions) {
    for (&family, &first_run) in &outlook.matrix.tally.first_run {
        let title = if family == Family::Nccl { "NCCL" } else { "RDMA or TCP bandwidth" };
        let recent = |outcome| outlook.matrix.tally.recent(family, outcome, outlook.now - WINDOW.0);
        let [successes, timeouts, errors, skips] =
            [Outcome::Success, Outcome::Timeout, Outcome::Error, Outcome::Skipped].map(recent);
        let evidence = || {
            let counts = format!(
                "in the last {WINDOW}: {successes} succeeded, {timeouts} timed out, {errors} ended in an error, {skips} skipped"
            );
            [counts.into()].into_iter().chain(latest_failures(outlook, family))
        };

        let (failures, ran) = (timeouts + errors, successes + timeouts + errors);
        if failures >= MIN_FAILURES && failures as f64 >= ran as f64 * outlook.rules.failure_ratio {
            found.suspect(Topic::BenchFailures(family), || {
                warning(
                    FindingKind::BenchFailureRate,
                    Subject::Pipeline,
                    format!("{} of {title} runs failed: {failures} of {ran}, skips left out", text::percent(failures as f64 / ran as f64)),
                    evidence(),
                    "If one host is in all of them, look there; if not, at the runner's set-up. `railsight bench NODE NODE` shows a run's error.".into(),
                )
            });
        }

        let last_success = outlook.matrix.last_success(family);
        let waiting_since = last_success.unwrap_or(first_run);
        if waiting_since + outlook.rules.pipeline_stale_after.0 < outlook.now {
            found.suspect(Topic::BenchStale(family), || {
                warning(
                    FindingKind::BenchStale,
                    Subject::Pipeline,
                    format!("no {title} run has succeeded for {}, so the matrix is stale", Period::between(waiting_since, outlook.now)),
                    evidence(),
                    "Run `railsight bench`. Check bandwidth.schedule and the agents' reserve hooks, or whatever posts the samples.".into(),
                )
            });
        }
    }
}

fn latest_failures(outlook: &Outlook, family: Family) -> impl Iterator<Item = Evidence> {
    let matrix = outlook.matrix;
    let mishaps = matrix.pairs().flat_map(|(_, pair)| &pair.mishaps);
    let mut failures: Vec<_> = mishaps
        .filter(|mishap| {
            mishap.outcome.is_failure() && Family::of(mishap.kind.collective) == family
        })
        .collect();
    failures.sort_by_key(|mishap| Reverse(mishap.at));
    failures.into_iter().map(|mishap| describe(outlook, mishap))
}

/// One host whose runs all fail is too small a share of a large fleet to show in the rate.
pub(super) fn check_hosts(survey: &Survey, found: &mut BandwidthSuspicions) {
    let matrix = survey.outlook.matrix;
    let mut last_success = vec![None; matrix.nodes().len()];
    let mut failures: BTreeMap<NodeIndex, Vec<(NodeIndex, &Mishap)>> = BTreeMap::new();
    for edge in &survey.edges {
        for [end, peer] in [edge.ends, [edge.ends[1], edge.ends[0]]] {
            last_success[end.get()] = last_success[end.get()].max(edge.figure().map(Figure::at));
            if let Standing::Failed(mishap) = edge.standing {
                failures.entry(end).or_default().push((peer, mishap));
            }
        }
    }
    for (host, mut failures) in failures {
        failures.retain(|(peer, mishap)| {
            Some(mishap.at) > last_success[host.get()] && last_success[peer.get()].is_some()
        });
        if failures.len() >= WITNESSES {
            found.doubt(survey, host, failures.iter().map(|(_, mishap)| mishap.at));
            let node = matrix.name(host);
            found.suspect(Topic::HostFailures(node.clone()), || {
                warning(
                    FindingKind::BenchFailureRate,
                    Subject::Host { node: node.clone() },
                    format!(
                        "{node}'s {} runs fail with {} that succeed with others",
                        survey.question.collective,
                        text::count(failures.len(), "peer")
                    ),
                    failures.iter().map(|(_, mishap)| describe(&survey.outlook, mishap)),
                    format!(
                        "Read its agent's log, and check its GPUs, driver and NICs; then run {}.",
                        retest(survey, node.as_str())
                    ),
                )
            });
        }
    }
}

fn describe(outlook: &Outlook, mishap: &Mishap) -> Evidence {
    let [src, dst] = mishap.ends.map(|end| outlook.matrix.name(end));
    let detail = mishap.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
    format!(
        "{src} ↔ {dst}: {} {} ago{detail}",
        mishap.outcome,
        Period::between(mishap.at, outlook.now)
    )
    .into()
}
