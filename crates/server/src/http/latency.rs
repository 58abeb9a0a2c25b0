//! The route for latency history.

use axum::Json;
use axum::extract::State;
use railsight_api::{ErrorBody, LatencyHistory, LatencyQuery};
use railsight_model::NodeName;

use super::error::Answer;
use super::extract::{Path, Query, Reader};
use crate::Desk;
use crate::fleet::USUAL_WINDOW;

/// Each NIC's latency and loss, by five minutes or by the hour.
#[utoipa::path(get, path = "/api/v1/hosts/{node}/latency", tag = "read", params(("node" = String, Path), LatencyQuery),
    responses((status = 200, body = LatencyHistory), (status = "default", body = ErrorBody)))]
pub(super) async fn latency(
    _: Reader,
    State(desk): State<Desk>,
    Path(node): Path<NodeName>,
    Query(query): Query<LatencyQuery>,
) -> Answer<LatencyHistory> {
    let window = query.since.map_or(USUAL_WINDOW, |since| since.0);
    Ok(Json(desk.latency(node, window).await?))
}
