//! Who answers a request: this server, the replica that leads, or for the moment nobody.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::header::RETRY_AFTER;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use hyper::body::Incoming;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use parking_lot::RwLock;
use railsight_api::ErrorBody;
use railsight_store::Store;

use crate::replica::{FORWARDED, Relay};

const NO_LEADER: &str =
    "no server leads just now: one is taking over, or the database is away. Try again shortly";
const ASTRAY: &str = "another replica took this one for the leader. Try again shortly; if it goes on, give each replica its own --peer-url";

#[derive(Clone, Default)]
pub(crate) enum Answerer {
    Here(Router, Store),
    Leader(Arc<Relay>),
    #[default]
    Nobody,
}

#[derive(Clone, Default)]
pub(crate) struct Front(Arc<RwLock<Answerer>>);

impl Front {
    /// Requests that wait for an earlier leader are refused, since it may never answer.
    pub(crate) fn turn_to(&self, answerer: Answerer) {
        let earlier = std::mem::replace(&mut *self.0.write(), answerer);
        if let Answerer::Leader(relay) = earlier {
            relay.give_up();
        }
    }

    pub(crate) fn relay(&self) -> Option<Arc<Relay>> {
        match &*self.0.read() {
            Answerer::Leader(relay) => Some(relay.clone()),
            _ => None,
        }
    }

    pub(crate) async fn answer(self, request: Request<Incoming>) -> Result<Response, Infallible> {
        let answerer = self.0.read().clone();
        let asks_health = matches!(*request.method(), Method::GET | Method::HEAD)
            && request.uri().path() == "/healthz";
        Ok(match answerer {
            Answerer::Here(router, store) if store.is_ours() => {
                let answer = TowerToHyperService::new(router).call(request);
                answer.await?
            }
            _ if asks_health => "ok\n".into_response(),
            Answerer::Leader(_) if request.headers().contains_key(FORWARDED) => unavailable(ASTRAY),
            Answerer::Leader(relay) => relay.forward(request).await,
            _ => unavailable(NO_LEADER),
        })
    }
}

pub(crate) fn unavailable(why: &str) -> Response {
    let body = Json(ErrorBody { error: why.into() });
    (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "1")], body).into_response()
}
