use grantonce_tests::*;

const TITLES: &str = r#"
duke = { effects = [{ set = "title", value = "Duke" }] }
king = { effects = [{ set = "title", value = "King" }] }
"#;

/// Player 7 buys 100 coins for player 8, as `receipt:g`.
fn give_gift(server: &Api) {
    server
        .send(
            "live",
            "PUT",
            "/players/7/gifts/1",
            br#"{"to": 8, "product": 999}"#,
        )
        .ok();
    server.sell(7, 999, "g");
}

fn refund(server: &Api, player: i64, body: Value) -> Reply {
    server.post("desk", &format!("/players/{player}/refunds"), &body)
}

#[test]
fn with_no_policy_set_a_purchase_is_taken_back_and_a_spend_given_back() {
    let site = Site::new(&CONFIG.replace(r#", refund = "clamp""#, ""));
    let server = site.serve();
    server.buy(7, "a");
    server.op(
        7,
        json!({"once": "spend", "effects": [{"subtract": "coins", "amount": 30}]}),
    );
    server.refund(7, "spend");
    assert_eq!(server.coins(7), 100);
    server.refund(7, "receipt:a");
    assert_eq!(server.coins(7), 0);
}

#[test]
fn a_title_falls_back_to_the_newest_purchase_that_stands_however_far_back_it_is() {
    Site::on_each_store(&format!("{CONFIG}{TITLES}"), |site| {
        let server = site.serve();
        for (player, second, between) in [(1, "duke", json!("Duke")), (2, "king", json!("King"))] {
            server.sell(player, "duke", "first");
            (0..20).for_each(|id| drop(server.buy(player, id)));
            server.sell(player, second, "second");
            server.refund(player, "receipt:first");
            assert_eq!(server.data(player)["title"], between);
            (20..30).for_each(|id| drop(server.buy(player, id)));
            server.refund(player, "receipt:second");
            assert_eq!(server.data(player).get("title"), None);
        }
        site.run(&["audit"]).ok();
    });
}

#[test]
fn refunding_coins_reads_no_other_part_of_a_long_history() {
    let aws = Aws::start();
    let site = Site::on_dynamodb(CONFIG, &aws);
    let server = site.serve();
    server.sell(7, "vip", "vip");
    (0..30).for_each(|id| drop(server.buy(7, id)));
    aws.take_calls();
    assert_eq!(server.refund(7, "receipt:0"), "200 applied");
    let calls = aws.take_player_calls();
    let pages = calls.iter().filter(|call| call.action == "dynamodb:Query");
    // One is the look at its entry, in case it is a gift.
    assert!(
        pages
            .map(|call| call.request["Limit"].as_u64().unwrap())
            .sum::<u64>()
            <= 1
    );
}

#[test]
fn a_pass_that_was_refunded_can_be_bought_again() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    server.sell(7, "vip", "a");
    server.refund(7, "receipt:a");
    assert_eq!(server.sell(7, "vip", "b"), "200 applied");
    assert_eq!(
        json!([server.data(7)["passes"]["vip"], server.coins(7)]),
        json!([true, 1000])
    );
}

#[test]
fn a_refund_is_previewed_names_its_policy_and_may_follow_one_that_only_recorded() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    server.buy(7, "a");
    server.op(
        7,
        json!({"once": "spend", "effects": [{"subtract": "coins", "amount": 70}]}),
    );
    let command =
        |more: &[&str]| site.run(&[&["refund", "7", "--once", "receipt:a"], more].concat());
    assert!(
        command(&["--dry-run"])
            .ok()
            .contains("would be changed: take 30 from coins")
    );
    assert!(
        command(&["--dry-run", "--policy", "debt"])
            .ok()
            .contains("take 100 from coins")
    );
    assert_eq!(server.entries(7).len(), 2);

    assert!(
        command(&["--policy", "record"])
            .ok()
            .contains("Nothing was taken back")
    );
    assert_eq!(
        server.refund(7, "receipt:a"),
        "200 replayed",
        "a mere repeat"
    );
    assert_eq!(
        server.history(7)["entries"][2]["actions"],
        json!(["take_back"])
    );
    let named = |policy| refund(&server, 7, json!({"once": "receipt:a", "policy": policy})).brief();
    assert_eq!(
        ["debt", "debt", "clamp", "record", "all"].map(named),
        [
            "200 applied",
            "200 replayed",
            "409 mismatch",
            "409 mismatch",
            "400 invalid"
        ]
    );
    assert_eq!(server.coins(7), -70);
}

#[test]
fn a_gifts_refund_says_whose_goods_it_takes_and_carries_its_policy_there() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    give_gift(&server);
    let preview = refund(&server, 7, json!({"once": "receipt:g", "dry_run": true})).ok();
    assert_eq!(
        preview["summary"],
        "The data of player 8 would be changed: take 100 from coins."
    );
    let received = server.entries(8)[0]["name"].take();
    let slip = refund(&server, 8, json!({"once": received}));
    assert!(
        slip.body
            .to_string()
            .contains("refund its buyer's purchase")
    );

    refund(&server, 7, json!({"once": "receipt:g", "policy": "record"})).ok();
    assert_eq!(server.coins(8), 100);
    let taken = refund(&server, 7, json!({"once": "receipt:g", "policy": "clamp"})).ok();
    assert_eq!(
        json!([taken["recipient"]["player"], server.coins(8)]),
        json!(["8", 0])
    );
    site.run(&["audit"]).ok();
}

#[test]
fn undoing_a_spend_of_coins_that_were_charged_back_makes_no_coins() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    server.buy(7, "a");
    server.op(
        7,
        json!({"once": "spend", "effects": [{"subtract": "coins", "amount": 70}]}),
    );
    let first = refund(&server, 7, json!({"once": "receipt:a"})).ok();
    assert!(
        first["summary"]
            .as_str()
            .unwrap()
            .contains("add 70 to coins"),
        "it says what stays"
    );
    (0..10).for_each(|id| drop(server.buy(7, id)));
    server.refund(7, "spend");
    assert_eq!(server.coins(7), 1_000);
}

#[test]
fn a_gifts_refund_that_was_dismissed_at_its_recipient_shows_so_and_can_be_asked_for_again() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    give_gift(&server);
    let mut held = server.ask("/sessions/open", json!({"player": 8, "holder": "a"}))["ok"].take();
    server.refund(7, "receipt:g");
    site.run(&["dismiss", "8", "--seq", "2"]).ok();
    held["player"] = json!(8);
    server.ask("/sessions/close", held);
    let gift = || server.history(7)["entries"][1].take();
    assert_eq!(
        json!([gift()["summary"], gift()["actions"]]),
        json!(["Player 8 still has it.", ["take_back"]])
    );
    let preview = refund(&server, 7, json!({"once": "receipt:g", "dry_run": true})).ok();
    assert!(
        preview["summary"]
            .as_str()
            .unwrap()
            .contains("would be changed")
    );
    assert_eq!(server.coins(8), 100);
    server.refund(7, "receipt:g");
    assert_eq!(server.coins(8), 0);
    assert_eq!(
        json!([gift()["summary"], gift()["actions"]]),
        json!(["The data of player 8 was changed: take 100 from coins.", []])
    );
}
