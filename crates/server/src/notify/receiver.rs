//! One receiver's address and login, and the requests to it.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use railsight_api::{Secret, tls_provider};
use railsight_model::{Severity, text};
use reqwest::header::RETRY_AFTER;
use reqwest::{Certificate, Client, RequestBuilder, Response, StatusCode, Url};
use ring::digest::{SHA256, digest};
use serde::Serialize;

use super::queue::Failure;
use super::{ReceiverKind, ReceiverSettings};

const TIMEOUT: Duration = Duration::from_secs(10);
const ALERTS_ROUTE: &str = "/api/v2/alerts";
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_NAME_BYTES: usize = 64;

/// The files are read for each request, so that a secret can change while the server runs.
#[derive(Clone)]
enum Login {
    None,
    Bearer { token_file: PathBuf },
    Basic { username: String, password_file: PathBuf },
}

#[derive(Clone)]
pub(super) struct Receiver {
    pub name: String,
    pub kind: ReceiverKind,
    pub min_severity: Severity,
    url: Url,
    login: Login,
    http: Client,
}

/// Of the URL, only the scheme, host and port: the rest is often the secret.
impl fmt::Display for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.name, self.url.origin().ascii_serialization())
    }
}

impl fmt::Debug for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Receiver {
    pub(super) fn new(settings: &ReceiverSettings) -> Result<Self, String> {
        let url = address(settings)?;
        let receiver = Self {
            name: name(settings, &url)?,
            kind: settings.kind,
            min_severity: settings.min_severity.unwrap_or(Severity::Warning),
            login: login(settings, &url)?,
            http: client(&url, settings.ca_file.as_deref())?,
            url,
        };
        receiver.request().map(drop)?;
        Ok(receiver)
    }

    fn request(&self) -> Result<RequestBuilder, String> {
        let request = self.http.post(self.url.clone());
        Ok(match &self.login {
            Login::None => request,
            Login::Bearer { token_file } => {
                request.bearer_auth(read_secret("token_file", token_file)?.expose())
            }
            Login::Basic { username, password_file } => {
                let password = read_secret("password_file", password_file)?;
                request.basic_auth(username, Some(password.expose()))
            }
        })
    }

    pub(super) async fn post(
        &self,
        body: &(impl Serialize + Sync),
        delivery_id: Option<&str>,
    ) -> Result<(), Failure> {
        let failure = |cause| Failure { cause, ..Failure::default() };
        let mut request = tokio::task::block_in_place(|| self.request()).map_err(failure)?;
        if let Some(id) = delivery_id {
            request = request.header("Idempotency-Key", id);
        }
        match request.json(body).send().await {
            Ok(response) => judge(&response),
            Err(error) if error.is_timeout() => {
                Err(failure(format!("no answer in {} s", TIMEOUT.as_secs())))
            }
            Err(error) => Err(failure(printable_cause(&error.without_url()))),
        }
    }
}

/// The body is not read: it may be endless, or repeat the secret.
fn judge(response: &Response) -> Result<(), Failure> {
    let status = response.status();
    let advice = match status.as_u16() {
        200..=299 => return Ok(()),
        300..=399 => ", and redirects are not followed. Give the final URL",
        401 | 403 => ". Check the token or password",
        404 | 405 => ". Check the URL",
        _ => "",
    };
    let wish = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
    Err(Failure {
        cause: format!("it answered {status}{advice}"),
        is_rejection: matches!(
            status,
            StatusCode::BAD_REQUEST
                | StatusCode::CONFLICT
                | StatusCode::PAYLOAD_TOO_LARGE
                | StatusCode::UNPROCESSABLE_ENTITY
        ),
        retry_after: wish.map(Duration::from_secs),
    })
}

pub(super) fn web_url(written: &str) -> Result<Url, String> {
    let url = Url::parse(written).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "it needs a whole URL, starting with http:// or https://".into())
}

fn address(settings: &ReceiverSettings) -> Result<Url, String> {
    let mut url = match (&settings.url, &settings.url_file) {
        (Some(url), None) => web_url(url)?,
        (None, Some(file)) => web_url(read_secret("url_file", file)?.expose())?,
        _ => return Err("give either `url` or `url_file`".into()),
    };
    if settings.kind == ReceiverKind::Alertmanager {
        let prefix = url.path().trim_end_matches('/').trim_end_matches(ALERTS_ROUTE);
        url.set_path(&format!("{prefix}{ALERTS_ROUTE}"));
    }
    Ok(url)
}

/// The default follows the URL without giving it away.
fn name(settings: &ReceiverSettings, url: &Url) -> Result<String, String> {
    let Some(name) = &settings.name else {
        let hash = digest(&SHA256, url.as_str().as_bytes());
        return Ok(format!("{}-{}", settings.kind.as_str(), text::hex(&hash.as_ref()[..4])));
    };
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(is_plain) {
        return Err(format!(
            "`name` must be 1 to {MAX_NAME_BYTES} letters, digits, `-`, `_` and `.`"
        ));
    }
    Ok(name.clone())
}

fn login(settings: &ReceiverSettings, url: &Url) -> Result<Login, String> {
    let ReceiverSettings { token_file, username, password_file, .. } = settings.clone();
    let is_in_url = !url.username().is_empty() || url.password().is_some();
    match (token_file, username, password_file) {
        (None, None, None) => Ok(Login::None),
        _ if is_in_url => Err("it has a login in its URL and another beside it. Keep one".into()),
        (Some(token_file), None, None) => Ok(Login::Bearer { token_file }),
        (None, Some(username), Some(password_file)) => Ok(Login::Basic { username, password_file }),
        _ => Err("give either `token_file`, or `username` and `password_file`".into()),
    }
}

fn client(url: &Url, ca_file: Option<&Path>) -> Result<Client, String> {
    let _already_installed = tls_provider().install_default();
    let builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let builder =
        builder.timeout(TIMEOUT).user_agent(concat!("railsight/", env!("CARGO_PKG_VERSION")));
    let builder = match (url.scheme(), ca_file) {
        ("http", Some(_)) => return Err("`ca_file` needs an https:// URL".into()),
        // Spares reading the system's certificates, which a container may not even have.
        ("http", None) => builder.tls_certs_only([]),
        (_, Some(file)) => match Certificate::from_pem_bundle(&read("ca_file", file)?) {
            Ok(certificates) if !certificates.is_empty() => builder.tls_certs_only(certificates),
            _ => return Err(format!("ca_file {} holds no PEM certificate", file.display())),
        },
        (_, None) => builder,
    };
    builder.build().map_err(|error| {
        let cure = "Install the system's CA certificates, or set `ca_file`";
        format!("cannot set up HTTPS: {}. {cure}", printable_cause(&error))
    })
}

fn read(key: &str, file: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|it| it.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| format!("cannot read {key} {}: {error}", file.display()))
}

fn read_secret(key: &str, file: &Path) -> Result<Secret, String> {
    let secret = Secret::new(&text::decode(&read(key, file)?));
    if secret.expose().is_empty() || secret.expose().contains(char::is_control) {
        return Err(format!("{key} {} must hold one line", file.display()));
    }
    Ok(secret)
}

fn printable_cause(error: &dyn std::error::Error) -> String {
    text::printable(&text::root_cause(error)).into_owned()
}
