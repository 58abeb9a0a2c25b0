//! The HTTP API. Its OpenAPI document is generated from the routes below.

mod admission;
mod agents;
mod error;
mod ethernet;
mod explain;
mod extract;
mod latency;
mod matrix;
mod operators;
mod passes;
mod readers;
pub(crate) mod simulated;
mod subnets;
mod topology;
mod traffic;

use std::sync::Arc;

use axum::Router;
use axum::extract::FromRef;
use axum::http::StatusCode;

use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::admission::Rooms;
use self::error::ApiError;
use crate::Desk;
use crate::keeper::Handle;
use crate::podium::Podium;
use crate::traffic::Collector;

#[derive(Clone)]
struct App {
    desk: Desk,
    rooms: Arc<Rooms>,
}

impl FromRef<App> for Desk {
    fn from_ref(app: &App) -> Self {
        app.desk.clone()
    }
}

impl FromRef<App> for Handle {
    fn from_ref(app: &App) -> Self {
        app.desk.handle.clone()
    }
}

impl FromRef<App> for Arc<Podium> {
    fn from_ref(app: &App) -> Self {
        app.desk.podium.clone()
    }
}

impl FromRef<App> for Arc<Collector> {
    fn from_ref(app: &App) -> Self {
        app.desk.collector.clone()
    }
}

#[derive(OpenApi)]
#[openapi(
    info(title = "railsight", description = "Whether an RDMA fabric is fit for the next job, and if not, what to fix."),
    security(("token" = [])),
)]
struct Document;

fn routes() -> OpenApiRouter<App> {
    let mut document = Document::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    OpenApiRouter::with_openapi(document)
        .routes(routes!(agents::sync))
        .routes(routes!(agents::probe_access))
        .routes(routes!(operators::set_mode))
        .routes(routes!(operators::mark_unused, operators::mark_used))
        .routes(routes!(operators::silence, operators::unsilence))
        .routes(routes!(operators::acknowledge, operators::unacknowledge))
        .routes(routes!(matrix::add_samples))
        .routes(routes!(matrix::forget_figures))
        .routes(routes!(matrix::matrix))
        .routes(routes!(matrix::history))
        .routes(routes!(matrix::floors))
        .routes(routes!(matrix::gate))
        .routes(routes!(matrix::place))
        .routes(routes!(passes::start_pass, passes::passes))
        .routes(routes!(passes::pass, passes::cancel_pass))
        .routes(routes!(passes::work))
        .routes(routes!(subnets::add_sweep))
        .routes(routes!(subnets::subnets))
        .routes(routes!(subnets::subnet, subnets::forget))
        .routes(routes!(subnets::accept))
        .merge(ethernet::routes())
        .merge(traffic::routes())
        .merge(explain::routes())
        .routes(routes!(readers::status))
        .routes(routes!(readers::findings))
        .routes(routes!(readers::events, agents::add_events))
        .routes(routes!(readers::paths))
        .routes(routes!(readers::host))
        .routes(routes!(readers::reports))
        .routes(routes!(latency::latency))
        .routes(routes!(topology::topology))
        .routes(routes!(readers::document))
        .routes(routes!(readers::metrics))
        .routes(routes!(readers::health))
}

/// The OpenAPI document.
pub fn openapi() -> utoipa::openapi::OpenApi {
    routes().into_openapi()
}

/// The API, with `pages` beside it.
pub(crate) fn router(desk: Desk, pages: Router) -> Router {
    let refuse =
        |status, message: &'static str| move || async move { ApiError::new(status, message) };
    let is_simulated = desk.is_simulated();
    let router = Router::from(routes())
        .fallback(refuse(
            StatusCode::NOT_FOUND,
            "no such route. /api/v1/openapi.json lists them, and the console is at /",
        ))
        .method_not_allowed_fallback(refuse(
            StatusCode::METHOD_NOT_ALLOWED,
            "this route takes another method. /api/v1/openapi.json lists them",
        ))
        .layer(axum::middleware::from_fn(admission::see_through))
        .with_state(App { desk, rooms: Rooms::new().into() })
        .merge(pages);
    if is_simulated {
        router.layer(axum::middleware::map_response(simulated::mark))
    } else {
        router
    }
}
