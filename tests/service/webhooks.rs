//! Roblox's webhooks and refunds.

use grantonce_service::roblox::signature;
use grantonce_tests::*;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::rows::with_second_game;

pub fn refund(server: &Api, id: &str, purchase: &str, product: i64) -> Option<String> {
    notify(
        server,
        id,
        "TransactionRefunded",
        json!({"UserId": 7, "ProductId": product, "RobuxAmount": 49, "TransactionId": purchase}),
    )
}

pub fn kept(server: &Api) -> Vec<Value> {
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

pub fn buy_gift(server: &Api, buyer: i64, recipient: i64, id: &str) {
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
            "owner",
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
