//! The simulated agents' `/metrics`, all on one port, and their list for Prometheus's discovery.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use parking_lot::Mutex;
use railsight_agent::Replay;
use railsight_api::{SyncRequest, SyncResponse};
use railsight_formats::exposition::CONTENT_TYPE;
use railsight_sim::fleet::HostIndex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::Live;

/// A host's figures are kept from its first scrape on, so that those of the others cost nothing.
#[derive(Default)]
pub(crate) struct Exporters(Mutex<HashMap<HostIndex, Replay>>);

impl Exporters {
    /// The agent has kept only its assignment's version, so it must ask for the rest again.
    pub(crate) fn amend(&self, host: HostIndex, request: &mut SyncRequest) {
        if self.0.lock().get(&host).is_some_and(|replay| !replay.is_assigned()) {
            request.assignment_version = None;
        }
    }

    pub(crate) fn overhear(&self, host: HostIndex, request: &SyncRequest, answer: &SyncResponse) {
        if let Some(replay) = self.0.lock().get_mut(&host) {
            answer.assignment.iter().for_each(|assignment| replay.assign(assignment.clone()));
            request.reports.iter().for_each(|report| replay.record(report));
        }
    }
}

impl Live {
    /// Never ends.
    pub async fn serve_metrics(self: Arc<Self>, listener: TcpListener) {
        let router = Router::new()
            .route("/targets", get(targets))
            .route("/{node}/metrics", get(metrics))
            .layer(axum::middleware::map_response(railsight_server::mark_simulated));
        let _never_ends = axum::serve(listener, router.with_state(self)).await;
    }
}

async fn targets(State(live): State<Arc<Live>>, headers: HeaderMap) -> Json<Value> {
    // The address by which the caller has reached us.
    let address = headers.get(header::HOST).and_then(|host| host.to_str().ok());
    let target = |host| {
        let node = live.fabric.name(host);
        let labels = json!({"instance": node, "__metrics_path__": format!("/{node}/metrics")});
        json!({"targets": [address], "labels": labels})
    };
    Json(live.fabric.hosts().map(target).collect())
}

async fn metrics(
    State(live): State<Arc<Live>>,
    Path(node): Path<String>,
) -> Result<impl IntoResponse, StatusCode> {
    let (fabric, now) = (&live.fabric, live.now());
    let host = fabric.hosts().find(|&host| fabric.name(host).as_str() == node);
    let host = host.ok_or(StatusCode::NOT_FOUND)?;
    let (inventory, counters) = (fabric.inventory(host, now), fabric.host_report(host, now));
    let mut replays = live.exporters.0.lock();
    let page =
        replays.entry(host).or_default().page(fabric.name(host), &inventory, counters.as_ref());
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], page))
}
