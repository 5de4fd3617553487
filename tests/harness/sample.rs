//! What the samples in `tests/formats` hold.

use serde_json::json;

use crate::{Api, full_receipt, notify};

/// Something of everything that is stored.
pub fn fill(server: &Api) {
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
    notify(server, "kept", "Mystery", json!({"UserId": 7}));
    notify(
        server,
        "done",
        "RightToErasureRequest",
        json!({"UserId": -2, "GameIds": [222]}),
    );
}

pub fn assert_filled(server: &Api) {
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

/// Each player of a sample buys, is refunded, and is fed the whole ledger.
pub fn assert_goes_on(server: &Api) {
    for player in (-5..5).chain([7]) {
        let coins = server.coins(player);
        assert_eq!(server.buy(player, "new"), "200 applied");
        assert_eq!(server.coins(player), coins + 100);
        assert_eq!(server.refund(player, "receipt:new"), "200 applied");
        // A refund waits for a holder that may still live.
        let is_held = server.history(player)["holder"].is_string();
        assert_eq!(server.coins(player), coins + 100 * i64::from(is_held));
        let mut cursor = json!({"seq": 0});
        let mut fed = Vec::new();
        loop {
            let ask = json!({"player": player, "cursor": cursor, "saved": {"cursor": cursor}});
            let feed = server
                .post("live", "/delivery", &json!({"players": [ask]}))
                .ok();
            let entries = feed["players"][0]["ok"]["entries"].as_array().unwrap();
            let Some(last) = entries.last() else { break };
            cursor = last["cursor"].clone();
            fed.extend(entries.iter().map(|fed| fed["entry"].clone()));
        }
        assert_eq!(fed, server.entries(player));
    }
    let coins = [server.coins(5), server.coins(7)];
    assert_eq!(
        [
            server.refund(4, "receipt:gift"),
            server.refund(7, "receipt:0")
        ],
        ["200 applied"; 2]
    );
    assert_eq!(
        [server.coins(5), server.coins(7)],
        coins.map(|coins| coins - 100)
    );
}
