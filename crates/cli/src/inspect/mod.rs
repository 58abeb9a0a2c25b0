//! `railsight inspect`: tells a file's format from its content, and runs the checks that apply.

mod checks;
mod nccl_tests;
mod perftest;

use std::path::PathBuf;

use clap::Args;
use jiff::Timestamp;
use railsight_model::text::printable;
use railsight_model::{Diagnosis, Finding, FindingId, FindingState};
use serde::Serialize;

use crate::args::Global;
use crate::input::Input;
use crate::output::{Verdict, say, show};

#[derive(Args)]
pub(crate) struct InspectArgs {
    /// Output of nccl-tests, rccl-tests or perftest, as text or JSON; `-` is standard input
    file: PathBuf,
}

/// A reader gives None for a file in another format. Those that stream must come first, since
/// asking for the text reads the whole file.
type Reader = fn(&mut Input) -> anyhow::Result<Option<Contents>>;

const FORMATS: [(&str, Reader); 2] =
    [("nccl-tests", nccl_tests::inspect), ("perftest", perftest::inspect)];

/// What a reader made of a file.
struct Contents {
    /// An object, whose keys join `format` and `findings`.
    json: serde_json::Value,
    /// For people.
    paragraphs: Vec<String>,
    diagnoses: Vec<Diagnosis>,
}

#[derive(Serialize)]
struct Inspection {
    format: &'static str,
    findings: Vec<Finding>,
    #[serde(flatten)]
    contents: serde_json::Value,
}

pub(crate) fn run(global: &Global, args: InspectArgs) -> anyhow::Result<Verdict> {
    let mut input = Input::open(&args.file)?;
    let (format, contents) = recognise(&mut input)?;
    let inspection =
        Inspection { format, findings: findings(contents.diagnoses), contents: contents.json };
    show(global.json, &inspection, |inspection| {
        say!("{}: {format} output", input.name);
        contents.paragraphs.iter().for_each(|paragraph| say!("\n{paragraph}"));
        inspection.findings.iter().for_each(print_finding);
        if inspection.findings.is_empty() {
            say!("\nNo findings.");
        }
    })?;
    Ok(Verdict::problem_if(inspection.findings.iter().any(Finding::is_alarm)))
}

fn recognise(input: &mut Input) -> anyhow::Result<(&'static str, Contents)> {
    for (format, read) in FORMATS {
        if let Some(contents) = read(input)? {
            return Ok((format, contents));
        }
    }
    Err(input.unrecognised(&FORMATS.map(|(format, _)| format)))
}

/// Their ids count within this file, and mean nothing to a server.
fn findings(diagnoses: Vec<Diagnosis>) -> Vec<Finding> {
    let now = Timestamp::now();
    let finding = |(number, diagnosis)| Finding {
        id: FindingId(number),
        state: FindingState::Open,
        opened_at: now,
        resolved_at: None,
        silenced_until: None,
        diagnosis,
    };
    (1..).zip(diagnoses).map(finding).collect()
}

fn print_finding(Finding { diagnosis, .. }: &Finding) {
    say!("\n{}  {}", diagnosis.severity.as_str().to_uppercase(), printable(&diagnosis.summary));
    diagnosis.evidence.iter().for_each(|evidence| say!("    - {}", printable(&evidence.text)));
    say!("    What to do: {}", printable(&diagnosis.action));
}

/// `Run 2: all_reduce, 16 ranks; completed`.
fn heading(number: usize, facts: impl IntoIterator<Item = Option<String>>, end: &str) -> String {
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    printable(&format!("Run {number}: {}; {end}", facts.join(", "))).into_owned()
}
