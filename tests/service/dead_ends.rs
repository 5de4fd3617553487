//! Whatever is deferred, owed or waiting has an action that ends it.

use grantonce_tests::*;

fn settle(server: &Api, body: Value) -> String {
    server.post("desk", "/players/7/settlements", &body).brief()
}

fn dismiss(server: &Api, seq: u64) -> String {
    server
        .post("desk", "/players/7/dismissals", &json!({"seq": seq}))
        .brief()
}

fn deferred(server: &Api) -> Vec<Value> {
    server.history(7)["deferred"].as_array().unwrap().clone()
}

fn refunded_by_roblox(server: &Api, id: &str) -> Option<String> {
    let payload = json!({"UserId": 7, "TransactionId": id});
    notify(server, id, "TransactionRefunded", payload)
}

#[test]
fn refunding_a_deferred_receipt_settles_it_and_leaves_the_first_purchase() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    let sell = |id| server.sell(7, "vip", id);
    assert_eq!(
        ["a", "b", "c", "d"].map(sell),
        ["200 applied", "422 refused", "422 refused", "422 refused"]
    );
    server.refund(7, "receipt:b");
    site.run(&["refund", "7", "--once", "receipt:c"]).ok();
    assert_eq!(refunded_by_roblox(&server, "d"), None);
    server.refund(7, "receipt:e");
    assert_eq!(
        ["b", "c", "d", "e"].map(sell),
        [
            "200 replayed",
            "200 replayed",
            "200 replayed",
            "200 applied"
        ]
    );
    assert_eq!(
        json!([server.data(7)["passes"]["vip"], server.coins(7)]),
        json!([true, 1000])
    );
    let cancelled = &server.entries(7)[1];
    assert_eq!(
        json!([cancelled["receipt"]["spent"], cancelled["grants"]]),
        json!([399, null])
    );
    site.run(&["audit"]).ok();
}

#[test]
fn every_deferred_receipt_is_kept_with_its_price_through_a_move_and_until_an_erasure() {
    Site::on_each_store(CONFIG, |from| {
        let server = from.serve();
        for id in (0..60).chain(0..60) {
            server.sell(7, 404, format!("deferred-{id}"));
        }
        let export = from.run(&["export"]).ok();
        assert!(
            export.lines().nth(1).unwrap().len() < 2_000,
            "the record stays small"
        );
        from.run(&["erase", "7", "--yes"]).ok();
        assert!(deferred(&server).is_empty());

        let to = Site::new(CONFIG);
        to.run_with(&["import"], &export).ok();
        let server = to.serve();
        assert!(to.run(&["audit"]).failed().contains("Findings: 60"));
        for (settled, trace) in deferred(&server).iter().enumerate() {
            assert_eq!(deferred(&server).len(), 60 - settled);
            assert_eq!(trace["receipt"]["spent"], 399);
            assert_eq!(
                settle(&server, json!({"once": trace["name"], "gives": 12345})),
                "200 applied"
            );
        }
        assert_eq!(server.coins(7), 6_000);
        assert!(
            server
                .entries(7)
                .iter()
                .all(|entry| entry["receipt"]["spent"] == 399)
        );
        to.run(&["audit"]).ok();

        (0..9).for_each(|id| drop(server.sell(7, 404, id)));
        to.run(&["erase", "7", "--yes"]).ok();
        let shelved = "SELECT count(*) FROM shelves WHERE shelf LIKE 'deferred:%'";
        assert_eq!(to.sqlite().query_row(shelved, [], |row| row.get(0)), Ok(0));
    });
}

#[test]
fn any_grant_under_a_deferred_receipts_name_settles_it_and_keeps_its_price() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    let ways: [&[&str]; 4] = [
        &["grant", "7", "404", "--in-game"],
        &["grant", "7", "12345"],
        &[
            "grant",
            "7",
            "gems",
            "--in-game",
            "--args",
            r#"{"amount": 5}"#,
        ],
        &["settle", "7", "--gives", "12345"],
    ];
    for (id, way) in ways.iter().enumerate() {
        assert_eq!(server.sell(7, 404, id), "422 unknown_product");
        let name = format!("receipt:{id}");
        let command = [way, &["--once", name.as_str()][..]].concat();
        assert!(site.run(&command).ok().starts_with("Applied"));
        assert!(site.run(&command).ok().starts_with("Already applied"));
        assert_eq!(server.sell(7, 404, id), "200 replayed");
        assert_eq!(server.entries(7)[id]["receipt"]["spent"], 399);
    }
    assert_eq!(server.coins(7), 200);
    assert_eq!(
        settle(&server, json!({"once": "receipt:3", "gives": "vip"})),
        "409 mismatch"
    );
    assert_eq!(
        settle(&server, json!({"once": "receipt:unseen"})),
        "422 refused"
    );
    site.run(&["audit"]).ok();
}

#[test]
fn a_receipt_whose_name_was_used_before_it_came_can_be_settled() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    site.run(&["grant", "7", "12345", "--once", "receipt:a"])
        .ok();
    assert_eq!(server.sell(7, 404, "a"), "409 mismatch");
    let again = || settle(&server, json!({"once": "receipt:a"}));
    assert_eq!([again(), again()], ["200 applied", "200 replayed"]);
    assert_eq!(
        (server.sell(7, 404, "a").as_str(), server.coins(7)),
        ("200 replayed", 100)
    );
    site.run(&["grant", "7", "12345", "--once", "receipt:b"])
        .ok();
    server.sell(7, 404, "b");
    server.refund(7, "receipt:b");
    assert_eq!(server.sell(7, 404, "b"), "200 replayed");
    site.run(&["audit"]).ok();
}

#[test]
fn a_refund_ends_an_owed_entry_even_for_a_game_that_goes_on_listing_both() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    let report = |owed: Value| {
        let feed = server.ask("/delivery", json!({"player": 7, "cursor": {"seq": 0}}));
        let cursor = &feed["ok"]["entries"].as_array().unwrap().last().unwrap()["cursor"];
        server.ask(
            "/delivery",
            json!({"player": 7, "cursor": cursor, "saved": {"cursor": cursor, "owed": owed}}),
        );
    };
    server.op(
        7,
        json!({"once": "typo", "product": "csah", "in_game": true}),
    );
    report(json!([{"seq": 1}]));
    site.run(&["audit"]).failed();
    server.refund(7, "typo");
    site.run(&["audit"]).ok();
    report(json!([{"seq": 1}, {"seq": 2}]));
    site.run(&["audit"]).ok();
}

#[test]
fn a_waiting_refund_is_withdrawn_by_support_or_with_its_notification() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    server.refund(7, "receipt:a");
    assert_eq!(
        server.history(7)["entries"][0]["actions"],
        json!(["dismiss"])
    );
    site.run(&["dismiss", "7", "--seq", "1"]).ok();
    assert_eq!(
        [1, 2, 3].map(|seq| dismiss(&server, seq)),
        ["200 replayed", "422 refused", "422 refused"]
    );
    assert!(refunded_by_roblox(&server, "b").is_some());
    let kept = server.get("/webhooks").ok()["kept"][0]["id"].take();
    site.run(&["webhooks", "--drop", kept.as_str().unwrap()])
        .ok();
    server.buy(7, "a");
    server.buy(7, "b");
    refunded_by_roblox(&server, "c");
    assert_eq!(dismiss(&server, 7), "200 applied");
    site.run(&["webhooks", "--run", "all"]).ok();
    server.buy(7, "c");
    assert_eq!(server.coins(7), 300);
    assert_eq!(
        (server.refund(7, "receipt:a").as_str(), server.coins(7)),
        ("200 applied", 200)
    );
}

#[test]
fn a_player_who_returns_after_the_tombstone_has_gone_is_delivered_to_even_after_a_move() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    server.buy(7, "old");
    let old = server.ask("/delivery", json!({"player": 7}))["ok"]["entries"][0]["cursor"].take();
    site.run(&["erase", "7", "--yes"]).ok();
    site.sqlite()
        .execute("UPDATE records SET expires = 1", [])
        .unwrap();
    let count = || {
        site.sqlite()
            .query_row("SELECT count(*) FROM records", [], |row| row.get(0))
    };
    eventually(|| (count() == Ok(0)).then_some(()));
    server.buy(7, "new");

    let moved = Site::new(CONFIG);
    moved
        .run_with(&["import"], &site.run(&["export"]).ok())
        .ok();
    for server in [server, moved.serve()] {
        let feed = server.ask("/delivery", json!({"player": 7, "cursor": old}));
        assert_eq!(feed["ok"]["entries"][0]["entry"]["name"], "receipt:new");
    }
}

#[test]
fn events_that_are_parked_for_a_sink_that_is_gone_can_be_given_up() {
    let site = Site::new(&format!(
        "{CONFIG}[games.obby.events]\neventbridge = \"default\""
    ));
    let server = site.serve();
    server.buy(7, "a");
    eventually(|| (!site.run(&["audit"]).success).then_some(()));
    drop(server);
    let give_up = ["dismiss", "--sink", "eventbridge"];
    assert!(site.run(&give_up).failed().contains("still has the sink"));
    site.write("grantonce.toml", CONFIG);
    assert_eq!(site.run(&give_up).ok(), "Events given up: 1.\n");
    site.run(&["dismiss", "--sink", "unfinished"]).failed();
    site.run(&["audit"]).ok();
}
