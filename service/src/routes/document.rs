//! The OpenAPI document, which is made only when it is asked for.

use serde_json::{Value, json};
use utoipa::{OpenApi, PartialSchema, ToSchema};

use super::{GAME, delivery, gifts, grants, players, sessions, sheets, support, webhooks};
use crate::http::Problem;

#[derive(OpenApi)]
#[openapi(paths(
    grants::receipt,
    grants::op,
    grants::refund,
    players::data,
    players::erase,
    players::once,
    players::once_in_path,
    players::entries,
    delivery::deliver,
    delivery::redeliver,
    delivery::repair,
    gifts::intend,
    gifts::cancel,
    sessions::open,
    sessions::beat,
    sessions::save,
    sessions::close,
    support::about,
    support::find,
    support::history,
    support::grant_by_hand,
    support::settle,
    support::dismiss,
    sheets::read,
    sheets::grant,
    webhooks::kept,
    webhooks::run_again,
    webhooks::dismiss,
))]
struct OfGame;

#[derive(OpenApi)]
#[openapi(paths(webhooks::receive, super::health))]
struct OfService;

/// A 64-bit id, as a number or as text.
#[derive(ToSchema, serde::Serialize)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the core's id types")]
pub enum AnyId {
    Number(i64),
    Text(String),
}

const ERRORS: [(&str, &str); 8] = [
    ("400", "`invalid`: the request can never succeed"),
    ("401", "No key or signature, or a wrong one"),
    (
        "403",
        "The key's role, or the game's config, does not allow this",
    ),
    ("404", "No such game, studio or route"),
    ("409", "`mismatch`: the name is stored with other terms"),
    ("413", "The body is too large"),
    (
        "422",
        "Something must change first: `unknown_product`, `refused`",
    ),
    ("503", "Try again: `unavailable`, `unresolved`, `in_use`"),
];

pub fn openapi() -> Value {
    let mut document = json!(OfService::openapi().nest(GAME, OfGame::openapi()));
    document["info"] = json!({"title": "grantonce", "version": env!("CARGO_PKG_VERSION")});
    let components = &mut document["components"];
    components["schemas"]["Problem"] = json!(Problem::schema());
    components["securitySchemes"] = json!({"key": {"type": "http", "scheme": "bearer"}});
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        if path.starts_with("/v1") {
            add_what_routes_share(path, methods);
        }
    }
    document
}

/// The key, the path's parameters and the errors.
fn add_what_routes_share(path: &str, methods: &mut Value) {
    let problem = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
    for (_, operation) in methods.as_object_mut().into_iter().flatten() {
        let responses = &mut operation["responses"];
        responses["200"]["description"] = json!("Done");
        for (status, description) in ERRORS {
            responses[status] = json!({"description": description, "content": problem});
        }
        if path.starts_with(GAME) {
            operation["security"] = json!([{"key": []}]);
        }
    }
    let segments = path.split('/');
    let names = segments.filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    methods["parameters"] = names.map(parameter).collect();
}

fn parameter(name: &str) -> Value {
    let schema = match name {
        "id" => json!({"type": "integer", "format": "int64"}),
        _ => json!({"type": "string"}),
    };
    json!({"name": name, "in": "path", "required": true, "schema": schema})
}
