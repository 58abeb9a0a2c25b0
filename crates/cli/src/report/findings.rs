use jiff::Timestamp;
use railsight_api::{FindingList, FindingQuery};
use railsight_model::text::printable;
use railsight_model::{Acknowledgement, Finding, Period};
use railsight_server::Role;

use crate::args::{FindingsArgs, Global};
use crate::connect::client;
use crate::findings::evidence_lines;
use crate::output::{Verdict, local_time, say, show};

pub(crate) async fn findings(global: &Global, args: FindingsArgs) -> anyhow::Result<Verdict> {
    let list = client(global, Role::Reader)?.findings(&FindingQuery { all: args.all }).await?;
    show(global.json, &list, |list| print(list, args.all))?;
    Ok(Verdict::problem_if(list.findings.iter().any(Finding::is_alarm)))
}

fn print(list: &FindingList, all: bool) {
    let paragraphs: Vec<_> = list.findings.iter().map(paragraph).collect();
    say!(
        "{}",
        if paragraphs.is_empty() { "No open findings.".into() } else { paragraphs.join("\n\n") }
    );
    if list.silenced > 0 && !all {
        say!("\n{} silenced; --all shows them.", list.silenced);
    }
}

fn paragraph(finding: &Finding) -> String {
    let diagnosis = &finding.diagnosis;
    let when = match (finding.resolved_at, finding.silenced_until) {
        (Some(end), _) => format!(
            "resolved at {} after {}",
            local_time(end),
            Period::between(finding.opened_at, end)
        ),
        (None, Some(until)) => format!("silenced until {}", local_time(until)),
        (None, None) => format!(
            "open since {} ({})",
            local_time(finding.opened_at),
            Period::between(finding.opened_at, Timestamp::now())
        ),
    };
    let mut lines = vec![
        format!(
            "{}  {}  {}",
            finding.id,
            diagnosis.severity.as_str().to_uppercase(),
            printable(&diagnosis.summary)
        ),
        format!("{}, {when}", diagnosis.kind),
    ];
    if finding.resolved_at.is_none() {
        if let Some(Acknowledgement { at, note }) = &finding.acknowledged {
            let note = note.as_ref().map(|note| format!(": {}", printable(note)));
            lines.push(format!("acknowledged at {}{}", local_time(*at), note.unwrap_or_default()));
        }
        lines.extend(evidence_lines(diagnosis));
        lines.push(format!("What to do: {}", printable(&diagnosis.action)));
    }
    lines.join("\n    ")
}
