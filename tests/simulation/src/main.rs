//! `tests/run simulate`.

use std::{
    process::ExitCode,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use clap::Parser;
use grantonce_simulation::{Summary, sessions, simulate};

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
    let next = AtomicU64::new(first_seed);
    let total = Mutex::new(Summary::default());
    let work = || {
        let unclaimed = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        for seed in unclaimed.take_while(|seed| *seed < first_seed + seeds) {
            let run = simulate(seed);
            for first in [&run.doubled, &run.lost, &run.other]
                .into_iter()
                .flat_map(|list| list.iter().take(3))
            {
                println!("seed {seed}: {first}");
            }
            total.lock().unwrap().add(run);
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let Summary {
        purchases,
        faults,
        doubled,
        lost,
        other,
        ..
    } = total.into_inner().unwrap();
    let [doubled, lost, other] = [doubled.len(), lost.len(), other.len()];
    println!("seeds={seeds} other_violations={other}");
    println!("purchases={purchases} faults={faults} doubled={doubled} lost={lost}");
    if doubled + lost + other == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
