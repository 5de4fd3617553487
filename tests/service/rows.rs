//! The behaviour table, over HTTP.

use grantonce_tests::*;

fn start() -> (Server, Site) {
    let site = Site::new(CONFIG);
    (site.serve(), site)
}

fn on_dynamodb() -> (Server, Aws, Site) {
    let aws = Aws::start();
    let site = Site::on_dynamodb(CONFIG, &aws);
    (site.serve(), aws, site)
}

fn actions(aws: &Aws) -> Vec<(String, f64)> {
    aws.take_player_calls()
        .into_iter()
        .map(|call| (call.action.replace("dynamodb:", ""), call.units))
        .collect()
}

#[test]
fn row_01_a_first_purchase_is_one_strong_read_and_one_write_of_one_unit() {
    let (server, aws, _site) = on_dynamodb();
    let granted = server.post("live", "/receipts", &full_receipt(7)).ok();
    assert_eq!(
        (&granted["decision"], &granted["outcome"]),
        (&json!("PurchaseGranted"), &json!("applied"))
    );
    assert_eq!(
        actions(&aws),
        [("GetItem".into(), 1.0), ("PutItem".into(), 1.0)]
    );
    assert_eq!(server.coins(7), 100);
}

#[test]
fn row_02_a_recent_replay_is_one_read_and_gives_the_original_entry() {
    let (server, aws, _site) = on_dynamodb();
    let first = server.post("live", "/receipts", &receipt(7, "a")).ok();
    aws.take_calls();
    let again = server.post("live", "/receipts", &receipt(7, "a")).ok();
    assert_eq!(
        (&again["decision"], &again["outcome"], &again["entry"]),
        (&first["decision"], &json!("replayed"), &first["entry"])
    );
    assert_eq!(actions(&aws), [("GetItem".into(), 1.0)]);
}

#[test]
fn row_04_a_save_that_fails_defers_and_the_retry_grants_once() {
    let (server, site) = start();
    server.coins(7);
    site.sqlite()
        .execute_batch(
            "CREATE TRIGGER broken BEFORE INSERT ON records BEGIN SELECT RAISE(FAIL, 'no'); END",
        )
        .unwrap();
    for _ in 0..3 {
        let reply = server.post("live", "/receipts", &receipt(7, "a"));
        assert_eq!(
            (reply.brief().as_str(), &reply.body["decision"]),
            ("503 unavailable", &json!("NotProcessedYet"))
        );
    }
    site.sqlite().execute_batch("DROP TRIGGER broken").unwrap();
    assert_eq!(
        (server.buy(7, "a").as_str(), server.coins(7)),
        ("200 applied", 100)
    );
}

#[test]
fn row_06_and_30_two_processes_racing_duplicates_have_exact_totals() {
    Site::on_each_store(CONFIG, |site| {
        let servers = [site.serve(), site.serve()];
        let answers = in_parallel(8, |thread| {
            let buy = |id: i64| {
                eventually(|| {
                    Some(servers[thread % 2].buy(id % 2, id))
                        .filter(|answer| answer.starts_with("200"))
                })
            };
            (0..40).chain(0..4).map(buy).collect::<Vec<_>>()
        });
        assert_eq!(
            answers
                .concat()
                .iter()
                .filter(|answer| *answer == "200 applied")
                .count(),
            40
        );
        assert_eq!([servers[0].coins(0), servers[1].coins(1)], [2_000; 2]);
        site.run(&["audit"]).ok();
    });
}

#[test]
fn row_07_a_result_that_cannot_be_stored_is_not_granted() {
    let (server, _site) = start();
    assert_eq!(
        server.op(
            7,
            json!({"once": "a", "effects": [{"set": "coins", "value": "many"}]})
        ),
        "422 refused"
    );
    let grow = |id: usize| {
        server.op(7, json!({"once": id.to_string(), "effects": [{"append": "inventory", "value": "x".repeat(7_000)}]}))
    };
    let fitted = (0..99).take_while(|id| grow(*id) == "200 applied").count();
    assert_eq!(
        (fitted, grow(99).as_str(), server.entries(7).len()),
        (46, "422 refused", 46)
    );
    assert_eq!(server.buy(7, "still sells"), "200 applied");
}

#[test]
fn row_08_an_unknown_product_is_deferred_until_it_is_deployed() {
    let site = Site::new(&CONFIG.replace("12345", "1"));
    let reply = site.serve().post("live", "/receipts", &receipt(7, "a"));
    assert_eq!(
        (reply.brief().as_str(), &reply.body["decision"]),
        ("422 unknown_product", &json!("NotProcessedYet"))
    );
    assert!(
        site.read("log")
            .contains("no grant is registered for product 12345")
    );
    site.write("grantonce.toml", CONFIG);
    assert_eq!(site.serve().buy(7, "a"), "200 applied");
    site.write("grantonce.toml", CONFIG.replace("12345", "1"));
    assert_eq!(site.serve().buy(7, "a"), "200 replayed");
}

#[test]
fn row_09_and_35_a_grant_that_the_state_refuses_half_way_changes_nothing() {
    let (server, _site) = start();
    assert_eq!(
        server.op(7, json!({"once": "a", "product": "vip"})),
        "200 applied"
    );
    for name in ["b", "b", "c"] {
        assert_eq!(
            (
                server
                    .op(7, json!({"once": name, "product": "vip"}))
                    .as_str(),
                server.coins(7)
            ),
            ("422 refused", 1_000)
        );
    }
}

#[test]
fn row_14_an_unknown_write_is_unresolved() {
    let (server, aws, _site) = on_dynamodb();
    aws.behaviour().hang_after = Some("PutItem");
    let reply = server.post("live", "/receipts", &receipt(7, "a"));
    assert_eq!(
        (reply.brief().as_str(), &reply.body["decision"]),
        ("503 unresolved", &json!("NotProcessedYet"))
    );
    aws.behaviour().hang_after = None;
    assert_eq!(
        (server.buy(7, "a").as_str(), server.coins(7)),
        ("200 replayed", 100)
    );
}

#[test]
fn row_16_each_product_has_its_grant_and_the_entry_keeps_the_receipt() {
    let (server, _site) = start();
    let mut sword = full_receipt(7);
    (sword["ProductId"], sword["NewField"]) = (json!("67890"), json!({"any": [1]}));
    let entry = server.post("live", "/receipts", &sword).ok()["entry"].clone();
    assert_eq!(
        entry["receipt"],
        json!({"place": 109_983_668_079_237u64, "spent": 49, "currency": "Robux", "channel": "InExperience"})
    );
    assert_eq!((&entry["seq"], &entry["key"]), (&json!(1), &json!("live")));
    assert_eq!(
        server.get("/players/7").ok(),
        json!({"data": {"coins": 0, "inventory": [{"id": "sword", "level": 1}]}})
    );
    assert_eq!(
        server.op(7, json!({"once": "a", "product": 555, "in_game": true})),
        "200 applied"
    );
}

#[test]
fn row_23_each_codec_is_probed_and_reads_the_others_records() {
    let (server, site) = start();
    server.buy(7, "a");
    site.write(
        "grantonce.toml",
        CONFIG.replace("universe_id", "codec = \"zstd\"\nuniverse_id"),
    );
    assert!(
        site.run(&["check"])
            .ok()
            .contains("game obby: codec and storage  ok")
    );
    let packed = site.serve();
    assert_eq!(
        [packed.buy(7, "a"), packed.buy(7, "b"), server.buy(7, "b")],
        ["200 replayed", "200 applied", "200 replayed"]
    );
    let deep = format!("defaults = {{ a = {}1{}, ", "[".repeat(33), "]".repeat(33));
    site.write("grantonce.toml", CONFIG.replace("defaults = { ", &deep));
    assert!(
        site.run(&["serve", "--listen", "127.0.0.1:0"])
            .failed()
            .contains("the defaults are not valid")
    );
}

#[test]
fn row_25_the_number_of_recent_entries_can_be_set() {
    let site = Site::new(&CONFIG.replace("universe_id", "recent = 1\nuniverse_id"));
    let server = site.serve();
    (0..5).for_each(|id| drop(server.buy(7, id)));
    let archived: Vec<u64> = site
        .sqlite()
        .prepare("SELECT seq FROM archive")
        .unwrap()
        .query_map([], |row| row.get(0))
        .unwrap()
        .flatten()
        .collect();
    assert_eq!(archived, [1, 2, 3, 4]);
    site.write(
        "grantonce.toml",
        CONFIG.replace("universe_id", "recent = 0\nuniverse_id"),
    );
    assert!(
        site.run(&["check"])
            .failed()
            .contains("line 8: `recent` must be from 1 to 1000")
    );
}

#[test]
fn row_26_a_receipt_is_replayed_after_10_000_purchases_which_cost_no_more_than_after_100() {
    // The history is made on SQLite, where it is quicker, and moved.
    let (local, from) = start();
    assert_eq!(local.buy(7_000_000_001, "first"), "200 applied");
    for (player, purchases) in [(7_000_000_001, 10_000), (7_000_000_002, 100)] {
        in_parallel(4, |_| {
            (0..purchases / 4)
                .for_each(|_| drop(local.post("live", "/receipts", &full_receipt(player)).ok()))
        });
    }
    let (server, aws, site) = on_dynamodb();
    // On a busy machine the DynamoDB server can outlast a call's patience, and an import may be run
    // again.
    let export = from.run(&["export"]).ok();
    assert!((0..4).any(|_| site.run_with(&["import"], &export).success));
    assert_eq!(
        [
            local.buy(7_000_000_001, "first"),
            server.buy(7_000_000_001, "first")
        ],
        ["200 replayed"; 2]
    );
    let cost = |player| {
        aws.take_calls();
        (0..20).for_each(|_| drop(server.post("live", "/receipts", &full_receipt(player)).ok()));
        let calls = actions(&aws);
        let units = |reads: bool| {
            calls
                .iter()
                .filter(|(action, _)| (action == "GetItem") == reads)
                .map(|(_, units)| units)
                .sum::<f64>()
                / 20.0
        };
        (calls.len(), units(true), units(false))
    };
    let long = cost(7_000_000_001);
    let short = cost(7_000_000_002);
    assert!(long == short && long.2 <= 3.0, "{long:?} against {short:?}");
    assert_eq!(server.coins(7_000_000_001), 1_002_100);
}

#[test]
fn row_29_any_outside_id_can_be_a_name() {
    let (server, _site) = start();
    for (name, in_path) in [
        ("order:8841", "order:8841"),
        ("Order:8841", "Order%3A8841"),
        ("a/b c?é", "a%2Fb%20c%3F%C3%A9"),
    ] {
        assert_eq!(
            server.get(&format!("/players/7/once/{in_path}")).ok(),
            json!({"applied": false})
        );
        assert_eq!(
            server.op(7, json!({"once": name, "product": 12345})),
            "200 applied"
        );
        assert_eq!(
            server.get(&format!("/players/7/once/{in_path}")).ok(),
            json!({"applied": true})
        );
    }
    assert_eq!(server.entries(7)[2]["name"], "a/b c?é");
}

#[test]
fn row_31_an_empty_or_missing_name_is_invalid() {
    let (server, _site) = start();
    let unnamed = server
        .post(
            "live",
            "/receipts",
            &json!({"PlayerId": 7, "ProductId": 12345}),
        )
        .brief();
    let answers = [
        server.buy(7, ""),
        unnamed,
        server.op(7, json!({"product": 12345})),
        server.op(7, json!({"once": "", "product": 12345})),
        server.refund(7, ""),
    ];
    assert_eq!(answers, ["400 invalid"; 5]);
    assert_eq!(server.entries(7).len(), 0);
}

#[test]
fn row_32_a_callers_name_never_collides_with_the_services_own() {
    let (server, _site) = start();
    server.buy(7, "a");
    assert_eq!(server.refund(7, "receipt:a"), "200 applied");
    assert_eq!(
        server.op(
            7,
            json!({"once": server.entries(7)[1]["name"], "product": 12345})
        ),
        "200 applied"
    );
    assert_eq!(
        server
            .entries(7)
            .iter()
            .map(|entry| entry["derived"] == true)
            .collect::<Vec<_>>(),
        [false, true, false]
    );
}

pub fn with_second_game(studio: &str) -> String {
    let games = &CONFIG[CONFIG.find("[games.obby]").unwrap()..];
    format!(
        "{CONFIG}{}",
        games
            .replace("obby", "tycoon")
            .replace("acme", studio)
            .replace("111", "333")
            .replace("222", "444")
    )
}

#[test]
fn row_33_a_name_belongs_to_one_player_of_one_game() {
    let site = Site::new(&with_second_game("acme"));
    let server = site.serve();
    assert_eq!(
        [
            server.buy(7, "a"),
            server.buy(-7, "a"),
            server.game("tycoon").buy(7, "a")
        ],
        ["200 applied"; 3]
    );
    for id in [json!(7.0), json!("7")] {
        assert_eq!(
            server
                .post(
                    "live",
                    "/receipts",
                    &json!({"PurchaseId": "a", "PlayerId": id, "ProductId": 12345.0})
                )
                .brief(),
            "200 replayed"
        );
    }
}

#[test]
fn row_34_a_replay_a_refusal_and_other_terms_are_three_answers_whatever_the_key_order() {
    let (server, _site) = start();
    let op = |body: &str| {
        server
            .send("desk", "POST", "/players/7/ops", body.as_bytes())
            .brief()
    };
    op(r#"{"once": "a", "product": 12345, "args": {"x": 1, "y": 2}}"#);
    for recent_then_archived in 0..2 {
        assert_eq!(
            op(r#"{"note": "again", "args": {"y": 2.0, "x": 1}, "product": "12345", "once": "a"}"#),
            "200 replayed"
        );
        assert_eq!(
            op(r#"{"once": "a", "product": 12345, "args": {"x": 1}}"#),
            "409 mismatch"
        );
        assert_eq!(
            op(r#"{"once": "b", "effects": [{"subtract": "coins", "amount": 99999}]}"#),
            "422 refused"
        );
        (0..9).for_each(|id| drop(server.buy(7, format!("{recent_then_archived}-{id}"))));
    }
}

#[test]
fn row_36_support_grants_to_an_offline_player() {
    let (server, _site) = start();
    assert_eq!(
        server.op(
            7,
            json!({"once": "ticket:1", "effects": [{"add": "coins", "amount": 5}], "note": "sorry"})
        ),
        "200 applied"
    );
    let entry = &server.entries(7)[0];
    assert_eq!(
        (server.coins(7), &entry["key"], &entry["note"]),
        (5, &json!("desk"), &json!("sorry"))
    );
}

#[test]
fn row_37_once_is_503_when_it_cannot_be_known() {
    let (server, aws, _site) = on_dynamodb();
    aws.behaviour().fault_rate = 1.0;
    let reply = server.get("/players/7/once/a");
    assert_eq!(
        (reply.brief().as_str(), reply.body.get("applied")),
        ("503 unavailable", None)
    );
}
