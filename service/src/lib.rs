//! The grantonce application: its config, its HTTP router, its followers, support and backups. The
//! Lambda functions and the `grantonce` command only call it.

mod auth;
pub mod backup;
pub mod config;
mod erase;
pub mod follower;
mod http;
mod inert;
pub mod logs;
pub mod roblox;
mod routes;
mod secrets;
mod service;
pub mod sheet;
pub mod support;
pub mod view;
mod walk;

pub use erase::erase;
pub use inert::inert;
pub use routes::{openapi, router};
pub use secrets::sha256;
pub use service::{Made, Service};

/// Reads a file that a person saved: UTF-8, or UTF-16 with its byte-order mark.
fn text(bytes: &[u8]) -> Result<std::borrow::Cow<'_, str>, String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, _, true) => {
            let line = text
                .lines()
                .position(|line| line.contains(char::REPLACEMENT_CHARACTER))
                .unwrap_or(0)
                + 1;
            Err(format!(
                "line {line} is not UTF-8 text: save the file as UTF-8 (in Excel, \"CSV UTF-8\")"
            ))
        }
    }
}
