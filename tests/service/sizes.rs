//! The largest legal requests, with no more memory than the stack gives a function.

use std::{cell::Cell, io::Write, net::TcpStream};

use grantonce_tests::*;

const LAMBDA_REPLY: usize = 6 << 20;

fn serve(site: &Site) -> Server {
    Server::start(
        site.capped("grantonce")
            .args(["serve", "--listen", "127.0.0.1:0"]),
    )
}

/// The JSON that takes the most memory for its length once it is parsed.
fn dense(bytes: usize) -> Value {
    json!(vec![json!({"a": 1}); bytes / 8])
}

/// Sends a batch until every player has an answer, and returns those.
fn ask_all(send: impl Fn(&Value) -> Value, mut asks: Vec<Value>) -> Vec<Value> {
    let mut answers = Vec::new();
    while !asks.is_empty() {
        let parts = send(&json!({"players": asks}))["players"].take();
        let mut parts = parts.as_array().unwrap().iter();
        asks.retain(|_| {
            let part = parts.next().unwrap();
            answers.extend(part["ok"].is_object().then(|| part.clone()));
            // On a busy machine storage can be slow, and the answer says so.
            let reason = part["reason"].as_str();
            assert!(
                matches!(reason, None | Some("unavailable" | "unresolved")),
                "{part}"
            );
            reason == Some("unavailable")
        });
    }
    answers
}

fn openings(players: i64) -> Vec<Value> {
    (0..players)
        .map(|player| json!({"player": player, "holder": "a"}))
        .collect()
}

fn working(opened: &Value, data: &Value) -> Value {
    let mut position = opened["ok"]["position"].clone();
    position["count"] = json!(1);
    json!({"player": opened["player"], "position": position, "data": data})
}

fn store_data(server: &Api, players: i64, data: &Value) {
    for opening in openings(players) {
        let opened = server.ask("/sessions/open", opening);
        assert!(server.ask("/sessions/close", working(&opened, data))["ok"].is_object());
    }
}

#[test]
fn on_lambda_a_reply_fits_says_what_to_ask_again_and_takes_no_lease_that_it_leaves_out() {
    let site = Site::on_dynamodb(CONFIG, &Aws::start());
    let server = site.serve();
    // Quotes cost the most, since Lambda's reply escapes them again.
    let quotes = |bytes: usize| json!("\"".repeat(bytes / 2));
    store_data(&server, 200, &json!({"text": quotes(29_000)}));
    for id in 0..80 {
        let op = json!({"once": id.to_string(), "product": 1, "in_game": true});
        let with = |field: &str, value| {
            let mut op = op.clone();
            op[field] = value;
            op
        };
        server.op(200, with("note", quotes(2_000)));
        server.op(201, with("args", quotes(15_000)));
    }
    drop(server);

    let lambda = Lambda::start(
        site.capped("grantonce-webhook")
            .env("GRANTONCE_CONFIG", "grantonce.toml"),
    );
    let cut_short = Cell::new(0);
    let call = |method, path: &str, body: &Value| {
        let result = lambda.invoke(&http_event(
            "live",
            method,
            &format!("/v1/games/obby{path}"),
            body,
        ));
        assert!(result.to_string().len() < LAMBDA_REPLY && result["statusCode"] == 200);
        let body = result["body"].as_str().unwrap();
        cut_short.set(cut_short.get() + usize::from(body.contains(r#""again":true"#)));
        serde_json::from_str::<Value>(body).unwrap()
    };
    // A player who had been given a lease unseen would be `in_use` when asked for again.
    let opened = ask_all(|body| call("POST", "/sessions/open", body), openings(200));
    assert!(opened.len() > 100 && cut_short.take() > 0);
    let polls = vec![json!({"player": 200}); 200];
    let feeds = ask_all(|body| call("POST", "/delivery", body), polls);
    assert!(feeds.iter().all(|feed| feed["ok"]["more"] == true) && cut_short.take() > 0);
    let page = call("GET", "/players/201/entries?limit=200", &Value::Null);
    assert_eq!(page["more"], true);
}

#[test]
fn a_receipt_does_not_wait_behind_thirty_of_the_largest_beats() {
    let redis = Redis::start(None);
    let snapshots = format!("snapshots = \"{}\"\nwebhook_secrets", redis.url);
    let site = Site::new(&CONFIG.replace("webhook_secrets", &snapshots));
    let server = serve(&site);
    let opened = ask_all(
        |body| server.post("live", "/sessions/open", body).ok(),
        openings(13),
    );
    let data = json!({"items": dense(315_000)});
    let many: Vec<_> = opened.iter().map(|opened| working(opened, &data)).collect();
    let many = json!({"players": many}).to_string();
    let one =
        json!({"players": [working(&opened[0], &json!({"items": dense(4_000_000)}))]}).to_string();
    let refused = server
        .send("live", "POST", "/sessions/beat", one.as_bytes())
        .ok();
    assert!(refused.to_string().contains("past the limit"));

    let answers = in_parallel(31, |thread| match thread {
        30 => (0..40).map(|id| server.buy(99, id)).collect(),
        _ => vec![
            server
                .send("live", "POST", "/sessions/beat", many.as_bytes())
                .brief(),
        ],
    });
    assert_eq!(answers[30], ["200 applied"; 40]);
    let beats = answers[..30].concat();
    assert!(
        beats
            .iter()
            .all(|beat| beat == "200" || beat.starts_with("503")),
        "{beats:?}"
    );
    assert!(beats.contains(&"200".into()));
}

#[test]
fn dense_json_anywhere_in_a_body_takes_memory_in_proportion() {
    let site = Site::new(CONFIG);
    let server = serve(&site);
    let large = dense(1_000_000);
    let mut receipt = receipt(7, "a");
    receipt["CurrencySpent"] = large.clone();
    let bodies = [
        ("/receipts", receipt, 200),
        (
            "/players/7/ops",
            json!({"once": "b", "product": 12345, "args": large}),
            400,
        ),
        (
            "/players/7/ops",
            json!({"once": "b", "effects": [{"set": "a", "value": large}]}),
            400,
        ),
        ("/delivery", json!({"players": [{"player": large}]}), 400),
    ];
    for (path, body, status) in bodies {
        let body = body.to_string();
        let statuses = in_parallel(4, |_| {
            server.send("owner", "POST", path, body.as_bytes()).status
        });
        assert_eq!(statuses, [status; 4], "{path}");
    }
}

#[test]
fn clients_that_never_read_their_replies_hold_a_bounded_share_and_lose_it() {
    let site = Site::new(CONFIG);
    let server = serve(&site);
    for id in 0..10 {
        server.op(0, json!({"once": id.to_string(), "product": 1, "in_game": true, "args": "x".repeat(15_000)}));
    }
    let polls = json!({"players": vec![json!({"player": 0}); 200]});
    let body = polls.to_string();
    let deaf = (0..80).map(|_| {
        let mut stream = TcpStream::connect(server.url.replace("http://", "")).unwrap();
        let head = "POST /v1/games/obby/delivery HTTP/1.1\r\nauthorization: Bearer live-secret";
        write!(
            stream,
            "{head}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        stream
    });
    let deaf: Vec<_> = deaf.collect();
    for stream in &deaf {
        assert!(stream.peek(&mut [0]).is_ok(), "{}", site.read("log"));
    }
    assert_eq!(server.buy(7, "a"), "200 applied");
    eventually(|| {
        server
            .ask("/delivery", json!({"player": 0}))
            .get("ok")
            .cloned()
    });
}

#[test]
fn a_sheet_cannot_make_a_reply_larger_than_lambdas() {
    let site = Site::new(CONFIG);
    let server = serve(&site);
    let upload = |heading: &str, batch: &str| {
        let sheet = format!("player,product,{heading}\n{}", "7,12345,1\n".repeat(20_000));
        server.send(
            "desk",
            "POST",
            &format!("/sheets?batch={batch}"),
            sheet.as_bytes(),
        )
    };
    assert_eq!(upload("amount", "outage").status, 200);
    for (reply, words) in [
        (upload(&"x".repeat(10_000), "outage"), "heading of column 3"),
        (upload(&"x".repeat(200), "outage"), "too large from line"),
        (upload("amount", &"x".repeat(450)), "too large from line"),
    ] {
        assert!(
            reply.status == 400 && reply.body.to_string().contains(words),
            "{words}"
        );
    }
}
