//! Slips of an operator, a gateway or a neighbour that must not become wrong results.

use std::{
    io::{BufRead, BufReader, Read},
    process::Stdio,
};

use grantonce_tests::*;

use crate::rows::with_second_game;

const COMMANDS: [&[&str]; 12] = [
    &["serve", "--listen", "127.0.0.1:0"],
    &["check"],
    &["audit"],
    &["export"],
    &["import"],
    &["webhooks"],
    &["player", "7"],
    &["grant", "7", "12345", "--once", "a"],
    &["refund", "7", "--once", "a", "--ahead"],
    &["settle", "7", "--once", "a"],
    &["redeliver", "--repair"],
    &["erase", "7", "--yes"],
];

#[test]
fn every_command_names_a_store_that_is_missing_and_only_storage_init_makes_it() {
    let site = Site::without_store(CONFIG);
    let assert_refused = |site: &Site, name| {
        for command in COMMANDS {
            assert!(site.run(command).failed().contains(name), "{command:?}");
        }
    };
    assert_refused(&site, "acme.db");
    assert!(!site.path("acme.db").exists());
    site.write("acme.db", "");
    assert_refused(&site, "acme.db");
    let init = || site.run(&["storage", "init"]).ok();
    assert_eq!(
        [init(), init()],
        [
            "acme: created the file acme.db\n",
            "acme: found the file acme.db\n"
        ]
    );
    site.run(&["check"]).ok();

    let site = Site::on_dynamodb(CONFIG, &Aws::start());
    site.write(
        "grantonce.toml",
        CONFIG.replace("sqlite:acme.db", "dynamodb:misspelt"),
    );
    assert_refused(&site, "no table misspelt");
}

#[test]
fn a_support_key_sees_only_its_own_games_notifications_and_drops_no_erasure() {
    let site = Site::new(&with_second_game("acme").replace("start_place_id = 444", ""));
    let obby = site.serve();
    let tycoon = obby.game("tycoon");
    notify(
        &obby,
        "erase",
        "RightToErasureRequest",
        json!({"UserId": 1, "GameIds": [444]}),
    );
    notify(
        &obby,
        "theirs",
        "TransactionRefunded",
        json!({"UserId": 2, "TransactionId": "a", "UniverseId": 333}),
    );
    notify(
        &obby,
        "unclear",
        "TransactionRefunded",
        json!({"UserId": 3, "TransactionId": "a"}),
    );
    let ids = |server: &Api, key| -> Vec<String> {
        let kept = server.send(key, "GET", "/webhooks", b"").ok()["kept"].take();
        kept.as_array()
            .unwrap()
            .iter()
            .map(|it| it["id"].as_str().unwrap().into())
            .collect()
    };
    let seen = [
        ids(&obby, "desk"),
        ids(&obby, "owner"),
        ids(&tycoon, "desk"),
        ids(&tycoon, "owner"),
    ];
    assert_eq!(seen.each_ref().map(Vec::len), [0, 1, 2, 3]);
    let drop_all = |server: &Api, key| -> Vec<u16> {
        let drop = |id| server.send(key, "DELETE", &format!("/webhooks/kept?kept={id}"), b"");
        seen[3].iter().map(|id| drop(id).status).collect()
    };
    assert_eq!(drop_all(&obby, "desk"), [404, 404, 404]);
    assert_eq!(drop_all(&tycoon, "desk"), [403, 200, 404]);
    assert_eq!(drop_all(&tycoon, "owner"), [200, 404, 200]);
}

#[test]
fn on_lambda_once_answers_truly_for_any_name() {
    let site = Site::on_dynamodb(CONFIG, &Aws::start());
    let lambda = site.lambda("grantonce-webhook");
    let player = "/v1/games/obby/players/7";
    let granted = [
        "order",
        "order#12",
        "50%25",
        "quest/7",
        "a b+c&d=é",
        "/x/",
        "{\"<`|^\\>\"}",
        "why?",
    ];
    for name in granted {
        let op = json!({"once": name, "product": 12345});
        lambda
            .request(&http_event("live", "POST", &format!("{player}/ops"), &op))
            .ok();
    }
    for name in granted
        .into_iter()
        .chain(["order#99", "50%", "quest", "order?1", "order/"])
    {
        let encoded: String = name.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let mut paths = vec![format!("{player}/once?name={encoded}")];
        // An HTTP API decodes the path, and cuts it at a `?`.
        paths.extend((!name.contains('?')).then(|| format!("{player}/once/{name}")));
        for path in paths {
            let answer = lambda
                .request(&http_event("live", "GET", &path, &Value::Null))
                .ok();
            assert_eq!(answer["applied"], granted.contains(&name), "{path}");
        }
    }
}

#[test]
fn one_players_bad_part_of_a_batch_fails_only_that_player() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
    let body = format!(
        r#"{{"players": [{{"player": 1, "cursor": []}}, {{"player": 2}}, {{"player": 3, "saved": {deep}}}]}}"#
    );
    let parts = server
        .send("live", "POST", "/delivery", body.as_bytes())
        .ok()["players"]
        .take();
    assert_eq!(
        json!([
            parts[0]["reason"],
            parts[1]["ok"]["more"],
            parts[2]["reason"]
        ]),
        json!(["invalid", false, "invalid"])
    );
    assert!(parts[0]["message"].as_str().unwrap().contains("cursor"));
}

#[test]
fn a_changed_default_stops_no_sale_and_reaches_a_player_who_has_had_a_session() {
    let config = |defaults| CONFIG.replace("coins = 0", defaults);
    let site = Site::new(&config("coins = 0, speed = 1.5, slots = 3"));
    let server = site.serve();
    let mut held = server.ask("/sessions/open", json!({"player": 7, "holder": "a"}))["ok"].take();
    held["player"] = json!(7);
    held["data"]["speed"] = json!(2.5);
    server.ask("/sessions/close", held);
    site.write("grantonce.toml", config("coins = 0, speed = 2, slots = 5"));
    let server = site.serve();
    assert_eq!(server.buy(7, "a"), "200 applied");
    assert_eq!(
        server.data(7),
        json!({"coins": 100, "inventory": [], "speed": 2.5, "slots": 5})
    );
}

#[test]
fn an_erasure_during_a_backups_read_stops_no_sale_and_leaves_nothing_once_that_ends() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    (0..30).for_each(|id| drop(server.buy(7, format!("private-{id}"))));
    notify(
        &server,
        "kept",
        "Mystery",
        json!({"UserId": 7, "Text": "private-body"}),
    );
    let backup = site.sqlite();
    backup
        .execute_batch("BEGIN; SELECT count(*) FROM records")
        .unwrap();
    let answers = in_parallel(2, |thread| match thread {
        0 => vec![server.send("owner", "DELETE", "/players/7", b"").status == 200],
        _ => (0..100)
            .map(|id| server.buy(8, id) == "200 applied")
            .collect(),
    });
    assert!(answers.concat().iter().all(|is_ok| *is_ok));
    backup.execute_batch("COMMIT").unwrap();
    let is_gone = |text| !(site.read("acme.db") + &site.read("acme.db-wal")).contains(text);
    eventually(|| is_gone("private-").then_some(()));

    let payload = json!({"UserId": 8, "GameIds": [222], "Text": "private-request"});
    assert_eq!(
        notify(&server, "erase", "RightToErasureRequest", payload),
        None
    );
    eventually(|| is_gone("private-").then_some(()));
}

#[test]
fn an_export_goes_on_past_a_player_who_is_erased_under_it() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    let note = "x".repeat(2_000);
    for id in 0..450 {
        server.op(
            7,
            json!({"once": id.to_string(), "product": 12345, "note": note}),
        );
    }
    server.buy(8, "a");
    let mut command = site.command(binary("grantonce"));
    let mut export = Process(
        command
            .arg("export")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    // The pipe is full long before the first page of the history is out.
    let mut output = BufReader::new(export.0.stdout.take().unwrap());
    let mut text = String::new();
    while !text.contains("entries") {
        output.read_line(&mut text).unwrap();
    }
    site.run(&["erase", "7", "--yes"]).ok();
    output.read_to_string(&mut text).unwrap();
    assert!(export.0.wait().unwrap().success() && text.contains("abandoned"));

    let other = Site::new(CONFIG);
    other.run_with(&["import"], &text).ok();
    assert!(!other.run(&["export"]).ok().contains(&note));
    assert_eq!([7, 8].map(|player| other.serve().coins(player)), [0, 100]);
    other.run(&["audit"]).ok();
}

#[test]
fn check_names_what_a_config_is_unlikely_to_mean() {
    for (right, slip, words) in [
        (
            "env:DESK",
            "env:LIVE",
            "obby.keys.desk and obby.keys.live have the same secret",
        ),
        (
            "amount = 100 }",
            "amount = 100, max = 50 }",
            "product 12345: what it adds to `coins` is more than its own `max`",
        ),
        (
            r#"add = "coins", amount = 100 }"#,
            r#"add = "coin", amount = 100 }"#,
            "`coin` is not in `defaults`, and `coins` is",
        ),
    ] {
        let site = Site::new(&CONFIG.replace(right, slip));
        assert!(site.run(&["check"]).failed().contains(words), "{words}");
        let _server = site.serve();
        eventually(|| site.read("log").contains(words).then_some(()));
    }
    let meant = CONFIG.replace("coins = 0", "xp = 0, slot1 = 0")
        + r#"a = { effects = [{ add = "hp", amount = 1 }, { add = "slot2", amount = 1 }] }"#;
    Site::new(&meant).run(&["check"]).ok();
}

#[test]
fn a_receipt_is_read_after_a_byte_order_mark_and_keeps_an_odd_price() {
    let site = Site::new(CONFIG);
    let body = r#"{"PurchaseId": "a", "PlayerId": 7, "ProductId": 12345, "CurrencySpent": 4.99}"#;
    let answer = site
        .serve()
        .send(
            "live",
            "POST",
            "/receipts",
            format!("\u{feff}{body}").as_bytes(),
        )
        .ok();
    assert_eq!(
        answer["entry"]["receipt"],
        json!({"odd": {"CurrencySpent": "4.99"}})
    );
}

#[test]
fn other_peoples_text_cannot_steer_the_log_or_the_terminal() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    let text = "a\u{9b}2J\u{202e}b\u{7f}";
    server.op(7, json!({"once": "a", "product": 12345, "note": text}));
    server.op(7, json!({"once": "b", "product": 12345, text: 1}));
    let shown = site.run(&["player", "7", "--json"]);
    assert_eq!(shown.json()["entries"][0]["note"], text);
    for output in [
        site.read("log"),
        shown.ok(),
        site.run(&["player", "7"]).ok(),
        site.run(&["export"]).ok(),
    ] {
        assert!(output.contains(r"a\u009b2J\u202eb\u007f"), "{output}");
    }
}

#[test]
fn serve_goes_on_selling_while_nobody_reads_its_log_and_then_says_what_it_dropped() {
    let site = Site::new(CONFIG);
    let mut command = site.command(binary("grantonce"));
    let mut server = Server::start(
        command
            .args(["serve", "--listen", "127.0.0.1:0"])
            .stderr(Stdio::piped()),
    );
    for _ in 0..3_000 {
        server.raw("GET", "/healthz", &[], b"").ok();
    }
    assert_eq!(server.buy(7, "a"), "200 applied");
    let log = BufReader::new(server.process.0.stderr.take().unwrap());
    assert!(
        log.lines()
            .any(|line| line.unwrap().contains("lines have been dropped"))
    );
}
