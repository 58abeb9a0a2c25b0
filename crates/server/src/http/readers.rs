//! Routes for the read-only token, and the health check.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use jiff::Timestamp;
use railsight_api::{
    ErrorBody, EventList, EventQuery, FindingList, FindingQuery, HostDetail, PathList, PathQuery,
    ReportList, ReportQuery, Status,
};
use railsight_formats::exposition;
use railsight_model::{FindingState, NodeName};
use tokio::task::block_in_place;

use super::error::Answer;
use super::extract::{Path, Query, Reader};
use crate::fleet::Refusal;
use crate::keeper::Handle;

const DEFAULT_LIMIT: u32 = 1000;

pub(super) fn limit(asked: Option<u32>, most: u32) -> Result<u32, Refusal> {
    Some(asked.unwrap_or(DEFAULT_LIMIT))
        .filter(|&limit| limit <= most)
        .ok_or_else(|| Refusal::Invalid(format!("limit: at most {most}")))
}

/// Whether the fabric is fit, with every host and every class of path.
#[utoipa::path(get, path = "/api/v1/status", tag = "read",
    responses((status = 200, body = Status), (status = "default", body = ErrorBody)))]
pub(super) async fn status(_: Reader, State(handle): State<Handle>) -> Json<Status> {
    Json(block_in_place(|| handle.fleet().status(handle.now())))
}

/// The open findings.
#[utoipa::path(get, path = "/api/v1/findings", tag = "read", params(FindingQuery),
    responses((status = 200, body = FindingList), (status = "default", body = ErrorBody)))]
pub(super) async fn findings(
    _: Reader,
    State(handle): State<Handle>,
    Query(query): Query<FindingQuery>,
) -> Answer<FindingList> {
    let mut findings = handle.fleet().findings();
    let silenced =
        findings.iter().filter(|finding| finding.state == FindingState::Silenced).count();
    if query.all {
        findings.extend(handle.store.resolved_findings(DEFAULT_LIMIT).await?);
    } else {
        findings.retain(|finding| finding.state == FindingState::Open);
    }
    Ok(Json(FindingList { findings, silenced }))
}

/// The timeline.
#[utoipa::path(get, path = "/api/v1/events", tag = "read", params(EventQuery),
    responses((status = 200, body = EventList), (status = "default", body = ErrorBody)))]
pub(super) async fn events(
    _: Reader,
    State(handle): State<Handle>,
    Query(query): Query<EventQuery>,
) -> Answer<EventList> {
    let since = query.since.map_or(Timestamp::MIN, |since| handle.now() - since.0);
    let events =
        handle.store.events(query.node.as_ref(), since, limit(query.limit, 100_000)?).await?;
    // A subnet manager's host may have no agent, and be known by its events alone.
    if let Some(node) = &query.node
        && events.is_empty()
        && handle.store.events(Some(node), Timestamp::MIN, 1).await?.is_empty()
    {
        handle.fleet().knows(node)?;
    }
    Ok(Json(EventList { events }))
}

/// The planned paths and their recent figures.
#[utoipa::path(get, path = "/api/v1/paths", tag = "read", params(PathQuery),
    responses((status = 200, body = PathList), (status = "default", body = ErrorBody)))]
pub(super) async fn paths(
    _: Reader,
    State(handle): State<Handle>,
    Query(query): Query<PathQuery>,
) -> Answer<PathList> {
    query.node.iter().try_for_each(|node| handle.fleet().knows(node))?;
    let limit = limit(query.limit, 100_000)? as usize;
    Ok(Json(block_in_place(|| handle.fleet().paths(query.node.as_ref(), limit, handle.now()))))
}

/// One host and its inventory.
#[utoipa::path(get, path = "/api/v1/hosts/{node}", tag = "read", params(("node" = String, Path)),
    responses((status = 200, body = HostDetail), (status = "default", body = ErrorBody)))]
pub(super) async fn host(
    _: Reader,
    State(handle): State<Handle>,
    Path(node): Path<NodeName>,
) -> Answer<HostDetail> {
    Ok(Json(handle.fleet().host_detail(&node, handle.now())?))
}

/// A host's reports, as they were stored.
#[utoipa::path(get, path = "/api/v1/hosts/{node}/reports", tag = "read", params(("node" = String, Path), ReportQuery),
    responses((status = 200, body = ReportList), (status = "default", body = ErrorBody)))]
pub(super) async fn reports(
    _: Reader,
    State(handle): State<Handle>,
    Path(node): Path<NodeName>,
    Query(query): Query<ReportQuery>,
) -> Answer<ReportList> {
    handle.fleet().knows(&node)?;
    Ok(Json(ReportList {
        reports: handle.store.reports(&node, limit(query.limit, 10_000)?).await?,
    }))
}

/// This document.
#[utoipa::path(get, path = "/api/v1/openapi.json", tag = "read",
    responses((status = 200, body = Object), (status = "default", body = ErrorBody)))]
pub(super) async fn document(_: Reader) -> impl IntoResponse {
    Json(super::openapi())
}

/// Metrics for Prometheus.
#[utoipa::path(get, path = "/metrics", tag = "read", responses((status = 200, body = String), (status = "default", body = ErrorBody)))]
pub(super) async fn metrics(_: Reader, State(app): State<super::App>) -> impl IntoResponse {
    let page = block_in_place(|| crate::metrics::render(&app.desk.handle, &app.desk.collector));
    ([(header::CONTENT_TYPE, exposition::CONTENT_TYPE)], page)
}

/// Whether the server is running. Needs no token.
#[utoipa::path(get, path = "/healthz", tag = "open", security(()), responses((status = 200, body = String)))]
pub(super) async fn health() -> &'static str {
    "ok\n"
}
