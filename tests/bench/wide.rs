//! Every route and command, small and at ten times real use.

use std::fs::File;

use grantonce_tests::*;

use crate::{heading, median, millis, timed};

fn median_of(times: usize, mut work: impl FnMut(usize)) -> f64 {
    median((0..times).map(|index| timed(|| work(index))).collect())
}

/// Player 1 is small; player 2 has 300 KB of data; player 3 has 100,000 entries.
fn routes() {
    let site = Site::new(&CONFIG.replace(
        "webhook_secrets",
        "snapshots = \"memory:\"\nwebhook_secrets",
    ));
    site.run_with(
        &["import"],
        &json!({"player": 3, "ids": (0..100_000).map(|id| format!("old-{id}")).collect::<Vec<_>>()}).to_string(),
    )
    .ok();
    let server = site.serve();
    let session = |verb: &str, part: Value| {
        server
            .post(
                "live",
                &format!("/sessions/{verb}"),
                &json!({"players": [part]}),
            )
            .ok()["players"][0]["ok"]
            .clone()
    };
    let data = |player| json!({"inventory": (0..if player == 2 { 9_000 } else { 30 }).map(|id| json!({"id": format!("item-{id}"), "level": id})).collect::<Vec<_>>()});
    let all_data = [data(1), data(2), data(3)];
    let working = |player: i64, held: &Value, count: usize| {
        let mut position = held["position"].clone();
        position["count"] = json!(count + 1);
        json!({"player": player, "position": position, "data": all_data[player as usize - 1]})
    };
    let open = |player| session("open", json!({"player": player, "holder": "bench"}));
    heading(&[
        "Route, on SQLite; median ms",
        "1 KB of data",
        "300 KB of data",
        "100,000 entries",
    ]);
    let row = |what: &str, work: &dyn Fn(i64, usize) -> Value| {
        let times = [1, 2, 3].map(|player| {
            format!(
                "{:.2}",
                median_of(21, |index| assert!(!work(player, index).is_null()))
            )
        });
        println!("| {what} | {} |", times.join(" | "));
    };
    let at = |player, path: &str| format!("/players/{player}{path}");
    row("Open and close a session", &|player, _| {
        session("close", working(player, &open(player), 0))
    });
    row("Receipt", &|player, index| {
        server
            .post("live", "/receipts", &receipt(player, index))
            .ok()
    });
    row("Receipt, replayed", &|player, _| {
        server.post("live", "/receipts", &receipt(player, 0)).ok()
    });
    row("Op", &|player, index| {
        server
            .post(
                "desk",
                &at(player, "/ops"),
                &json!({"once": index.to_string(), "product": 5, "in_game": true}),
            )
            .ok()
    });
    row("Refund", &|player, index| {
        server
            .post(
                "desk",
                &at(player, "/refunds"),
                &json!({"once": format!("receipt:{index}")}),
            )
            .ok()
    });
    row("Gift intent", &|player, index| {
        server
            .send(
                "live",
                "PUT",
                &at(player, &format!("/gifts/{player}{index}")),
                br#"{"to": 9, "product": 999}"#,
            )
            .ok()
    });
    for (what, path) in [
        ("Data", ""),
        ("Once", "/once/none"),
        ("50 entries", "/entries?limit=50"),
        ("Support history", "/history"),
    ] {
        row(what, &|player, _| server.get(&at(player, path)).ok());
    }
    row("Delivery", &|player, _| {
        server
            .post(
                "live",
                "/delivery",
                &json!({"players": [{"player": player}]}),
            )
            .ok()
    });
    let held = [1, 2, 3].map(open);
    row("Beat", &|player, index| {
        session("beat", working(player, &held[player as usize - 1], index))
    });
    row("Save", &|player, index| {
        session(
            "save",
            working(player, &held[player as usize - 1], 100 + index),
        )
    });
    let erasures = [1, 2, 3].map(|player| {
        format!(
            "{:.2}",
            timed(|| server.send("owner", "DELETE", &at(player, ""), b"").ok())
        )
    });
    println!("| Erase, once | {} |", erasures.join(" | "));
}

fn lambda() {
    let aws = Aws::start();
    let games = &CONFIG[CONFIG.find("[studios.acme]").unwrap()..];
    let products: String = (0..1_000)
        .map(|id| format!("p{id} = {{ effects = [{{ add = \"coins\", amount = 5 }}] }}\n"))
        .collect();
    let studios: String = (1..100)
        .map(|id| {
            games
                .replace("obby", &format!("game{id}"))
                .replace("sqlite:acme.db", "dynamodb:purchases")
                .replace("acme", &format!("studio{id}"))
        })
        .collect();
    let sites = [String::new(), products, studios].map(|more| {
        let mut site = Site::on_dynamodb(&format!("{CONFIG}{more}"), &aws);
        site.env.push((
            "AWS_ENDPOINT_URL",
            format!("http://127.0.0.1:{}", aws.dynamodb_port),
        ));
        site
    });
    let purchase = || {
        http_event(
            "live",
            "POST",
            "/v1/games/obby/receipts",
            &full_receipt(fastrand::i64(1_000..)),
        )
    };
    let poll = |players: i64| {
        let players: Vec<_> = (0..players)
            .map(|player| json!({"player": player, "cursor": {"seq": 0}}))
            .collect();
        http_event(
            "live",
            "POST",
            "/v1/games/obby/delivery",
            &json!({"players": players}),
        )
    };
    heading(&[
        "Lambda, on DynamoDB over HTTP; median ms",
        "1 studio",
        "1,000 products",
        "100 studios",
    ]);
    let cold = |site: &Site| {
        let lambda = site.lambda("grantonce-webhook");
        millis(lambda.timed(&purchase()).2 - lambda.spawned)
    };
    println!(
        "| Cold start | {} |",
        sites
            .each_ref()
            .map(|site| format!("{:.2}", median((0..15).map(|_| cold(site)).collect())))
            .join(" | ")
    );
    let lambdas = sites
        .each_ref()
        .map(|site| site.lambda("grantonce-webhook"));
    for (what, event) in [
        ("Receipt", &purchase as &dyn Fn() -> Value),
        ("Poll for 20 players", &|| poll(20)),
        ("Poll for 200 players", &|| poll(200)),
    ] {
        println!(
            "| {what} | {} |",
            lambdas
                .each_ref()
                .map(|lambda| format!(
                    "{:.2}",
                    median_of(21, |_| drop(lambda.request(&event()).ok()))
                ))
                .join(" | ")
        );
    }
}

/// Seconds, and peak memory.
fn command(site: &Site, arguments: &[&str], input: &std::path::Path) -> String {
    let mut command = site.command(binary("grantonce"));
    let mut peak = 0;
    command
        .args(arguments)
        .stdin(File::open(input).unwrap())
        .stdout(File::create(site.path(arguments[0])).unwrap());
    let took = timed(|| {
        let mut process = Process(command.spawn().unwrap());
        while let Some(kb) = process.memory_kb("VmHWM") {
            peak = kb;
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        assert!(process.0.wait().unwrap().success(), "{}", site.read("log"));
    });
    format!("{:.2} s, {} MB", took / 1e3, peak / 1024)
}

fn commands() {
    let names = ["grant --csv", "export", "import", "audit", "player"];
    let columns = [10_000, 100_000].map(|players| {
        let site = Site::new(CONFIG);
        let other = Site::new(CONFIG);
        site.write(
            "sheet.csv",
            (0..players).fold("player,product".to_owned(), |sheet, player| {
                sheet + &format!("\n{player},12345")
            }),
        );
        let sheet = site.path("sheet.csv");
        [
            command(
                &site,
                &["grant", "--csv", "sheet.csv", "--batch", "b"],
                &sheet,
            ),
            command(&site, &["export"], &sheet),
            command(&other, &["import"], &site.path("export")),
            command(&other, &["audit"], &sheet),
            command(&other, &["player", "7"], &sheet),
        ]
    });
    heading(&["Command, on SQLite", "10,000 players", "100,000 players"]);
    names.iter().enumerate().for_each(|(row, name)| {
        println!("| `{name}` | {} | {} |", columns[0][row], columns[1][row])
    });
}

pub fn run() {
    routes();
    lambda();
    commands();
}
