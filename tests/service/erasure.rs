use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use base64::prelude::{BASE64_STANDARD, Engine};
use grantonce_service::{Service, config::Config};
use grantonce_tests::*;

use crate::{
    rows::with_second_game,
    webhooks::{buy_gift, kept},
};

#[test]
fn erasure_is_for_exactly_the_games_named_by_start_place_and_happens_once() {
    let site = Site::new(&with_second_game("acme"));
    let server = site.serve();
    let request = |places| json!({"UserId": 7, "GameIds": places});
    assert_eq!(
        [
            server.buy(7, "a"),
            server.buy(8, "a"),
            server.game("tycoon").buy(7, "a")
        ],
        ["200 applied"; 3]
    );
    assert!(
        notify(
            &server,
            "universe ids",
            "RightToErasureRequest",
            request([111, 333])
        )
        .is_some()
    );
    assert_eq!(
        notify(&server, "n", "RightToErasureRequest", request([222, 5])),
        None
    );
    assert_eq!(
        [
            server.coins(7),
            server.coins(8),
            server.game("tycoon").coins(7)
        ],
        [0, 100, 100]
    );
    server.buy(7, "b");
    assert_eq!(
        (
            notify(&server, "n", "RightToErasureRequest", request([222, 5])),
            server.coins(7)
        ),
        (None, 100)
    );
}

const ERASED: i64 = 7_654_321_987;

/// Erases a player in the midst of their purchases, and returns the old ledger's id and the names
/// that it held.
fn erase_under_load(site: &Site) -> (String, Vec<String>) {
    let servers = [site.serve(), site.serve()];
    (0..9).for_each(|id| drop(servers[0].buy(ERASED, format!("before-{id}"))));
    buy_gift(&servers[0], ERASED, 8, "before-gift");
    buy_gift(&servers[0], 9, ERASED, "to-them");
    notify(&servers[0], "a", "Mystery", json!({"UserId": ERASED}));
    notify(
        &servers[0],
        "b",
        "Mystery",
        json!({"Who": format!("users/{ERASED}")}),
    );
    let feed = servers[0]
        .post(
            "live",
            "/delivery",
            &json!({"players": [{"player": ERASED}]}),
        )
        .ok();
    let erased = AtomicBool::new(false);
    let bought = in_parallel(5, |thread| {
        if thread == 0 {
            eventually(|| (servers[0].entries(ERASED).len() > 30).then_some(()));
            eventually(|| {
                (servers[0]
                    .send("owner", "DELETE", &format!("/players/{ERASED}"), b"")
                    .status
                    == 200)
                    .then_some(())
            });
            erased.store(true, SeqCst);
        }
        let ids = (0..5_000)
            .take_while(|_| !erased.load(SeqCst))
            .map(|id| format!("racing-{thread}-{id}."));
        ids.inspect(|id| drop(servers[thread % 2].buy(ERASED, id)))
            .collect::<Vec<_>>()
    });
    let after: Vec<_> = servers[0]
        .entries(ERASED)
        .iter()
        .map(|entry| entry["name"].as_str().unwrap().replace("receipt:", ""))
        .collect();
    assert_eq!(
        (servers[0].coins(ERASED), servers[0].coins(8)),
        (100 * after.len() as i64, 100)
    );
    let old = bought
        .concat()
        .into_iter()
        .filter(|id| !after.contains(id))
        .chain(["before-".into(), "Mystery".into()]);
    (
        feed["players"][0]["ok"]["entries"][0]["cursor"]["ledger"]
            .as_str()
            .unwrap()
            .to_owned(),
        old.collect(),
    )
}

/// Each item is the text of one stored row, its key first.
fn assert_only_the_tombstone_is_left(items: &[String], ledger: &str, names: &[String]) {
    // What was bought since the erasure has a record, an archive and parked events.
    let places = [format!("obby/{ERASED}"), format!("webhook/{ERASED}/")];
    let is_theirs = |item: &str| places.iter().any(|place| item.contains(place));
    for item in items
        .iter()
        .filter(|item| !is_theirs(item) || item.contains("gifts:"))
    {
        assert!(!item.contains(&ERASED.to_string()), "{item}");
    }
    assert_eq!(items.iter().filter(|item| item.contains(ledger)).count(), 1);
    assert_eq!(
        items
            .iter()
            .find(|item| names.iter().any(|name| item.contains(name))),
        None
    );
}

#[test]
fn after_an_erasure_that_races_with_purchases_sqlite_holds_only_the_tombstone() {
    let site = Site::new(&format!(
        "{CONFIG}[games.obby.events]\nwebhook = {{ url = \"http://127.0.0.1:9\", secret = \"env:LIVE\" }}"
    ));
    let (ledger, names) = erase_under_load(&site);
    let service = Service::new(Config::load(&site.path("grantonce.toml")).unwrap());
    assert!(
        block_on(async {
            service
                .game("obby")
                .await
                .unwrap()
                .finish_erasures(Default::default())
                .await
        })
        .unwrap()
            >= 1
    );
    let rows = "SELECT key || bytes FROM records UNION ALL SELECT ledger || name || bytes FROM archive
                UNION ALL SELECT shelf || id || bytes FROM shelves UNION ALL SELECT key || notice FROM outbox";
    let items: Vec<String> = site
        .sqlite()
        .prepare(rows)
        .unwrap()
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect();
    assert_only_the_tombstone_is_left(&items, &ledger, &names);
    assert!(
        !(site.read("acme.db") + &site.read("acme.db-wal")).contains("before-"),
        "the file's free pages are wiped too"
    );
}

#[test]
fn after_an_erasure_that_races_with_purchases_dynamodb_holds_only_the_tombstone() {
    let aws = Aws::start();
    let site = Site::on_dynamodb(
        &CONFIG.replace("universe_id", "codec = \"json\"\nuniverse_id"),
        &aws,
    );
    let (ledger, names) = erase_under_load(&site);
    let scan = || {
        aws.dynamodb("Scan", json!({"TableName": "purchases"}))["Items"]
            .as_array()
            .unwrap()
            .clone()
    };
    let plain = |item: &Value| {
        String::from_utf8(
            BASE64_STANDARD
                .decode(item["b"]["B"].as_str().unwrap_or_default())
                .unwrap(),
        )
        .unwrap()
    };
    // Age the unfinished erasures, in place of waiting a quarter of an hour for the relay's second
    // sweep.
    for mut item in scan()
        .into_iter()
        .filter(|item| item["pk"]["S"] == "shelf#erasures:obby")
    {
        let mut erasure: Value = serde_json::from_str(&plain(&item)).unwrap();
        erasure["value"]["at"] = json!(0);
        erasure["value"]["due"] = json!(0);
        item["b"]["B"] = json!(BASE64_STANDARD.encode(erasure.to_string()));
        aws.dynamodb("PutItem", json!({"TableName": "purchases", "Item": item}));
    }
    assert_eq!(
        site.lambda("grantonce-relay")
            .invoke(&json!({"detail-type": "Scheduled Event"})),
        true
    );
    let items: Vec<_> = scan()
        .iter()
        .map(|item| format!("{}{}{}", item["pk"]["S"], item["sk"]["S"], plain(item)))
        .collect();
    assert_only_the_tombstone_is_left(&items, &ledger, &names);
}

#[test]
fn a_kept_erasure_that_is_run_again_spares_later_purchases_and_other_games_refunds() {
    let site = Site::new(&with_second_game("acme").replace("start_place_id = 444", ""));
    let server = site.serve();
    server.game("tycoon").buy(7, "a");
    notify(&server, "unclear", "ProductRefunded", json!({"UserId": 7}));
    assert!(
        notify(
            &server,
            "n",
            "RightToErasureRequest",
            json!({"UserId": 7, "GameIds": [222, 444]})
        )
        .unwrap()
        .contains("tycoon")
    );
    server.buy(7, "later");
    site.run(&["webhooks", "--game", "obby", "--run", "all"])
        .failed();
    assert_eq!((server.coins(7), kept(&server).len()), (100, 2));
}
