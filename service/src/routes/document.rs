//! What all routes share in the OpenAPI document: the key, the path's parameters and the errors.

use serde_json::{Value, json};
use utoipa::{PartialSchema, ToSchema, openapi::OpenApi};

use crate::http::Problem;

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
    ("403", "The key's role does not allow this"),
    ("404", "No such game, studio or route"),
    ("409", "`mismatch`: the name is stored with other terms"),
    ("413", "The body is too large"),
    (
        "422",
        "Something must change first: `unknown_product`, `refused`",
    ),
    ("503", "Try again: `unavailable`, `unresolved`, `in_use`"),
];

pub fn finish(generated: OpenApi) -> Value {
    let mut document = json!(generated);
    document["info"] = json!({"title": "grantonce", "version": env!("CARGO_PKG_VERSION")});
    document["components"]["schemas"]["Problem"] = json!(Problem::schema());
    document["components"]["securitySchemes"] =
        json!({"key": {"type": "http", "scheme": "bearer"}});
    let problem = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
    for (path, methods) in document["paths"]
        .as_object_mut()
        .into_iter()
        .flatten()
        .filter(|(path, _)| path.starts_with("/v1"))
    {
        for operation in methods
            .as_object_mut()
            .into_iter()
            .flat_map(|methods| methods.values_mut())
        {
            operation["responses"]["200"]["description"] = json!("Done");
            for (status, description) in ERRORS {
                operation["responses"][status] =
                    json!({"description": description, "content": problem});
            }
            if path.starts_with("/v1/games") {
                operation["security"] = json!([{"key": []}]);
            }
        }
        let names = path
            .split('/')
            .filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let schema = |name| {
            if name == "id" {
                json!({"type": "integer", "format": "int64"})
            } else {
                json!({"type": "string"})
            }
        };
        methods["parameters"] =
            names.map(|name| json!({"name": name, "in": "path", "required": true, "schema": schema(name)})).collect();
    }
    document
}
