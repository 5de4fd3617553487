//! `serve` on SQLite under load, beside a baseline of one transaction per purchase; and many
//! clients on one player.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    sync::{Arc, Mutex},
};

use axum::Router;
use grantonce_tests::*;

use crate::{heading, median, timed, verdict};

pub const BASELINE: &str = "serve-baseline";
const CLIENTS: usize = 64;

/// What one would write by hand: a proof row and a balance in one transaction, as durable as ours.
pub fn serve_baseline() {
    let db = rusqlite::Connection::open("baseline.db").unwrap();
    let tables = "CREATE TABLE receipts (player, id, receipt, PRIMARY KEY (player, id)); CREATE TABLE wallets (player PRIMARY KEY, coins)";
    db.execute_batch(&format!(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {tables}"
    ))
    .unwrap();
    let db = Arc::new(Mutex::new(db));
    let sell = async move |body: String| {
        let grant = move || {
            let receipt = serde_json::from_str::<Value>(&body).unwrap();
            let mut db = db.lock().unwrap();
            let transaction = db.transaction()?;
            let player = receipt["PlayerId"].as_i64();
            if transaction
                .prepare_cached("INSERT OR IGNORE INTO receipts VALUES (?, ?, ?)")?
                .execute((player, receipt["PurchaseId"].as_str(), &body))?
                == 1
            {
                transaction
                    .prepare_cached(
                        "INSERT INTO wallets VALUES (?, 100) ON CONFLICT DO UPDATE SET coins = coins + 100",
                    )?
                    .execute([player])?;
            }
            transaction.commit()
        };
        tokio::task::spawn_blocking(grant).await.unwrap().unwrap();
        r#"{"decision":"PurchaseGranted"}"#
    };
    println!("Listening on http://{}", host(Router::new().fallback(sell)));
    std::thread::park();
}

/// A bare client, since the load shares two cores with the server.
fn buy_on(stream: &mut BufReader<TcpStream>, player: i64) {
    let body = full_receipt(player).to_string();
    let request = format!(
        "POST /v1/games/obby/receipts HTTP/1.1\r\nhost: x\r\nauthorization: Bearer live-secret\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.get_mut().write_all(request.as_bytes()).unwrap();
    let head: Vec<_> = stream
        .by_ref()
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .collect();
    assert!(head[0].contains("200"), "{head:?}");
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
        .unwrap();
    stream.read_exact(&mut vec![0; length]).unwrap();
}

fn per_second(server: &Server) -> f64 {
    let each = 150;
    let client = |_| {
        let mut stream =
            BufReader::new(TcpStream::connect(server.url.trim_start_matches("http://")).unwrap());
        (0..each).for_each(|_| buy_on(&mut stream, fastrand::i64(0..20_000)));
    };
    (CLIENTS * each) as f64 * 1e3 / timed(|| in_parallel(CLIENTS, client))
}

/// Prints the share of 503s when every client buys for player 7, repeating each receipt until it is
/// granted.
fn one_player(what: &str, site: &Site, sell: impl Fn(usize, &Value) -> u16 + Sync) {
    // Enough for the run to outlast a caller's patience: in a shorter one nobody could time out.
    let each = 30;
    let retries = in_parallel(CLIENTS, |client| {
        (0..each)
            .map(|_| full_receipt(7))
            .map(|receipt| {
                (0..100)
                    .take_while(|_| sell(client, &receipt) != 200)
                    .count()
            })
            .sum::<usize>()
    });
    let retries = retries.iter().sum::<usize>();
    let purchases = CLIENTS * each;
    let share = 100.0 * retries as f64 / (retries + purchases) as f64;
    let exact = site.serve().coins(7) == 100 * purchases as i64;
    println!(
        "| {what} | {purchases} | {} | {share:.2}% | {} |",
        if exact { "yes" } else { "NO" },
        verdict(exact && share < 1.0)
    );
}

pub fn run() {
    let site = Site::new(CONFIG);
    let servers = [
        Server::start(site.command(std::env::current_exe().unwrap()).arg(BASELINE)),
        site.serve(),
    ];
    let rounds: Vec<_> = (0..5).map(|_| servers.each_ref().map(per_second)).collect();
    let [baseline, ours] =
        [0, 1].map(|side| median(rounds.iter().map(|round| round[side]).collect()));
    heading(&[
        "SQLite, 64 clients",
        "One transaction each",
        "grantonce",
        "Ratio",
        "Target",
    ]);
    println!(
        "| Durable purchases a second | {baseline:.0} | {ours:.0} | {:.1}x | 2x, {} |",
        ours / baseline,
        verdict(ours >= 2.0 * baseline)
    );

    heading(&[
        "64 clients buying for one player",
        "Purchases",
        "Each landed once",
        "503s",
        "Target: under 1%",
    ]);
    let on_dynamodb = || {
        let aws = Aws::start();
        let mut site = Site::on_dynamodb(CONFIG, &aws);
        site.env.push((
            "AWS_ENDPOINT_URL",
            format!("http://127.0.0.1:{}", aws.dynamodb_port),
        ));
        site
    };
    for (what, site) in [
        ("4 servers on one SQLite file", Site::new(CONFIG)),
        ("4 servers on DynamoDB", on_dynamodb()),
    ] {
        let servers: Vec<_> = (0..4).map(|_| site.serve()).collect();
        one_player(what, &site, |client, receipt| {
            servers[client % 4]
                .post("live", "/receipts", receipt)
                .status
        });
    }
    let site = on_dynamodb();
    let lambdas: Vec<_> = (0..CLIENTS)
        .map(|_| Mutex::new(site.lambda("grantonce-webhook")))
        .collect();
    let sell = |client: usize, receipt: &Value| {
        lambdas[client]
            .lock()
            .unwrap()
            .request(&http_event(
                "live",
                "POST",
                "/v1/games/obby/receipts",
                receipt,
            ))
            .status
    };
    one_player("64 Lambda processes on DynamoDB", &site, sell);
}
