//! Routes that explain a job, retest a finding, and tell what is not measured.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use railsight_analysis::explain::Inquiry;
use railsight_api::{Coverage, CoverageQuery, ErrorBody, ExplainRequest, RetestRequest};
use railsight_model::{Explanation, FindingId, Retest, Subject, Transport};
use tokio::task::block_in_place;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use super::error::Answer;
use super::extract::{Admin, Body, Path, Query, Reader};
use super::readers::limit;
use crate::desk::{Desk, periods};
use crate::keeper::Handle;
use crate::traffic::Collector;

/// So many hosts' history is in memory at a time.
const HOSTS_AT_ONCE: usize = 32;
const MAX_RESOLVED: u32 = 2000;
const MAX_EVENTS: u32 = 2000;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(explain))
        .routes(routes!(coverage))
        .routes(routes!(start_retest, retest))
}

/// Whether the network slows some hosts.
#[utoipa::path(post, path = "/api/v1/explain", tag = "read", request_body = ExplainRequest,
    responses((status = 200, body = Explanation), (status = "default", body = ErrorBody)))]
async fn explain(
    _: Reader,
    State(handle): State<Handle>,
    State(flows): State<Arc<Collector>>,
    Body(request): Body<ExplainRequest>,
) -> Answer<Explanation> {
    let mut inquiry = block_in_place(|| handle.fleet().open_inquiry(&request, handle.now()))?;
    let (resolution, since) = (inquiry.window.resolution, inquiry.window.history_since());
    let resolved = handle.store.findings_resolved_since(since, MAX_RESOLVED).await?;
    let resolved: Vec<_> = resolved.into_iter().map(|entry| entry.finding).collect();
    if resolved.len() == MAX_RESOLVED as usize {
        inquiry.note_unwatched(format!("only the last {MAX_RESOLVED} resolved findings were read"));
    }
    block_in_place(|| {
        let fleet = handle.fleet();
        let is_used = |subject: &Subject| inquiry.job.uses(subject, fleet.fabric());
        let jams = handle.ethernet.jams(is_used, &flows);
        fleet.inquire(&mut inquiry, &resolved, jams);
    });
    note_unwatched_switches(&mut inquiry, &handle);

    let nodes: Vec<_> = inquiry.job.nodes().cloned().collect();
    for nodes in nodes.chunks(HOSTS_AT_ONCE) {
        let histories = periods(&handle, nodes, resolution, since).await?;
        nodes
            .iter()
            .zip(histories)
            .for_each(|(node, periods)| inquiry.read_history(node, &periods));
    }
    let events = handle.store.events_during(&nodes, inquiry.lead_up(), MAX_EVENTS).await?;
    Ok(Json(inquiry.conclude(events)))
}

fn note_unwatched_switches(inquiry: &mut Inquiry, handle: &Handle) {
    let fleet = handle.fleet();
    let hosts = inquiry.job.nodes().filter_map(|node| fleet.fabric().hosts.get(node));
    let mut technologies = hosts.flat_map(|host| host.probed_nics()).map(|nic| nic.technology());
    let is_on_ethernet = technologies.any(|it| it.is_rdma() && it != Transport::InfiniBand);
    drop(technologies);
    if is_on_ethernet && !handle.ethernet.picture().has_switches() {
        inquiry.note_unwatched("no Ethernet switch reports its marks, pauses and errors".into());
    }
}

/// Judge a finding, open or resolved, by what is measured from now on.
///
/// Answers at once. Ask for the retest until its state is no longer `running`. For a finding about
/// bandwidth it starts a pass, which loads the hosts.
#[utoipa::path(post, path = "/api/v1/findings/{id}/retest", tag = "admin", params(("id" = String, Path)), request_body = RetestRequest,
    responses((status = 200, body = Retest), (status = "default", body = ErrorBody)))]
async fn start_retest(
    _: Admin,
    State(desk): State<Desk>,
    Path(id): Path<FindingId>,
    Body(request): Body<RetestRequest>,
) -> Answer<Retest> {
    Ok(Json(desk.start_retest(id, &request).await?))
}

/// How the latest retest of a finding stands.
#[utoipa::path(get, path = "/api/v1/findings/{id}/retest", tag = "read", params(("id" = String, Path)),
    responses((status = 200, body = Retest), (status = "default", body = ErrorBody)))]
async fn retest(
    _: Reader,
    State(handle): State<Handle>,
    Path(id): Path<FindingId>,
) -> Answer<Retest> {
    Ok(Json(handle.fleet().retest(id)?))
}

/// The NICs, links and paths that are not measured, or not well.
#[utoipa::path(get, path = "/api/v1/coverage", tag = "read", params(CoverageQuery),
    responses((status = 200, body = Coverage), (status = "default", body = ErrorBody)))]
async fn coverage(
    _: Reader,
    State(handle): State<Handle>,
    Query(query): Query<CoverageQuery>,
) -> Answer<Coverage> {
    let limit = limit(query.limit, 100_000)? as usize;
    Ok(Json(block_in_place(|| handle.fleet().coverage(limit, handle.now()))))
}
