//! Findings that an operator has seen, and does not want to be told again.

use railsight_model::{Diagnosis, FindingKind, Guid, IbRef, Severity, Subject};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A report in JSON reads as this too.
#[derive(Debug, Serialize, Deserialize)]
pub struct Known {
    findings: Vec<Entry>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Entry {
    kind: FindingKind,
    severity: Severity,
    subject: Subject,
    /// For whoever edits the file.
    #[serde(default)]
    summary: String,
}

/// GUIDs and port numbers, since descriptions change. The whole subnet has none.
fn identity(subject: &Subject) -> Vec<(Option<Guid>, Option<u8>)> {
    let key = |end: &IbRef| (end.guid, end.port);
    match subject {
        Subject::Link { ends } => ends.iter().map(key).collect(),
        Subject::Device(device) => vec![key(device)],
        _ => Vec::new(),
    }
}

impl Known {
    pub fn new(diagnoses: &[Diagnosis]) -> Self {
        let entry = |diagnosis: &Diagnosis| {
            let Diagnosis { kind, severity, subject, summary, .. } = diagnosis.clone();
            Entry { kind, severity, subject, summary }
        };
        Self { findings: diagnoses.iter().map(entry).collect() }
    }

    /// Removes those of a known kind and subject that are no worse than they were, and counts them.
    pub fn leave_out(&self, diagnoses: &mut Vec<Diagnosis>) -> usize {
        let mut worst = FxHashMap::default();
        for entry in &self.findings {
            let known =
                worst.entry((entry.kind, identity(&entry.subject))).or_insert(entry.severity);
            *known = entry.severity.max(*known);
        }
        let before = diagnoses.len();
        diagnoses.retain(|found| {
            let known = worst.get(&(found.kind, identity(&found.subject)));
            known.is_none_or(|&known| found.severity > known)
        });
        before - diagnoses.len()
    }
}
