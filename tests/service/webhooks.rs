//! Roblox's webhooks, refunds and erasure.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use base64::prelude::{BASE64_STANDARD, Engine};
use grantonce_service::{Service, config::Config, roblox::signature};
use grantonce_tests::*;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::rows::with_second_game;

fn refund(server: &Api, id: &str, purchase: &str, product: i64) -> Option<String> {
    notify(
        server,
        id,
        "TransactionRefunded",
        json!({"UserId": 7, "ProductId": product, "RobuxAmount": 49, "TransactionId": purchase}),
    )
}

fn kept(server: &Api) -> Vec<Value> {
    server.get("/webhooks").ok()["kept"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn a_forged_stale_or_unsigned_webhook_changes_nothing() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    server.buy(7, "a");
    let body = notification(
        "n",
        "RightToErasureRequest",
        json!({"UserId": 7, "GameIds": [222]}),
    )
    .to_string();
    let good = sign("old_hook-secret", 590, &body);
    let unsigned = good.split(',').next().unwrap().to_owned();
    let stale = [
        sign("new_hook-secret", 610, &body),
        sign("new_hook-secret", -610, &body),
    ];
    for signature in [
        sign("guess", 0, &body),
        sign("", 0, &body),
        sign("new_hook-secret", 0, "{}"),
        unsigned.clone() + ",v1=",
        unsigned,
        String::new(),
    ]
    .iter()
    .chain(&stale)
    {
        assert_eq!(
            post_webhook(&server, signature, &body).brief(),
            "401 unauthorized"
        );
    }
    assert_eq!((server.coins(7), kept(&server).len()), (100, 0));
    assert_eq!(
        (post_webhook(&server, &good, &body).status, server.coins(7)),
        (200, 0),
        "either secret signs"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_header_made_without_the_secret_verifies(header in "(t=-?[0-9]{0,20}|t=1000|v1=[A-Za-z0-9+/=]{0,44}|[, ]|.){0,6}") {
        prop_assert!(!signature::parse(&header, 1_000).is_ok_and(|signed| signed.verifies("secret", b"body")));
    }
}

#[test]
fn refunds_come_out_right_duplicated_early_after_a_spend_and_archived() {
    Site::on_each_store(CONFIG, |site| {
        let server = site.serve();
        (0..10).for_each(|id| drop(server.buy(7, id)));
        assert_eq!(
            [
                refund(&server, "n1", "0", 12345),
                refund(&server, "n1", "0", 12345),
                refund(&server, "n2", "0", 12345)
            ],
            [None, None, None]
        );
        assert_eq!(
            (server.refund(7, "receipt:0").as_str(), server.coins(7)),
            ("200 replayed", 900)
        );

        assert!(
            refund(&server, "n3", "early", 12345)
                .unwrap()
                .contains("no purchase matches")
        );
        assert_eq!(
            (
                server.coins(7),
                server.buy(7, "early").as_str(),
                server.coins(7)
            ),
            (900, "200 applied", 900)
        );
        assert_eq!(
            server
                .post(
                    "desk",
                    "/webhooks/kept",
                    &json!({"kept": kept(&server)[0]["id"]})
                )
                .ok(),
            json!({})
        );

        assert!(
            refund(&server, "n4", "1", 67890)
                .unwrap()
                .contains("was a purchase of 12345")
        );
        server.op(
            7,
            json!({"once": "spend", "effects": [{"subtract": "coins", "amount": 870}]}),
        );
        assert_eq!(
            (
                refund(&server, "n5", "9", 12345),
                server.coins(7),
                kept(&server).len()
            ),
            (None, 0, 1)
        );
        site.run(&["audit"]).ok();
    });
}

fn buy_gift(server: &Api, buyer: i64, recipient: i64, id: &str) {
    server
        .send(
            "live",
            "PUT",
            &format!("/players/{buyer}/gifts/{:016x}", fastrand::u64(..)),
            json!({"to": recipient, "product": 999})
                .to_string()
                .as_bytes(),
        )
        .ok();
    server
        .post(
            "live",
            "/receipts",
            &json!({"PurchaseId": id, "PlayerId": buyer, "ProductId": 999}),
        )
        .ok();
}

#[test]
fn a_refunded_gift_is_taken_from_its_recipient() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    server.buy(7, "own");
    buy_gift(&server, 7, 8, "gift");
    assert_eq!([server.coins(7), server.coins(8)], [100, 100]);
    assert_eq!(
        (
            refund(&server, "n", "gift", 999),
            server.coins(7),
            server.coins(8)
        ),
        (None, 100, 0)
    );
}

#[test]
fn a_gift_that_its_recipient_can_no_longer_take_shows_why_and_a_refund_settles_it() {
    let site = Site::new(&format!("{CONFIG}998 = {{ gives = \"vip\" }}"));
    let server = site.serve();
    server
        .send(
            "live",
            "PUT",
            "/players/7/gifts/00000000000000aa",
            br#"{"to": 8, "product": 998}"#,
        )
        .ok();
    server.op(8, json!({"once": "own", "product": "vip"}));
    let sell = || {
        server
            .post(
                "live",
                "/receipts",
                &json!({"PurchaseId": "g", "PlayerId": 7, "ProductId": 998}),
            )
            .brief()
    };
    assert_eq!(sell(), "422 refused");
    let line = server.get("/players/7/history").ok()["entries"][0].clone();
    assert!(
        line["status"] == "owed" && line["error"].as_str().unwrap().contains("already unlocked"),
        "{line}"
    );
    assert_eq!(
        [server.refund(7, "receipt:g"), sell()],
        ["200 applied", "200 replayed"]
    );
    assert_eq!([server.coins(7), server.coins(8)], [0, 1_000]);
    site.run(&["audit"]).ok();
}

#[test]
fn an_early_refund_whose_game_is_not_clear_is_tried_again_until_its_receipt_comes() {
    let site = Site::new(&with_second_game("acme"));
    let server = site.serve();
    assert!(
        refund(&server, "n", "a", 12345)
            .unwrap()
            .contains("its game is not clear")
    );
    server.buy(7, "a");
    eventually(|| kept(&server).is_empty().then_some(()));
    assert_eq!(server.coins(7), 0);
}

#[test]
fn one_games_commands_leave_out_another_games_notifications() {
    let site = Site::new(&with_second_game("acme"));
    notify(&site.serve(), "n", "Mystery", json!({"UniverseId": 333}));
    for command in ["webhooks", "export"] {
        let shows = |game| {
            site.run(&[command, "--game", game])
                .ok()
                .contains("Mystery")
        };
        assert_eq!([shows("obby"), shows("tycoon")], [false, true]);
    }
}

#[test]
fn what_cannot_be_acted_on_is_kept_and_can_be_run_again_under_a_new_config() {
    let site = Site::new(&with_second_game("acme"));
    let server = site.serve();
    assert_eq!(
        [server.buy(7, "a"), server.game("tycoon").buy(7, "a")],
        ["200 applied"; 2]
    );
    let payload = json!({"Buyer": {"Id": "users/7"}, "ReceiptId": "a", "UniverseId": 333});
    assert!(
        notify(&server, "n", "ProductRefunded", payload)
            .unwrap()
            .contains("not known")
    );
    assert_eq!(
        post_webhook(&server, &sign("new_hook-secret", 0, "not json"), "not json").status,
        200
    );
    assert!(
        site.run(&["webhooks", "--game", "tycoon"])
            .ok()
            .contains("Notifications kept: 2")
    );
    let shape = "[studios.acme.refund_webhook]\nevent_type = \"ProductRefunded\"\nplayer = \"Buyer.Id\"\npurchase = \"ReceiptId\"";
    site.write("grantonce.toml", with_second_game("acme") + shape);
    assert!(
        site.run(&["webhooks", "--game", "tycoon", "--run", "all"])
            .failed()
            .contains("Notifications kept: 1")
    );
    assert_eq!([server.coins(7), server.game("tycoon").coins(7)], [100, 0]);
    server
        .send(
            "desk",
            "DELETE",
            &format!(
                "/webhooks/kept?kept={}",
                kept(&server)[0]["id"].as_str().unwrap()
            ),
            b"",
        )
        .ok();
    assert_eq!(kept(&server).len(), 0);
}

#[test]
fn commerce_and_subscription_events_are_recorded_once_and_grant_nothing() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    let order = json!({"path": "universes/111/commerce-products/P/orders/O", "user": "users/7", "merchantOrderId": "m"});
    for (id, kind) in [
        ("a", "CommerceProductOrderPaid"),
        ("b", "CommerceProductOrderPaid"),
        ("c", "CommerceProductOrderRefunded"),
        ("d", "SampleNotification"),
    ] {
        assert_eq!(notify(&server, id, kind, order.clone()), None);
    }
    (0..2).for_each(|_| {
        drop(notify(
            &server,
            "e",
            "SubscriptionRenewed",
            json!({"SubscriberUserId": 7}),
        ))
    });
    assert_eq!(
        server
            .entries(7)
            .iter()
            .map(|entry| &entry["kind"])
            .collect::<Vec<_>>(),
        ["Commerce.OrderPaid", "Commerce.OrderRefunded"]
    );
    assert_eq!((server.coins(7), kept(&server).len()), (0, 1));
}

#[test]
fn a_notification_that_cannot_be_stored_is_left_for_roblox_to_repeat() {
    let aws = Aws::start();
    let site = Site::on_dynamodb(CONFIG, &aws);
    aws.behaviour().hang = true;
    assert_eq!(
        post_webhook(&site.serve(), &sign("new_hook-secret", 0, "{}"), "{}").status,
        503
    );
}

#[test]
fn erasure_is_for_exactly_the_games_named_by_start_place_and_happens_once() {
    let site = Site::new(&with_second_game("acme"));
    let (server, request) = (
        site.serve(),
        |places| json!({"UserId": 7, "GameIds": places}),
    );
    assert_eq!(
        [
            server.buy(7, "a"),
            server.buy(8, "a"),
            server.game("tycoon").buy(7, "a")
        ],
        ["200 applied"; 3]
    );
    assert!(
        notify(
            &server,
            "universe ids",
            "RightToErasureRequest",
            request([111, 333])
        )
        .is_some()
    );
    assert_eq!(
        notify(&server, "n", "RightToErasureRequest", request([222, 5])),
        None
    );
    assert_eq!(
        [
            server.coins(7),
            server.coins(8),
            server.game("tycoon").coins(7)
        ],
        [0, 100, 100]
    );
    server.buy(7, "b");
    assert_eq!(
        (
            notify(&server, "n", "RightToErasureRequest", request([222, 5])),
            server.coins(7)
        ),
        (None, 100)
    );
}

const ERASED: i64 = 7_654_321_987;

/// Erases a player in the midst of their purchases, and returns the old ledger's id and the names that it held.
fn erase_under_load(site: &Site) -> (String, Vec<String>) {
    let servers = [site.serve(), site.serve()];
    (0..9).for_each(|id| drop(servers[0].buy(ERASED, format!("before-{id}"))));
    buy_gift(&servers[0], ERASED, 8, "before-gift");
    buy_gift(&servers[0], 9, ERASED, "to-them");
    notify(&servers[0], "a", "Mystery", json!({"UserId": ERASED}));
    notify(
        &servers[0],
        "b",
        "Mystery",
        json!({"Who": format!("users/{ERASED}")}),
    );
    let feed = servers[0]
        .post(
            "live",
            "/delivery",
            &json!({"players": [{"player": ERASED}]}),
        )
        .ok();
    let erased = AtomicBool::new(false);
    let bought = in_parallel(5, |thread| {
        if thread == 0 {
            eventually(|| (servers[0].entries(ERASED).len() > 30).then_some(()));
            eventually(|| {
                (servers[0]
                    .send("owner", "DELETE", &format!("/players/{ERASED}"), b"")
                    .status
                    == 200)
                    .then_some(())
            });
            erased.store(true, SeqCst);
        }
        let ids = (0..5_000)
            .take_while(|_| !erased.load(SeqCst))
            .map(|id| format!("racing-{thread}-{id}."));
        ids.inspect(|id| drop(servers[thread % 2].buy(ERASED, id)))
            .collect::<Vec<_>>()
    });
    let after: Vec<_> = servers[0]
        .entries(ERASED)
        .iter()
        .map(|entry| entry["name"].as_str().unwrap().replace("receipt:", ""))
        .collect();
    assert_eq!(
        (servers[0].coins(ERASED), servers[0].coins(8)),
        (100 * after.len() as i64, 100)
    );
    let old = bought
        .concat()
        .into_iter()
        .filter(|id| !after.contains(id))
        .chain(["before-".into(), "Mystery".into()]);
    (
        feed["players"][0]["ok"]["entries"][0]["cursor"]["ledger"]
            .as_str()
            .unwrap()
            .to_owned(),
        old.collect(),
    )
}

/// Each item is the text of one stored row, its key first.
fn assert_only_the_tombstone_is_left(items: &[String], ledger: &str, names: &[String]) {
    // What was bought since the erasure has a record, an archive and parked events.
    let places = [format!("obby/{ERASED}"), format!("webhook/{ERASED}/")];
    let is_theirs = |item: &str| places.iter().any(|place| item.contains(place));
    for item in items
        .iter()
        .filter(|item| !is_theirs(item) || item.contains("gifts:"))
    {
        assert!(!item.contains(&ERASED.to_string()), "{item}");
    }
    assert_eq!(items.iter().filter(|item| item.contains(ledger)).count(), 1);
    assert_eq!(
        items
            .iter()
            .find(|item| names.iter().any(|name| item.contains(name))),
        None
    );
}

#[test]
fn after_an_erasure_that_races_with_purchases_sqlite_holds_only_the_tombstone() {
    let site = Site::new(&format!(
        "{CONFIG}[games.obby.events]\nwebhook = {{ url = \"http://127.0.0.1:9\", secret = \"env:LIVE\" }}"
    ));
    let (ledger, names) = erase_under_load(&site);
    let service = Service::new(Config::load(&site.path("grantonce.toml")).unwrap());
    assert!(
        block_on(async {
            service
                .game("obby")
                .await
                .unwrap()
                .finish_erasures(Default::default())
                .await
        })
        .unwrap()
            >= 1
    );
    let rows = "SELECT key || bytes FROM records UNION ALL SELECT ledger || name || bytes FROM archive
                UNION ALL SELECT shelf || id || bytes FROM shelves UNION ALL SELECT key || notice FROM outbox";
    let items: Vec<String> = site
        .sqlite()
        .prepare(rows)
        .unwrap()
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect();
    assert_only_the_tombstone_is_left(&items, &ledger, &names);
    assert!(
        !(site.read("acme.db") + &site.read("acme.db-wal")).contains("before-"),
        "the file's free pages are wiped too"
    );
}

#[test]
fn after_an_erasure_that_races_with_purchases_dynamodb_holds_only_the_tombstone() {
    let aws = Aws::start();
    let site = Site::on_dynamodb(
        &CONFIG.replace("universe_id", "codec = \"json\"\nuniverse_id"),
        &aws,
    );
    let (ledger, names) = erase_under_load(&site);
    let scan = || {
        aws.dynamodb("Scan", json!({"TableName": "purchases"}))["Items"]
            .as_array()
            .unwrap()
            .clone()
    };
    let plain = |item: &Value| {
        String::from_utf8(
            BASE64_STANDARD
                .decode(item["b"]["B"].as_str().unwrap_or_default())
                .unwrap(),
        )
        .unwrap()
    };
    // Age the unfinished erasures, in place of waiting a quarter of an hour for the relay's second sweep.
    for mut item in scan()
        .into_iter()
        .filter(|item| item["pk"]["S"] == "shelf#erasures:obby")
    {
        let mut erasure: Value = serde_json::from_str(&plain(&item)).unwrap();
        erasure["value"]["at"] = json!(0);
        erasure["value"]["due"] = json!(0);
        item["b"]["B"] = json!(BASE64_STANDARD.encode(erasure.to_string()));
        aws.dynamodb("PutItem", json!({"TableName": "purchases", "Item": item}));
    }
    assert_eq!(
        site.lambda("grantonce-relay")
            .invoke(&json!({"detail-type": "Scheduled Event"})),
        true
    );
    let items: Vec<_> = scan()
        .iter()
        .map(|item| format!("{}{}{}", item["pk"]["S"], item["sk"]["S"], plain(item)))
        .collect();
    assert_only_the_tombstone_is_left(&items, &ledger, &names);
}

#[test]
fn a_kept_erasure_that_is_run_again_spares_later_purchases_and_other_games_refunds() {
    let site = Site::new(&with_second_game("acme").replace("start_place_id = 444", ""));
    let server = site.serve();
    server.game("tycoon").buy(7, "a");
    notify(&server, "unclear", "ProductRefunded", json!({"UserId": 7}));
    assert!(
        notify(
            &server,
            "n",
            "RightToErasureRequest",
            json!({"UserId": 7, "GameIds": [222, 444]})
        )
        .unwrap()
        .contains("tycoon")
    );
    server.buy(7, "later");
    site.run(&["webhooks", "--game", "obby", "--run", "all"])
        .failed();
    assert_eq!((server.coins(7), kept(&server).len()), (100, 2));
}
