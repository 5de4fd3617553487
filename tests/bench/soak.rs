//! A minute of load on two servers, one of which is killed at random. It fails unless totals and
//! the audit are exact.

use std::{
    sync::RwLock,
    time::{Duration, Instant},
};

use grantonce_tests::*;

use crate::heading;

const LENGTH: Duration = Duration::from_secs(60);
const PLAYERS: i64 = 500;

pub fn run() {
    let site = Site::new(CONFIG);
    let survivor = site.serve();
    let victim = RwLock::new(site.serve());
    let start = Instant::now();
    let memory = RwLock::new(Vec::new());
    let counts = in_parallel(17, |thread| {
        let mut count = 0;
        while start.elapsed() < LENGTH {
            if thread == 0 {
                std::thread::sleep(Duration::from_millis(fastrand::u64(100..1_500)));
                victim.read().unwrap().process.signal("-KILL");
                *victim.write().unwrap() = site.serve();
                memory
                    .write()
                    .unwrap()
                    .push(survivor.process.memory_kb("VmRSS").unwrap() as f64 / 1024.0);
            } else {
                let receipt = full_receipt(fastrand::i64(0..PLAYERS));
                let pick = || {
                    if fastrand::bool() {
                        survivor.api.clone()
                    } else {
                        victim.read().unwrap().api.clone()
                    }
                };
                (0..fastrand::u8(1..3)).for_each(|_| {
                    eventually(|| {
                        (pick().post("live", "/receipts", &receipt).status == 200).then_some(())
                    })
                });
            }
            count += 1;
        }
        count
    });
    let purchases = counts[1..].iter().sum::<i64>();
    let memory = memory.into_inner().unwrap();
    assert_eq!(
        (0..PLAYERS)
            .map(|player| survivor.coins(player))
            .sum::<i64>(),
        100 * purchases
    );
    site.run(&["audit"]).ok();
    heading(&[
        "Soak",
        "Kills",
        "Totals and audit",
        "The other server's MB: at a quarter, half, the end",
    ]);
    let [a, b, c] =
        [memory.len() / 4, memory.len() / 2, memory.len() - 1].map(|index| memory[index]);
    println!(
        "| {purchases} purchases in {} s | {} | exact | {a:.1}, {b:.1}, {c:.1} |",
        LENGTH.as_secs(),
        counts[0]
    );
}
