//! `tests/run bench`. The method is in `docs/performance.md`.

mod bill;
mod client;
mod local;
mod peer;
mod soak;
mod wide;

use std::time::{Duration, Instant};

const TABLES: [(&str, fn()); 6] = [
    ("peer", peer::run),
    ("local", local::run),
    ("wide", wide::run),
    ("client", client::run),
    ("bill", bill::run),
    ("soak", soak::run),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    if wanted.first().is_some_and(|first| first == local::BASELINE) {
        return local::serve_baseline();
    }
    assert!(
        wanted
            .iter()
            .all(|name| TABLES.iter().any(|(table, _)| table == name)),
        "the tables are {:?}",
        TABLES.map(|(name, _)| name)
    );
    TABLES
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name))
        .for_each(|(_, run)| run());
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    work();
    millis(start.elapsed())
}

/// Starts a Markdown table.
fn heading(columns: &[&str]) {
    println!(
        "\n| {} |\n|{}",
        columns.join(" | "),
        "---|".repeat(columns.len())
    );
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "**missed**" }
}
