//! What the files of nccl-tests and perftest share: each is a list of runs.

use railsight_model::Diagnosis;
use railsight_model::text::printable;
use serde::Serialize;
use serde_json::json;

use super::Contents;
use super::checks::Place;
use crate::input::Input;

/// None if `read` finds no run.
pub(super) fn contents<R: Serialize>(
    input: &mut Input,
    read: fn(&str) -> Vec<R>,
    paragraph: fn((usize, &R)) -> String,
    diagnoses: fn(&Place, &R) -> Vec<Diagnosis>,
) -> anyhow::Result<Option<Contents>> {
    let runs = input.runs(read)?;
    let check = |(number, run)| diagnoses(&Place { file: &input.name, run: number }, run);
    Ok((!runs.is_empty()).then(|| Contents {
        json: json!({ "runs": runs }),
        paragraphs: (1..).zip(&runs).map(paragraph).collect(),
        diagnoses: (1..).zip(&runs).flat_map(check).collect(),
    }))
}

/// `Run 2: all_reduce, 16 ranks; completed`.
pub(super) fn heading(
    number: usize,
    facts: impl IntoIterator<Item = Option<String>>,
    end: &str,
) -> String {
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    printable(&format!("Run {number}: {}; {end}", facts.join(", "))).into_owned()
}
