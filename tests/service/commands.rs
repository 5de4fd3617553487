use grantonce_tests::*;

#[test]
fn support_can_grant_look_refund_redeliver_and_erase() {
    let site = Site::new(CONFIG);
    let grant = [
        "grant",
        "-7",
        "12345",
        "--once",
        "ticket:1",
        "--note",
        "sorry \u{1b}[2J",
    ];
    assert!(
        site.run(&[&grant[..], &["--dry-run"]].concat())
            .ok()
            .contains("would apply")
    );
    assert_eq!(
        [site.run(&grant).ok(), site.run(&grant).ok()],
        [
            "Applied: ticket:1 is entry 1.\n",
            "Already applied: ticket:1 is entry 1.\n"
        ]
    );
    assert!(
        site.run(&["grant", "-7", "gems", "--once", "ticket:2"])
            .failed()
            .contains("no grant is registered")
    );
    site.run(&[
        "grant",
        "-7",
        "gems",
        "--once",
        "ticket:2",
        "--in-game",
        "--args",
        r#"{"amount": 5}"#,
    ])
    .ok();
    assert!(
        site.run(&["refund", "-7", "--once", "tikcet:1"])
            .failed()
            .contains("no entry named")
    );
    site.run(&["refund", "-7", "--once", "ticket:1"]).ok();
    site.run(&["redeliver", "-7", "--seq", "2"]).ok();
    site.serve().post(
        "live",
        "/receipts",
        &json!({"PurchaseId": "p", "PlayerId": 8, "ProductId": 404}),
    );
    assert!(
        site.run(&["grant", "8", "404", "--once", "p", "--in-game"])
            .failed()
            .contains("use --once receipt:p")
    );
    let listed = site
        .run(&["grant", "8", "vip", "--once", "v", "--in-game", "--json"])
        .json();
    assert_eq!(
        listed["entry"]["in_game"], false,
        "the config grants it, so it waits for no handler"
    );
    assert!(
        site.run(&["refund", "8", "--once", "v", "--policy", "record"])
            .ok()
            .contains("Nothing was taken back")
    );

    let shown = site
        .run(&["player", "-7", "--json", "--game", "obby"])
        .json();
    let statuses: Vec<_> = shown["entries"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| &line["status"])
        .collect();
    assert_eq!(
        json!([statuses, shown["data"]["coins"]]),
        json!([["waiting", "noted", "waiting", "refunded"], 0])
    );
    let table = site.run(&["player", "-7"]).ok();
    assert!(
        table.contains("refunded") && table.contains("command-line") && !table.contains('\u{1b}'),
        "{table}"
    );

    assert!(site.run(&["erase", "-7"]).failed().contains("--yes"));
    site.run(&["erase", "-7", "--yes"]).ok();
    assert_eq!(
        site.run(&["player", "-7", "--json"]).json()["entries"],
        json!([])
    );
}

#[test]
fn a_command_never_guesses_the_game() {
    let site = Site::new(&crate::rows::with_second_game("acme"));
    assert!(
        site.run(&["player", "7"])
            .failed()
            .contains("choose a game with --game: obby, tycoon")
    );
    assert!(
        site.run(&["audit", "--game", "nope"])
            .failed()
            .contains("no game \"nope\"")
    );
}

#[test]
fn no_command_reports_success_on_a_store_that_only_its_server_can_reach() {
    let site = Site::new(CONFIG);
    site.run(&["grant", "7", "12345", "--once", "a"]).ok();
    let export = site.run(&["export"]).ok();
    let forgetful = Site::new(&CONFIG.replace("sqlite:acme.db", "memory:"));
    for command in [&["import"][..], &["grant", "7", "12345", "--once", "a"]] {
        assert!(
            forgetful
                .run_with(command, &export)
                .failed()
                .contains("`memory:`")
        );
    }
}

#[test]
fn audit_finds_faults_planted_in_the_raw_store() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    (0..60).for_each(|id| drop(server.buy(id % 6, id)));
    assert!(
        site.run(&["audit"])
            .ok()
            .contains("Players audited: 6. Findings: 0.")
    );
    server.post(
        "live",
        "/receipts",
        &json!({"PurchaseId": "a", "PlayerId": 0, "ProductId": 404}),
    );
    let plants = r#"
        DELETE FROM archive WHERE ledger LIKE 'obby/1#%' AND seq = 3;
        UPDATE records SET bytes = replace(bytes, '"coins":1000', '"coins":9000') WHERE key = 'obby/2';
        UPDATE records SET bytes = 'junk' WHERE key = 'obby/3';
        UPDATE archive SET name = 'other' WHERE ledger LIKE 'obby/4#%' AND seq = 1;"#;
    site.sqlite().execute_batch(plants).unwrap();
    let audit = site.run(&["audit", "--json"]);
    let found: Vec<_> = audit.json()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["player"], it["kind"]]))
        .collect();
    assert_eq!(
        json!(found),
        json!([
            ["obby/0", "deferred"],
            ["obby/1", "gap"],
            ["obby/2", "data"],
            ["obby/3", "unreadable"],
            ["obby/4", "gap"]
        ])
    );
    assert!(!audit.success);
}

#[test]
fn audit_lists_what_one_key_did_since_a_time() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    server.op(7, json!({"once": "before", "product": 12345}));
    (0..9).for_each(|id| drop(server.buy(7, id)));
    server.op(8, json!({"once": "leaked", "product": 12345}));
    let names = |since: &str| {
        let audit = site
            .run(&["audit", "--json", "--key", "desk", "--since", since])
            .json();
        audit["made_by_key"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["entry"]["name"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(names("2020-01-01"), ["before", "leaked"]);
    assert_eq!(
        names(server.entries(8)[0]["time"].as_str().unwrap()),
        ["leaked"]
    );
}
