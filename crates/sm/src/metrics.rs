//! The manager's HTTP port. It needs no token, so it tells nothing secret.

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::routing::get;
use railsight_formats::catalogue;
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
    page.gauge(catalogue::SM_INFO, version);
    let engine = status.engine.map(|engine| one("engine", engine.as_str()));
    page.gauge(catalogue::SM_ENGINE_INFO, engine);
    let states = SmState::ALL
        .iter()
        .map(|&state| (node.clone().with("state", state), f64::from(status.state == Some(state))));
    page.gauge(catalogue::SM_STATE, states);

    // Only a master knows the subnet, and unknown is not zero.
    let known = |count: usize| (status.state == Some(SmState::Master)).then_some(count as f64);
    let flag = |is_set: bool| Some(f64::from(is_set));
    let took = status.last_configuration.map(|time| time.as_secs_f64());
    for (family, value) in [
        (catalogue::SM_PRIORITY, Some(status.priority.get().into())),
        (catalogue::SM_SUBNET_UP, flag(status.is_up)),
        (catalogue::SM_SWITCHES, known(status.switches)),
        (catalogue::SM_ADAPTER_PORTS, known(status.adapter_ports)),
        (catalogue::SM_LINKS, known(status.links)),
        (catalogue::SM_HELD_LINKS, known(status.held_links)),
        (catalogue::SM_STANDBY_MANAGERS, known(status.standby_managers)),
        (catalogue::SM_PROBLEMS, known(status.problems)),
        (catalogue::SM_LAST_CONFIGURATION, took),
        (catalogue::SM_PARTITIONS_STALE, flag(partitions_are_stale)),
        (catalogue::SM_LID_BOOK_STALE, flag(lid_book_is_stale)),
    ] {
        page.gauge(family, value.map(|value| (node.clone(), value)));
    }
    for (family, total) in [
        (catalogue::SM_SMPS, status.smps_total),
        (catalogue::SM_SMP_TIMEOUTS, status.smp_timeouts_total),
        (catalogue::SM_TRAPS, status.traps_total),
        (catalogue::SM_LIGHT_SWEEPS, status.light_sweeps_total),
        (catalogue::SM_CONFIGURATIONS, status.configurations_total),
        (catalogue::SM_ROUTES_MOVED, status.routes_moved_total),
        (catalogue::SM_SA_QUERIES, status.sa_queries_total),
        (catalogue::SM_SA_DROPPED, status.sa_dropped_total),
        (catalogue::SM_DROPPED_EVENTS, board.outbox.dropped()),
    ] {
        page.counter(family, [(node.clone(), total)]);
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
}
