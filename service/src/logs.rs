//! JSON logs on standard error, and CloudWatch's embedded metrics on standard output.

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
