//! Reserving a Node's GPUs for a scheduled bandwidth test, by a Pod that asks for all of them.
//!
//! The scheduler binds it only if they are free, and throws it out for any other Pod. Agents ask
//! the controller for it, since the right to create Pods would be the right to do almost anything.

mod hook;
mod placeholder;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::routing::put;
use railsight_api::Secret;
use railsight_model::{NodeName, PassId, text};
use ring::digest::{SHA256, digest};
use ring::hmac;

pub use self::hook::{Hook, HookAnswer};
use self::placeholder::Reserver;
pub(crate) use self::placeholder::{gives_way, sweep};
use crate::Settings;
use crate::cluster::Cluster;

/// Good for one request alone, so the agents' token need not cross the cluster's network.
fn signature(token: &Secret, method: &str, node: &NodeName, pass: PassId) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, token.expose().as_bytes());
    let tag = hmac::sign(&key, format!("reservation {method} {node} {pass}").as_bytes());
    format!("Signature {}", text::hex(tag.as_ref()))
}

pub(crate) fn routes(cluster: Arc<Cluster>, settings: &Settings) -> Router {
    let reserver =
        settings.reservations.clone().filter(|_| !settings.dry_run).map(|reservations| Reserver {
            cluster,
            reservations,
            gpu_resource: settings.gpu_resource.clone(),
        });
    Router::new()
        .route("/reservations/{node}/{pass}", put(answer).delete(answer))
        .with_state(Arc::new(reserver))
}

async fn answer(
    State(reserver): State<Arc<Option<Reserver>>>,
    Path((node, pass)): Path<(NodeName, PassId)>,
    method: Method,
    headers: HeaderMap,
) -> (StatusCode, String) {
    let Some(reserver) = &*reserver else {
        let why =
            "this controller makes no reservations: it is a dry run, or lacks kube.reserve_image";
        return (StatusCode::NOT_IMPLEMENTED, why.into());
    };
    // Hashes are compared, so that the time taken tells nothing of the signature.
    let hash = |bytes: &[u8]| digest(&SHA256, bytes).as_ref().to_vec();
    let token = (reserver.reservations.token)();
    let expected =
        token.map(|token| hash(signature(&token, method.as_str(), &node, pass).as_bytes()));
    let given = headers.get(AUTHORIZATION).map(|value| hash(value.as_bytes()));
    if given.is_none() || given != expected {
        let why = "the request is not signed with the token in kube.reserve_token_file";
        return (StatusCode::UNAUTHORIZED, why.into());
    }
    let outcome = match method {
        Method::PUT => reserver.reserve(node.as_str(), pass).await,
        _ => reserver.release(node.as_str(), pass).await.map(Ok),
    };
    match outcome {
        Ok(Ok(())) => (StatusCode::NO_CONTENT, String::new()),
        Ok(Err(refusal)) => (StatusCode::CONFLICT, refusal),
        Err(error) => {
            tracing::warn!("{error}");
            (StatusCode::BAD_GATEWAY, error.to_string())
        }
    }
}
