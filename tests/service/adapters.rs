use std::sync::Arc;

use aws_sdk_dynamodb::config::{BehaviorVersion, Credentials, Region, SharedCredentialsProvider};
use grantonce_adapters::{
    DynamoStore, MemorySnapshots, MemoryStore, RedisSnapshots, SqliteStore, Table, aws::SdkConfig,
    conformance,
};
use grantonce_tests::*;

#[test]
fn the_memory_store_conforms() {
    block_on(conformance::store(Arc::new(MemoryStore::default())));
}

#[test]
fn sqlite_conforms() {
    let site = Site::empty();
    block_on(conformance::store(Arc::new(SqliteStore::new(
        site.path("acme.db"),
    ))));
}

#[test]
fn dynamodb_conforms() {
    let settings = (SdkConfig::builder()
        .endpoint_url(Aws::start().url)
        .region(Region::new("us-east-1")))
    .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
        "dummy", "dummy", None, None, "test",
    )))
    .http_client(grantonce_adapters::aws::http_client())
    .sleep_impl(aws_smithy_async::rt::sleep::TokioSleep::new())
    .behavior_version(BehaviorVersion::latest());
    let store = DynamoStore::new(&settings.build(), "purchases");
    block_on(async {
        assert_eq!(
            [store.create_table().await, store.create_table().await],
            [Ok(Table::Created), Ok(Table::WasThere)]
        );
        conformance::store(Arc::new(store)).await;
    });
}

#[test]
fn memory_snapshots_conform() {
    block_on(conformance::snapshots(Arc::new(MemorySnapshots::default())));
}

#[test]
fn redis_conforms() {
    let redis = Redis::start(None);
    block_on(conformance::snapshots(Arc::new(RedisSnapshots::new(
        &redis.url,
    ))));
}
