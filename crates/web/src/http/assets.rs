//! The style sheets, scripts and icon, which are part of the binary.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use railsight_model::text;
use ring::digest::{Context, SHA256};

const STYLE: &str = concat!(
    include_str!("../../assets/theme.css"),
    include_str!("../../assets/page.css"),
    include_str!("../../assets/figures.css"),
);

/// Name, media type and content.
const ASSETS: [(&str, &str, &str); 5] = [
    ("console.css", "text/css", STYLE),
    ("live.js", "text/javascript", include_str!("../../assets/live.js")),
    ("keys.js", "text/javascript", include_str!("../../assets/keys.js")),
    ("controls.js", "text/javascript", include_str!("../../assets/controls.js")),
    ("icon.svg", "image/svg+xml", include_str!("../../assets/icon.svg")),
];

/// Browsers keep an asset for good, so its URL changes whenever any of them does.
pub(crate) fn asset(name: &str) -> String {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        let mut hash = Context::new(&SHA256);
        ASSETS.iter().for_each(|(_, _, content)| hash.update(content.as_bytes()));
        text::hex(&hash.finish().as_ref()[..6])
    });
    format!("/assets/{name}?v={}", *VERSION)
}

pub(super) async fn serve(Path(wanted): Path<String>) -> Response {
    let Some((_, kind, content)) = ASSETS.into_iter().find(|(name, ..)| *name == wanted) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = (header::CONTENT_TYPE, format!("{kind}; charset=utf-8"));
    ([kind, (header::CACHE_CONTROL, "max-age=31536000, immutable".into())], content).into_response()
}
