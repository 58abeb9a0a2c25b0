//! Routes for the admin token.

use axum::Json;
use axum::extract::State;
use railsight_api::{AcknowledgeRequest, ErrorBody, HostDetail, ModeRequest, SilenceRequest};
use railsight_model::{Finding, FindingId, NodeName};

use super::error::Answer;
use super::extract::{Admin, Body, Path};
use crate::Desk;
use crate::keeper::{Handle, Origin};

/// Retire a host, put it in maintenance, or bring it back.
#[utoipa::path(put, path = "/api/v1/hosts/{node}/mode", tag = "admin", params(("node" = String, Path)), request_body = ModeRequest,
    responses((status = 200, body = HostDetail), (status = "default", body = ErrorBody)))]
pub(super) async fn set_mode(
    _: Admin,
    State(handle): State<Handle>,
    Path(node): Path<NodeName>,
    Body(request): Body<ModeRequest>,
) -> Answer<HostDetail> {
    let subject = node.clone();
    handle
        .change(Origin::Operator, move |fleet, now| fleet.decide_mode(&subject, request, now))
        .await?;
    Ok(Json(handle.fleet().host_detail(&node, handle.now())?))
}

/// Mark a port unused, by its interface or its NIC name.
#[utoipa::path(put, path = "/api/v1/hosts/{node}/unused-ports/{port}", tag = "admin", params(("node" = String, Path), ("port" = String, Path)),
    responses((status = 200, body = HostDetail), (status = "default", body = ErrorBody)))]
pub(super) async fn mark_unused(
    _: Admin,
    State(handle): State<Handle>,
    Path((node, port)): Path<(NodeName, String)>,
) -> Answer<HostDetail> {
    set_port_use(handle, node, port, true).await
}

/// Take a port into use again.
#[utoipa::path(delete, path = "/api/v1/hosts/{node}/unused-ports/{port}", tag = "admin", params(("node" = String, Path), ("port" = String, Path)),
    responses((status = 200, body = HostDetail), (status = "default", body = ErrorBody)))]
pub(super) async fn mark_used(
    _: Admin,
    State(handle): State<Handle>,
    Path((node, port)): Path<(NodeName, String)>,
) -> Answer<HostDetail> {
    set_port_use(handle, node, port, false).await
}

async fn set_port_use(
    handle: Handle,
    node: NodeName,
    port: String,
    unused: bool,
) -> Answer<HostDetail> {
    let subject = node.clone();
    handle
        .change(Origin::Operator, move |fleet, now| {
            fleet.decide_port_use(&subject, &port, unused, now)
        })
        .await?;
    Ok(Json(handle.fleet().host_detail(&node, handle.now())?))
}

/// Silence a finding, and any that replaces it within the time.
#[utoipa::path(put, path = "/api/v1/findings/{id}/silence", tag = "admin", params(("id" = String, Path)), request_body = SilenceRequest,
    responses((status = 200, body = Finding), (status = "default", body = ErrorBody)))]
pub(super) async fn silence(
    _: Admin,
    State(desk): State<Desk>,
    Path(id): Path<FindingId>,
    Body(request): Body<SilenceRequest>,
) -> Answer<Finding> {
    Ok(Json(desk.set_silence(id, Some(request)).await?))
}

/// End a finding's silence.
#[utoipa::path(delete, path = "/api/v1/findings/{id}/silence", tag = "admin", params(("id" = String, Path)),
    responses((status = 200, body = Finding), (status = "default", body = ErrorBody)))]
pub(super) async fn unsilence(
    _: Admin,
    State(desk): State<Desk>,
    Path(id): Path<FindingId>,
) -> Answer<Finding> {
    Ok(Json(desk.set_silence(id, None).await?))
}

/// Say that somebody is on a finding. It stays open, and as much of an alarm as it was.
#[utoipa::path(put, path = "/api/v1/findings/{id}/acknowledgement", tag = "admin", params(("id" = String, Path)), request_body = AcknowledgeRequest,
    responses((status = 200, body = Finding), (status = "default", body = ErrorBody)))]
pub(super) async fn acknowledge(
    _: Admin,
    State(desk): State<Desk>,
    Path(id): Path<FindingId>,
    Body(request): Body<AcknowledgeRequest>,
) -> Answer<Finding> {
    Ok(Json(desk.set_acknowledgement(id, Some(request)).await?))
}

/// Take a finding's acknowledgement back.
#[utoipa::path(delete, path = "/api/v1/findings/{id}/acknowledgement", tag = "admin", params(("id" = String, Path)),
    responses((status = 200, body = Finding), (status = "default", body = ErrorBody)))]
pub(super) async fn unacknowledge(
    _: Admin,
    State(desk): State<Desk>,
    Path(id): Path<FindingId>,
) -> Answer<Finding> {
    Ok(Json(desk.set_acknowledgement(id, None).await?))
}
