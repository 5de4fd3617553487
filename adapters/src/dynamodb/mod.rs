//! One DynamoDB table, keyed by `pk` and `sk`.
//!
//! | `pk` | `sk` | Holds |
//! |---|---|---|
//! | key | `record` | `rev`, the record in `b`, and perhaps `ttl` and `notice` |
//! | `archive#`key`#`ledger | `name#`name | the entry in `b` |
//! | the same | `seq#`last`#`first | those entries in `entries`, together to save write units |
//! | `shelf#`shelf | `item#`id | the item in `b` |
//! | `follower` | `record` | how far `serve` has read the stream |

mod client;
mod item;
mod stream;
mod table;

use std::{collections::BTreeMap, error::Error, time::Duration};

use async_trait::async_trait;
use futures_util::future::try_join_all;
use grantonce_core::{
    Archived, Id, Listing, Seq, Store, StoreError, StoreResult, Stored, Write, Written,
};
use serde::Deserialize;
use serde_json::{Value, json};

use self::{
    client::{Client, cause},
    item::{Binary, Item, List, Number, damaged, text},
};
pub use self::{
    stream::{Checkpoint, DynamoStream, KeyedNotice, StreamPage},
    table::Table,
};
use crate::{
    aws::{SdkConfig, describe},
    failure::Failure,
};

/// This many fit in one item even if each is a refund, which can be three times the size of the
/// largest entry.
const ENTRIES_PER_ITEM: usize = 8;
/// DynamoDB's limit for `BatchWriteItem`.
const BATCH: usize = 25;
const RECORD: &str = "record";
const SHELVED: &str = "item#";

pub struct DynamoStore {
    client: Client,
    settings: SdkConfig,
    table: String,
}

/// What any of the calls answers with.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Output {
    item: Option<Item>,
    items: Vec<Item>,
    last_evaluated_key: Option<Item>,
    unprocessed_items: BTreeMap<String, Vec<Value>>,
}

fn failed(error: impl Error + 'static) -> StoreError {
    cause(&describe(&error))
}

fn archive_key(key: &str, ledger: Id) -> String {
    format!("archive#{key}#{ledger}")
}

fn put(item: Item) -> Value {
    json!({"PutRequest": {"Item": item}})
}

fn delete(key: Item) -> Value {
    json!({"DeleteRequest": {"Key": key}})
}

/// A query of a partition, from a sort key on.
fn query(pk: &str, from: &str, limit: usize) -> Value {
    json!({
        "KeyConditionExpression": "pk = :pk AND sk >= :from",
        "ExpressionAttributeValues": {":pk": text(pk), ":from": text(from)},
        "Limit": limit.clamp(1, 1_000),
    })
}

impl DynamoStore {
    /// Take `settings` from [`aws::settings`](crate::aws::settings).
    pub fn new(settings: &SdkConfig, table: &str) -> Self {
        Self {
            client: Client::new(settings),
            settings: settings.clone(),
            table: table.to_owned(),
        }
    }

    /// Creates the table, on demand, with its stream and expiry.
    pub async fn create_table(&self) -> StoreResult<Table> {
        table::create(&self.settings, &self.table).await
    }

    /// Whether DynamoDB says that there is no such table. It is not if DynamoDB cannot be reached.
    pub async fn is_missing(&self) -> bool {
        self.read(RECORD).await == Err(cause("ResourceNotFoundException"))
    }

    /// The table's stream, by which its notices travel.
    pub fn stream(&self) -> DynamoStream {
        DynamoStream::new(&self.settings, &self.table)
    }

    async fn get(&self, key: Item) -> StoreResult<Option<Item>> {
        Ok(self.fetch("GetItem", json!({"Key": key}), None).await?.item)
    }

    /// A consistent read, which goes on after `start` if that is given.
    async fn fetch(
        &self,
        operation: &str,
        mut input: Value,
        start: Option<Item>,
    ) -> StoreResult<Output> {
        input["TableName"] = json!(self.table);
        input["ConsistentRead"] = json!(true);
        if let Some(start) = start {
            input["ExclusiveStartKey"] = json!(start);
        }
        Ok(self.client.call(operation, &input).await?)
    }

    async fn write_all(&self, requests: &[Value]) -> StoreResult<()> {
        try_join_all(requests.chunks(BATCH).map(|batch| self.write_batch(batch))).await?;
        Ok(())
    }

    /// Sends again what is left unprocessed. The core would send it all again, and might never get
    /// through.
    async fn write_batch(&self, batch: &[Value]) -> StoreResult<()> {
        let mut input = json!({"RequestItems": {&self.table: batch}});
        for pause in [10, 40, 160, 0] {
            let output: Output = self.client.call("BatchWriteItem", &input).await?;
            if output.unprocessed_items.values().all(Vec::is_empty) {
                return Ok(());
            }
            input["RequestItems"] = json!(output.unprocessed_items);
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
        Err(cause("a batch was left partly unprocessed"))
    }
}

#[async_trait]
impl Store for DynamoStore {
    async fn read(&self, key: &str) -> StoreResult<Option<Stored>> {
        let item = self.get(Item::at(key, RECORD)).await?;
        item.map(|item| item.stored()).transpose()
    }

    async fn write(&self, key: &str, write: &Write) -> Written {
        let seconds = |millis: u64| Number {
            digits: (millis / 1000).to_string(),
        };
        let item = Item {
            rev: Some(text(write.record.revision)),
            ttl: write.expires.map(seconds),
            notice: write.notice.as_ref().map(text),
            ..Item::at(key, RECORD).holding(&write.record.bytes)
        };
        let mut input = json!({"TableName": self.table, "Item": item});
        match write.expected {
            None => input["ConditionExpression"] = json!("attribute_not_exists(pk)"),
            Some(expected) => {
                input["ConditionExpression"] = json!("rev = :rev");
                input["ExpressionAttributeValues"] = json!({":rev": text(expected)});
            }
        }
        match self.client.call::<Output>("PutItem", &input).await {
            Ok(_) => Written::Stored,
            Err(Failure::Rejected(error)) if error == cause("ConditionalCheckFailedException") => {
                Written::Conflict
            }
            Err(failure) => failure.into(),
        }
    }

    async fn list(&self, prefix: &str, from: Option<String>) -> StoreResult<Listing> {
        let start = from.as_ref().and_then(|from| from.rsplit_once('\0'));
        let start = start.map(|(pk, sk)| Item::at(pk, sk));
        let scan = json!({
            "FilterExpression": "sk = :record AND begins_with(pk, :prefix)",
            "ExpressionAttributeValues": {":record": text(RECORD), ":prefix": text(prefix)},
        });
        let output = self.fetch("Scan", scan, start).await?;
        let records = output
            .items
            .iter()
            .map(|item| Ok((item.pk.text.clone(), item.stored()?)));
        Ok(Listing {
            records: records.collect::<StoreResult<_>>()?,
            next: output
                .last_evaluated_key
                .map(|last| format!("{}\0{}", last.pk.text, last.sk.text)),
        })
    }

    async fn archive(&self, key: &str, ledger: Id, entries: &[Archived]) -> StoreResult<()> {
        let pk = archive_key(key, ledger);
        let by_name = entries
            .iter()
            .map(|entry| Item::at(&pk, &format!("name#{}", entry.name)).holding(&entry.bytes));
        let by_seq = entries.chunks(ENTRIES_PER_ITEM).map(|run| {
            let sk = format!("seq#{:020}#{}", run[run.len() - 1].seq.0, run[0].seq);
            let items = run.iter().map(|entry| Binary::new(&entry.bytes)).collect();
            Item {
                entries: Some(List { items }),
                ..Item::at(&pk, &sk)
            }
        });
        let puts: Vec<_> = by_name.chain(by_seq).map(put).collect();
        self.write_all(&puts).await
    }

    async fn find(&self, key: &str, ledger: Id, name: &str) -> StoreResult<Option<Vec<u8>>> {
        let wanted = Item::at(&archive_key(key, ledger), &format!("name#{name}"));
        self.get(wanted).await?.map(|item| item.bytes()).transpose()
    }

    async fn page(
        &self,
        key: &str,
        ledger: Id,
        after: Seq,
        limit: usize,
    ) -> StoreResult<Vec<Vec<u8>>> {
        let from = after.0.saturating_add(1);
        let runs = query(
            &archive_key(key, ledger),
            &format!("seq#{from:020}"),
            limit.div_ceil(4),
        );
        // Runs may overlap, when writers that keep different numbers of recent entries race.
        let mut found = BTreeMap::new();
        let mut start = None;
        loop {
            let output = self.fetch("Query", runs.clone(), start).await?;
            for item in output.items {
                let first = item
                    .sk
                    .text
                    .rsplit('#')
                    .next()
                    .and_then(|seq| seq.parse().ok());
                let first: u64 = first.ok_or_else(|| damaged("sk"))?;
                let run = item.entries.ok_or_else(|| damaged("entries"))?;
                found.extend((first..).zip(run.items).filter(|(seq, _)| *seq >= from));
            }
            start = output.last_evaluated_key;
            let gapless = found
                .keys()
                .zip(from..)
                .take_while(|(seq, next)| *seq == next);
            if start.is_none() || gapless.count() >= limit {
                return found.values().take(limit).map(Binary::bytes).collect();
            }
        }
    }

    async fn sweep(&self, key: &str, ledger: Id) -> StoreResult<()> {
        let mut keys = query(&archive_key(key, ledger), "name#", 8 * BATCH);
        keys["ProjectionExpression"] = json!("pk, sk");
        let mut start = None;
        loop {
            let output = self.fetch("Query", keys.clone(), start).await?;
            let deletes: Vec<_> = output.items.into_iter().map(delete).collect();
            self.write_all(&deletes).await?;
            start = output.last_evaluated_key;
            if start.is_none() {
                return Ok(());
            }
        }
    }

    async fn shelve(&self, shelf: &str, id: &str, bytes: Option<Vec<u8>>) -> StoreResult<()> {
        let key = Item::at(&format!("shelf#{shelf}"), &format!("{SHELVED}{id}"));
        let request = match bytes {
            Some(bytes) => put(key.holding(&bytes)),
            None => delete(key),
        };
        self.write_batch(&[request]).await
    }

    async fn browse(
        &self,
        shelf: &str,
        from: &str,
        limit: usize,
    ) -> StoreResult<Vec<(String, Vec<u8>)>> {
        let mut found = Vec::new();
        let mut start = None;
        loop {
            let rest = query(
                &format!("shelf#{shelf}"),
                &format!("{SHELVED}{from}"),
                limit - found.len(),
            );
            let output = self.fetch("Query", rest, start).await?;
            for item in output.items {
                let id = item
                    .sk
                    .text
                    .strip_prefix(SHELVED)
                    .ok_or_else(|| damaged("sk"))?;
                found.push((id.to_owned(), item.bytes()?));
            }
            start = output.last_evaluated_key;
            if start.is_none() || found.len() >= limit {
                return Ok(found);
            }
        }
    }
}
