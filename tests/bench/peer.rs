//! Our function and Powertools Idempotency, interleaved, under one Runtime API stand-in and one
//! DynamoDB server.

use std::time::Duration;

use grantonce_tests::*;

use crate::{heading, median, millis, verdict};

const COLD_STARTS: usize = 25;
const PURCHASES: i64 = 2_000;
const HISTORY: usize = 3_000;
const KILLS: i64 = 5;

struct Arena {
    aws: Aws,
    site: Site,
}

fn purchase(receipt: &Value) -> Value {
    http_event("live", "POST", "/v1/games/obby/receipts", receipt)
}

/// Milliseconds from the event's hand-over to its answer.
fn sell(lambda: &Lambda, player: i64) -> f64 {
    let (result, took, _) = lambda.timed(&purchase(&full_receipt(player)));
    assert_eq!(result["statusCode"], 200, "{result}");
    millis(took)
}

/// Of all its threads.
fn cpu_millis(lambda: &Lambda) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{}/task", lambda.process.0.id())).unwrap();
    let nanos = |path: std::path::PathBuf| {
        std::fs::read_to_string(path.join("schedstat"))
            .ok()?
            .split(' ')
            .next()?
            .parse::<f64>()
            .ok()
    };
    threads
        .filter_map(|thread| nanos(thread.ok()?.path()))
        .sum::<f64>()
        / 1e6
}

impl Arena {
    fn new() -> Self {
        let aws = Aws::start();
        for table in ["idempotency", "wallets"] {
            let key = json!({"AttributeName": "id", "KeyType": "HASH"});
            let definition = json!({"AttributeName": "id", "AttributeType": "S"});
            aws.dynamodb("CreateTable", json!({"TableName": table, "KeySchema": [key], "AttributeDefinitions": [definition], "BillingMode": "PAY_PER_REQUEST"}));
        }
        let site = Site::on_dynamodb(CONFIG, &aws);
        // Only ours has a stream, which this server would write inside the call and DynamoDB does
        // not.
        aws.dynamodb(
            "UpdateTable",
            json!({"TableName": "purchases", "StreamSpecification": {"StreamEnabled": false}}),
        );
        Self { aws, site }
    }

    /// Side 0 is the peer, and side 1 is ours.
    fn start(&self, side: usize) -> Lambda {
        match side {
            0 => Lambda::start(self.site.command("node").arg(binary("peer.cjs"))),
            _ => self.site.lambda("grantonce-webhook"),
        }
    }

    fn write_units(&self, lambda: &Lambda, players: impl Iterator<Item = i64>) -> f64 {
        self.aws.take_calls();
        let count = players
            .map(|player| sell(lambda, player))
            .collect::<Vec<_>>()
            .len();
        self.aws
            .take_calls()
            .iter()
            .filter(|call| call.action != "dynamodb:GetItem")
            .map(|call| call.units)
            .sum::<f64>()
            / count as f64
    }

    /// Kills the function once the write that gives the coins has landed, then repeats the receipt.
    fn doubles(&self, side: usize, player: i64) -> bool {
        let event = purchase(&full_receipt(player));
        let coins = || match side {
            0 => self.aws.dynamodb(
                "GetItem",
                json!({"TableName": "wallets", "Key": {"id": {"S": player.to_string()}}}),
            )["Item"]["coins"]["N"]
                .as_str()
                .map_or(0, |it| it.parse().unwrap()),
            _ => self
                .site
                .run(&["player", &player.to_string(), "--json"])
                .json()["data"]["coins"]
                .as_i64()
                .unwrap(),
        };
        self.aws.behaviour().hang_after = Some(["UpdateItem", "PutItem"][side]);
        let doomed = self.start(side);
        doomed.send(&event);
        eventually(|| (coins() > 0).then_some(()));
        drop(doomed);
        self.aws.behaviour().hang_after = None;
        std::thread::sleep(Duration::from_millis(1_100));
        self.start(side).request(&event).ok();
        coins() > 100
    }
}

pub fn run() {
    let mut arena = Arena::new();
    let certificate = Certificate::generate();
    let plain = arena.site.env.clone();
    arena.site.env.push((
        "AWS_ENDPOINT_URL",
        certificate.in_front_of(arena.aws.dynamodb_port),
    ));
    arena.site.env.extend(
        ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"]
            .map(|name| (name, certificate.file.display().to_string())),
    );

    let mut cold = [Vec::new(), Vec::new()];
    for round in 0..2 * COLD_STARTS {
        let lambda = arena.start(round % 2);
        let (result, _, answered) = lambda.timed(&purchase(&full_receipt(round as i64)));
        assert_eq!(result["statusCode"], 200, "{result}");
        cold[round % 2].push(millis(answered - lambda.spawned));
    }

    let lambdas = [arena.start(0), arena.start(1)];
    let interleaved = |count: i64, player: &dyn Fn(i64) -> i64| {
        let before = lambdas.each_ref().map(cpu_millis);
        let mut times = [Vec::new(), Vec::new()];
        for (index, side) in (0..count).flat_map(|index| [(index, 0), (index, 1)]) {
            times[side].push(sell(&lambdas[side], player(index)));
        }
        (
            times,
            [0, 1].map(|side| (cpu_millis(&lambdas[side]) - before[side]) / count as f64),
        )
    };
    // The long history doubles as the warm-up, which Node's compiler needs.
    interleaved(HISTORY as i64, &|_| 7_000_000_000);
    let (first, cpu) = interleaved(PURCHASES, &|index| 8_000_000_000 + index);
    let (long, long_cpu) = interleaved(PURCHASES, &|_| 7_000_000_000);
    let memory = lambdas
        .each_ref()
        .map(|lambda| lambda.process.memory_kb("VmRSS").unwrap() as f64 / 1024.0);
    let mean = |times: Vec<f64>| times.iter().sum::<f64>() / times.len() as f64;

    heading(&["On Lambda", "Powertools", "grantonce", "Ratio", "Target"]);
    for (what, [peer, ours], target) in [
        (
            "Cold start to the first grant, median ms",
            cold.map(median),
            Some(12.0),
        ),
        (
            "A player's first purchase, median ms",
            first.map(median),
            Some(2.5),
        ),
        (
            "A player with thousands of purchases, median ms",
            long.clone().map(median),
            Some(2.0),
        ),
        ("The same, mean ms", long.map(mean), None),
        ("CPU per first purchase, ms", cpu, Some(3.0)),
        ("CPU per purchase with that history, ms", long_cpu, None),
        ("Memory, warm, MB", memory, Some(6.0)),
    ] {
        let target = target.map_or(String::new(), |target| {
            format!("{target}x, {}", verdict(peer / ours >= target))
        });
        println!(
            "| {what} | {peer:.2} | {ours:.2} | {:.1}x | {target} |",
            peer / ours
        );
    }

    arena.site.env = plain;
    let counted = [arena.start(0), arena.start(1)];
    let [peer, ours] = counted
        .each_ref()
        .map(|lambda| arena.write_units(lambda, 9_000_000_000..9_000_000_020));
    println!(
        "| Write units, a first purchase | {peer:.2} | {ours:.2} | | 1, {} |",
        verdict(ours <= 1.0)
    );
    let [peer, ours] = counted
        .each_ref()
        .map(|lambda| arena.write_units(lambda, [7_000_000_000; 100].into_iter()));
    println!(
        "| Write units, with that history | {peer:.2} | {ours:.2} | | 3, {} |",
        verdict(ours <= 3.0)
    );
    let [peer, ours] = [0, 1].map(|side| {
        (0..KILLS)
            .filter(|kill| arena.doubles(side, 1_000 + kill))
            .count()
    });
    println!("| Double grants in {KILLS} kills mid-purchase | {peer} | {ours} | | |");
}
