//! Telling why a host has no figure, by what it has instead.

use std::collections::BTreeSet;

use jiff::Timestamp;
use railsight_model::{ByteSize, Collective, NodeName, Reason, ReasonKind, text};

use crate::bandwidth::Survey;

#[derive(Clone, Default)]
struct Traces {
    /// Of a figure that would do, were it younger.
    latest: Option<Timestamp>,
    other_sizes: BTreeSet<u64>,
    other_collectives: BTreeSet<Collective>,
}

/// One reason for each of `nodes`, none of which has a fresh figure with any host.
pub(in crate::bandwidth) fn explain_absence(survey: &Survey, nodes: &[&NodeName]) -> Vec<Reason> {
    if nodes.is_empty() {
        return Vec::new();
    }
    let (matrix, question) = (survey.outlook.matrix, &survey.question);
    let mut traces: Vec<Option<Traces>> = vec![None; matrix.nodes().len()];
    for index in nodes.iter().filter_map(|node| matrix.index(node)) {
        traces[index.get()] = Some(Traces::default());
    }
    for (ends, pair) in matrix.pairs() {
        for end in ends {
            let Some(traces) = &mut traces[end.get()] else { continue };
            for series in pair.series.iter().filter(|series| series.judges()) {
                if series.kind.collective != question.collective {
                    traces.other_collectives.insert(series.kind.collective);
                } else if question.is_about(&series.kind) {
                    match series.slice_for(question.size_bytes) {
                        Some(slice) => traces.latest = traces.latest.max(Some(slice.latest.at)),
                        None => traces
                            .other_sizes
                            .extend(series.slices.iter().map(|slice| slice.size_bytes)),
                    }
                }
            }
        }
    }

    let wanted = question.describe();
    let reason = |&node: &&NodeName| {
        let traces =
            matrix.index(node).and_then(|index| traces[index.get()].take()).unwrap_or_default();
        let instead = if !traces.other_sizes.is_empty() {
            format!(
                ", only at {}",
                text::list(traces.other_sizes.iter().rev().map(|&size| ByteSize(size)))
            )
        } else if !traces.other_collectives.is_empty() {
            format!(", only with {}", text::list(&traces.other_collectives))
        } else {
            String::new()
        };
        let (kind, text) = match traces.latest {
            Some(at) if at < question.fresh_since => {
                let tier = if question.is_known(at) { "stale" } else { "uncharacterized" };
                (
                    ReasonKind::Stale,
                    format!(
                        "{node} is {tier}: its latest figure for {wanted} is {} old",
                        survey.age(at)
                    ),
                )
            }
            Some(_) => (
                ReasonKind::Unmeasured,
                format!(
                    "{node} is unknown: its runs have failed, or its pairs have changed their mesh or left service, since it was measured"
                ),
            ),
            None => (
                ReasonKind::Unmeasured,
                format!("{node} is unknown: it was never measured with {wanted}{instead}"),
            ),
        };
        Reason::new(kind, [node], text)
    };
    nodes.iter().map(reason).collect()
}
