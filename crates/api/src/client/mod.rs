//! Calls the API, and turns what can go wrong into a cause and a cure.

mod bandwidth;
mod ethernet;
mod explain;
mod subnets;
mod topology;
mod traffic;

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use railsight_model::{Finding, FindingId, NodeName, ParseError, Period, Problem, text};
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Certificate, Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

use crate::{
    DEFAULT_SERVER_PORT, ErrorBody, EventBatch, EventList, EventQuery, EventReceipt, FindingList,
    FindingQuery, HostDetail, ModeRequest,
};
use crate::{
    PathList, PathQuery, ProbeAccess, Secret, SilenceRequest, Status, SyncRequest, SyncResponse,
    Whois,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

/// Asked before every request, so that a token may appear or change while an agent runs.
pub type TokenSource = Arc<dyn Fn() -> Option<Secret> + Send + Sync>;

/// `http://HOST:PORT` or `https://HOST:PORT`, perhaps with a path prefix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerUrl(Url);

impl ServerUrl {
    /// As `getaddrinfo` takes them: an IPv6 address has no brackets.
    pub fn host_and_port(&self) -> (&str, u16) {
        let host = self.0.host_str().unwrap_or_default().trim_matches(['[', ']']);
        (host, self.0.port_or_known_default().unwrap_or(DEFAULT_SERVER_PORT))
    }
}

impl FromStr for ServerUrl {
    type Err = ParseError;

    /// A bare `HOST` or `HOST:PORT` means plain HTTP.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let full = match text {
            _ if text.contains("://") => text.into(),
            _ if text.contains(':') && !text.ends_with(']') => format!("http://{text}"),
            _ => format!("http://{text}:{DEFAULT_SERVER_PORT}"),
        };
        let url = Url::parse(&full).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self)
            .ok_or_else(|| ParseError::new(text, "a server URL such as http://10.0.0.1:5028"))
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot use {} as a certificate authority: {cause}. Give a PEM file", .file.display())]
    Authority { file: PathBuf, cause: String },
    #[error("cannot set up HTTPS: {0}. Install the system's CA certificates, or pass --ca-file")]
    Setup(String),
    #[error(
        "cannot reach the server at {server}: {cause}. Start one with `railsight up`, or name yours with --server or RAILSIGHT_SERVER"
    )]
    Unreachable { server: ServerUrl, cause: String },
    #[error(
        "cannot trust the server at {server}: {cause}. Pass the authority that signed its certificate with --ca-file; the certificate must name this host and not be a CA itself"
    )]
    Untrusted { server: ServerUrl, cause: String },
    #[error(
        "the server at {0} wants a token, and none was given or found on this machine. Set RAILSIGHT_TOKEN or pass --token-file; the server keeps its tokens in its data folder"
    )]
    NoToken(ServerUrl),
    #[error(
        "the server at {0} does not accept this token. Set RAILSIGHT_TOKEN or --token-file to one from the server's data folder: `agent-token` for agents, `read-token` or `token` for people"
    )]
    WrongToken(ServerUrl),
    #[error("{message}")]
    Refused { status: u16, message: String },
    #[error(
        "the server at {server} has more requests waiting than it can store. Try again in {retry_after}"
    )]
    Busy { server: ServerUrl, retry_after: Period },
    #[error(
        "{server} did not answer as a railsight server does: {cause}. Check the port (an agent listens on 5027, the server on 5028) and whether it is http or https"
    )]
    Foreign { server: ServerUrl, cause: String },
}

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

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_may_be_named_briefly() {
        let full = |text: &str| text.parse::<ServerUrl>().map(|url| url.to_string()).ok();
        assert_eq!(full("head").unwrap(), "http://head:5028");
        assert_eq!(full("head:81").unwrap(), "http://head:81");
        assert_eq!(full("[::1]").unwrap(), "http://[::1]:5028");
        assert_eq!(full("https://head/railsight/").unwrap(), "https://head/railsight");
        assert_eq!(full("ftp://head"), None);
    }
}
