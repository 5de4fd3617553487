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

fn send_data(server: &Api, verb: &str, held: &Value, count: u64, data: Value) -> Value {
    let mut part = working(7, held, count, 0);
    part["data"] = data;
    server.ask(&format!("/sessions/{verb}"), part)["ok"].take()
}

/// Runs a test with snapshots in a real Redis.
fn with_redis(test: impl FnOnce(&Site, &Api, &Redis)) {
    let redis = Redis::start(None);
    let titled =
        with_snapshots(&redis.url) + r#"duke = { effects = [{ set = "title", value = "Duke" }] }"#;
    let site = Site::new(&titled);
    test(&site, &site.serve(), &redis);
}

#[test]
fn sessions_are_off_unless_the_game_turns_them_on() {
    let site = Site::new(&CONFIG.replace("sessions = true", ""));
    let server = site.serve();
    for verb in ["open", "beat", "save", "close"] {
        for key in ["live", "owner"] {
            let reply = server.post(
                key,
                &format!("/sessions/{verb}"),
                &json!({"players": [{"player": 7, "holder": "a"}]}),
            );
            assert_eq!(reply.brief(), "403 forbidden");
            assert!(reply.body.to_string().contains("sessions = true"));
        }
    }
}

#[test]
fn a_grant_whose_beat_lost_its_reply_comes_with_the_next() {
    with_redis(|_, server, _| {
        let held = open(server, "a");
        server.buy(7, "a");
        let _lost = send(server, "beat", &held, 1, 5);
        let held = send(server, "beat", &held, 2, 6)["ok"].take();
        assert_eq!(held["data"]["coins"], 106);
        send(server, "beat", &held, 3, 107);
        assert_eq!(
            server.coins(7),
            106,
            "once it is heard, beats are snapshots again"
        );
    });
}

#[test]
fn a_holder_that_has_lost_its_lease_hears_so_at_every_later_beat() {
    with_redis(|_, server, redis| {
        let old = open(server, "old");
        send(server, "beat", &old, 1, 5);
        let new = open(server, "new");
        assert_eq!(send(server, "beat", &old, 2, 6)["reason"], "ended");
        send(server, "close", &new, 1, 7);
        // What a minute does to all that a closed session leaves there.
        redis.ask("flushall");
        for count in [3, 4] {
            assert_eq!(send(server, "beat", &old, count, 8)["reason"], "ended");
        }
        assert_eq!(server.coins(7), 7);
    });
}

#[test]
fn a_refund_puts_back_a_title_that_was_earned_in_play_and_not_yet_saved() {
    for beats_before_the_refund in [true, false] {
        with_redis(|_, server, _| {
            let mut held = open(server, "a");
            let mut data = json!({"title": "Hero"});
            server.sell(7, "duke", "a");
            if beats_before_the_refund {
                held = send_data(server, "beat", &held, 1, data);
                data = held["data"].clone();
                assert_eq!(data["title"], "Duke");
            }
            server.refund(7, "receipt:a");
            send_data(server, "beat", &held, 2, data);
            assert_eq!(server.data(7)["title"], "Hero");
        });
    }
}

#[test]
fn a_refund_in_a_session_says_what_it_took_from_the_holders_copy() {
    with_redis(|site, server, _| {
        server.buy(7, "a");
        let held = open(server, "a");
        let refund = server
            .post("desk", "/players/7/refunds", &json!({"once": "receipt:a"}))
            .ok();
        assert_eq!(refund["entry"]["did"], json!([]));
        assert!(
            refund["summary"]
                .as_str()
                .unwrap()
                .contains("waits for its next beat")
        );
        assert_eq!(send(server, "beat", &held, 1, 30)["ok"]["data"]["coins"], 0);
        assert_eq!(
            server.entries(7)[2]["did"],
            json!([{"subtract": "coins", "amount": 30, "was": 30}])
        );
        // That reply is lost, and the holder has spent 20 more.
        assert_eq!(send(server, "beat", &held, 2, 10)["ok"]["data"]["coins"], 0);
        let landing = &server.entries(7)[3];
        assert_eq!(
            json!([landing["lands"], landing["did"][0]["amount"]]),
            json!([3, 10])
        );
        site.run(&["audit"]).ok();
    });
}

#[test]
fn an_owed_item_arrives_at_the_first_beat_that_has_room() {
    with_redis(|_, server, _| {
        let held = open(server, "a");
        server.sell(7, 67890, "a");
        let held = send_data(server, "beat", &held, 1, json!({"inventory": [1, 2]}));
        assert_eq!(held["position"]["owed"][0]["seq"], 1);
        send_data(server, "beat", &held, 2, json!({"inventory": [3, 4]}));
        assert_eq!(
            server.data(7)["inventory"],
            json!([1, 2]),
            "no save while it cannot fit"
        );
        let held = send_data(server, "beat", &held, 3, json!({"inventory": [3]}));
        assert_eq!(held["data"]["inventory"][1]["id"], "sword");
    });
}

#[test]
fn beats_go_to_a_redis_cluster_and_a_fall_back_is_logged() {
    let folder = Site::empty();
    let nodes = Redis::cluster(&folder.path(""));
    let snapshots = grantonce_adapters::RedisSnapshots::new(&nodes[1].url);
    block_on(grantonce_adapters::conformance::snapshots(
        std::sync::Arc::new(snapshots),
    ));
    for node in &nodes {
        node.ask("flushall");
    }

    let site = Site::new(&with_snapshots(&nodes[0].url));
    let server = site.serve();
    let beat = |player| {
        let held = server.ask("/sessions/open", json!({"player": player, "holder": "a"}));
        server.ask("/sessions/beat", working(player, &held["ok"], 1, 5));
        server.coins(player)
    };
    assert_eq!((0..20).map(beat).sum::<i64>(), 0, "none was saved");
    assert!(nodes.iter().all(|node| node.ask("dbsize").trim() != "0"));
    drop(nodes);
    assert_eq!(beat(20), 5);
    assert!(
        site.read("log")
            .contains("beats fall back to durable saves")
    );
}

#[test]
fn a_refund_that_is_caught_up_twice_keeps_the_title_that_was_earned_in_between() {
    with_redis(|_, server, _| {
        let held = open(server, "a");
        server.sell(7, "duke", "a");
        server.refund(7, "receipt:a");
        let _lost = send_data(server, "beat", &held, 1, json!({"title": "Hero"}));
        send_data(server, "beat", &held, 2, json!({"title": "Sage"}));
        assert_eq!(server.data(7)["title"], "Sage");
    });
}
