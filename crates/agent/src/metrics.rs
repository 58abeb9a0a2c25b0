//! The agent's HTTP port. It needs no token, so it tells nothing secret.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::routing::get;
use axum::{Json, Router};
use railsight_api::{AssignedPath, PathState, Whois};
use railsight_formats::catalogue;
use railsight_formats::exposition::{CONTENT_TYPE, Exposition, Labels};
use railsight_model::{Inventory, LinkState, Nic};
use tokio::net::TcpListener;

use crate::board::{Score, Snapshot};
use crate::telemetry::{self, Taken};
use crate::{Shared, unifabric};

pub(crate) async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    let metrics = async |State(shared): State<Arc<Shared>>| {
        let taken = shared.telemetry.for_scrape().await;
        ([(header::CONTENT_TYPE, CONTENT_TYPE)], render(&shared, taken.as_deref()))
    };
    let whois = async |State(shared): State<Arc<Shared>>| {
        Json(Whois {
            node: shared.settings.node.clone(),
            probe_port: shared.inventory.borrow().contact.probe_port,
        })
    };
    let router = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get("ok\n"))
        .route("/whois", get(whois));
    let _never_ends = axum::serve(listener, router.with_state(shared)).await;
}

fn render(shared: &Shared, taken: Option<&Taken>) -> String {
    let (inventory, snapshot) = (shared.inventory.borrow().clone(), shared.board.lock().snapshot());
    let mut page = Exposition::default();
    if let Some(snapshot) = &snapshot {
        unifabric::write(&mut page, snapshot, &inventory, shared.settings.unifaric_alias);
        paths(&mut page, snapshot);
    }
    let node = Labels::default().with("node", &shared.settings.node);
    nics(&mut page, &node, &inventory);
    if let Some(taken) = taken {
        telemetry::write(&mut page, &node, taken);
    }
    agent(&mut page, &node, &inventory, shared);
    page.finish()
}

fn path_labels(AssignedPath { path, .. }: &AssignedPath) -> Labels {
    Labels::default()
        .with("source_node", &path.source.node)
        .with("source_nic", &path.source.nic)
        .with("target_node", &path.target.node)
        .with("target_nic", &path.target.nic)
        .with("flow_label", path.flow_label)
        .with("transport", path.route.transport)
        .with("network", path.network)
        .with("latency_type", path.kind)
}

pub(crate) fn paths(page: &mut Exposition, snapshot: &Snapshot) {
    let mut paths: Vec<(Labels, PathState, &Score)> = snapshot
        .paths()
        .map(|(assigned, score)| (path_labels(assigned), score.state(assigned), score))
        .collect();
    let info = paths.iter().map(|(labels, state, score)| {
        let error = score
            .latest
            .failure
            .filter(|_| *state != PathState::Ok)
            .map_or("", |failure| failure.as_str());
        let timing = score.latest.timing.map_or("", |timing| timing.as_str());
        (labels.clone().with("state", state).with("error_msg", error).with("timing", timing), 1.0)
    });
    page.gauge(catalogue::PATH_INFO, info);

    // Rails that are kept apart by design must not show as loss.
    paths.retain(|(_, state, _)| *state != PathState::Isolated);
    let each = || paths.iter().map(|(labels, _, score)| (labels, *score));
    page.counter(
        catalogue::PROBES_SENT,
        each().map(|(labels, score)| (labels.clone(), score.sent)),
    );
    page.counter(
        catalogue::PROBES_LOST,
        each().map(|(labels, score)| (labels.clone(), score.lost)),
    );
    page.counter(
        catalogue::PROBE_FAILURES,
        each().flat_map(|(labels, score)| {
            score
                .failures
                .iter()
                .map(|(failure, &count)| (labels.clone().with("error_msg", failure), count))
        }),
    );
    page.gauge(
        catalogue::PATH_LOSS_RATIO,
        each().filter_map(|(labels, score)| Some((labels.clone(), score.loss_ratio()?))),
    );

    let operations = || {
        each().flat_map(|(labels, score)| {
            score
                .round_trips
                .iter()
                .map(|times| (labels.clone().with("operation", times.operation), times))
        })
    };
    page.histogram(
        catalogue::PROBE_ROUND_TRIP,
        operations().map(|(labels, times)| (labels, &times.ever)),
    );
    let statistics = operations()
        .filter_map(|(labels, times)| Some((labels, times.recent.histogram().summary()?)))
        .flat_map(|(labels, summary)| {
            [("p50", summary.p50_us), ("p99", summary.p99_us), ("max", summary.max_us)]
                .map(|(name, value)| (labels.clone().with("statistic", name), value.seconds()))
        });
    page.gauge(catalogue::PATH_ROUND_TRIP, statistics);
}

pub(crate) fn nics(page: &mut Exposition, node: &Labels, inventory: &Inventory) {
    let probed = || {
        inventory
            .nics
            .iter()
            .filter_map(|nic| Some((node.clone().with("nic", &nic.name), nic, nic.network?)))
    };
    let firmware =
        |nic: &Nic| nic.rdma.as_ref().and_then(|rdma| rdma.firmware.clone()).unwrap_or_default();
    page.gauge(
        catalogue::NIC_INFO,
        probed().map(|(labels, nic, network)| {
            let labels = labels
                .with("interface", nic.interface.as_deref().unwrap_or_default())
                .with("technology", nic.technology());
            (
                labels
                    .with("network", network)
                    .with("firmware", firmware(nic))
                    .with("switch", nic.leaves().collect::<Vec<_>>().join(",")),
                1.0,
            )
        }),
    );
    page.gauge(
        catalogue::NIC_UP,
        probed().map(|(labels, nic, _)| (labels, f64::from(nic.state == LinkState::Up))),
    );
    page.counter(
        catalogue::NIC_LINK_DOWNS,
        probed().map(|(labels, nic, _)| (labels, nic.link_downs)),
    );
}

fn agent(page: &mut Exposition, node: &Labels, inventory: &Inventory, shared: &Shared) {
    let uplink = *shared.uplink.lock();
    page.gauge(
        catalogue::AGENT_INFO,
        [(node.clone().with("version", &inventory.agent_version), 1.0)],
    );
    let mut gauge = |family, value: usize| page.gauge(family, [(node.clone(), value as f64)]);
    gauge(catalogue::AGENT_SERVER_UP, uplink.connected.into());
    gauge(catalogue::AGENT_PROBLEMS, inventory.problems.len());
    gauge(catalogue::AGENT_QUEUE_PAIRS, shared.rdma.queue_pairs_in_use());
    gauge(catalogue::AGENT_BUFFERED_REPORTS, uplink.buffered);
    gauge(catalogue::AGENT_ACKNOWLEDGED_SEQUENCE, uplink.acknowledged as usize);
    page.counter(catalogue::AGENT_DROPPED_REPORTS, [(node.clone(), uplink.dropped)]);
    let rejected = shared
        .doorman
        .counts()
        .into_iter()
        .map(|(why, count)| (node.clone().with("reason", why), count));
    page.counter(catalogue::AGENT_REJECTED, rejected);
}
