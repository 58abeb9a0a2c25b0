//! Signing in, with a token or a printed link, and out.

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use railsight_server::Role;

use super::session::{self, Ticket};
use super::{Console, href_of};
use crate::href::Href;
use crate::parts::frame;

pub(super) async fn offer(
    State(console): State<Console>,
    headers: HeaderMap,
    uri: Uri,
) -> Response {
    let asked = href_of(&uri);
    match asked.get("ticket").map(|ticket| Ticket::Link.role(ticket, &console.desk)) {
        None => form(&console, &headers, &asked, None),
        Some(Some(role)) => admit(&console, &headers, &asked, role),
        Some(None) => {
            form(&console, &headers, &asked, Some("This link has expired, or is another server's."))
        }
    }
}

pub(super) async fn accept(
    State(console): State<Console>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let sent = Href::parse("", &body);
    match sent.get("token").and_then(|token| session::role_of_token(token, &console.desk)) {
        Some(role) => admit(&console, &headers, &sent, role),
        None => {
            let problem = "That is neither the admin token nor the read-only token.";
            form(&console, &headers, &sent, Some(problem))
        }
    }
}

pub(super) async fn leave(State(console): State<Console>, headers: HeaderMap) -> Response {
    let cookie = session::cookie(None, &console.desk, &headers);
    ([(header::SET_COOKIE, cookie)], Redirect::to("/sign-in")).into_response()
}

fn admit(console: &Console, headers: &HeaderMap, asked: &Href, role: Role) -> Response {
    let cookie = session::cookie(Some(role), &console.desk, headers);
    let next = asked.get("next").filter(|next| is_ours(next)).unwrap_or("/");
    ([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}

/// To a browser, `//host` and `/\host` are other sites.
fn is_ours(url: &str) -> bool {
    url.strip_prefix('/').is_some_and(|rest| !rest.starts_with(['/', '\\']))
        && url.bytes().all(|byte| byte.is_ascii_graphic())
}

fn form(console: &Console, headers: &HeaderMap, asked: &Href, problem: Option<&str>) -> Response {
    let body = html! {
        main.gate {
            form.card method="post" action="/sign-in" {
                h1 { (frame::logo()) "railsight" }
                @if console.desk.is_simulated() { p.simulated { "This server's cluster is simulated." } }
                @if let Some(problem) = problem { p.problem role="alert" { (problem) } }
                @if let Some(next) = asked.get("next") { input type="hidden" name="next" value=(next); }
                label {
                    "Token" input type="password" name="token" required autofocus
                        autocomplete="current-password";
                }
                button.primary { "Sign in" }
                p.hint {
                    "The server keeps its tokens in its data folder. With " code { "read-token" }
                    " you can look. With " code { "token" } " you can also acknowledge, silence and retest."
                }
            }
        }
    };
    let status = if problem.is_some() { StatusCode::UNAUTHORIZED } else { StatusCode::OK };
    super::html(status, frame::document("Sign in", session::theme(headers), &body))
}

#[cfg(test)]
mod tests {
    #[test]
    fn signing_in_never_leads_to_another_site() {
        assert!(super::is_ours("/findings/F1?a=%2F%2F"));
        for url in ["//x.example", "/\\x.example", "/\t/x.example", "https://x.example", "", "/\n"]
        {
            assert!(!super::is_ours(url), "{url:?}");
        }
    }
}
