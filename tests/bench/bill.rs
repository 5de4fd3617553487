//! The AWS bill of a game that keeps its own data, from the units that each request is measured to
//! take.

use grantonce_tests::*;

use crate::heading;

/// Dollars a million in us-east-1: a write unit, a read unit, an HTTP API request, a Lambda
/// request.
const PRICES: [f64; 4] = [0.625, 0.125, 1.0, 0.2];
/// Dollars a million milliseconds of a 256 MB arm64 function.
const DURATION_PRICE: f64 = 0.003_333_4;
/// Assumed, since no call here crosses a network: milliseconds for a round of DynamoDB calls, and
/// CPU for each call.
const ROUND_MILLIS: f64 = 6.0;
const CALL_MILLIS: f64 = 2.0;

const PLAYERS_PER_SERVER: f64 = 20.0;
/// Per player-hour.
const JOINS: f64 = 3.0;
const PURCHASES: f64 = 0.1;
const POLLS: f64 = 60.0;

#[derive(Clone, Copy)]
struct Units {
    writes: f64,
    reads: f64,
    requests: f64,
    millis: f64,
}

pub fn run() {
    let aws = Aws::start();
    let site = Site::on_dynamodb(CONFIG, &aws);
    let server = site.serve();
    let deliver = |players: Vec<Value>| {
        server
            .post("live", "/delivery", &json!({"players": players}))
            .ok()["players"][0]["ok"]
            .clone()
    };
    let mut cursor = json!({"seq": 0});
    // As the client does it: the receipt, the feed, and after the game's save the report.
    let mut purchase = || {
        let mut receipt = full_receipt(7);
        (receipt["ProductId"], receipt["in_game"]) = (json!(456_456), json!(true));
        server.post("live", "/receipts", &receipt).ok();
        cursor =
            deliver(vec![json!({"player": 7, "cursor": cursor})])["entries"][0]["cursor"].clone();
        deliver(vec![
            json!({"player": 7, "profile": "5B1E0C52-7A0D-4F3C-8E41-9D2A6C7B8E10", "cursor": cursor, "saved": {"cursor": cursor}}),
        ]);
    };
    let measure = |requests: f64, at_once: bool, work: &mut dyn FnMut()| {
        aws.take_calls();
        (0..20).for_each(|_| work());
        let calls = aws.take_player_calls();
        let units = |reads: bool| {
            calls
                .iter()
                .filter(|call| {
                    ["GetItem", "Query"]
                        .iter()
                        .any(|it| call.action.ends_with(it))
                        == reads
                })
                .fold(0.0, |sum, call| sum + call.units)
                / 20.0
        };
        let count = calls.len() as f64 / 20.0;
        Units {
            writes: units(false),
            reads: units(true),
            requests,
            millis: count * CALL_MILLIS + ROUND_MILLIS * if at_once { 1.0 } else { count },
        }
    };
    (0..8).for_each(|_| purchase());
    let bought = measure(3.0, false, &mut purchase);
    let joined = measure(1.0, false, &mut || {
        drop(deliver(vec![json!({"player": 8})]))
    });
    let polled = measure(1.0, true, &mut || {
        drop(deliver(
            (10..10 + PLAYERS_PER_SERVER as i64)
                .map(|player| json!({"player": player, "cursor": {"seq": 0}}))
                .collect(),
        ))
    });
    let kinds = [
        ("A purchase, delivered and reported", bought, PURCHASES),
        ("A join", joined, JOINS),
        ("A poll for 20 players", polled, POLLS / PLAYERS_PER_SERVER),
    ];

    heading(&["Measured", "Requests", "Read units", "Write units"]);
    kinds.iter().for_each(|(what, units, _)| {
        println!(
            "| {what} | {} | {:.1} | {:.1} |",
            units.requests, units.reads, units.writes
        )
    });
    let hourly = |of: fn(&Units) -> f64| {
        kinds
            .iter()
            .map(|(_, units, rate)| of(units) * rate)
            .sum::<f64>()
    };
    let writes = hourly(|it| it.writes);
    let reads = hourly(|it| it.reads);
    let requests = hourly(|it| it.requests);
    let millis = hourly(|it| it.millis);
    heading(&[
        "Concurrent players",
        "Requests a second",
        "Read units a second",
        "DynamoDB",
        "API Gateway",
        "Lambda",
        "A month",
    ]);
    for players in [100.0, 10_000.0, 1_000_000.0] {
        let millions = players * 730.0 / 1e6;
        let per_second = players / 3_600.0;
        let [table, gateway, lambda] = [
            writes * PRICES[0] + reads * PRICES[1],
            requests * PRICES[2],
            requests * PRICES[3] + millis * DURATION_PRICE,
        ]
        .map(|it| it * millions);
        println!(
            "| {players} | {:.1} | {:.0} | ${table:.2} | ${gateway:.2} | ${lambda:.2} | ${:.2} |",
            requests * per_second,
            reads * per_second,
            table + gateway + lambda
        );
    }
}
