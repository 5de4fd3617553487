//! The router, and the OpenAPI document that is made from it.

mod batch;
mod console;
mod delivery;
mod document;
mod gifts;
mod grants;
mod players;
mod sessions;
mod sheets;
mod support;
mod webhooks;

use std::sync::Arc;

use axum::{Json, Router, http::StatusCode, middleware, routing::get};
use serde_json::{Value, json};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Service,
    http::{Problem, envelope},
};

fn api() -> OpenApiRouter<Arc<Service>> {
    let game = OpenApiRouter::new()
        .routes(routes!(grants::receipt))
        .routes(routes!(grants::op))
        .routes(routes!(grants::refund))
        .routes(routes!(players::data, players::erase))
        .routes(routes!(players::once))
        .routes(routes!(players::entries))
        .routes(routes!(delivery::deliver))
        .routes(routes!(delivery::redeliver))
        .routes(routes!(delivery::repair))
        .routes(routes!(gifts::intend, gifts::cancel))
        .routes(routes!(sessions::open))
        .routes(routes!(sessions::beat))
        .routes(routes!(sessions::save))
        .routes(routes!(sessions::close))
        .routes(routes!(support::about))
        .routes(routes!(support::history))
        .routes(routes!(sheets::read))
        .routes(routes!(sheets::grant))
        .routes(routes!(webhooks::kept))
        .routes(routes!(webhooks::run_again, webhooks::dismiss));
    OpenApiRouter::new().nest("/v1/games/{game}", game).routes(routes!(webhooks::receive)).routes(routes!(health))
}

pub fn openapi() -> Value {
    document::finish(api().into_openapi())
}

pub fn router(service: Arc<Service>) -> Router {
    Router::from(api())
        .route("/openapi.json", get(async || Json(openapi())))
        .merge(console::router())
        .fallback(async || Problem::not_found("there is no such route"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "invalid", "this route has no such method")
        })
        .layer(middleware::from_fn(envelope))
        .with_state(service)
}

/// Whether the process is up. It needs no key, and touches no store.
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = Object)))]
async fn health() -> Json<Value> {
    Json(json!({"ok": true}))
}
