//! The router. [`document`] describes the same routes.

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

use axum::{
    Json, Router,
    http::StatusCode,
    routing::{get, post, put},
};
use serde_json::{Value, json};

pub use self::document::openapi;
use crate::{
    Service,
    http::{self, Problem},
};

const GAME: &str = "/v1/games/{game}";

pub fn router(service: Arc<Service>) -> Router {
    let of_game = [
        ("/receipts", post(grants::receipt)),
        ("/players/{id}", get(players::data).delete(players::erase)),
        ("/players/{id}/ops", post(grants::op)),
        ("/players/{id}/refunds", post(grants::refund)),
        ("/players/{id}/once", get(players::once)),
        ("/players/{id}/once/{*name}", get(players::once_in_path)),
        ("/players/{id}/entries", get(players::entries)),
        (
            "/players/{id}/gifts/{gift}",
            put(gifts::intend).delete(gifts::cancel),
        ),
        ("/players/{id}/redeliveries", post(delivery::redeliver)),
        ("/players/{id}/repair", post(delivery::repair)),
        ("/players/{id}/history", get(support::history)),
        ("/players/{id}/grants", post(support::grant_by_hand)),
        ("/players/{id}/settlements", post(support::settle)),
        ("/players/{id}/dismissals", post(support::dismiss)),
        ("/delivery", post(delivery::deliver)),
        ("/sessions/open", post(sessions::open)),
        ("/sessions/beat", post(sessions::beat)),
        ("/sessions/save", post(sessions::save)),
        ("/sessions/close", post(sessions::close)),
        ("/about", get(support::about)),
        ("/find", get(support::find)),
        ("/sheets", post(sheets::read)),
        ("/sheets/rows", post(sheets::grant)),
        ("/webhooks", get(webhooks::kept)),
        (
            "/webhooks/kept",
            post(webhooks::run_again).delete(webhooks::dismiss),
        ),
    ];
    let mut router = console::router();
    for (path, methods) in of_game {
        router = router.route(&format!("{GAME}{path}"), methods);
    }
    let router = router
        .route(
            "/v1/studios/{studio}/webhooks/roblox",
            post(webhooks::receive),
        )
        .route("/healthz", get(health))
        .route("/openapi.json", get(async || Json(openapi())))
        .fallback(async || Problem::not_found("there is no such route"))
        .method_not_allowed_fallback(no_such_method);
    http::wrap(router.with_state(service))
}

async fn no_such_method() -> Problem {
    let why = "this route has no such method";
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "invalid", why)
}

/// Whether the process is up. It needs no key, and touches no store.
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = Object)))]
async fn health() -> Json<Value> {
    Json(json!({"ok": true}))
}
