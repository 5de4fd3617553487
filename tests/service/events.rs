use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use axum::http::{HeaderMap, StatusCode, Uri};
use base64::prelude::{BASE64_STANDARD, Engine};
use grantonce_tests::*;
use ring::hmac;

#[derive(Default)]
struct Receiver {
    down: AtomicBool,
    taken: Mutex<Vec<(Uri, HeaderMap, String)>>,
}

fn receiver() -> (Arc<Receiver>, String) {
    let receiver = Arc::new(Receiver::default());
    let shared = receiver.clone();
    let take = async move |uri: Uri, headers: HeaderMap, body: String| {
        if shared.down.load(SeqCst) {
            return StatusCode::BAD_GATEWAY;
        }
        shared.taken.lock().unwrap().push((uri, headers, body));
        StatusCode::NO_CONTENT
    };
    (
        receiver,
        format!("http://{}", host(axum::Router::new().fallback(take))),
    )
}

fn site_with(sinks: &str) -> Site {
    let mut site = Site::new(&format!("{CONFIG}[games.obby.events]\n{sinks}"));
    site.env.push((
        "SIGNING",
        format!("whsec_{}", BASE64_STANDARD.encode("signing key")),
    ));
    site
}

fn outbox(site: &Site) -> u64 {
    site.sqlite()
        .query_row("SELECT count(*) FROM outbox", [], |row| row.get(0))
        .unwrap()
}

#[test]
fn row_24_killing_serve_between_a_write_and_its_event_loses_no_event() {
    let (receiver, url) = receiver();
    let site = site_with(&format!(
        "webhook = {{ url = \"{url}/hook?token=hidden\", secret = \"env:SIGNING\" }}"
    ));
    receiver.down.store(true, SeqCst);
    let server = site.serve();
    assert!(
        (0..9).all(|id| server.buy(7, id) == "200 applied") && server.buy(7, 0) == "200 replayed"
    );
    eventually(|| site.read("log").contains("502 Bad Gateway").then_some(()));
    server.process.signal("-KILL");

    receiver.down.store(false, SeqCst);
    let _server = site.serve();
    eventually(|| (outbox(&site) == 0).then_some(()));
    let mut purchases = Vec::new();
    for (_, headers, body) in receiver.taken.lock().unwrap().iter() {
        let (header, event) = (
            |name| headers[name].to_str().unwrap(),
            serde_json::from_str::<Value>(body).unwrap(),
        );
        let (signed, tag) = (
            format!(
                "{}.{}.{body}",
                header("webhook-id"),
                header("webhook-timestamp")
            ),
            &header("webhook-signature")[3..],
        );
        hmac::verify(
            &hmac::Key::new(hmac::HMAC_SHA256, b"signing key"),
            signed.as_bytes(),
            &BASE64_STANDARD.decode(tag).unwrap(),
        )
        .unwrap();
        let data = &event["data"];
        assert_eq!(
            json!([
                event["type"],
                data["id"],
                data["player"],
                data["entry"]["product"]
            ]),
            json!(["Commerce.PurchaseGranted", header("webhook-id"), 7, "12345"])
        );
        purchases.push(data["purchase_id"].as_str().unwrap().parse::<u8>().unwrap());
    }
    purchases.sort();
    assert_eq!(purchases, [0, 1, 2, 3, 4, 5, 6, 7, 8]);
    assert!(!site.read("log").contains("hidden"));
}

#[test]
fn a_dead_sink_holds_up_no_other_and_a_support_grant_wakes_the_game() {
    let ((roblox, url), aws) = (receiver(), Aws::start());
    let dead = "webhook = { url = \"http://127.0.0.1:9\", secret = \"env:SIGNING\" }";
    let mut site = site_with(&format!(
        "{dead}\neventbridge = \"default\"\nwake = {{ url = \"{url}\", secret = \"env:OLD_HOOK\" }}"
    ));
    site.env.push(("AWS_ENDPOINT_URL", aws.url.clone()));
    let server = site.serve();
    assert_eq!(
        [
            server.buy(8, "a"),
            server.op(7, json!({"once": "a", "product": 5, "in_game": true}))
        ],
        ["200 applied"; 2]
    );
    eventually(|| (aws.behaviour().events.len() == 2).then_some(()));
    let (uri, headers, body) = eventually(|| roblox.taken.lock().unwrap().first().cloned());
    assert_eq!(
        (uri.path(), headers["x-api-key"].to_str().unwrap()),
        ("/cloud/v2/universes/111:publishMessage", "old_hook-secret")
    );
    assert_eq!(
        (body.as_str(), outbox(&site)),
        (r#"{"message":"7","topic":"grantonce-obby"}"#, 2)
    );
}

#[test]
fn the_relay_emits_every_entry_under_one_id_through_archiving_partial_failures_and_redelivery() {
    let aws = Aws::start();
    let site = Site::on_dynamodb(
        &format!("{CONFIG}[games.obby.events]\neventbridge = \"default\""),
        &aws,
    );
    let server = site.serve();
    (0..45).for_each(|id| drop(server.buy(id % 3, id)));
    assert_eq!(
        [
            server.buy(0, 0),
            server.refund(0, "receipt:early"),
            server.buy(0, "early")
        ],
        ["200 replayed", "200 applied", "200 applied"]
    );
    server
        .post(
            "live",
            "/sessions/open",
            &json!({"players": [{"player": 1, "holder": "no news"}]}),
        )
        .ok();
    server.send("owner", "DELETE", "/players/2", b"").ok();

    let (relay, records) = (site.lambda("grantonce-relay"), aws.stream());
    aws.behaviour().event_failure_rate = 0.2;
    let mut failures = 0;
    for mut batch in records.chunks(40) {
        // As Lambda does: resume from the record that was reported.
        while let Some(failed) =
            relay.invoke(&json!({"Records": batch}))["batchItemFailures"].get(0)
        {
            batch = &batch[batch
                .iter()
                .position(|record| record["dynamodb"]["SequenceNumber"] == failed["itemIdentifier"])
                .unwrap()..];
            failures += 1;
        }
    }
    let emitted = || {
        let events = std::mem::take(&mut aws.behaviour().events);
        let details = events
            .iter()
            .map(|event| serde_json::from_str::<Value>(event["Detail"].as_str().unwrap()).unwrap());
        details
            .map(|detail| (detail["id"].to_string(), detail["entry"].to_string()))
            .collect::<BTreeMap<_, _>>()
    };
    let first = emitted();
    let (mut sent, mut stored): (Vec<_>, Vec<_>) = (
        first.values().cloned().collect(),
        (0..3)
            .flat_map(|player| server.entries(player))
            .map(|entry| entry.to_string())
            .collect(),
    );
    sent.sort();
    stored.sort();
    assert_eq!((sent.len(), failures > 2, sent), (33, true, stored));
    aws.behaviour().event_failure_rate = 0.0;
    relay.invoke(&json!({"Records": records}));
    assert_eq!(emitted(), first, "a redelivered batch has the same ids");
}
