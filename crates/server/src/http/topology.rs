use axum::Json;
use axum::extract::State;
use railsight_api::{ErrorBody, Topology};
use tokio::task::block_in_place;

use super::error::Answer;
use super::extract::Reader;
use crate::keeper::Handle;

/// The GPU network as a tree of leaf groups and the switches above them.
#[utoipa::path(get, path = "/api/v1/topology", tag = "read",
    responses((status = 200, body = Topology), (status = "default", body = ErrorBody)))]
pub(super) async fn topology(_: Reader, State(handle): State<Handle>) -> Answer<Topology> {
    Ok(Json(block_in_place(|| handle.fleet().topology())))
}
