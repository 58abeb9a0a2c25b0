//! Routes that put load on the fabric.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use railsight_api::{ErrorBody, Order, PassList, PassQuery, PassRequest, PassStatus, WorkRequest};
use railsight_model::PassId;

use super::error::Answer;
use super::extract::{Admin, Agent, Body, Path, Query, Reader};
use crate::keeper::Handle;
use crate::podium::Podium;

/// Have agents measure bandwidth.
///
/// Answers at once. Ask for the pass until its state is `finished` or `cancelled`.
#[utoipa::path(post, path = "/api/v1/bench/passes", tag = "admin", request_body = PassRequest,
    responses((status = 200, body = PassStatus), (status = "default", body = ErrorBody)))]
pub(super) async fn start_pass(
    _: Admin,
    State(handle): State<Handle>,
    State(podium): State<Arc<Podium>>,
    Body(request): Body<PassRequest>,
) -> Answer<PassStatus> {
    let status =
        podium.with_fleet(|conductor, fleet| conductor.request(fleet, &request, handle.now()))?;
    podium.hurry();
    Ok(Json(status))
}

/// The recent passes.
#[utoipa::path(get, path = "/api/v1/bench/passes", tag = "read",
    responses((status = 200, body = PassList), (status = "default", body = ErrorBody)))]
pub(super) async fn passes(_: Reader, State(podium): State<Arc<Podium>>) -> Json<PassList> {
    Json(PassList { passes: podium.with(|conductor| conductor.statuses()) })
}

/// One pass and its runs. Once it is `finished`, they are all stored.
#[utoipa::path(get, path = "/api/v1/bench/passes/{id}", tag = "read", params(("id" = String, Path), PassQuery),
    responses((status = 200, body = PassStatus), (status = "default", body = ErrorBody)))]
pub(super) async fn pass(
    _: Reader,
    State(podium): State<Arc<Podium>>,
    Path(id): Path<PassId>,
    Query(query): Query<PassQuery>,
) -> Answer<PassStatus> {
    Ok(Json(podium.with(|conductor| conductor.status(id, query.skip))?))
}

/// Call a pass off. The runs that have ended are kept.
#[utoipa::path(delete, path = "/api/v1/bench/passes/{id}", tag = "admin", params(("id" = String, Path)),
    responses((status = 200, body = PassStatus), (status = "default", body = ErrorBody)))]
pub(super) async fn cancel_pass(
    _: Admin,
    State(handle): State<Handle>,
    State(podium): State<Arc<Podium>>,
    Path(id): Path<PassId>,
) -> Answer<PassStatus> {
    Ok(Json(podium.with(|conductor| {
        conductor.cancel(id, handle.now()).and_then(|()| conductor.status(id, 0))
    })?))
}

/// Say how a job stands, and wait up to 5 s for the next order.
#[utoipa::path(post, path = "/api/v1/bench/work", tag = "agent", request_body = WorkRequest,
    responses((status = 200, body = Order), (status = "default", body = ErrorBody)))]
pub(super) async fn work(
    _: Agent,
    State(podium): State<Arc<Podium>>,
    Body(request): Body<WorkRequest>,
) -> Json<Order> {
    Json(podium.next_order(request).await)
}
