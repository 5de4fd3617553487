//! Work beyond one record, through the built binaries.

use grantonce_tests::*;

const GIFT_OF_VIP: &str = "998 = { gives = \"vip\", refund = \"clamp\" }\n";

fn intend(server: &Api, buyer: i64, product: i64) {
    let body = json!({"to": 8, "product": product}).to_string();
    let path = format!("/players/{buyer}/gifts/00000000000000aa");
    server.send("live", "PUT", &path, body.as_bytes()).ok();
}

fn pay(server: &Api, buyer: i64, product: i64) -> String {
    let receipt = json!({"PurchaseId": "g", "PlayerId": buyer, "ProductId": product});
    server.post("live", "/receipts", &receipt).brief()
}

fn findings(site: &Site) -> Vec<String> {
    let audit: Value = serde_json::from_str(&site.run(&["audit", "--json"]).stdout).unwrap();
    let findings = audit["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| finding["kind"].as_str().unwrap().into())
        .collect()
}

#[test]
fn on_sqlite_a_gifts_refund_that_fails_half_way_is_finished_by_the_next_serve() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    intend(&server, 7, 999);
    assert_eq!(pay(&server, 7, 999), "200 applied");
    drop(server);
    let fail = "CREATE TRIGGER fault BEFORE UPDATE ON records WHEN old.key = 'obby/8'
        BEGIN SELECT RAISE(ABORT, 'injected'); END";
    site.sqlite().execute_batch(fail).unwrap();
    let refund = site.run(&["refund", "7", "--once", "receipt:g"]);
    assert!(refund.failed().contains("injected"));
    assert_eq!(findings(&site), ["gift"]);

    let server = site.serve();
    eventually(|| site.read("log").contains("injected").then_some(()));
    site.sqlite().execute_batch("DROP TRIGGER fault").unwrap();
    eventually(|| (server.coins(8) == 0).then_some(()));
    eventually(|| findings(&site).is_empty().then_some(()));
}

#[test]
fn on_dynamodb_a_gifts_refund_that_fails_half_way_is_finished_by_serve_and_by_the_relay() {
    for is_serving in [true, false] {
        let aws = Aws::start();
        let site = Site::on_dynamodb(CONFIG, &aws);
        let server = site.serve();
        intend(&server, 7, 999);
        assert_eq!(pay(&server, 7, 999), "200 applied");
        let _server = is_serving.then_some(server);
        let coins = || site.run(&["player", "8", "--json"]).json()["data"]["coins"].clone();

        aws.behaviour().refuse_puts_of = Some("obby/8");
        site.run(&["refund", "7", "--once", "receipt:g"]).failed();
        let relay = site.lambda("grantonce-relay");
        if !is_serving {
            let answer = relay.invoke(&json!({"Records": aws.stream()}));
            assert_eq!(answer, json!({"batchItemFailures": []}));
        }
        eventually(|| {
            site.read("log")
                .contains("will be tried again")
                .then_some(())
        });
        assert_eq!(coins(), 100);

        aws.behaviour().refuse_puts_of = None;
        if !is_serving {
            assert_eq!(
                relay.invoke(&json!({"detail-type": "Scheduled Event"})),
                true
            );
        }
        eventually(|| (coins() == 0).then_some(()));
    }
}

#[test]
fn a_held_up_gift_goes_to_its_buyer_when_its_recipient_is_erased_with_no_further_call() {
    Site::on_each_store(&format!("{CONFIG}{GIFT_OF_VIP}"), |site| {
        let server = site.serve();
        intend(&server, 7, 998);
        server.op(8, json!({"once": "own", "product": "vip"}));
        assert_eq!(pay(&server, 7, 998), "422 refused");
        server.send("owner", "DELETE", "/players/8", b"").ok();
        eventually(|| (server.coins(7) == 1_000).then_some(()));
        assert_eq!(pay(&server, 7, 998), "200 replayed");
        assert_eq!(server.refund(7, "receipt:g"), "200 applied");
        assert_eq!([server.coins(7), server.coins(8)], [0, 0]);
    });
}

#[test]
fn an_unfinished_gift_is_finished_in_the_store_that_it_is_imported_into() {
    let config = format!("{CONFIG}{GIFT_OF_VIP}").replace("vip = {", "vip = { refund = \"clamp\",");
    let from = Site::new(&config);
    let to = Site::new(&config);
    let server = from.serve();
    intend(&server, 7, 998);
    server.op(8, json!({"once": "own", "product": "vip"}));
    assert_eq!(pay(&server, 7, 998), "422 refused");
    to.run_with(&["import"], &from.run(&["export"]).ok()).ok();
    to.run(&["refund", "8", "--once", "own"]).ok();
    let server = to.serve();
    eventually(|| (server.coins(8) == 1_000).then_some(()));
}

#[test]
fn an_import_of_an_erasure_cuts_the_links_of_a_player_who_had_no_record() {
    let from = Site::new(CONFIG);
    let to = Site::new(CONFIG);
    intend(&from.serve(), 7, 999);
    let links_after_a_move = || -> u64 {
        to.run_with(&["import"], &from.run(&["export"]).ok()).ok();
        let sql = "SELECT count(*) FROM shelves WHERE shelf LIKE 'gifts:%'";
        to.sqlite().query_row(sql, [], |row| row.get(0)).unwrap()
    };
    assert_eq!(links_after_a_move(), 2);
    from.run(&["erase", "8", "--yes"]).ok();
    assert_eq!(links_after_a_move(), 0);
}

fn shelved(site: &Site, shelf: &str) -> u64 {
    let sql = "SELECT count(*) FROM shelves WHERE shelf = ?";
    site.sqlite()
        .query_row(sql, [shelf], |row| row.get(0))
        .unwrap()
}

#[test]
fn notifications_that_change_nothing_take_bounded_room() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    in_parallel(8, |thread| {
        for number in 0..100 {
            let id = format!("{thread}-{number}");
            let payload = json!({"UserId": 100 * thread + number});
            assert!(notify(&server, &id, "SubscriptionRenewed", payload).is_some());
            assert!(notify(&server, &format!("{id}s"), "SampleNotification", json!({})).is_none());
        }
    });
    assert!((200..=256).contains(&shelved(&site, "webhooks:acme")));
    assert_eq!(shelved(&site, "webhooks-done:acme"), 0);
}

#[test]
fn the_follower_bounds_what_format_1_kept_and_forgets_what_was_done_a_month_ago() {
    let site = Site::new(CONFIG);
    site.run(&["storage", "init"]).ok();
    let mut db = site.sqlite();
    let db = db.transaction().unwrap();
    let shelve = |shelf: &str, id: &str, value: Value| {
        let bytes = json!({"format": 1, "value": value})
            .to_string()
            .into_bytes();
        db.execute("INSERT INTO shelves VALUES (?, ?, ?)", (shelf, id, bytes))
            .unwrap();
    };
    let kept = |id: &str, kind: &str, passing: bool| {
        let body = notification(id, kind, json!({})).to_string();
        json!({"id": id, "time": "", "event_type": kind, "game": null, "why": "", "passing": passing, "body": body})
    };
    for number in 0..300 {
        let id = format!("{number}/{:02x}00", number % 10);
        shelve(
            "webhooks:acme",
            &id,
            kept(&id, "SubscriptionRenewed", false),
        );
    }
    shelve(
        "webhooks:acme",
        "-/ab",
        kept("-/ab", "SampleNotification", true),
    );
    shelve("webhooks-done:acme", "undated", Value::Null);
    shelve("webhooks-done:acme", "old", json!(1));
    db.commit().unwrap();

    let _server = site.serve();
    let counts = || {
        [
            shelved(&site, "webhooks:acme"),
            shelved(&site, "webhooks-done:acme"),
        ]
    };
    eventually(|| (counts() == [10, 2]).then_some(()));
}

#[test]
fn check_names_a_table_whose_stream_carries_no_notices() {
    let aws = Aws::start();
    let site = Site::on_dynamodb(CONFIG, &aws);
    site.run(&["check"]).ok();
    let off = json!({"TableName": "purchases", "StreamSpecification": {"StreamEnabled": false}});
    aws.dynamodb("UpdateTable", off);
    assert!(
        site.run(&["check"])
            .stdout
            .contains("turn on a stream of new images")
    );
}

#[test]
fn a_subscription_event_of_a_universe_that_is_not_in_the_config_yet_can_be_run_again() {
    let site = Site::new(CONFIG);
    let payload = json!({"UserId": 7, "UniverseId": 333});
    assert!(notify(&site.serve(), "n", "SubscriptionRenewed", payload).is_some());
    site.write("grantonce.toml", CONFIG.replace("111", "333"));
    site.run(&["webhooks", "--run", "all"]).ok();
    assert_eq!(
        site.serve().entries(7)[0]["kind"],
        "Roblox.SubscriptionRenewed"
    );
}

#[test]
fn one_failed_call_fails_no_webhook_chore_or_secret() {
    let aws = Aws::start();
    aws.behaviour()
        .parameters
        .insert("/hook".into(), "new_hook-secret".into());
    let site = Site::on_dynamodb(&CONFIG.replace("env:NEW_HOOK", "ssm:/hook"), &aws);
    let api = site.lambda("grantonce-webhook");
    let relay = site.lambda("grantonce-relay");
    aws.behaviour().fail_every = Some(2);
    for player in 0..4 {
        let payload = json!({"UserId": player, "GameIds": [222]});
        let body = notification(&player.to_string(), "RightToErasureRequest", payload);
        let mut event = http_event("", "POST", "/v1/studios/acme/webhooks/roblox", &body);
        let signature = sign("new_hook-secret", 0, &body.to_string());
        event["headers"]["roblox-signature"] = json!(signature);
        assert_eq!(api.request(&event).ok(), json!({}));
    }
    aws.behaviour().fail_every = Some(9);
    assert_eq!(
        relay.invoke(&json!({"detail-type": "Scheduled Event"})),
        true
    );
    assert_eq!(site.read("metrics"), "");
}

#[test]
fn an_import_of_3000_entries_succeeds_while_a_tenth_of_calls_fail() {
    let from = Site::new(CONFIG);
    let ids: Vec<_> = (0..3_000).map(|id| id.to_string()).collect();
    from.run_with(&["import"], &json!({"player": 7, "ids": ids}).to_string())
        .ok();
    let export = from.run(&["export"]).ok();
    let aws = Aws::start();
    let to = Site::on_dynamodb(CONFIG, &aws);
    aws.behaviour().fault_rate = 0.1;
    to.run_with(&["import"], &export).ok();
    assert!(to.run(&["export"]).ok() == export);
    assert!(aws.behaviour().faults_made > 10);
}
