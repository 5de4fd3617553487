//! The Lambda function that runs the follower: on the table's stream for new work, and on a
//! schedule for parked work.

use std::{process::ExitCode, time::Duration};

use grantonce_adapters::KeyedNotice;
use grantonce_service::{Service, config::Storage, follower::Followers};
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde_json::{Value, json};

/// The schedule comes each minute, and one run should end before the next.
const RETRYING: Duration = Duration::from_secs(50);

fn main() -> ExitCode {
    grantonce_lambda::main(async |service| {
        let followers = &Followers::new(service.clone());
        let service = &service;
        let handler = service_fn(|event: LambdaEvent<Value>| async move {
            Ok::<_, Error>(match event.payload["Records"].as_array() {
                Some(records) => follow(service, followers, records).await,
                None => retry_parked(followers).await,
            })
        });
        lambda_runtime::run(handler).await
    })
}

/// Work that fails is parked, so a batch is given back only when storage itself has failed.
async fn follow(service: &Service, followers: &Followers, records: &[Value]) -> Value {
    let mut failures = Vec::new();
    if let Some(first) = records.first() {
        let notices = records.iter().filter_map(notice_in).collect();
        if followers
            .follow(studio_of(service, first), notices)
            .await
            .is_err()
        {
            failures.push(json!({"itemIdentifier": first["dynamodb"]["SequenceNumber"]}));
        }
    }
    json!({"batchItemFailures": failures})
}

/// Answers whether all that was due got done.
async fn retry_parked(followers: &Followers) -> Value {
    let retried = tokio::time::timeout(RETRYING, followers.retry_parked());
    retried.await.is_ok_and(|tally| tally.failed == 0).into()
}

fn notice_in(record: &Value) -> Option<KeyedNotice> {
    let text = |attribute: &str| record["dynamodb"]["NewImage"][attribute]["S"].as_str();
    Some(KeyedNotice {
        key: text("pk")?.to_owned(),
        notice: text("notice")?.to_owned(),
    })
}

/// The studio whose table a record comes from. A stream's ARN holds `:table/NAME/stream/`.
fn studio_of<'a>(service: &'a Service, record: &Value) -> &'a str {
    let arn = record["eventSourceARN"].as_str().unwrap_or_default();
    let table = Storage::DynamoDb(arn.split('/').nth(1).unwrap_or_default().to_owned());
    let studios = &service.config.studios;
    let found = studios.iter().find(|(_, studio)| studio.storage == table);
    let (name, _) = found
        .or(studios.first_key_value())
        .expect("a config has a studio");
    name
}
