//! Who is looking.
//!
//! A browser never keeps a token. It keeps a ticket: a time, signed with the token. So the server
//! stores no sessions, a new token ends all the old one's, and no ticket opens the API.

use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use jiff::Timestamp;
use railsight_api::Secret;
use railsight_model::text;
use railsight_server::{Desk, Role};
use ring::digest::{SHA256, digest};
use ring::hmac;

use super::{Console, href_of};
use crate::href::Href;
use crate::parts::frame::Theme;

/// The most powerful first.
const ROLES: [Role; 2] = [Role::Admin, Role::Reader];

#[derive(Clone, Copy)]
pub(super) enum Ticket {
    /// In a link that is printed, and so may stay in a log.
    Link,
    Cookie,
}

impl Ticket {
    fn lasts(self) -> Duration {
        match self {
            Self::Link => Duration::from_hours(24),
            Self::Cookie => Duration::from_hours(7 * 24),
        }
    }

    fn signed(self, token: &Secret, until: i64) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, token.expose().as_bytes());
        let signature = hmac::sign(&key, format!("console {} {until}", self as u8).as_bytes());
        format!("{until}-{}", text::hex(&signature.as_ref()[..16]))
    }

    fn issue(self, token: &Secret, now: Timestamp) -> String {
        self.signed(token, (now + self.lasts()).as_second())
    }

    fn is_good(self, ticket: &str, token: &Secret, now: Timestamp) -> bool {
        let until = ticket.split_once('-').and_then(|(until, _)| until.parse().ok());
        until.is_some_and(|until| {
            now.as_second() < until && is_same(ticket, &self.signed(token, until))
        })
    }

    pub(super) fn role(self, ticket: &str, desk: &Desk) -> Option<Role> {
        ROLES.into_iter().find(|&role| self.is_good(ticket, desk.token(role), desk.now()))
    }
}

/// Comparing digests tells an attacker with a stopwatch nothing.
pub(super) fn is_same(a: &str, b: &str) -> bool {
    digest(&SHA256, a.as_bytes()).as_ref() == digest(&SHA256, b.as_bytes()).as_ref()
}

/// To follow the server's URL. For a day, it opens the console in the role of `token`.
pub fn signed_in_path(token: &Secret, now: Timestamp) -> String {
    Href::to("/sign-in").with("ticket", Ticket::Link.issue(token, now)).to_string()
}

pub(super) fn role_of_token(token: &str, desk: &Desk) -> Option<Role> {
    ROLES.into_iter().find(|&role| desk.allows(Secret::new(token).expose(), role))
}

/// Browsers share cookies among the ports of a host, and each port may be another server.
fn cookie_name(headers: &HeaderMap) -> String {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
    match host.and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok()) {
        Some(port) => format!("railsight-{port}"),
        None => "railsight".into(),
    }
}

fn cookies<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    let all = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    all.filter_map(move |it| str::from_utf8(it).ok()?.trim().strip_prefix(name)?.strip_prefix('='))
}

pub(super) fn theme(headers: &HeaderMap) -> Option<Theme> {
    cookies(headers, "railsight-theme").find_map(Theme::named)
}

/// The value of `Set-Cookie`. Without a role, it signs out.
pub(super) fn cookie(role: Option<Role>, desk: &Desk, request: &HeaderMap) -> String {
    let ticket = role.map(|role| Ticket::Cookie.issue(desk.token(role), desk.now()));
    let lasts = ticket.as_ref().map_or(0, |_| Ticket::Cookie.lasts().as_secs());
    let says_https = |name| request.get(name).is_some_and(|it| it.as_bytes().starts_with(b"https"));
    let is_secure = desk.has_tls() || says_https("origin") || says_https("x-forwarded-proto");
    // Lax, so that the link in an alert opens signed in.
    format!(
        "{}={}; Max-Age={lasts}; Path=/; HttpOnly; SameSite=Lax{}",
        cookie_name(request),
        ticket.unwrap_or_default(),
        if is_secure { "; Secure" } else { "" }
    )
}

/// Somebody who has signed in, or has sent a token as the API takes it.
pub(crate) struct Visitor {
    pub role: Role,
    /// Our forms carry it. Another site's cannot know it.
    pub form_key: String,
    pub theme: Option<Theme>,
}

impl FromRequestParts<Console> for Visitor {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, console: &Console) -> Result<Self, Response> {
        let (headers, desk) = (&parts.headers, &console.desk);
        let bearer = (headers.get(header::AUTHORIZATION))
            .and_then(|value| value.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let name = cookie_name(headers);
        let by_cookie =
            cookies(headers, &name).find_map(|it| Some((Ticket::Cookie.role(it, desk)?, it)));
        let by_token = || bearer.and_then(|(_, token)| Some((role_of_token(token, desk)?, token)));
        if let Some((role, proof)) = by_cookie.or_else(by_token) {
            let form_key = text::hex(digest(&SHA256, format!("form {proof}").as_bytes()).as_ref());
            return Ok(Self { role, form_key, theme: theme(headers) });
        }
        if bearer.is_some() {
            let refusal = "wrong token. The console takes the admin or the read-only token\n";
            return Err((StatusCode::UNAUTHORIZED, refusal).into_response());
        }
        let next =
            Some(href_of(&parts.uri)).filter(|it| parts.method == Method::GET && it.path() != "/");
        Err(Redirect::to(&Href::to("/sign-in").with_any("next", next).to_string()).into_response())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_is_good_for_its_own_token_purpose_and_time() {
        let (token, now) = (Secret::new("a"), Timestamp::from_second(1_800_000_000).unwrap());
        let ticket = Ticket::Link.issue(&token, now);
        assert!(Ticket::Link.is_good(&ticket, &token, now + Duration::from_hours(23)));
        assert!(!Ticket::Link.is_good(&ticket, &token, now + Duration::from_hours(24)));
        assert!(!Ticket::Link.is_good(&ticket, &Secret::new("b"), now));
        assert!(!Ticket::Cookie.is_good(&ticket, &token, now));
        for forged in [ticket.replacen("18", "19", 1), format!("+{ticket}"), String::new()] {
            assert!(!Ticket::Link.is_good(&forged, &token, now), "{forged}");
        }
    }
}
