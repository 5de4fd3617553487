//! The Lambda function on the table's stream. A schedule also invokes it, for the chores.

use std::process::ExitCode;

use grantonce_service::relay::Relay;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde_json::Value;

fn main() -> ExitCode {
    grantonce_lambda::main(async |service| {
        let relay = &Relay::new(service);
        lambda_runtime::run(service_fn(|event: LambdaEvent<Value>| async move {
            Ok::<_, Error>(match event.payload["Records"].as_array() {
                Some(records) => relay.stream_batch(records).await,
                None => relay.chores().await.into(),
            })
        }))
        .await
    })
}
