//! What handlers take from a request: proof of a role, and input whose errors name the field.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{self, FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use railsight_api::MAX_BODY_BYTES;
use railsight_model::{ByteSize, Period};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use tokio::task::block_in_place;
use tokio::time::timeout;

use super::{ApiError, App};
use crate::Role;

/// A body takes up room from the start, so a client that has died in mid-request must not keep it.
const BODY_TIMEOUT: Period = Period(Duration::from_secs(60));
/// Parsing more than this would hold up the thread's other requests.
const LONG_BODY_BYTES: usize = 512 << 10;

/// Declares an argument that a handler can only be given by a caller who has the role.
macro_rules! proof_of_role {
    ($($role:ident),+) => {$(
        pub(super) struct $role;

        impl FromRequestParts<App> for $role {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
                parts.extensions.insert(Role::$role);
                authorise(parts, app, Role::$role).map(|()| Self)
            }
        }
    )+};
}

proof_of_role!(Admin, Agent, Reader);

fn authorise(parts: &Parts, app: &App, needed: Role) -> Result<(), ApiError> {
    let header = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let bearer = header
        .and_then(|header| header.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let cure = || {
        format!(
            "Send `Authorization: Bearer TOKEN` with the {} token (`{}` in the server's data folder)",
            needed.title(),
            needed.file_name()
        )
    };
    let Some((_, token)) = bearer else {
        return Err(ApiError::new(
            StatusCode::UNAUTHORIZED,
            format!("a token is needed. {}", cure()),
        ));
    };
    app.desk.tokens.allows(token.trim(), needed).map_err(|held| match held {
        None => ApiError::new(StatusCode::UNAUTHORIZED, format!("wrong token. {}", cure())),
        Some(held) => ApiError::new(
            StatusCode::FORBIDDEN,
            format!(
                "the {} token may not do this. Use the {} token (`{}` in the server's data folder)",
                held.title(),
                needed.title(),
                needed.file_name()
            ),
        ),
    })
}

/// A JSON body, whatever its declared content type.
pub(super) struct Body<T, const LIMIT: usize = MAX_BODY_BYTES>(pub T);

impl<T: DeserializeOwned, const LIMIT: usize> FromRequest<App> for Body<T, LIMIT> {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &App) -> Result<Self, ApiError> {
        let admitted = app.rooms.admit(&request, LIMIT).map_err(|_| app.desk.handle.turn_away());
        let read = read_body(request.into_body(), if admitted.is_ok() { LIMIT } else { 0 });
        let bytes = timeout(BODY_TIMEOUT.0, read).await;
        admitted?;
        let late = || format!("the body has not arrived within {BODY_TIMEOUT}");
        let bytes = bytes.map_err(|_| ApiError::new(StatusCode::REQUEST_TIMEOUT, late()))??;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        if json.is_empty() {
            let advice = "invalid body: it is empty. Send a JSON object, at least `{}`";
            return Err(ApiError::new(StatusCode::BAD_REQUEST, advice));
        }
        if json.len() < LONG_BODY_BYTES { parse(json) } else { block_in_place(|| parse(json)) }
            .map(Self)
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(json).map_err(|error| {
        // Keeping track of the field is slow, so only a bad body is read in that way.
        let mut reader = serde_json::Deserializer::from_slice(json);
        let mut message = match serde_path_to_error::deserialize::<_, T>(&mut reader) {
            Err(with_field) => format!("invalid body: {with_field}"),
            Ok(_) => format!("invalid body: {error}"),
        };
        // serde quotes the text that it refuses, however long.
        message.truncate(message.floor_char_boundary(1000));
        ApiError::new(StatusCode::BAD_REQUEST, message)
    })
}

async fn read_body(mut body: axum::body::Body, limit: usize) -> Result<Vec<u8>, ApiError> {
    // Many clients read no answer until they have sent everything, so some excess is read and dropped.
    const MAX_DROPPED_BYTES: usize = 256 << 20;
    let declared = body.size_hint().lower() as usize;
    let (mut bytes, mut length) =
        (Vec::with_capacity(if declared <= limit { declared } else { 0 }), 0);
    while length + (body.size_hint().lower() as usize).min(MAX_DROPPED_BYTES) < MAX_DROPPED_BYTES {
        let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await else {
            if length <= limit {
                return Ok(bytes);
            }
            break;
        };
        let frame = frame.map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, error))?;
        let data = frame.into_data().unwrap_or_default();
        length += data.len();
        if length <= limit {
            bytes.extend_from_slice(&data);
        }
    }
    let limit = ByteSize(limit as u64);
    Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than {limit}")))
}

/// Declares one of axum's extractors again, with its refusal in our form.
macro_rules! with_our_errors {
    ($($extractor:ident),+) => {$(
        pub(super) struct $extractor<T>(pub T);

        impl<T: DeserializeOwned + Send> FromRequestParts<App> for $extractor<T> {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
                let extracted = extract::$extractor::from_request_parts(parts, app).await;
                extracted.map(|value| Self(value.0)).map_err(|error| ApiError::new(error.status(), error.body_text()))
            }
        }
    )+};
}

with_our_errors!(Path, Query);

/// A JSON object, or an array of them. Unlike an untagged enum, it keeps the errors of `T`.
pub(super) struct OneOrMany<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new())).map(Self)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object, or an array of objects")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
        Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items))
    }
}
