use clap::Args;
use railsight_api::ExplainRequest;
use railsight_model::text::{count, printable};
use railsight_model::{Clue, Explanation, Period, Rival, RivalBasis, Slowed};
use railsight_server::Role;

use super::scheduler::{self, Scheduler};
use crate::args::Global;
use crate::connect::client;
use crate::output::{Table, Verdict, local_time, or_dash, say, show};

/// Of each list. `--json` has more.
const SHOWN: usize = 12;

#[derive(Args)]
#[command(after_help = "Exit status: 1 for yes; 0 for no, and for unknown; 2 could not run.")]
pub(crate) struct ExplainArgs {
    /// The job's hosts: names or Slurm host lists, such as 'gpu[001-064]'
    #[arg(value_name = "NODE", required_unless_present = "job", conflicts_with = "job")]
    nodes: Vec<String>,
    /// Ask the scheduler for the hosts: a Slurm job's id, or [NAMESPACE/]NAME in Kubernetes
    #[arg(long, value_name = "JOB")]
    job: Option<String>,
    /// Whose job it is [default: slurm for a number, else kubernetes]
    #[arg(long, requires = "job", conflicts_with = "nodes")]
    scheduler: Option<Scheduler>,
    /// How far back to look
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    since: Period,
}

pub(crate) async fn explain(global: &Global, args: ExplainArgs) -> anyhow::Result<Verdict> {
    let nodes = match &args.job {
        Some(job) => scheduler::nodes_of(job, args.scheduler).await?,
        None => args.nodes,
    };
    let request = ExplainRequest { nodes, since: Some(args.since) };
    let explanation = client(global, Role::Reader)?.explanation(&request).await?;
    show(global.json, &explanation, print)?;
    Ok(Verdict::problem_if(explanation.answer == Slowed::Yes))
}

fn print(it: &Explanation) {
    say!("{}: {}", it.answer.as_str().to_uppercase(), printable(&it.summary));
    let clues = |slows| it.reasons.iter().filter(move |clue| clue.slows == slows).map(line);
    let spots = |decisive| {
        it.unknowns
            .iter()
            .filter(move |spot| spot.decisive == decisive)
            .map(|spot| spot.text.clone())
    };
    let is_yes = it.answer == Slowed::Yes;
    section("Because", clues(true), if is_yes { it.reasons_omitted } else { 0 });
    section("Not known", spots(true), 0);
    let changes =
        it.changes.iter().map(|event| format!("{}  {}", local_time(event.at), event.summary));
    section(if is_yes { "What changed just before" } else { "What changed" }, changes, 0);
    if !it.rivals.is_empty() {
        say!("\nOther hosts on the congested links:\n{}", rival_table(&it.rivals));
        more(it.rivals.len().saturating_sub(SHOWN));
    }
    section(if is_yes { "Also measured" } else { "Measured" }, clues(false), 0);
    section("Not measured", spots(false), 0);
}

fn line(clue: &Clue) -> String {
    match clue.finding {
        Some(id) => format!("{id}: {}", clue.text),
        None => clue.text.clone(),
    }
}

fn section(title: &str, lines: impl Iterator<Item = String>, omitted: usize) {
    let mut lines = lines.peekable();
    if lines.peek().is_some() {
        say!("\n{title}:");
        lines.by_ref().take(SHOWN).for_each(|line| say!("- {}", printable(&line)));
        more(lines.count() + omitted);
    }
}

fn more(lines: usize) {
    if lines > 0 {
        say!("- and {}", count(lines, "more line"));
    }
}

fn rival_table(rivals: &[Rival]) -> Table {
    let mut table = Table::new(&["HOST", ">GBIT/S", "CONGESTED AT", "KNOWN BY"]);
    for Rival { host, port, gbit_per_s, basis } in rivals.iter().take(SHOWN) {
        let basis = match basis {
            RivalBasis::Flows => "its flows",
            RivalBasis::Root => "the congestion starts at its port",
            RivalBasis::HeldUp => "it is held up too",
            RivalBasis::PortLoad => "it is busy on that switch",
        };
        table.row(&[host, &or_dash(gbit_per_s.map(|rate| format!("{rate:.1}"))), port, &basis]);
    }
    table
}
