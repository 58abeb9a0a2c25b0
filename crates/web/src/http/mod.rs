//! The console's routes, and what every answer has in common.

mod actions;
mod assets;
mod session;
mod sign_in;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use maud::Markup;
use railsight_model::text;
use railsight_server::{Desk, Refusal};
use tokio::sync::Semaphore;

pub(crate) use self::assets::asset;
pub(crate) use self::session::Visitor;
pub use self::session::signed_in_path;
use crate::href::Href;
use crate::map::MapCache;
use crate::pages::{self, ROUTES};
use crate::parts::frame;
use crate::view::{Detour, Shown, View};

/// Others wait their turn, so that a wall of screens cannot starve the server.
const PAGES_AT_ONCE: usize = 2;
const MAX_FORM_BYTES: usize = 16 << 10;
/// Even markup that got past escaping could run no script and fetch nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Clone)]
struct Console {
    desk: Desk,
    maps: MapCache,
    turns: Arc<Semaphore>,
}

/// For [`railsight_server::Server::with_pages`].
pub fn pages(desk: Desk) -> Router {
    let turns = Semaphore::new(PAGES_AT_ONCE).into();
    let pages = ROUTES.iter().fold(Router::new(), |all, &(path, make)| all.route(path, page(make)));
    pages
        .route("/findings/{id}/{action}", post(actions::act))
        .route("/hosts", get(Redirect::to("/topology#hosts")))
        .route("/hosts/", get(Redirect::to("/topology#hosts")))
        .route("/findings/", get(Redirect::to("/findings")))
        .route("/sign-in", get(sign_in::offer).post(sign_in::accept))
        .route("/sign-out", post(sign_in::leave))
        .route("/assets/{name}", get(assets::serve))
        .route_layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .route_layer(axum::middleware::map_response(guard))
        .with_state(Console { desk, maps: MapCache::default(), turns })
}

fn page(make: fn(&View) -> Shown) -> MethodRouter<Console> {
    get(move |State(console): State<Console>, visitor: Visitor, uri: Uri| {
        console.show(visitor, href_of(&uri), make)
    })
}

fn href_of(uri: &Uri) -> Href {
    Href::parse(uri.path(), uri.query().unwrap_or_default().as_bytes())
}

impl Console {
    async fn show(
        self,
        visitor: Visitor,
        href: Href,
        make: impl FnOnce(&View) -> Shown + Send + 'static,
    ) -> Response {
        let turn = self.turns.clone().acquire_owned().await;
        let made = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let view = View::new(&self.desk, &self.maps, &visitor, href);
            respond(&view, make(&view))
        });
        made.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    }
}

fn respond(view: &View, shown: Shown) -> Response {
    let refusal = match (shown, view.text("csv"), view.export.take()) {
        (Err(Detour::Moved(href)), ..) => return Redirect::to(&href.to_string()).into_response(),
        (Err(Detour::Refused(refusal)), ..) => refusal,
        (Ok(page), None, _) => return html(StatusCode::OK, frame::around(view, &page)),
        (Ok(_), Some(table), Some(csv)) => return download(view, table, csv),
        (Ok(_), Some(table), None) => {
            Refusal::NotFound(format!("this page has no table `{}`", text::excerpt(table)))
        }
    };
    html(refusal.status(), frame::around(view, &pages::refusal(&refusal)))
}

/// The console's own text has no control characters, so this spells out only those from outside.
fn html(status: StatusCode, page: Markup) -> Response {
    (status, Html(text::printable(&page.0).into_owned())).into_response()
}

/// `table` is the id of one of ours.
fn download(view: &View, table: &str, csv: String) -> Response {
    let mark = if view.is_simulated { "simulated-" } else { "" };
    let time = view.now.strftime("%Y%m%d-%H%M%S");
    let file = format!("attachment; filename=\"railsight-{mark}{table}-{time}.csv\"");
    let kind = "text/csv; charset=utf-8".to_owned();
    ([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, file)], csv).into_response()
}

async fn guard(mut response: Response) -> Response {
    let headers: &mut HeaderMap = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
