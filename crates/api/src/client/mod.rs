//! Calls the API.

mod bandwidth;
mod error;
mod ethernet;
mod explain;
mod server_url;
mod subnets;
mod topology;
mod traffic;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use railsight_model::text::{self, root_cause};
use railsight_model::{Finding, FindingId, NodeName, Period, Problem};
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Certificate, Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;

pub use self::error::ClientError;
pub use self::server_url::ServerUrl;
use crate::{
    ErrorBody, EventBatch, EventList, EventQuery, EventReceipt, FindingList, FindingQuery,
    HostDetail, ModeRequest,
};
use crate::{
    PathList, PathQuery, ProbeAccess, Secret, SilenceRequest, Status, SyncRequest, SyncResponse,
    Whois,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

/// Asked before every request, so that a token may appear or change while an agent runs.
pub type TokenSource = Arc<dyn Fn() -> Option<Secret> + Send + Sync>;

/// The cryptography behind TLS, at both ends.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds with a C compiler alone"
)]
pub fn tls_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    server: ServerUrl,
    token: TokenSource,
    on_simulated: fn(),
}

impl Client {
    /// With `authority`, only certificates that it signed are trusted.
    pub fn new(
        server: ServerUrl,
        token: TokenSource,
        authority: Option<&Path>,
    ) -> Result<Self, ClientError> {
        let _already_installed = tls_provider().install_default();
        // Cluster hosts often have a proxy set for the internet, which must not see our tokens.
        let mut builder =
            reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        builder = builder.connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT);
        if let Some(file) = authority {
            builder = builder.tls_certs_only(read_certificates(file)?);
        } else if server.0.scheme() == "http" {
            // Spares reading the system's certificates, which a container may not even have.
            builder = builder.tls_certs_only([]);
        }
        let http = builder.build().map_err(|error| ClientError::Setup(root_cause(&error)))?;
        Ok(Self { http, server, token, on_simulated: || {} })
    }

    /// `tell` is called for each answer that is about a simulated cluster.
    pub fn on_simulated(self, tell: fn()) -> Self {
        Self { on_simulated: tell, ..self }
    }

    pub fn server(&self) -> &ServerUrl {
        &self.server
    }

    pub fn token(&self) -> Option<Secret> {
        (self.token)()
    }

    pub async fn sync(&self, request: &SyncRequest) -> Result<SyncResponse, ClientError> {
        self.send(self.request(Method::POST, &["sync"]).json(request)).await
    }

    pub async fn probe_access(&self, host: &str) -> Result<ProbeAccess, ClientError> {
        self.send(self.request(Method::GET, &["probe-access", host])).await
    }

    pub async fn status(&self) -> Result<Status, ClientError> {
        self.send(self.request(Method::GET, &["status"])).await
    }

    pub async fn paths(&self, query: &PathQuery) -> Result<PathList, ClientError> {
        self.send(self.request(Method::GET, &["paths"]).query(query)).await
    }

    pub async fn findings(&self, query: &FindingQuery) -> Result<FindingList, ClientError> {
        self.send(self.request(Method::GET, &["findings"]).query(query)).await
    }

    pub async fn events(&self, query: &EventQuery) -> Result<EventList, ClientError> {
        self.send(self.request(Method::GET, &["events"]).query(query)).await
    }

    pub async fn add_events(&self, batch: &EventBatch) -> Result<EventReceipt, ClientError> {
        self.send(self.request(Method::POST, &["events"]).json(batch)).await
    }

    pub async fn host(&self, node: &NodeName) -> Result<HostDetail, ClientError> {
        self.send(self.request(Method::GET, &["hosts", node.as_str()])).await
    }

    pub async fn set_mode(
        &self,
        node: &NodeName,
        mode: &ModeRequest,
    ) -> Result<HostDetail, ClientError> {
        self.send(self.request(Method::PUT, &["hosts", node.as_str(), "mode"]).json(mode)).await
    }

    pub async fn set_port_unused(
        &self,
        node: &NodeName,
        port: &str,
        unused: bool,
    ) -> Result<HostDetail, ClientError> {
        let method = if unused { Method::PUT } else { Method::DELETE };
        self.send(self.request(method, &["hosts", node.as_str(), "unused-ports", port])).await
    }

    /// Without a request, ends the silence.
    pub async fn set_silence(
        &self,
        id: FindingId,
        silence: Option<&SilenceRequest>,
    ) -> Result<Finding, ClientError> {
        let route = ["findings", &id.to_string(), "silence"];
        self.send(match silence {
            Some(silence) => self.request(Method::PUT, &route).json(silence),
            None => self.request(Method::DELETE, &route),
        })
        .await
    }

    pub async fn set_acknowledgement(
        &self,
        id: FindingId,
        request: Option<&crate::AcknowledgeRequest>,
    ) -> Result<Finding, ClientError> {
        let route = ["findings", &id.to_string(), "acknowledgement"];
        self.send(match request {
            Some(request) => self.request(Method::PUT, &route).json(request),
            None => self.request(Method::DELETE, &route),
        })
        .await
    }

    /// Asks an agent, not the server, and so sends no token.
    pub async fn whois(&self, agent: SocketAddr) -> Result<Whois, Problem> {
        let ask = async {
            self.http
                .get(format!("http://{agent}/whois"))
                .timeout(CONNECT_TIMEOUT)
                .send()
                .await?
                .error_for_status()?
                .json()
                .await
        };
        ask.await.map_err(|error| {
            Problem::new(
                format!("no railsight agent answers at {agent}: {}", root_cause(&error)),
                "Start one there with `railsight agent`; if it has another --listen port, give HOST:PORT.",
            )
        })
    }

    fn request(&self, method: Method, route: &[&str]) -> RequestBuilder {
        let mut url = self.server.0.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["api", "v1"]).extend(route);
        }
        self.http.request(method, url)
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ClientError> {
        let server = || self.server.clone();
        let token = self.token();
        let request = match &token {
            Some(token) if !token.is_token() => return Err(ClientError::WrongToken(server())),
            Some(token) => request.bearer_auth(token.expose()),
            None => request,
        };
        let response = request.send().await.map_err(|error| self.diagnose(&error))?;
        let (status, retry_after) = (response.status(), retry_after(response.headers()));
        if response.headers().contains_key(crate::SIMULATED_HEADER) {
            (self.on_simulated)();
        }
        let body = response.bytes().await.map_err(|error| self.diagnose(&error))?;
        let foreign = |cause| ClientError::Foreign { server: server(), cause };
        match status {
            StatusCode::UNAUTHORIZED if token.is_some() => Err(ClientError::WrongToken(server())),
            StatusCode::UNAUTHORIZED => Err(ClientError::NoToken(server())),
            StatusCode::TOO_MANY_REQUESTS => {
                Err(ClientError::Busy { server: server(), retry_after })
            }
            _ if status.is_success() => {
                serde_json::from_slice(&body).map_err(|error| foreign(error.to_string()))
            }
            _ => Err(match serde_json::from_slice::<ErrorBody>(&body) {
                Ok(body) => ClientError::Refused {
                    status: status.as_u16(),
                    message: text::printable(&body.error).into(),
                },
                Err(_) => foreign(format!("HTTP status {status}")),
            }),
        }
    }

    fn diagnose(&self, error: &reqwest::Error) -> ClientError {
        let (server, cause) = (self.server.clone(), root_cause(error));
        // rustls's error arrives wrapped in two layers of `io::Error`, which hide its type.
        if cause.contains("certificate") {
            ClientError::Untrusted { server, cause }
        } else if cause.contains("corrupt message") || cause.contains("invalid HTTP") {
            ClientError::Foreign { server, cause }
        } else {
            ClientError::Unreachable { server, cause }
        }
    }
}

/// A proxy may send a date, or nothing, or ask for a wait in which an agent would seem dead.
fn retry_after(headers: &HeaderMap) -> Period {
    let seconds = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Period::from_secs(seconds.unwrap_or(1).clamp(1, 60))
}

fn read_certificates(file: &Path) -> Result<Vec<Certificate>, ClientError> {
    let unusable = |cause| ClientError::Authority { file: file.into(), cause };
    let pem = std::fs::read(file).map_err(|error| unusable(error.to_string()))?;
    match Certificate::from_pem_bundle(&pem) {
        Ok(certificates) if certificates.is_empty() => {
            Err(unusable("it holds no certificate".into()))
        }
        parsed => parsed.map_err(|error| unusable(root_cause(&error))),
    }
}
