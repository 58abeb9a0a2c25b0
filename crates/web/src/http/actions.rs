//! The forms that change something.

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use railsight_api::{AcknowledgeRequest, RetestRequest, SilenceRequest};
use railsight_model::{FindingId, text};
use railsight_server::{Desk, Refusal, Role};

use super::session::is_same;
use super::{Console, Visitor};
use crate::href::Href;
use crate::view::parse;

pub(super) async fn act(
    State(console): State<Console>,
    visitor: Visitor,
    Path((id, action)): Path<(String, String)>,
    body: Bytes,
) -> Response {
    let form = Href::parse("", &body);
    let forbidden = if visitor.role != Role::Admin {
        Some("the read-only token may not do this. Sign in with the admin token")
    } else if !is_same(form.get("key").unwrap_or_default(), &visitor.form_key) {
        Some("this form is from before you signed in, or from another site. Load its page again")
    } else {
        None
    };
    let outcome = match forbidden {
        Some(why) => Err(Refusal::Invalid(why.into())),
        None => carry_out(&console.desk, &id, &action, &form).await,
    };
    match outcome {
        Ok(id) => Redirect::to(&Href::finding(id).to_string()).into_response(),
        Err(refusal) => {
            let status = forbidden.map_or(refusal.status(), |_| StatusCode::FORBIDDEN);
            let page = console.show(visitor, Href::to("/findings"), |_| Err(refusal.into()));
            (status, page.await).into_response()
        }
    }
}

async fn carry_out(desk: &Desk, id: &str, action: &str, form: &Href) -> Result<FindingId, Refusal> {
    let (id, note) = (parse("finding", id)?, form.get("note").map(|note| note.trim().to_owned()));
    match action {
        "acknowledge" => {
            _ = desk.set_acknowledgement(id, Some(AcknowledgeRequest { note })).await?
        }
        "unacknowledge" => _ = desk.set_acknowledgement(id, None).await?,
        "silence" => {
            let duration = parse("duration", form.get("duration").unwrap_or_default())?;
            desk.set_silence(id, Some(SilenceRequest { duration, reason: note })).await?;
        }
        "unsilence" => _ = desk.set_silence(id, None).await?,
        "retest" => _ = desk.start_retest(id, &RetestRequest::default()).await?,
        _ => return Err(Refusal::NotFound(format!("no such action: {}", text::excerpt(action)))),
    }
    Ok(id)
}
