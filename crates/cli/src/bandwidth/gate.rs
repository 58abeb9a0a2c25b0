use clap::Args;
use railsight_api::{ClientError, GateRequest, PassRequest};
use railsight_model::text::{count, printable};
use railsight_model::{ByteSize, GateReport, GateVerdict, Period, WeakestPair};
use railsight_server::Role;

use super::{RequirementArgs, pass};
use crate::args::Global;
use crate::connect::client;
use crate::output::{Verdict, say, show};

#[derive(Args)]
pub(crate) struct GateArgs {
    /// Names or Slurm host lists, such as 'gpu[001-064]'
    #[arg(value_name = "NODE", required = true)]
    nodes: Vec<String>,
    #[command(flatten)]
    requirement: RequirementArgs,
    /// Give the reasons, but exit with 0
    #[arg(long)]
    warn: bool,
    /// First measure what is unknown, stale or failed; the hosts must be idle
    #[arg(long)]
    measure: bool,
}

pub(crate) async fn gate(global: &Global, args: GateArgs) -> anyhow::Result<Verdict> {
    let client = client(global, if args.measure { Role::Admin } else { Role::Reader })?;
    let request =
        GateRequest { nodes: args.nodes, require: args.requirement.into(), warn: args.warn };
    let mut report = client.gate(&request).await?;
    if args.measure && report.reasons.iter().any(|reason| reason.kind.wants_measuring()) {
        let preflight = PassRequest {
            nodes: request.nodes.clone(),
            preflight: Some(request.require.clone()),
            ..PassRequest::default()
        };
        let notes = match pass::run(&client, &preflight).await {
            Ok(status) => {
                let summary = format!(
                    "made {} in {}",
                    count(status.runs.len(), "run"),
                    count(status.rounds, "round")
                );
                [summary].into_iter().chain(pass::shortcomings(&status)).collect()
            }
            // The hosts cannot be measured, which the verdict must say rather than hide.
            Err(error) => match error.downcast()? {
                ClientError::Refused { status: 400 | 409, message } => vec![message],
                other => return Err(other.into()),
            },
        };
        report = client.gate(&request).await?;
        report.notes.extend(notes.into_iter().map(|note| format!("preflight: {note}")));
    }
    show(global.json, &report, |report| {
        print(report);
        if !args.measure && report.reasons.iter().any(|reason| reason.kind.wants_measuring()) {
            say!("--measure runs the preflight that is missing.");
        }
    })?;
    Ok(Verdict::problem_if(report.verdict == GateVerdict::Refuse))
}

pub(super) fn print(report: &GateReport) {
    let pairs = report.pairs;
    say!(
        "{}: {}, {} in {} ({} measured, {} inferred, {} unknown)",
        report.verdict.as_str().to_uppercase(),
        count(report.nodes.len(), "host"),
        count(pairs.total, "pair"),
        report.collective,
        pairs.measured,
        pairs.inferred,
        pairs.unknown
    );
    report
        .weakest
        .iter()
        .for_each(|weakest| say!("Weakest pair: {}", printable(&describe(weakest))));
    report.reasons.iter().for_each(|reason| say!("- {}", printable(&reason.text)));
    if report.reasons_omitted > 0 {
        say!("- and {}", count(report.reasons_omitted, "more reason"));
    }
    report.notes.iter().for_each(|note| say!("Note: {}", printable(note)));
}

fn describe(pair: &WeakestPair) -> String {
    let rail = pair.rail.as_ref().map(|rail| format!(", rail {rail}")).unwrap_or_default();
    let floor = pair.floor_gb_per_s.map(|floor| format!(", floor {floor}")).unwrap_or_default();
    let source = match &pair.inferred_from {
        Some(source) => format!("inferred from {source}"),
        None => format!("measured {} ago", Period::roughly(pair.age_s)),
    };
    let (size, busbw) = (ByteSize(pair.size_bytes), pair.busbw_gb_per_s);
    format!(
        "{} ↔ {}, {busbw} at {size} ({}{rail}{floor}), {source}",
        pair.src_node, pair.dst_node, pair.mesh
    )
}
