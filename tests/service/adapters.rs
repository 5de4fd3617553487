use std::{collections::BTreeSet, sync::Arc};

use aws_sdk_dynamodb::config::{BehaviorVersion, Credentials, Region, SharedCredentialsProvider};
use futures_util::{StreamExt, stream};
use grantonce_adapters::{
    Checkpoint, DynamoStore, MemorySnapshots, MemoryStore, RedisSnapshots, SqliteStore, Table,
    aws::SdkConfig, conformance,
};
use grantonce_core::{Id, Revision, Store, Stored, Write, Written};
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

fn dynamodb() -> DynamoStore {
    let credentials = Credentials::new("dummy", "dummy", None, None, "test");
    let settings = SdkConfig::builder()
        .endpoint_url(Aws::start().url)
        .region(Region::new("us-east-1"))
        .credentials_provider(SharedCredentialsProvider::new(credentials))
        .http_client(grantonce_adapters::aws::http_client())
        .sleep_impl(aws_smithy_async::rt::sleep::TokioSleep::new())
        .behavior_version(BehaviorVersion::latest());
    DynamoStore::new(&settings.build(), "purchases")
}

#[test]
fn dynamodbs_stream_has_the_notice_of_each_write_that_won_from_any_checkpoint() {
    let store = dynamodb();
    let write = async |number: u64| {
        let revision = Revision {
            count: 1,
            nonce: Id(number),
        };
        let write = Write {
            expected: None,
            record: Stored {
                revision,
                bytes: vec![1],
            },
            expires: None,
            notice: Some(number.to_string()),
        };
        let written = store.write(&format!("obby/{}", number / 2), &write).await;
        write.notice.filter(|_| written == Written::Stored)
    };
    block_on(async {
        store.create_table().await.unwrap();
        let racing = stream::iter(0..300).map(write).buffer_unordered(8);
        let won: BTreeSet<_> = racing.filter_map(std::future::ready).collect().await;
        let mut followed = Vec::new();
        let mut checkpoint = Checkpoint::default();
        let reader = store.stream();
        while followed.len() < won.len() {
            let page = reader.read(&checkpoint).await.unwrap();
            assert!(!page.notices.is_empty());
            for again in [&reader, &store.stream()] {
                assert_eq!(again.read(&checkpoint).await.unwrap().notices, page.notices);
            }
            followed.extend(page.notices.into_iter().map(|item| item.notice));
            checkpoint = page.reached;
        }
        assert_eq!(reader.read(&checkpoint).await.unwrap().notices, []);
        assert_eq!((followed.len(), BTreeSet::from_iter(followed)), (150, won));
    });
}

#[test]
fn dynamodb_conforms() {
    let store = dynamodb();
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
