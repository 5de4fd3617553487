//! JSON logs on standard error, and CloudWatch's embedded metrics on standard output.

use std::{
    io::{Write, stderr},
    sync::Mutex,
    time::{Duration, Instant},
};

use serde_json::json;
use tracing::Level;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::inert;

/// Lines that may wait for a reader who has stopped. Later ones are dropped.
const WAITING_LINES: usize = 2_000;

/// Each line is written before the work goes on, as it must be where a process can be frozen.
pub fn start() {
    start_with(stderr);
}

/// The same, but a pipe or a terminal that nobody reads holds nothing up. Keep the result for as
/// long as the process runs.
pub fn start_unblocking() -> Option<WorkerGuard> {
    if std::fs::metadata("/dev/stderr").is_ok_and(|target| target.is_file()) {
        start();
        return None;
    }
    let lossy = NonBlockingBuilder::default().buffered_lines_limit(WAITING_LINES);
    let (writer, guard) = lossy.finish(stderr());
    tokio::spawn(tell_of_dropped_lines(writer.error_counter()));
    start_with(move || writer.clone());
    Some(guard)
}

async fn tell_of_dropped_lines(counter: ErrorCounter) {
    let mut told = 0;
    loop {
        tokio::time::sleep(Duration::from_secs(5)).await;
        let dropped = counter.dropped_lines();
        if dropped > told {
            tracing::warn!(
                lines = dropped,
                "nobody read the log, so this many lines have been dropped"
            );
            told = dropped;
        }
    }
}

/// Takes a whole line at a time.
struct Inert<W>(W);

impl<W: Write> Write for Inert<W> {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        self.0
            .write_all(inert(&String::from_utf8_lossy(line)).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

/// Libraries log only warnings: below that, the AWS SDK prints requests.
fn start_with<W: Write>(writer: impl Fn() -> W + Send + Sync + 'static) {
    let format = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_target(false);
    let levels = Targets::new()
        .with_default(Level::WARN)
        .with_target("grantonce", Level::INFO);
    tracing_subscriber::registry()
        .with(format.with_writer(move || Inert(writer())))
        .with(levels)
        .init();
}

/// The metrics that `infra/template.yaml` raises alarms on.
#[derive(Clone, Copy, Debug)]
pub enum Metric {
    DeferredReceipts,
    OwedGrants,
    ServerErrors,
    KeptWebhooks,
    RelayFailures,
    SnapshotFallbacks,
}

/// On Lambda, counts under the function's name, which keeps two stacks apart. Elsewhere it does
/// nothing.
pub fn count(metric: Metric, value: usize) {
    if value == 0 {
        return;
    }
    let Ok(function) = std::env::var("AWS_LAMBDA_FUNCTION_NAME") else {
        return;
    };
    let name = format!("{metric:?}");
    let line = json!({
        "_aws": {
            "Timestamp": jiff::Timestamp::now().as_millisecond(),
            "CloudWatchMetrics": [{
                "Namespace": "grantonce",
                "Dimensions": [["Function"]],
                "Metrics": [{"Name": name, "Unit": "Count"}],
            }],
        },
        "Function": function,
        &name: value,
    });
    println!("{line}");
}

/// Counts a call that the snapshot store failed. They come by the thousand, so one line in ten seconds
/// tells of them all.
pub(crate) fn fallback(game: &str, cause: &str) {
    struct Untold {
        calls: usize,
        last_told: Option<Instant>,
    }
    static UNTOLD: Mutex<Untold> = Mutex::new(Untold {
        calls: 0,
        last_told: None,
    });

    let Ok(mut untold) = UNTOLD.lock() else {
        return;
    };
    untold.calls += 1;
    if untold
        .last_told
        .is_some_and(|at| at.elapsed() < Duration::from_secs(10))
    {
        return;
    }
    let calls = std::mem::take(&mut untold.calls);
    untold.last_told = Some(Instant::now());
    tracing::warn!(
        game,
        calls,
        cause,
        "snapshots are failing, so beats fall back to durable saves"
    );
    count(Metric::SnapshotFallbacks, calls);
}
