//! JSON logs on standard error, and CloudWatch's embedded metrics on standard output.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use serde_json::json;
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

/// Libraries log only warnings: below that, the AWS SDK prints requests.
pub fn start() {
    let format = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_target(false);
    let levels = Targets::new()
        .with_default(Level::WARN)
        .with_target("grantonce", Level::INFO);
    tracing_subscriber::registry()
        .with(format.with_writer(std::io::stderr))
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

/// Counts a beat that became a durable save. They come by the thousand, so one line in ten seconds
/// tells of them all.
pub(crate) fn fallback(game: &str, cause: &str) {
    struct Untold {
        beats: usize,
        last_told: Option<Instant>,
    }
    static UNTOLD: Mutex<Untold> = Mutex::new(Untold {
        beats: 0,
        last_told: None,
    });

    let Ok(mut untold) = UNTOLD.lock() else {
        return;
    };
    untold.beats += 1;
    if untold
        .last_told
        .is_some_and(|at| at.elapsed() < Duration::from_secs(10))
    {
        return;
    }
    let beats = std::mem::take(&mut untold.beats);
    untold.last_told = Some(Instant::now());
    tracing::warn!(
        game,
        beats,
        cause,
        "snapshots are failing, so beats fall back to durable saves"
    );
    count(Metric::SnapshotFallbacks, beats);
}
