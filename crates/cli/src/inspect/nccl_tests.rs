use railsight_formats::nccl_tests::{self, Run};
use railsight_model::{ByteSize, Diagnosis, text};

use super::Contents;
use super::checks::Place;
use super::runs::{self, heading};
use crate::input::Input;
use crate::output::Table;

pub(super) fn inspect(input: &mut Input) -> anyhow::Result<Option<Contents>> {
    runs::contents(input, nccl_tests::read, paragraph, diagnoses)
}

fn diagnoses(place: &Place, run: &Run) -> Vec<Diagnosis> {
    let action = if run.rows.iter().any(|row| row.wrong) {
        "Data was corrupted. Run each host alone to tell a GPU or PCIe fault from the network's."
    } else {
        "If the file is whole, run it again with NCCL_DEBUG=WARN, which names the peer at fault."
    };
    let failed = run.failure.as_ref().map(|why| place.failed(why, run.rows.len(), action));
    let alone = run.is_single_rank().then(|| place.single_rank());
    [failed, alone, place.collapse(&run.points())].into_iter().flatten().collect()
}

fn paragraph((number, run): (usize, &Run)) -> String {
    let facts = [
        Some(run.collective.map_or("collective not named", |name| name.as_str()).into()),
        run.ranks.map(|ranks| text::count(ranks as usize, "rank")),
        (run.groups > 1).then(|| format!("{} groups", run.groups)),
        run.gpu_model.clone(),
        run.network.as_ref().map(|network| format!("over {network}")),
    ];
    let mut lines =
        vec![heading(number, facts, if run.failure.is_some() { "failed" } else { "completed" })];
    if !run.hosts.is_empty() {
        lines.push(format!("Hosts: {}", text::list(&run.hosts)));
    }
    if !run.rows.is_empty() {
        lines.push(table(run).to_string());
    }
    if run.broken_rows > 0 {
        lines.push(format!(
            "Left out, as cut off or garbled: {}.",
            text::count(run.broken_rows, "row")
        ));
    }
    lines.join("\n")
}

fn table(run: &Run) -> Table {
    let mut table = Table::new(&[">SIZE", ">TIME", ">ALGBW", ">BUSBW", ""]);
    for row in &run.rows {
        let remark = if row.wrong { "wrong values" } else { "" };
        table.row(&[
            &ByteSize(row.size_bytes),
            &row.time_us,
            &row.algbw_gb_per_s,
            &row.busbw_gb_per_s,
            &remark,
        ]);
    }
    table
}
