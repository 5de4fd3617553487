//! The last release beside this version. `tests/package` builds it, and runs this.

use grantonce_tests::{sample::*, *};

fn released(site: &Site) -> std::process::Command {
    let config = site.read("grantonce.toml").replace("sessions = true", "");
    site.write("released.toml", config);
    let binary = std::env::var_os("GRANTONCE_RELEASED").expect("run `tests/run package`");
    let mut command = site.command(binary);
    command.env("GRANTONCE_CONFIG", "released.toml");
    command
}

fn serve_released(site: &Site) -> Server {
    Server::start(released(site).args(["serve", "--listen", "127.0.0.1:0"]))
}

#[test]
fn the_released_binary_defers_on_newer_data_and_damages_nothing() {
    let config = format!("{CONFIG}[games.obby.events]\neventbridge = \"default\"");
    Site::on_each_store(&config, |site| {
        let old = serve_released(site);
        fill(&old);
        let new = site.serve();
        assert_filled(&new);
        assert_goes_on(&new);
        let before = site.run(&["export"]).ok();
        assert_eq!(
            [
                old.buy(7, 0),
                old.buy(7, "late"),
                old.refund(7, "receipt:1")
            ],
            ["503 unavailable"; 3]
        );
        assert_eq!(old.send("owner", "DELETE", "/players/7", b"").status, 503);
        site.write("newer.jsonl", &before);
        let mut import = released(site);
        import
            .arg("import")
            .stdin(std::fs::File::open(site.path("newer.jsonl")).unwrap());
        assert!(!import.output().unwrap().status.success());
        assert!(site.run(&["export"]).ok() == before);
    });
}

#[test]
fn gifts_and_events_that_the_release_left_are_seen_through() {
    let aws = Aws::start();
    let mut site = Site::new(&format!(
        "{CONFIG}[games.obby.events]\neventbridge = \"default\""
    ));
    let old = serve_released(&site);
    for (gift, recipient) in [("a", 8), ("b", 9)] {
        let intent = json!({"to": recipient, "product": 999}).to_string();
        old.send(
            "live",
            "PUT",
            &format!("/players/7/gifts/{gift}"),
            intent.as_bytes(),
        )
        .ok();
        let receipt = json!({"PurchaseId": gift, "PlayerId": 7, "ProductId": 999});
        old.post("live", "/receipts", &receipt).ok();
    }
    let fail = "CREATE TRIGGER fault BEFORE UPDATE ON records WHEN old.key = 'obby/9'
        BEGIN SELECT RAISE(ABORT, 'injected'); END";
    site.sqlite().execute_batch(fail).unwrap();
    assert_eq!(old.refund(7, "receipt:b"), "503 unresolved");
    site.sqlite().execute_batch("DROP TRIGGER fault").unwrap();
    drop(old);

    site.env.push(("AWS_ENDPOINT_URL", aws.url.clone()));
    let new = site.serve();
    eventually(|| (aws.behaviour().events.len() == 5).then_some(()));
    assert!(
        site.run(&["audit"])
            .stdout
            .contains("receipt:b is unfinished")
    );
    let receipt = json!({"PurchaseId": "a", "PlayerId": 7, "ProductId": 999});
    assert_eq!(
        new.post("live", "/receipts", &receipt).brief(),
        "200 replayed"
    );
    assert_eq!([7, 8, 9].map(|player| new.coins(player)), [0, 100, 100]);
    assert_eq!(
        [new.refund(7, "receipt:a"), new.refund(7, "receipt:b")],
        ["200 applied", "200 replayed"]
    );
    assert_eq!([7, 8, 9].map(|player| new.coins(player)), [0; 3]);
    site.run(&["audit"]).ok();
}
