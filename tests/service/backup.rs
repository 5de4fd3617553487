use grantonce_tests::{sample::*, *};

#[test]
fn sqlite_to_dynamodb_and_back_gives_the_same_export() {
    let first = Site::new(CONFIG);
    let cloud = Site::on_dynamodb(CONFIG, &Aws::start());
    let last = Site::new(CONFIG);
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
    let from = Site::new(CONFIG);
    let to = Site::new(CONFIG);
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
            &export.replacen("\"format\":2", "\"format\":3", 1)
        )
        .failed()
        .contains("format 3")
    );
}

#[test]
fn an_erasure_between_the_two_steps_of_a_move_reaches_the_new_store() {
    let from = Site::new(CONFIG);
    let to = Site::new(CONFIG);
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

fn assert_opens(site: &Site) {
    let server = site.serve();
    assert_filled(&server);
    assert_goes_on(&server);
}

/// The samples were stored by the release that introduced each format, and must never be edited.
#[test]
fn every_stored_format_still_opens() {
    let sample =
        |name: &str| std::fs::read_to_string(root().join("tests/formats/1").join(name)).unwrap();
    let sqlite = Site::without_store(CONFIG);
    sqlite
        .sqlite()
        .execute_batch(&sample("sqlite.sql"))
        .unwrap();
    assert_opens(&sqlite);

    let imported = Site::new(CONFIG);
    imported.run_with(&["import"], &sample("export.jsonl")).ok();
    assert_opens(&imported);

    let aws = Aws::start();
    let cloud = Site::on_dynamodb(CONFIG, &aws);
    for item in sample("dynamodb-zstd.jsonl").lines() {
        aws.dynamodb(
            "PutItem",
            json!({"TableName": "purchases", "Item": serde_json::from_str::<Value>(item).unwrap()}),
        );
    }
    assert_opens(&cloud);
}
