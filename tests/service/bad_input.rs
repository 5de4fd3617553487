use std::{
    io::{Read, Write},
    net::TcpStream,
};

use grantonce_tests::*;

#[test]
fn each_role_may_do_only_its_part() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    let none = json!({"players": []});
    for (method, path, body, live, desk) in [
        ("POST", "/receipts", receipt(7, "a"), 200, 403),
        (
            "POST",
            "/players/7/ops",
            json!({"once": "a", "product": 12345}),
            200,
            200,
        ),
        (
            "POST",
            "/players/7/ops",
            json!({"once": "b", "effects": [{"subtract": "coins", "amount": 1}]}),
            200,
            200,
        ),
        (
            "POST",
            "/players/7/ops",
            json!({"once": "c", "effects": [{"subtract": "coins", "amount": 1}, {"add": "coins", "amount": 9}]}),
            403,
            200,
        ),
        ("GET", "/players/7/entries", json!(null), 200, 200),
        ("GET", "/players/7/history", json!(null), 403, 200),
        ("GET", "/webhooks", json!(null), 403, 200),
        (
            "POST",
            "/players/7/redeliveries",
            json!({"once": "a", "seq": 2}),
            403,
            200,
        ),
        (
            "POST",
            "/players/7/refunds",
            json!({"once": "receipt:a"}),
            403,
            200,
        ),
        ("POST", "/sheets/rows", none.clone(), 403, 200),
        ("POST", "/delivery", none.clone(), 200, 403),
        ("POST", "/sessions/open", none, 200, 403),
        ("DELETE", "/players/7", json!(null), 403, 403),
    ] {
        let bytes = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        let status = |key| server.send(key, method, path, bytes.as_bytes()).status;
        assert_eq!(
            [
                status("live"),
                status("desk"),
                status("owner"),
                status("wrong")
            ],
            [live, desk, 200, 401],
            "{method} {path} {body}"
        );
    }
    let keyless = server.raw("POST", "/v1/games/obby/receipts", &[], b"{}");
    assert_eq!(
        (keyless.brief().as_str(), &keyless.body["decision"]),
        ("401 unauthorized", &json!("NotProcessedYet"))
    );
    assert_eq!(
        keyless.headers["connection"], "close",
        "its body was not read, so the connection cannot be used again"
    );
    assert_eq!(
        [
            server.game("nope").get("/players/7").brief(),
            server.get("/nope").brief()
        ],
        ["404 not_found"; 2]
    );
    assert_eq!(server.raw("GET", "/healthz", &[], b"").status, 200);
}

#[test]
fn bad_input_names_its_cause_and_changes_nothing() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    let nested = |depth| {
        format!(
            r#"{{"once": "a", "product": 12345, "args": {}{}}}"#,
            "[".repeat(depth),
            "]".repeat(depth)
        )
    };
    let effect = |effect: &str| format!(r#"{{"once": "a", "effects": [{effect}]}}"#);
    let player =
        |id: &str| format!(r#"{{"PurchaseId": "a", "PlayerId": {id}, "ProductId": 12345}}"#);
    for (path, body, cause) in [
        ("/receipts", "".into(), "JSON object"),
        ("/receipts", "{".into(), "EOF"),
        ("/receipts", player("7") + "x", "trailing"),
        ("/receipts", player("7.5"), "7.5 is not a player id"),
        ("/receipts", player("9223372036854775808"), "64 bits"),
        ("/receipts", player("9007199254740993.0"), "not a player id"),
        ("/receipts", player("7, \"PlayerId\": 8"), "duplicate"),
        (
            "/receipts",
            receipt(7, "x".repeat(513)).to_string(),
            "at most 512 bytes",
        ),
        ("/players/abc/ops", effect(""), "\"abc\" is not a player id"),
        ("/players/7/ops", effect(""), "must not be empty"),
        (
            "/players/7/ops",
            effect(r#"{"subtract": "coins", "amount": -5}"#),
            "above zero",
        ),
        (
            "/players/7/ops",
            effect(r#"{"add": "coins", "amount": 1.5}"#),
            "whole number",
        ),
        (
            "/players/7/ops",
            effect(r#"{"add": "coins"}"#),
            "`add` takes `amount`",
        ),
        (
            "/players/7/ops",
            effect(r#"{"add": "coins", "set": "coins", "amount": 1}"#),
            "exactly one",
        ),
        (
            "/players/7/ops",
            effect(r#"{"unset": "coins"}"#),
            "only in a history",
        ),
        (
            "/players/7/ops",
            effect(r#"{"unlock": "a..b"}"#),
            "not a path",
        ),
        (
            "/players/7/ops",
            r#"{"once": "a", "product": 1, "effects": []}"#.into(),
            "either",
        ),
        (
            "/players/7/ops",
            r#"{"once": "a", "product": 12345, "argz": 1}"#.into(),
            "unknown field `argz`",
        ),
        ("/players/7/ops", nested(34), "nests more than 32"),
        ("/players/7/ops", nested(100_000), "recursion limit"),
        (
            "/delivery",
            json!({"players": vec![json!({"player": 7}); 201]}).to_string(),
            "at most 200",
        ),
    ] {
        let reply = server.send("owner", "POST", path, body.as_bytes());
        assert!(
            reply.brief() == "400 invalid"
                && reply.body["message"].as_str().unwrap().contains(cause),
            "{cause}: {:.300}",
            reply.body.to_string()
        );
    }
    for query in ["after=-1", "limit=0", "limit=many"] {
        assert_eq!(
            server.get(&format!("/players/7/entries?{query}")).brief(),
            "400 invalid"
        );
    }
    assert_eq!(
        server
            .get("/players/7/entries?after=18446744073709551615")
            .ok(),
        json!({"entries": [], "more": false})
    );
    assert_eq!(server.entries(7).len(), 0);
}

#[test]
fn a_body_is_limited_before_and_after_gunzip_under_a_cap_on_memory() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    let padded = |bytes: usize| {
        format!("{:bytes$}", "", bytes = 1_000).repeat(bytes / 1_000) + &receipt(7, "a").to_string()
    };
    let post = |encoding, body: &[u8]| {
        server
            .raw(
                "POST",
                "/v1/games/obby/receipts",
                &[
                    ("authorization", "Bearer live-secret"),
                    ("content-encoding", encoding),
                ],
                body,
            )
            .brief()
    };
    let bomb = gzip(&vec![b' '; 100 << 20]);
    assert_eq!(
        [
            post("identity", padded(1_049_000).as_bytes()),
            post("gzip", &bomb)
        ],
        ["413 too_large"; 2]
    );
    assert_eq!([post("gzip", b"{}"), post("br", b"{}")], ["400 invalid"; 2]);
    assert_eq!(
        [
            post("identity", padded(1_048_000).as_bytes()),
            post("gzip", &gzip(padded(1_048_000).as_bytes()))
        ],
        ["200 applied", "200 replayed"]
    );
    assert!(server.process.memory_kb("VmHWM").unwrap() < 80_000);
}

#[test]
fn a_client_that_stalls_in_its_body_is_answered_and_holds_up_nobody() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    let stall = |_| {
        let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        stream.write_all(b"POST /v1/games/obby/receipts HTTP/1.1\r\nauthorization: Bearer live-secret\r\ncontent-length: 99\r\n\r\n{").unwrap();
        stream
    };
    let stalled: Vec<_> = (0..100).map(stall).collect();
    assert_eq!(server.buy(7, "a"), "200 applied");
    for mut stream in stalled {
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.1 503"), "{answer}");
    }
}
