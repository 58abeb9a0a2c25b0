//! The manager's HTTP port. It needs no token, so it tells nothing secret.

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::routing::get;
use railsight_formats::exposition::{CONTENT_TYPE, Exposition, Labels};
use railsight_model::NodeName;
use railsight_model::ib::SmState;
use tokio::net::TcpListener;

use crate::desk::{Board, Tally};

pub(crate) async fn serve(listener: TcpListener, node: NodeName, board: Arc<Board>) {
    let metrics = async move || ([(header::CONTENT_TYPE, CONTENT_TYPE)], render(&node, &board));
    let router = Router::new().route("/metrics", get(metrics)).route("/healthz", get("ok\n"));
    let _never_ends = axum::serve(listener, router).await;
}

fn render(node: &NodeName, board: &Board) -> String {
    let Tally { status, partitions_are_stale, lid_book_is_stale } = board.tally.lock().clone();
    let (mut page, node) = (Exposition::default(), Labels::default().with("node", node));
    let one = |label, value: &str| (node.clone().with(label, value), 1.0);
    let version = [one("version", env!("CARGO_PKG_VERSION"))];
    page.gauge("railsight_sm_info", "The manager's version.", version);
    let engine = status.engine.map(|engine| one("engine", engine.as_str()));
    page.gauge("railsight_sm_engine_info", "The routing engine in use.", engine);
    let states = SmState::ALL
        .iter()
        .map(|&state| (node.clone().with("state", state), f64::from(status.state == Some(state))));
    page.gauge("railsight_sm_state", "1 for the state that the manager is in.", states);

    // Only a master knows the subnet, and unknown is not zero.
    let known = |count: usize| (status.state == Some(SmState::Master)).then_some(count as f64);
    let flag = |is_set: bool| Some(f64::from(is_set));
    let took = status.last_configuration.map(|time| time.as_secs_f64());
    for (name, help, value) in [
        ("priority", "Its priority in elections.", Some(status.priority.get().into())),
        ("subnet_up", "Whether it is master, with nothing left to configure.", flag(status.is_up)),
        ("switches", "Switches within reach.", known(status.switches)),
        ("adapter_ports", "Adapter ports within reach.", known(status.adapter_ports)),
        ("links", "Links within reach.", known(status.links)),
        ("held_links", "Links that have returned and are not yet used.", known(status.held_links)),
        ("standby_managers", "Other managers that stand by.", known(status.standby_managers)),
        ("problems", "Dead nodes, duplicate GUIDs and the like.", known(status.problems)),
        ("last_configuration_seconds", "From noticing the last change to SUBNET UP.", took),
        ("partitions_stale", "Whether the latest reload failed.", flag(partitions_are_stale)),
        ("lid_book_stale", "Whether the latest write of guid2lid failed.", flag(lid_book_is_stale)),
    ] {
        page.gauge(&format!("railsight_sm_{name}"), help, value.map(|value| (node.clone(), value)));
    }
    for (name, help, total) in [
        ("smps", "SMPs sent.", status.smps_total),
        ("smp_timeouts", "SMPs that got no answer in time.", status.smp_timeouts_total),
        ("traps", "Traps received.", status.traps_total),
        ("light_sweeps", "Light sweeps.", status.light_sweeps_total),
        ("configurations", "Times that it has configured the subnet.", status.configurations_total),
        ("routes_moved", "Table entries that it has changed.", status.routes_moved_total),
        ("sa_queries", "SA queries received.", status.sa_queries_total),
        ("sa_dropped", "SA queries that came too fast to be answered.", status.sa_dropped_total),
        ("dropped_events", "Events that never reached the server.", board.outbox.dropped()),
    ] {
        page.counter(&format!("railsight_sm_{name}_total"), help, [(node.clone(), total)]);
    }
    page.finish()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use railsight_model::ib::Engine;

    use super::*;

    fn page(state: SmState) -> String {
        let board = Board::default();
        let mut tally = board.tally.lock();
        (tally.status.state, tally.status.switches) = (Some(state), 54);
        tally.status.engine = Some(Engine::Ftree);
        tally.status.last_configuration = Some(Duration::from_millis(20));
        drop(tally);
        render(&NodeName::lossy("sm1"), &board)
    }

    #[test]
    fn only_a_master_counts_the_subnet() {
        let [master, standby] = [SmState::Master, SmState::Standby].map(page);
        assert!(master.contains("railsight_sm_switches{node=\"sm1\"} 54\n"), "{master}");
        assert!(standby.contains("railsight_sm_state{node=\"sm1\",state=\"master\"} 0\n"));
        assert!(!standby.contains("railsight_sm_switches"), "{standby}");
    }

    #[test]
    fn every_family_is_in_the_manual() {
        let manual = include_str!("../../../docs/metrics.md");
        for line in page(SmState::Master).lines().filter_map(|line| line.strip_prefix("# TYPE ")) {
            assert!(manual.contains(&format!("`{}`", line.split(' ').next().unwrap())), "{line}");
        }
    }
}
