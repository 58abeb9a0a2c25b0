//! `railsight inspect`: tells a file's format from its content, and runs the checks that apply.

mod capture;
mod cells;
mod checks;
mod host_dump;
mod ib;
mod nccl_tests;
mod perftest;
mod runs;
mod switch_dump;

use std::path::PathBuf;

use clap::Args;
use railsight_formats::Remark;
use railsight_model::{Diagnosis, Finding, FindingKind, Severity, Subject};
use serde::Serialize;

use crate::args::Global;
use crate::findings::{findings, print_finding};
use crate::input::Input;
use crate::output::{Verdict, say, show};

#[derive(Args)]
pub(crate) struct InspectArgs {
    /// A capture, a NIC's or switch's dump, a file of OpenSM's, or the output of nccl-tests, perftest or an InfiniBand tool; `-` is standard input
    file: PathBuf,
}

/// A reader gives None for a file in another format. Those that stream must come first, since
/// asking for the text reads the whole file.
type Reader = fn(&mut Input) -> anyhow::Result<Option<Contents>>;

const FORMATS: [(&str, Reader); 3] = [
    ("capture", capture::inspect),
    ("nccl-tests", nccl_tests::inspect),
    ("perftest", perftest::inspect),
];

/// Each of these reads several formats, and says which it has found.
type FamilyReader = fn(&mut Input) -> anyhow::Result<Option<(&'static str, Contents)>>;

const FAMILIES: [FamilyReader; 3] = [ib::inspect, host_dump::inspect, switch_dump::inspect];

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
        // The formats that are not a tool's output are named for their files.
        let is_output = !format.contains('.') && format != "capture";
        say!("{}: {format}{}", input.name, if is_output { " output" } else { "" });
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
    for read in FAMILIES {
        if let Some(found) = read(input)? {
            return Ok(found);
        }
    }
    Err(input.unrecognised(&[
        "nccl-tests",
        "perftest",
        "an InfiniBand tool such as ibnetdiscover",
        "tcpdump -w",
        "a command that shows a NIC's or a switch's counters",
    ]))
}

/// One finding for all that a reader doubts.
fn incomplete(file: &str, warnings: &[Remark]) -> Option<Diagnosis> {
    (!warnings.is_empty()).then(|| Diagnosis {
        kind: FindingKind::FileIncomplete,
        severity: Severity::Warning,
        subject: Subject::File { file: file.into() },
        summary: "The file is incomplete or damaged, so only what it holds is checked".into(),
        evidence: warnings.iter().map(|warning| warning.to_string().into()).collect(),
        action: "Run the tool again, and send its whole output to a file.".into(),
    })
}
