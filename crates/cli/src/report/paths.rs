use railsight_api::{PathList, PathQuery, PathState, PathStatus};
use railsight_model::{NicId, Operation};
use railsight_server::Role;

use super::figure_cells;
use crate::args::{Global, PathsArgs};
use crate::connect::client;
use crate::output::{Table, Verdict, or_dash, say, show};

pub(crate) async fn paths(
    global: &Global,
    PathsArgs { node, limit }: PathsArgs,
) -> anyhow::Result<Verdict> {
    let list = client(global, Role::Reader)?.paths(&PathQuery { node, limit: Some(limit) }).await?;
    show(global.json, &list, print)?;
    Ok(Verdict::Fine)
}

fn print(list: &PathList) {
    if list.total == 0 {
        return say!("No paths are planned. `railsight status` says why.");
    }
    say!("{}", path_table(&list.paths));
    if list.paths.len() < list.total {
        say!("{} of {} paths. Name a host, or raise --limit.", list.paths.len(), list.total);
    }
}

pub(crate) fn path_table(paths: &[PathStatus]) -> Table {
    let mut table = Table::new(&[
        "FROM",
        "TO",
        ">FLOW",
        "TRANSPORT",
        "PATH TYPE",
        ">P50",
        ">P99",
        ">MAX",
        ">LOSS",
        "TIMING",
        "STATE",
    ]);
    for status in paths {
        let path = &status.path;
        let end = |id: &NicId, interface: &Option<String>| {
            format!("{} {}", id.node, interface.as_deref().unwrap_or(id.nic.as_str()))
        };
        let (from, to) = (
            end(&path.source, &status.source_interface),
            end(&path.target, &status.target_interface),
        );
        let transport = path.route.transport;
        let [p50, p99, max, loss] = match status.state {
            PathState::Ok | PathState::Failed => figure_cells(
                status.round_trips.get(&Operation::judged_over(transport)),
                status.sent,
                status.lost,
            ),
            PathState::Isolated | PathState::Unknown => figure_cells(None, 0, 0),
        };
        let state = match status.failure.filter(|_| status.state == PathState::Failed) {
            Some(failure) => format!("failed: {failure}"),
            None => status.state.to_string(),
        };
        table.row(&[
            &from,
            &to,
            &path.flow_label,
            &transport.title(),
            &path.kind,
            &p50,
            &p99,
            &max,
            &loss,
            &or_dash(status.timing),
            &state,
        ]);
    }
    table
}
