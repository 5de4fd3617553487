use grantonce_tests::*;

/// Something of everything that is stored.
fn fill(server: &Api) {
    (0..206).for_each(|id| drop(server.buy(7, id)));
    (-5..5).for_each(|player| drop(server.post("live", "/receipts", &full_receipt(player))));
    server
        .op(1, json!({"once": "ticket:é", "product": "gems", "args": {"amount": 0.1}, "in_game": true, "note": "剣"}));
    server.refund(7, "receipt:3");
    server.refund(2, "receipt:early");
    server.post(
        "live",
        "/receipts",
        &json!({"PurchaseId": "deferred", "PlayerId": 3, "ProductId": 404}),
    );
    server
        .send(
            "live",
            "PUT",
            "/players/4/gifts/00000000000000aa",
            br#"{"to": 5, "product": 999}"#,
        )
        .ok();
    server
        .post(
            "live",
            "/sessions/open",
            &json!({"players": [{"player": -1, "holder": "a"}]}),
        )
        .ok();
    let feed = server
        .post("live", "/delivery", &json!({"players": [{"player": 1}]}))
        .ok();
    let saved = json!({"cursor": feed["players"][0]["ok"]["entries"][1]["cursor"], "owed": [{"seq": 2, "error": "boom"}]});
    server
        .post(
            "live",
            "/delivery",
            &json!({"players": [{"player": 1, "profile": "p", "cursor": saved["cursor"], "saved": saved}]}),
        )
        .ok();
    server.send("owner", "DELETE", "/players/-2", b"").ok();
    crate::webhooks::notify(server, "kept", "Mystery", json!({"UserId": 7}));
    crate::webhooks::notify(server, "done", "SampleNotification", json!({"UserId": 7}));
}

fn assert_filled(server: &Api) {
    assert_eq!(
        (
            server.buy(7, 0).as_str(),
            server.refund(7, "receipt:3").as_str(),
            server.coins(7),
            server.entries(7).len()
        ),
        ("200 replayed", "200 replayed", 20_500, 207)
    );
    assert_eq!(
        (
            server.buy(2, "early").as_str(),
            server.coins(2),
            server.coins(-2)
        ),
        ("200 applied", 100, 0)
    );
    server
        .post(
            "live",
            "/receipts",
            &json!({"PurchaseId": "gift", "PlayerId": 4, "ProductId": 999}),
        )
        .ok();
    assert_eq!(server.coins(5), 100);
    let history = |player| server.get(&format!("/players/{player}/history")).ok();
    assert_eq!(
        json!([
            history(1)["entries"][0]["error"],
            history(1)["entries"][0]["note"],
            history(3)["deferred"][0]["product"],
            history(-1)["holder"]
        ]),
        json!(["boom", "剣", "404", "a"])
    );
    assert_eq!(
        server.get("/webhooks").ok()["kept"][0]["event_type"],
        "Mystery"
    );
}

#[test]
fn sqlite_to_dynamodb_and_back_gives_the_same_export() {
    let (first, cloud, last) = (
        Site::new(CONFIG),
        Site::on_dynamodb(CONFIG, &Aws::start()),
        Site::new(CONFIG),
    );
    fill(&first.serve());
    let export = first.run(&["export"]).ok();
    cloud.run_with(&["import"], &export).ok();
    last.run_with(&["import"], &cloud.run(&["export"]).ok())
        .ok();
    assert!(last.run(&["export"]).ok() == export);
    assert_filled(&cloud.serve());
}

#[test]
fn an_import_that_was_cut_short_is_resumed_and_never_overwrites_a_newer_record() {
    let (from, to) = (Site::new(CONFIG), Site::new(CONFIG));
    fill(&from.serve());
    let export = from.run(&["export"]).ok();
    let second_page = export.rfind("{\"entries\"").unwrap();
    assert!(
        to.run_with(&["import"], &export[..second_page])
            .failed()
            .contains("cut short")
    );
    assert!(
        to.run_with(&["import"], &export[..second_page + 99])
            .failed()
            .contains("EOF")
    );
    let server = to.serve();
    assert_eq!(
        [server.buy(7, 203), server.buy(0, "newer")],
        ["503 unavailable", "200 applied"]
    );
    assert_eq!(
        to.run_with(&["import", "--json"], &export).json(),
        json!({"imported": 1, "unchanged": 10, "failed": 0})
    );
    assert_eq!(server.coins(0), 200);
    assert_filled(&server);
    server.send("owner", "DELETE", "/players/7", b"").ok();
    to.run_with(&["import"], &export).ok();
    assert_eq!(
        (
            server.coins(7),
            server.get("/webhooks").ok()["kept"].clone()
        ),
        (0, json!([])),
        "what was erased stays erased"
    );
    assert!(
        to.run_with(
            &["import"],
            &export.replacen("\"format\":1", "\"format\":2", 1)
        )
        .failed()
        .contains("format 2")
    );
}

#[test]
fn an_erasure_between_the_two_steps_of_a_move_reaches_the_new_store() {
    let (from, to) = (Site::new(CONFIG), Site::new(CONFIG));
    fill(&from.serve());
    let step = || {
        to.run_with(&["import"], &from.run(&["export"]).ok()).ok();
        (
            to.run(&["player", "7", "--json"]).json()["data"]["coins"].clone(),
            to.run(&["webhooks"]).ok().contains("Mystery"),
        )
    };
    assert_eq!(step(), (json!(20_500), true));
    from.run(&["erase", "7", "--yes"]).ok();
    assert_eq!(step(), (json!(0), false));
}

#[test]
fn row_27_import_takes_the_id_lists_of_other_libraries() {
    let site = Site::new(CONFIG);
    let lists = [
        json!(["a"]),
        json!({"Ids": {"a": true}, "Order": ["a"]}),
        json!({"receipts": ["a"]}),
        json!({"_Received": {"o:receipt:a": 1}}),
    ];
    let lines: String = lists
        .iter()
        .enumerate()
        .map(|(player, ids)| format!("{}\r\n\r\n", json!({"player": player, "ids": ids})))
        .collect();
    assert!(
        site.run_with(&["import"], &lines)
            .ok()
            .contains("Players imported: 4")
    );
    let server = site.serve();
    assert!(
        (0..4).all(|player| server.buy(player, "a") == "200 replayed" && server.coins(player) == 0)
    );
    assert!(
        site.run_with(&["import"], "{\"player\": 1}")
            .failed()
            .contains("line 1")
    );
}

/// The samples were stored by the release that introduced each format, and must never be edited.
#[test]
fn every_stored_format_still_opens() {
    let sample =
        |name: &str| std::fs::read_to_string(root().join("tests/formats/1").join(name)).unwrap();
    let sqlite = Site::new(CONFIG);
    sqlite
        .sqlite()
        .execute_batch(&sample("sqlite.sql"))
        .unwrap();
    assert_filled(&sqlite.serve());

    let imported = Site::new(CONFIG);
    imported.run_with(&["import"], &sample("export.jsonl")).ok();
    assert_filled(&imported.serve());

    let aws = Aws::start();
    let cloud = Site::on_dynamodb(CONFIG, &aws);
    for item in sample("dynamodb-zstd.jsonl").lines() {
        aws.dynamodb(
            "PutItem",
            json!({"TableName": "purchases", "Item": serde_json::from_str::<Value>(item).unwrap()}),
        );
    }
    assert_filled(&cloud.serve());
}
