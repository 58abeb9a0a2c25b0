use clap::Args;
use railsight_api::PlaceRequest;
use railsight_model::Placement;
use railsight_model::text::{count, printable};
use railsight_server::Role;

use super::{RequirementArgs, gate};
use crate::args::Global;
use crate::connect::client;
use crate::output::{Table, Verdict, say, show, warn_simulated};

const EXCLUSIONS_SHOWN: usize = 40;

#[derive(Args)]
pub(crate) struct PlaceArgs {
    /// How many hosts the job needs
    #[arg(long, value_name = "N")]
    count: usize,
    /// Choose from these names or Slurm host lists, such as the idle ones [default: every host]
    #[arg(long, value_name = "NODES")]
    among: Vec<String>,
    #[command(flatten)]
    requirement: RequirementArgs,
    /// Print nothing but the host list, as Slurm's --nodelist takes it
    #[arg(long)]
    nodelist: bool,
}

pub(crate) async fn place(global: &Global, args: PlaceArgs) -> anyhow::Result<Verdict> {
    let request =
        PlaceRequest { count: args.count, among: args.among, require: args.requirement.into() };
    let mut client = client(global, Role::Reader)?;
    if args.nodelist {
        client = client.on_simulated(warn_simulated);
    }
    let placement = client.place(&request).await?;
    show(global.json, &placement, |placement| match &placement.shortfall {
        _ if !args.nodelist => print(placement),
        Some(shortfall) => tracing::error!("{shortfall}"),
        None => say!("{}", placement.nodelist),
    })?;
    Ok(Verdict::problem_if(placement.shortfall.is_some()))
}

fn print(placement: &Placement) {
    say!("{}", printable(placement.shortfall.as_ref().unwrap_or(&placement.nodelist)));
    placement.gate.iter().for_each(gate::print);
    if placement.leaf_groups > 0 {
        say!("The set spans {}.", count(placement.leaf_groups, "leaf group"));
    }
    let mut table = Table::new(&["LEFT OUT", "WHY"]);
    placement
        .excluded
        .iter()
        .take(EXCLUSIONS_SHOWN)
        .for_each(|host| table.row(&[&host.node, &host.reason]));
    match placement.excluded.len() {
        0 => {}
        1..=EXCLUSIONS_SHOWN => say!("\n{table}"),
        all => say!("\n{table}\n{} more; --json lists them.", all - EXCLUSIONS_SHOWN),
    }
}
