//! Passes requests on to the leader, which checks their tokens. Bodies stream through.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;
use hyper::body::Incoming;
use railsight_model::text::root_cause;
use railsight_store::Leader;
use tokio_util::sync::CancellationToken;

use super::pinning;
use crate::front::unavailable;

/// Marks a request, so that none goes round in a circle.
pub(crate) const FORWARDED: &str = "railsight-forwarded";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const NO_ANSWER: &str = "the replica that leads has not answered, and may or may not have taken this request. Try again shortly";

pub(crate) struct Relay {
    leader: Leader,
    client: Result<reqwest::Client, String>,
    given_up: CancellationToken,
    is_failing: AtomicBool,
}

impl Relay {
    pub(super) fn to(leader: Leader) -> Self {
        let client = client(&leader).map_err(|error| root_cause(&*error));
        Self { leader, client, given_up: CancellationToken::new(), is_failing: false.into() }
    }

    pub(super) fn leader(&self) -> &Leader {
        &self.leader
    }

    pub(crate) fn give_up(&self) {
        self.given_up.cancel();
    }

    pub(crate) async fn forward(&self, request: Request<Incoming>) -> Response {
        match self.given_up.run_until_cancelled(self.ask(request)).await {
            Some(Ok(response)) => {
                self.is_failing.store(false, Ordering::Relaxed);
                return response;
            }
            Some(Err(cause)) if !self.is_failing.swap(true, Ordering::Relaxed) => tracing::warn!(
                "cannot pass a request on to the leader at {}: {cause}. If it is running, check its --listen and --peer-url",
                self.leader.url
            ),
            _ => {}
        }
        unavailable(NO_ANSWER)
    }

    async fn ask(&self, request: Request<Incoming>) -> Result<Response, String> {
        let (mut head, body) = request.into_parts();
        let route = head.uri.path_and_query().map_or("", |route| route.as_str());
        let url = format!("{}/{}", self.leader.url, route.strip_prefix('/').unwrap_or(route));
        // `Host` stays: the console names its cookie by it.
        drop_hop_headers(&mut head.headers);
        head.headers.insert(FORWARDED, HeaderValue::from_static("1"));
        let request = self.client.clone()?.request(head.method, url).headers(head.headers);
        let answer = request.body(reqwest::Body::wrap(body)).send().await;
        let mut answer =
            Response::<reqwest::Body>::from(answer.map_err(|error| root_cause(&error))?);
        drop_hop_headers(answer.headers_mut());
        Ok(answer.map(Body::new))
    }
}

fn client(leader: &Leader) -> Result<reqwest::Client, Box<dyn Error>> {
    let builder = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .tls_backend_preconfigured(pinning::trusting_only(leader.certificate.clone())?);
    Ok(builder.build()?)
}

/// They are about one connection.
fn drop_hop_headers(headers: &mut HeaderMap) {
    for name in ["connection", "expect", "keep-alive", "te", "transfer-encoding", "upgrade"] {
        headers.remove(name);
    }
}
