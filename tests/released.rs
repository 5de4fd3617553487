//! The last release beside this version. `tests/package` builds it, and runs this.

use grantonce_tests::{sample::*, *};

#[test]
fn the_released_binary_defers_on_newer_data_and_damages_nothing() {
    let released = std::env::var_os("GRANTONCE_RELEASED").expect("run `tests/run package`");
    let config = format!("{CONFIG}[games.obby.events]\neventbridge = \"default\"");
    Site::on_each_store(&config, |site| {
        let old = Server::start(
            site.command(&released)
                .args(["serve", "--listen", "127.0.0.1:0"]),
        );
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
        let mut import = site.command(&released);
        import
            .arg("import")
            .stdin(std::fs::File::open(site.path("newer.jsonl")).unwrap());
        assert!(!import.output().unwrap().status.success());
        assert!(site.run(&["export"]).ok() == before);
    });
}
