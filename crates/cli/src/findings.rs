//! Findings that one command makes and prints, with no server.

use jiff::Timestamp;
use railsight_model::text::printable;
use railsight_model::{Diagnosis, Evidence, Finding, FindingId, FindingState};

use crate::output::say;

/// Their ids count within this report, and mean nothing to a server.
pub(crate) fn findings(diagnoses: Vec<Diagnosis>) -> Vec<Finding> {
    let now = Timestamp::now();
    let finding = |(number, diagnosis)| Finding {
        id: FindingId(number),
        state: FindingState::Open,
        opened_at: now,
        resolved_at: None,
        silenced_until: None,
        acknowledged: None,
        diagnosis,
    };
    (1..).zip(diagnoses).map(finding).collect()
}

pub(crate) fn print_finding(finding: &Finding) {
    print_diagnosis(&finding.diagnosis);
}

pub(crate) fn print_diagnosis(diagnosis: &Diagnosis) {
    say!("\n{}  {}", diagnosis.severity.as_str().to_uppercase(), printable(&diagnosis.summary));
    evidence_lines(diagnosis).for_each(|line| say!("    {line}"));
    say!("    What to do: {}", printable(&diagnosis.action));
}

/// The facts; then how sure the subject is, and the other suspects under that.
pub(crate) fn evidence_lines(diagnosis: &Diagnosis) -> impl Iterator<Item = String> {
    let (suspects, facts): (Vec<_>, Vec<_>) =
        diagnosis.evidence.iter().partition(|evidence| evidence.suspect.is_some());
    // Nothing is certain, and nothing that is listed is impossible.
    let percent = |share: f64| format!("{:.0}%", (share * 100.0).clamp(1.0, 99.0));
    let confidence = facts.iter().find_map(|fact| fact.confidence);
    let confidence =
        confidence.map(|it| format!("Confidence that the fault is here: {}", percent(it)));
    let line = move |evidence: &Evidence| match evidence.suspect.as_ref().and(evidence.confidence) {
        Some(share) => format!("- {} ({} likely)", printable(&evidence.text), percent(share)),
        None => format!("- {}", printable(&evidence.text)),
    };
    facts.into_iter().map(line).chain(confidence).chain(suspects.into_iter().map(line))
}

#[cfg(test)]
mod tests {
    use railsight_model::{FindingKind, Severity, Subject};

    use super::*;

    #[test]
    fn other_suspects_follow_the_confidence() {
        let fact = |text: &str, confidence, suspect| Evidence {
            confidence,
            suspect,
            ..text.to_owned().into()
        };
        let other = Some(Subject::Switch { switch: "spine1".into() }.into());
        let evidence = vec![
            fact("a", Some(0.7), None),
            fact("or b", Some(0.002), other),
            fact("c", None, None),
        ];
        let (kind, severity, subject) = (FindingKind::LinkLossy, Severity::Warning, Subject::Other);
        let (summary, action) = Default::default();
        let diagnosis = Diagnosis { kind, severity, subject, summary, evidence, action };
        let expected =
            ["- a", "- c", "Confidence that the fault is here: 70%", "- or b (1% likely)"];
        assert_eq!(Vec::from_iter(evidence_lines(&diagnosis)), expected);
    }
}
