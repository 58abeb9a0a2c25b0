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
        name(&diagnosis.subject),
    ]
}

/// Unlike a summary it has no figures, whose every change would make a new series.
fn name(subject: &Subject) -> String {
    fn between(ends: &[impl ToString]) -> String {
        ends.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ↔ ")
    }
    match subject {
        Subject::Host { node } => node.to_string(),
        Subject::Nic(port) => port.to_string(),
        Subject::Path { ends } => between(ends),
        Subject::Rail { rail } => format!("rail {rail}"),
        Subject::Pair { nodes } => between(nodes),
        Subject::Pipeline => "the bandwidth tests".into(),
        Subject::Link { ends } => between(ends),
        Subject::Device(device) => device.to_string(),
        Subject::Subnet { subnet: Some(subnet) } => format!("subnet {subnet}"),
        Subject::Subnet { subnet: None } => "a subnet".into(),
        Subject::SwitchPort { switch, port, .. } => format!("{switch} {port}"),
        Subject::Traffic { scope, name } => format!("{scope} {name}"),
        Subject::Class { class: name }
        | Subject::Switch { switch: name }
        | Subject::File { file: name } => name.clone(),
        Subject::Other => String::new(),
    }
}
