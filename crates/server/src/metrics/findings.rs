//! The open findings, and the fitness that they come to.

use railsight_api::{Fitness, Status};
use railsight_formats::catalogue;
use railsight_formats::exposition::{Exposition, Labels};
use railsight_model::{Finding, Severity, Subject};

pub(super) fn render(page: &mut Exposition, Status { fitness, findings, .. }: &Status) {
    page.gauge(
        catalogue::FITNESS,
        Fitness::ALL
            .iter()
            .map(|it| (Labels::default().with("state", it), f64::from(it == fitness))),
    );
    let with_severity = |&severity: &Severity| {
        let count = findings.iter().filter(|it| it.diagnosis.severity == severity).count();
        (Labels::default().with("severity", severity), count as f64)
    };
    page.gauge(catalogue::FINDINGS, Severity::ALL.iter().map(with_severity));
    page.gauge(catalogue::FINDING_INFO, findings.iter().map(|finding| (labels(finding), 1.0)));
    page.gauge(
        catalogue::FINDING_OPENED,
        findings
            .iter()
            .map(|it| (Labels::default().with("id", it.id), it.opened_at.as_second() as f64)),
    );
}

fn labels(finding: &Finding) -> Labels {
    let pairs = LABEL_NAMES.into_iter().zip(label_values(finding));
    pairs.fold(Labels::default(), |labels, (name, value)| labels.with(name, value))
}

pub(crate) const LABEL_NAMES: [&str; 8] =
    ["id", "kind", "severity", "node", "nic", "switch", "port", "subject"];

/// In the order of their names. Those that the subject lacks are empty.
pub(crate) fn label_values(Finding { id, diagnosis, .. }: &Finding) -> [String; 8] {
    let (nic, switch, port) = match &diagnosis.subject {
        Subject::Nic(it) => (Some(it.nic.as_str()), it.switch.as_ref(), it.port.as_ref()),
        Subject::Switch { switch } => (None, Some(switch), None),
        Subject::SwitchPort { switch, port, .. } => (None, Some(switch), Some(port)),
        _ => (None, None, None),
    };
    let nodes: Vec<_> = diagnosis.subject.nodes().iter().map(|node| node.as_str()).collect();
    [
        id.to_string(),
        diagnosis.kind.to_string(),
        diagnosis.severity.to_string(),
        nodes.join(","),
        nic.unwrap_or_default().into(),
        switch.cloned().unwrap_or_default(),
        port.cloned().unwrap_or_default(),
        diagnosis.subject.name(),
    ]
}
