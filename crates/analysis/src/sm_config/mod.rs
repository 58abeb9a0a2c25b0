//! Mistakes in `opensm.conf` and `partitions.conf` that a subnet manager runs with, and at most logs.
//!
//! No finding quotes the value of an option that could be a key.

mod options;
mod partitions;
#[cfg(test)]
mod tests;

use railsight_model::{Diagnosis, FindingKind, Severity, Subject};

pub use self::options::lint_options;
pub use self::partitions::lint_partitions;
pub(crate) use self::partitions::{isolates_nothing, why_silent};

struct Mistake {
    severity: Severity,
    summary: String,
    evidence: String,
    action: String,
}

fn warning(summary: impl ToString, evidence: impl ToString, action: impl ToString) -> Mistake {
    let [summary, evidence, action] =
        [summary.to_string(), evidence.to_string(), action.to_string()];
    Mistake { severity: Severity::Warning, summary, evidence, action }
}

/// Of what may be meant.
fn note(summary: impl ToString, evidence: impl ToString, action: impl ToString) -> Mistake {
    Mistake { severity: Severity::Info, ..warning(summary, evidence, action) }
}

fn diagnoses(file: &str, kind: FindingKind, mut mistakes: Vec<Mistake>) -> Vec<Diagnosis> {
    mistakes.sort_by_key(|mistake| std::cmp::Reverse(mistake.severity));
    let diagnosis = |Mistake { severity, summary, evidence, action }| Diagnosis {
        kind,
        severity,
        subject: Subject::File { file: file.into() },
        summary,
        evidence: vec![String::into(evidence)],
        action,
    };
    mistakes.into_iter().map(diagnosis).collect()
}
