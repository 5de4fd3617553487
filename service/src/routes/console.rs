//! The support page's files.

use std::sync::Arc;

use axum::{Router, http::header, routing::get};

use crate::Service;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
                      connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! file {
    ($name:literal, $type:literal) => {
        (
            concat!("/console/", $name),
            concat!($type, "; charset=utf-8"),
            include_str!(concat!("../../console/", $name)),
        )
    };
}

const FILES: [(&str, &str, &str); 10] = [
    (
        "/console",
        "text/html; charset=utf-8",
        include_str!("../../console/index.html"),
    ),
    file!("icon.svg", "image/svg+xml"),
    file!("style.css", "text/css"),
    file!("main.js", "text/javascript"),
    file!("actions.js", "text/javascript"),
    file!("api.js", "text/javascript"),
    file!("dom.js", "text/javascript"),
    file!("player.js", "text/javascript"),
    file!("sheet.js", "text/javascript"),
    file!("webhooks.js", "text/javascript"),
];

pub fn router() -> Router<Arc<Service>> {
    // The page's links are relative, so that it works under an API Gateway stage; a trailing slash
    // would break them.
    let router = Router::new().route(
        "/console/",
        get(async || axum::response::Redirect::permanent("../console")),
    );
    FILES
        .into_iter()
        .fold(router, |router, (path, content_type, text)| {
            let headers = [
                (header::CONTENT_TYPE, content_type),
                (header::CONTENT_SECURITY_POLICY, POLICY),
                (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
                (header::REFERRER_POLICY, "no-referrer"),
            ];
            router.route(path, get(async move || (headers, text)))
        })
}
