use std::io::{BufRead, BufReader};

use grantonce_tests::*;

fn with_snapshots(url: &str) -> String {
    CONFIG.replace(
        "webhook_secrets",
        &format!("snapshots = \"{url}\"\nwebhook_secrets"),
    )
}

fn try_open(server: &Api, holder: &str) -> Value {
    server
        .post(
            "live",
            "/sessions/open",
            &json!({"players": [{"player": 7, "holder": holder}]}),
        )
        .ok()["players"][0]
        .clone()
}

fn open(server: &Api, holder: &str) -> Value {
    eventually(|| try_open(server, holder).get("ok").cloned())
}

fn working(player: i64, held: &Value, count: u64, coins: i64) -> Value {
    let mut position = held["position"].clone();
    position["count"] = json!(count);
    json!({"player": player, "position": position, "data": {"coins": coins}})
}

fn send(server: &Api, verb: &str, held: &Value, count: u64, coins: i64) -> Value {
    server
        .post(
            "live",
            &format!("/sessions/{verb}"),
            &json!({"players": [working(7, held, count, coins)]}),
        )
        .ok()["players"][0]
        .clone()
}

#[test]
fn row_15_after_a_crash_the_next_holder_has_the_beat_and_each_purchase_once_over_tls() {
    let certificate = Certificate::generate();
    let redis = Redis::start(Some(&certificate));
    let mut site = Site::new(&with_snapshots(&redis.url));
    assert!(site.run(&["check"]).failed().contains("certificate"));
    site.env
        .push(("SSL_CERT_FILE", certificate.file.display().to_string()));
    let server = site.serve();
    let held = open(&server, "first");
    send(&server, "beat", &held, 1, 5);
    assert_eq!(
        (server.buy(7, "a").as_str(), server.coins(7)),
        ("200 applied", 100)
    );
    drop(server);

    let server = site.serve();
    assert_eq!(
        (
            &open(&server, "next")["data"]["coins"],
            server.buy(7, "a").as_str()
        ),
        (&json!(105), "200 replayed")
    );
    assert_eq!(
        [
            send(&server, "beat", &held, 2, 9)["reason"].clone(),
            send(&server, "save", &held, 3, 9)["reason"].clone()
        ],
        ["ended"; 2]
    );
    assert_eq!(server.coins(7), 105);
}

#[test]
fn a_process_killed_after_a_beat_to_redis_leaves_its_purchase_and_a_support_grant_once_each() {
    let redis = Redis::start(None);
    let site = Site::new(&with_snapshots(&redis.url));
    let mut holder = Process(
        site.command(env!("CARGO_BIN_EXE_holder"))
            .arg(&redis.url)
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap(),
    );
    assert_eq!(
        BufReader::new(holder.0.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap(),
        "beaten"
    );
    holder.signal("-KILL");

    let server = site.serve();
    assert_eq!(
        server.get("/players/7/once/receipt:in-the-snapshot").ok()["applied"],
        false
    );
    assert_eq!(
        server.op(
            7,
            json!({"once": "ticket", "effects": [{"add": "coins", "amount": 1000}]})
        ),
        "200 applied"
    );
    assert_eq!(open(&server, "next")["data"]["coins"], 1_105);
    assert_eq!(
        (
            server.buy(7, "in-the-snapshot").as_str(),
            server.entries(7).len(),
            server.coins(7)
        ),
        ("200 replayed", 2, 1_105)
    );
}

#[test]
fn a_holder_hears_of_grants_and_asks_at_its_next_beat() {
    let site = Site::new(&with_snapshots("memory:"));
    let server = site.serve();
    let held = open(&server, "first");
    assert_eq!(
        server.op(
            7,
            json!({"once": "spend", "effects": [{"subtract": "coins", "amount": 1}]})
        ),
        "503 in_use"
    );
    server.buy(7, "a");
    let held = send(&server, "beat", &held, 1, 5)["ok"].clone();
    assert_eq!(
        (&held["data"]["coins"], &held["asked"]),
        (&json!(105), &json!(false))
    );
    assert_eq!(try_open(&server, "next")["reason"], "in_use");
    assert_eq!(send(&server, "beat", &held, 2, 106)["ok"]["asked"], true);
    send(&server, "close", &held, 3, 107);
    assert_eq!(try_open(&server, "next")["ok"]["data"]["coins"], 107);
}

#[test]
fn on_lambda_one_request_beats_for_all_players_with_no_durable_call() {
    let aws = Aws::start();
    let redis = Redis::start(None);
    let site = Site::on_dynamodb(&with_snapshots(&redis.url), &aws);
    let lambda = site.lambda("grantonce-webhook");
    let call = |verb: &str, players: Vec<Value>| {
        let event = http_event(
            "live",
            "POST",
            &format!("/v1/games/obby/sessions/{verb}"),
            &json!({"players": players}),
        );
        lambda.request(&event).ok()["players"]
            .as_array()
            .unwrap()
            .iter()
            .map(|part| part.get("ok").unwrap().clone())
            .collect::<Vec<_>>()
    };
    let held = call(
        "open",
        (0..20)
            .map(|player| json!({"player": player, "holder": "a"}))
            .collect(),
    );
    aws.take_calls();
    call(
        "beat",
        (0..)
            .zip(&held)
            .map(|(player, held)| working(player, held, 1, 5))
            .collect(),
    );
    assert_eq!(aws.take_player_calls().len(), 0);
}

#[test]
fn with_redis_hanging_beats_are_saved_and_sales_go_on() {
    let redis = Redis::start(None);
    let site = Site::new(&with_snapshots(&redis.url));
    let server = site.serve();
    let held = open(&server, "first");
    send(&server, "beat", &held, 1, 5);
    redis.process.signal("-STOP");
    send(&server, "beat", &held, 2, 6);
    assert_eq!(
        (server.buy(7, "a").as_str(), server.coins(7)),
        ("200 applied", 106)
    );
}

#[test]
fn a_snapshot_url_that_cannot_be_fetched_stops_no_sale() {
    assert_eq!(
        Site::new(&with_snapshots("ssm:/redis")).serve().buy(7, "a"),
        "200 applied"
    );
}
