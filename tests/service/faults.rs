use std::sync::{
    RwLock,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use grantonce_tests::*;

/// Each of `ids` is sent by two clients, as Roblox would: again and again, until it is
/// acknowledged.
fn sell_until_acknowledged(ids: usize, buy: impl Fn(i64, usize) -> String + Sync) {
    in_parallel(8, |thread| {
        for id in (thread % 4..ids).step_by(4) {
            eventually(|| buy(id as i64 % 5, id).starts_with("200").then_some(()));
        }
    });
}

fn assert_exact(site: &Site, server: &Api, ids: usize) {
    for player in 0..5 {
        assert_eq!(
            (server.coins(player), server.entries(player).len()),
            (100 * ids as i64 / 5, ids / 5)
        );
    }
    site.run(&["audit"]).ok();
}

#[test]
fn totals_are_exact_through_kill_9_under_load() {
    Site::on_each_store(CONFIG, |site| {
        let server = RwLock::new(site.serve());
        let requests = AtomicUsize::new(0);
        let kills = AtomicUsize::new(0);
        sell_until_acknowledged(400, |player, id| {
            if requests.fetch_add(1, SeqCst) % 90 == 89 {
                let mut server = server.write().unwrap();
                server.process.signal("-KILL");
                *server = site.serve();
                kills.fetch_add(1, SeqCst);
            }
            let api = server.read().unwrap().api.clone();
            api.buy(player, id)
        });
        assert!(kills.into_inner() >= 8);
        assert_exact(site, &server.read().unwrap(), 400);
    });
}

#[test]
fn totals_are_exact_with_a_fifth_of_dynamodbs_calls_going_wrong() {
    let aws = Aws::start();
    let site = Site::on_dynamodb(CONFIG, &aws);
    let servers = [site.serve(), site.serve()];
    aws.behaviour().fault_rate = 0.2;
    sell_until_acknowledged(200, |player, id| {
        servers[fastrand::usize(..2)].buy(player, id)
    });
    aws.behaviour().fault_rate = 0.0;
    assert!(aws.behaviour().faults_made > 150);
    assert_exact(&site, &servers[0], 200);
    let reads = aws.take_calls().into_iter().filter(|call| {
        ["dynamodb:GetItem", "dynamodb:Query", "dynamodb:Scan"].contains(&call.action.as_str())
    });
    assert!(
        reads
            .into_iter()
            .all(|call| call.request["ConsistentRead"] == true)
    );
}

#[test]
fn one_studios_hanging_store_is_answered_for_in_time_and_stops_no_other() {
    let aws = Aws::start();
    let site = Site::on_dynamodb(
        &(crate::rows::with_second_game("other")
            + "[studios.other]\nstorage = \"sqlite:other.db\""),
        &aws,
    );
    aws.behaviour().hang = true;
    let server = site.serve();
    let answers = in_parallel(20, |id| {
        if id < 19 {
            server.buy(7, id)
        } else {
            server.game("tycoon").buy(7, id)
        }
    });
    assert_eq!(
        (&answers[..19], answers[19].as_str()),
        (&vec!["503 unavailable".to_owned(); 19][..], "200 applied")
    );
    // The server's own measure, which a busy test machine's scheduling does not stretch as it does
    // a client's.
    assert!(site.read("log").lines().all(|line| {
        serde_json::from_str::<Value>(line).unwrap()["micros"]
            .as_u64()
            .unwrap_or(0)
            < 4_000_000
    }));
}

#[test]
fn a_locked_sqlite_file_defers_and_loses_nothing() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    server.buy(7, "a");
    let lock = site.sqlite();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(server.buy(7, "b").starts_with("503"));
    assert_eq!(server.buy(7, "a"), "200 replayed");
    drop(lock);
    assert!(server.buy(7, "b").starts_with("200") && server.coins(7) == 200);
}

#[test]
fn a_full_disk_defers_and_every_acknowledged_purchase_is_kept() {
    let site = Site::new(CONFIG);
    // A limit on file size fails writes as a full disk does, and needs no root.
    let limited = "trap '' XFSZ; ulimit -f 600; exec \"$0\" serve --listen 127.0.0.1:0";
    let server = Server::start(
        site.command("sh")
            .args(["-c", limited])
            .arg(binary("grantonce")),
    );
    let granted = (0..500)
        .take_while(|id| server.buy(7, id) == "200 applied")
        .count();
    assert!((1..500).contains(&granted) && server.buy(7, granted).starts_with("503"));
    drop(server);
    let server = site.serve();
    assert!(
        (0..granted).all(|id| server.buy(7, id) == "200 replayed")
            && server.buy(7, granted).starts_with("200")
    );
    assert_eq!(server.coins(7), 100 * (granted as i64 + 1));
}

#[test]
fn a_damaged_record_defers_that_player_only_and_is_left_as_it_is() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    server.buy(7, "a");
    site.sqlite()
        .execute("UPDATE records SET bytes = x'00ff'", [])
        .unwrap();
    assert_eq!(
        [server.buy(7, "a"), server.buy(7, "b"), server.buy(8, "a")],
        ["503 unavailable", "503 unavailable", "200 applied"]
    );
    assert_eq!(
        site.sqlite().query_row(
            "SELECT bytes FROM records WHERE key = 'obby/7'",
            [],
            |row| row.get(0)
        ),
        Ok(vec![0u8, 255])
    );
}
