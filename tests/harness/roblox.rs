//! Notifications, as Roblox sends them.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use serde_json::{Value, json};

use crate::{Api, Reply};

pub fn sign(secret: &str, age: i64, body: &str) -> String {
    let time = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 - age;
    let tag = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
        format!("{time}.{body}").as_bytes(),
    );
    format!("t={time},v1={}", BASE64_STANDARD.encode(tag))
}

pub fn notification(id: &str, kind: &str, payload: Value) -> Value {
    json!({"NotificationId": id, "EventType": kind, "EventTime": "2027-01-01T00:00:00.1234567Z", "EventPayload": payload})
}

pub fn post_webhook(server: &Api, signature: &str, body: &str) -> Reply {
    server.raw(
        "POST",
        "/v1/studios/acme/webhooks/roblox",
        &[("roblox-signature", signature)],
        body.as_bytes(),
    )
}

/// Returns why it was kept.
pub fn notify(server: &Api, id: &str, kind: &str, payload: Value) -> Option<String> {
    let body = format!("{:#}", notification(id, kind, payload));
    post_webhook(server, &sign("new_hook-secret", 0, &body), &body).ok()["kept"]
        .as_str()
        .map(str::to_owned)
}
