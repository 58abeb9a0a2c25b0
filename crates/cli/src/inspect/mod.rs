//! `railsight inspect`: tells a file's format from its content, and runs the checks that apply.

mod checks;
mod ib;
mod nccl_tests;
mod perftest;

use std::path::PathBuf;

use clap::Args;
use railsight_model::text::printable;
use railsight_model::{Diagnosis, Finding};
use serde::Serialize;

use crate::args::Global;
use crate::findings::{findings, print_finding};
use crate::input::Input;
use crate::output::{Verdict, say, show};

#[derive(Args)]
pub(crate) struct InspectArgs {
    /// Output of nccl-tests, perftest or an InfiniBand tool, or a file of OpenSM's; `-` is standard input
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
        // The formats that are not a tool's output are named for their files.
        say!("{}: {format}{}", input.name, if format.contains('.') { "" } else { " output" });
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
    let known = ["nccl-tests", "perftest", "an InfiniBand tool such as ibnetdiscover"];
    ib::inspect(input)?.ok_or_else(|| input.unrecognised(&known))
}

/// `Run 2: all_reduce, 16 ranks; completed`.
fn heading(number: usize, facts: impl IntoIterator<Item = Option<String>>, end: &str) -> String {
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    printable(&format!("Run {number}: {}; {end}", facts.join(", "))).into_owned()
}
