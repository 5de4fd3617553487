use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use axum::http::{HeaderMap, StatusCode, Uri};
use base64::prelude::{BASE64_STANDARD, Engine};
use grantonce_tests::*;
use ring::hmac;

#[derive(Default)]
struct Receiver {
    down: AtomicBool,
    /// It fails one post in ten.
    is_flaky: AtomicBool,
    posts: AtomicUsize,
    taken: Mutex<Vec<(Uri, HeaderMap, String)>>,
}

fn receiver() -> (Arc<Receiver>, String) {
    let receiver = Arc::new(Receiver::default());
    let shared = receiver.clone();
    let take = async move |uri: Uri, headers: HeaderMap, body: String| {
        let is_tenth = shared.posts.fetch_add(1, SeqCst) % 10 == 9;
        if shared.down.load(SeqCst) || (is_tenth && shared.is_flaky.load(SeqCst)) {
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

/// Notices and parked work.
fn waiting(site: &Site) -> u64 {
    site.sqlite()
        .query_row("SELECT (SELECT count(*) FROM outbox) + (SELECT count(*) FROM shelves WHERE shelf = 'parked:obby')", [], |row| row.get(0))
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
    eventually(|| (waiting(&site) == 0).then_some(()));
    let mut purchases = Vec::new();
    for (_, headers, body) in receiver.taken.lock().unwrap().iter() {
        let header = |name| headers[name].to_str().unwrap();
        let event = serde_json::from_str::<Value>(body).unwrap();
        let signed = format!(
            "{}.{}.{body}",
            header("webhook-id"),
            header("webhook-timestamp")
        );
        let tag = &header("webhook-signature")[3..];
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
    // What was parked, and not yet acknowledged, comes twice.
    purchases.sort();
    purchases.dedup();
    assert_eq!(purchases, [0, 1, 2, 3, 4, 5, 6, 7, 8]);
    assert!(!site.read("log").contains("hidden"));
}

#[test]
fn a_dead_sink_holds_up_no_other_and_a_support_grant_wakes_the_game() {
    let (roblox, url) = receiver();
    let aws = Aws::start();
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
    assert_eq!(body, r#"{"message":"7","topic":"grantonce-obby"}"#);
    let audit = eventually(|| Some(site.run(&["audit"])).filter(|audit| !audit.success));
    assert!(audit.stdout.contains("work waits in the lane `webhook`"));
}

#[test]
fn the_relay_emits_every_entry_under_one_id_through_archiving_partial_failures_and_redelivery() {
    let aws = Aws::start();
    let dead = "webhook = { url = \"http://127.0.0.1:9\", secret = \"env:LIVE\" }";
    let site = Site::on_dynamodb(
        &format!("{CONFIG}[games.obby.events]\neventbridge = \"default\"\n{dead}"),
        &aws,
    );
    let api = site.lambda("grantonce-webhook");
    let call = |method, path: &str, body: Value| {
        let event = http_event("owner", method, &format!("/v1/games/obby{path}"), &body);
        api.request(&event).ok()
    };
    for id in (0..45).chain([0]) {
        call("POST", "/receipts", receipt(id % 3, id));
    }
    call(
        "POST",
        "/players/0/refunds",
        json!({"once": "receipt:early"}),
    );
    call("POST", "/receipts", receipt(0, "early"));
    call(
        "POST",
        "/sessions/open",
        json!({"players": [{"player": 1, "holder": "no news"}]}),
    );
    call("DELETE", "/players/2", Value::Null);

    let relay = site.lambda("grantonce-relay");
    let records = aws.stream();
    aws.behaviour().event_failure_rate = 0.2;
    for batch in records.chunks(40) {
        let answer = relay.invoke(&json!({"Records": batch}));
        assert_eq!(
            answer,
            json!({"batchItemFailures": []}),
            "no sink holds back the shard"
        );
    }
    assert!(aws.behaviour().events.len() < 33);
    aws.behaviour().event_failure_rate = 0.0;
    assert_eq!(
        relay.invoke(&json!({"detail-type": "Scheduled Event"})),
        false
    );
    assert_eq!(
        aws.behaviour().events.len(),
        33,
        "a dead sink makes no other see a repeat"
    );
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
    let entries = |player| {
        call("GET", &format!("/players/{player}/entries"), Value::Null)["entries"]
            .as_array()
            .unwrap()
            .clone()
    };
    let stored: BTreeSet<_> = (0..3)
        .flat_map(entries)
        .map(|entry| entry.to_string())
        .collect();
    assert_eq!(BTreeSet::from_iter(first.values().cloned()), stored);
    relay.invoke(&json!({"Records": records}));
    assert_eq!(emitted(), first, "a redelivered batch has the same ids");
}

#[test]
fn two_servers_send_a_flaky_sink_every_event_on_each_store_and_one_goes_on_alone() {
    for aws in [None, Some(Aws::start())] {
        let (receiver, url) = receiver();
        receiver.is_flaky.store(true, SeqCst);
        let config = format!(
            "{CONFIG}[games.obby.events]\nwebhook = {{ url = \"{url}\", secret = \"env:SIGNING\" }}"
        );
        let mut site = aws.map_or_else(
            || Site::new(&config),
            |aws| Site::on_dynamodb(&config, &aws),
        );
        site.env.push(("SIGNING", "whsec_AAAA".into()));
        let has_heard = |count| {
            let taken = receiver.taken.lock().unwrap();
            let ids = taken
                .iter()
                .map(|(_, headers, _)| headers["webhook-id"].as_bytes());
            (BTreeSet::from_iter(ids).len() == count).then_some(())
        };
        let first = site.serve();
        first.buy(0, "first");
        eventually(|| has_heard(1));
        let second = site.serve();
        in_parallel(4, |thread| {
            for player in 0..50 {
                assert_eq!(
                    [&first, &second][thread % 2].buy(player, thread),
                    "200 applied"
                );
            }
        });
        eventually(|| has_heard(201));
        assert!(
            receiver.taken.lock().unwrap().len() < 250,
            "the two share the work"
        );
        drop(first);
        second.buy(0, "last");
        eventually(|| has_heard(202));
    }
}
