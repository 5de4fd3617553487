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

use axum::{
    Json, Router,
    http::StatusCode,
    middleware,
    routing::{get, on},
};
use serde_json::{Value, json};
use utoipa::Path;
use utoipa_axum::{PathItemExt, router::OpenApiRouter, routes};

use crate::{
    Service,
    http::{Problem, envelope},
};

const GAME: &str = "/v1/games/{game}";

/// From one list of handlers: a function that adds their routes, and one that describes them.
/// They are apart because describing takes a millisecond, which a cold start should not pay.
macro_rules! api {
    ($route:ident, $describe:ident: $($module:ident::$handler:ident),+ $(,)?) => {
        fn $route(router: Router<Arc<Service>>, prefix: &str) -> Router<Arc<Service>> {
            $(
                let (path, methods) = pastey::paste!(($module::[<__path_ $handler>]::path(), $module::[<__path_ $handler>]::methods()));
                let router = router.route(&format!("{prefix}{path}"), on(methods[0].to_method_filter(), $module::$handler));
            )+
            router
        }

        fn $describe() -> OpenApiRouter<Arc<Service>> {
            OpenApiRouter::new()$(.routes(routes!($module::$handler)))+
        }
    };
}

api! {
    route_game, describe_game:
    grants::receipt, grants::op, grants::refund,
    players::data, players::erase, players::once, players::entries,
    delivery::deliver, delivery::redeliver, delivery::repair,
    gifts::intend, gifts::cancel,
    sessions::open, sessions::beat, sessions::save, sessions::close,
    support::about, support::history, sheets::read, sheets::grant,
    webhooks::kept, webhooks::run_again, webhooks::dismiss,
}

api!(route_rest, describe_rest: webhooks::receive, self::health);

pub fn openapi() -> Value {
    document::finish(describe_rest().nest(GAME, describe_game()).into_openapi())
}

pub fn router(service: Arc<Service>) -> Router {
    route_game(route_rest(Router::new(), ""), GAME)
        .route("/openapi.json", get(async || Json(openapi())))
        .merge(console::router())
        .fallback(async || Problem::not_found("there is no such route"))
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "invalid",
                "this route has no such method",
            )
        })
        .layer(middleware::from_fn(envelope))
        .with_state(service)
}

/// Whether the process is up. It needs no key, and touches no store.
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = Object)))]
async fn health() -> Json<Value> {
    Json(json!({"ok": true}))
}
