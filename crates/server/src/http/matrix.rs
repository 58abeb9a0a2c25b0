//! Routes that feed the bandwidth matrix, read it, and decide by it.

use axum::Json;
use axum::extract::State;
use railsight_api::{
    ErrorBody, FloorList, FloorQuery, GateRequest, History, HistoryQuery, MatrixQuery, MatrixView,
    PlaceRequest, Receipt, Replacement, Sample,
};
use railsight_model::{GateReport, NodeName, Placement};
use tokio::task::block_in_place;

use super::error::Answer;
use super::extract::{Admin, Agent, Body, OneOrMany, Path, Query, Reader};
use super::readers::limit;
use crate::keeper::{Handle, Origin};

/// Add bandwidth samples: one, or an array.
///
/// A success means that they are on disk. One bad sample refuses them all.
#[utoipa::path(post, path = "/api/v1/bench/samples", tag = "agent", request_body = Vec<Sample>,
    responses((status = 200, body = Receipt), (status = "default", body = ErrorBody)))]
pub(super) async fn add_samples(
    _: Agent,
    State(handle): State<Handle>,
    Body(OneOrMany(samples)): Body<OneOrMany<Sample>>,
) -> Answer<Receipt> {
    Ok(Json(
        handle
            .change_and_tell(Origin::Runs, |fleet, now| fleet.decide_samples(samples, now))
            .await?,
    ))
}

/// Forget a host's bandwidth figures, because another machine has taken its name.
#[utoipa::path(delete, path = "/api/v1/bench/hosts/{node}", tag = "admin", params(("node" = String, Path)),
    responses((status = 200, body = Replacement), (status = "default", body = ErrorBody)))]
pub(super) async fn forget_figures(
    _: Admin,
    State(handle): State<Handle>,
    Path(node): Path<NodeName>,
) -> Answer<Replacement> {
    let decide = |fleet: &crate::fleet::Fleet, at| {
        Ok((fleet.decide_replacement(&node, at)?, Replacement { node, at }))
    };
    Ok(Json(handle.change_and_tell(Origin::Operator, decide).await?))
}

/// The latest figure of each series, at one size.
#[utoipa::path(get, path = "/api/v1/bench/matrix", tag = "read", params(MatrixQuery),
    responses((status = 200, body = MatrixView), (status = "default", body = ErrorBody)))]
pub(super) async fn matrix(
    _: Reader,
    State(handle): State<Handle>,
    Query(query): Query<MatrixQuery>,
) -> Answer<MatrixView> {
    let limit = limit(query.limit, 100_000)? as usize;
    Ok(Json(block_in_place(|| handle.fleet().matrix(&query, limit, handle.now()))?))
}

/// The runs of one pair.
#[utoipa::path(get, path = "/api/v1/bench/history", tag = "read", params(HistoryQuery),
    responses((status = 200, body = History), (status = "default", body = ErrorBody)))]
pub(super) async fn history(
    _: Reader,
    State(handle): State<Handle>,
    Query(query): Query<HistoryQuery>,
) -> Answer<History> {
    let limit = limit(query.limit, 10_000)? as usize;
    Ok(Json(block_in_place(|| handle.fleet().history(&query, limit, handle.now()))))
}

/// Each class's median and floor.
#[utoipa::path(get, path = "/api/v1/bench/floors", tag = "read", params(FloorQuery),
    responses((status = 200, body = FloorList), (status = "default", body = ErrorBody)))]
pub(super) async fn floors(
    _: Reader,
    State(handle): State<Handle>,
    Query(query): Query<FloorQuery>,
) -> Json<FloorList> {
    Json(block_in_place(|| handle.fleet().floors(&query, handle.now())))
}

/// Whether some hosts are fit for a job.
///
/// The status is 200 whatever the verdict.
#[utoipa::path(post, path = "/api/v1/gate", tag = "read", request_body = GateRequest,
    responses((status = 200, body = GateReport), (status = "default", body = ErrorBody)))]
pub(super) async fn gate(
    _: Reader,
    State(handle): State<Handle>,
    Body(request): Body<GateRequest>,
) -> Answer<GateReport> {
    Ok(Json(block_in_place(|| handle.fleet().gate(&request, handle.now()))?))
}

/// The best hosts for a job.
#[utoipa::path(post, path = "/api/v1/place", tag = "read", request_body = PlaceRequest,
    responses((status = 200, body = Placement), (status = "default", body = ErrorBody)))]
pub(super) async fn place(
    _: Reader,
    State(handle): State<Handle>,
    Body(request): Body<PlaceRequest>,
) -> Answer<Placement> {
    Ok(Json(block_in_place(|| handle.fleet().place(&request, handle.now()))?))
}
