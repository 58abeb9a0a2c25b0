use anyhow::{Context, bail};
use clap::Args;
use jiff::Timestamp;
use railsight_api::{History, HistoryQuery, MatrixQuery, MatrixView};
use railsight_formats::hostlist;
use railsight_model::{ByteSize, Collective, Outcome, Period, Point, Requirement, Run, RunKind};
use railsight_server::Role;

use crate::args::Global;
use crate::connect::client;
use crate::output::{Table, Verdict, local_time, or_dash, say, show};

#[derive(Args)]
pub(crate) struct MatrixArgs {
    /// One host: its pairs. More, or a Slurm host list: the pairs among them [default: every pair]
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// Only this collective
    #[arg(long)]
    collective: Option<Collective>,
    /// The message size [default: the measured size that is nearest to 16MiB]
    #[arg(long)]
    size: Option<ByteSize>,
    /// Show every run of one pair, failed and skipped ones too
    #[arg(long)]
    history: bool,
    /// How far back the history goes
    #[arg(long, value_name = "DURATION", requires = "history")]
    since: Option<Period>,
    /// Show at most N
    #[arg(long, value_name = "N", default_value_t = 1000)]
    limit: u32,
}

pub(crate) async fn matrix(global: &Global, args: MatrixArgs) -> anyhow::Result<Verdict> {
    let MatrixArgs { nodes, collective, size, history, since, limit } = args;
    let (client, limit) = (client(global, Role::Reader)?, Some(limit));
    let nodes = (!nodes.is_empty()).then(|| nodes.join(","));
    if history {
        let nodes = nodes.as_deref().map(hostlist::expand).transpose().context("NODE")?;
        let Ok([src_node, dst_node]) = <[_; 2]>::try_from(nodes.unwrap_or_default()) else {
            bail!("--history is of one pair: name two hosts");
        };
        let history =
            client.history(&HistoryQuery { src_node, dst_node, collective, since, limit }).await?;
        show(global.json, &history, |History { runs }| {
            if runs.is_empty() { say!("No runs.") } else { say!("{}", run_table(runs, size)) }
        })?;
    } else {
        show(
            global.json,
            &client.matrix(&MatrixQuery { nodes, collective, size, limit }).await?,
            print,
        )?;
    }
    Ok(Verdict::Fine)
}

/// The cells under TEST, MESH, RANKS, RAIL and TRANSPORT.
pub(super) fn kind_cells(kind: &RunKind) -> [String; 5] {
    let RunKind { collective, mesh, ranks, rail, transport, .. } = kind;
    [
        collective.to_string(),
        mesh.to_string(),
        or_dash(*ranks),
        or_dash(rail.as_ref()),
        or_dash(transport.as_ref()),
    ]
}

fn print(view: &MatrixView) {
    if view.total == 0 {
        return say!(
            "No figures. Measure some with `railsight bench`, or bring nccl-tests' with `railsight import`."
        );
    }
    let mut table = Table::new(&[
        "FROM",
        "TO",
        "TEST",
        "MESH",
        ">RANKS",
        "RAIL",
        "TRANSPORT",
        "TOOL",
        ">SIZE",
        ">BUSBW",
        ">FLOOR",
        ">AGE",
        "STATE",
    ]);
    for cell in &view.cells {
        let [test, mesh, ranks, rail, transport] = kind_cells(&cell.kind);
        let is_slow = cell.floor_gb_per_s.is_some_and(|floor| cell.busbw_gb_per_s < floor);
        table.row(&[
            &cell.src_node,
            &cell.dst_node,
            &test,
            &mesh,
            &ranks,
            &rail,
            &transport,
            &or_dash(cell.kind.tool.as_ref()),
            &ByteSize(cell.size_bytes),
            &cell.busbw_gb_per_s,
            &or_dash(cell.floor_gb_per_s),
            &Period::between(cell.measured_at, Timestamp::now()),
            &format!("{}{}", cell.freshness, if is_slow { ", below floor" } else { "" }),
        ]);
    }
    say!("{table}");
    if view.total > view.cells.len() {
        say!("{} more; raise --limit, or name hosts.", view.total - view.cells.len());
    }
}

/// One row a run, with its figure at the size that is nearest to `size`.
pub(super) fn run_table(runs: &[Run], size: Option<ByteSize>) -> Table {
    let wanted = size.map_or(Requirement::USUAL_SIZE, |size| size.0).max(1) as f64;
    let gap = |point: &&Point| (point.size_bytes as f64 / wanted).ln().abs();
    let mut table = Table::new(&[
        "TIME",
        "FROM",
        "TO",
        "TEST",
        "MESH",
        ">RANKS",
        "RAIL",
        "TRANSPORT",
        ">SIZE",
        ">BUSBW",
        "OUTCOME",
    ]);
    for run in runs {
        let [test, mesh, ranks, rail, transport] = kind_cells(&run.kind);
        let point = run.points.iter().min_by(|a, b| gap(a).total_cmp(&gap(b)));
        let detail = run
            .detail
            .as_ref()
            .filter(|_| run.outcome != Outcome::Success)
            .map(|detail| format!(": {detail}"));
        table.row(&[
            &local_time(run.at),
            &run.src_node,
            &run.dst_node,
            &test,
            &mesh,
            &ranks,
            &rail,
            &transport,
            &or_dash(point.map(|point| ByteSize(point.size_bytes))),
            &or_dash(point.map(|point| point.busbw_gb_per_s)),
            &format!("{}{}", run.outcome, detail.unwrap_or_default()),
        ]);
    }
    table
}
