use clap::Args;
use railsight_api::{FloorList, FloorQuery};
use railsight_model::{ByteSize, Collective};
use railsight_server::Role;

use crate::args::Global;
use crate::connect::client;
use crate::output::{Table, Verdict, or_dash, say, show};

#[derive(Args)]
pub(crate) struct FloorsArgs {
    /// Only this collective
    #[arg(long)]
    collective: Option<Collective>,
    /// The message size [default: the measured size that is nearest to 16MiB]
    #[arg(long)]
    size: Option<ByteSize>,
}

pub(crate) async fn floors(
    global: &Global,
    FloorsArgs { collective, size }: FloorsArgs,
) -> anyhow::Result<Verdict> {
    show(
        global.json,
        &client(global, Role::Reader)?.floors(&FloorQuery { collective, size }).await?,
        print,
    )?;
    Ok(Verdict::Fine)
}

fn print(list: &FloorList) {
    if list.classes.is_empty() {
        return say!("No class has a recent figure. Measure some with `railsight bench`.");
    }
    let mut table = Table::new(&[
        "TEST", ">SIZE", "BETWEEN", "AND", "MESH", ">RANKS", "OVER", ">PAIRS", ">MEDIAN", ">USUAL",
        ">FLOOR", "SOURCE",
    ]);
    for class in &list.classes {
        let source = match class.floor_gb_per_s {
            None => "too few figures",
            Some(_) if class.configured => "configured",
            Some(_) => "calibrated",
        };
        table.row(&[
            &class.collective,
            &ByteSize(class.size_bytes),
            &class.sites[0],
            &class.sites[1],
            &class.mesh,
            &or_dash(class.ranks),
            &if class.per_rail { "one rail" } else { "whole nodes" },
            &class.pairs,
            &class.median_gb_per_s,
            &or_dash(class.usual_gb_per_s),
            &or_dash(class.floor_gb_per_s),
            &source,
        ]);
    }
    say!("{table}");
}
