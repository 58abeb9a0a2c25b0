//! Marks every answer of a server whose cluster is simulated.

use axum::body::{Body, to_bytes};
use axum::http::{HeaderValue, header};
use axum::response::Response;
use railsight_api::SIMULATED_HEADER;

/// With a header, with a key in a JSON object, and with a label on each series of metrics.
pub async fn mark(response: Response) -> Response {
    let (mut head, body) = response.into_parts();
    head.headers.insert(SIMULATED_HEADER, HeaderValue::from_static("true"));
    let kind = head.headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    let marked: fn(&str) -> String = match kind {
        Some("application/json") => with_key,
        Some(railsight_formats::exposition::CONTENT_TYPE) => with_labels,
        _ => return Response::from_parts(head, body),
    };
    // Handlers' bodies are in memory already, so reading them cannot fail.
    let bytes = to_bytes(body, usize::MAX).await.unwrap_or_default();
    head.headers.remove(header::CONTENT_LENGTH);
    Response::from_parts(head, Body::from(marked(&String::from_utf8_lossy(&bytes))))
}

/// The OpenAPI document's schema allows no further key.
fn with_key(json: &str) -> String {
    match json.strip_prefix("{\"") {
        Some(rest) if !rest.starts_with("openapi\"") => format!("{{\"simulated\":true,\"{rest}"),
        _ => json.into(),
    }
}

fn with_labels(page: &str) -> String {
    let labelled = |line: &str| match line.find(['{', ' ']).filter(|_| !line.starts_with('#')) {
        Some(end) => match line[end..].strip_prefix('{') {
            Some(labels) => format!("{}{{simulated=\"true\",{labels}", &line[..end]),
            None => format!("{}{{simulated=\"true\"}}{}", &line[..end], &line[end..]),
        },
        None => line.into(),
    };
    page.split_inclusive('\n').map(labelled).collect()
}
