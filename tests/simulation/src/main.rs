//! `tests/run simulate`.

use std::{
    process::ExitCode,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use clap::Parser;
use grantonce_simulation::{sessions, simulate};

/// Runs the core under faults, and checks its promises.
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 0)]
    first_seed: u64,
    #[arg(long, default_value_t = 300)]
    seeds: u64,
    /// Instead, measure what sessions cost and what a crash loses
    #[arg(long)]
    sessions: bool,
}

fn main() -> ExitCode {
    let Arguments {
        first_seed,
        seeds,
        sessions,
    } = Arguments::parse();
    if sessions {
        let all: Vec<_> = (first_seed..first_seed + seeds)
            .map(sessions::measure)
            .collect();
        let worst = |of: fn(&sessions::Costs) -> u64| all.iter().map(of).max().unwrap_or(0);
        println!(
            "worst of {seeds} seeds: play lost {} ms, take-over {} ms",
            worst(|it| it.lost_millis),
            worst(|it| it.take_over_millis)
        );
        println!(
            "per player-hour: {} durable writes, {} beats",
            worst(|it| it.durable_writes),
            worst(|it| it.beats)
        );
        return ExitCode::SUCCESS;
    }
    let (next, totals) = (AtomicU64::new(first_seed), Mutex::new([0; 5]));
    let work = || {
        while let Some(seed) =
            Some(next.fetch_add(1, Relaxed)).filter(|seed| *seed < first_seed + seeds)
        {
            let run = simulate(seed);
            if let Some(first) = run.doubled.iter().chain(&run.lost).chain(&run.other).next() {
                println!("seed {seed}: {first}");
            }
            let counts = [
                run.purchases,
                run.faults,
                run.doubled.len() as u64,
                run.lost.len() as u64,
                run.other.len() as u64,
            ];
            totals
                .lock()
                .unwrap()
                .iter_mut()
                .zip(counts)
                .for_each(|(total, count)| *total += count);
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().map_or(1, usize::from))
            .for_each(|_| drop(scope.spawn(work)))
    });
    let [purchases, faults, doubled, lost, other] = totals.into_inner().unwrap();
    println!("seeds={seeds} other_violations={other}");
    println!("purchases={purchases} faults={faults} doubled={doubled} lost={lost}");
    if doubled + lost + other == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
