//! One DynamoDB table, keyed by `pk` and `sk`.
//!
//! | `pk` | `sk` | Holds |
//! |---|---|---|
//! | key | `record` | `rev`, the record in `b`, and perhaps `ttl` and `notice` |
//! | `archive#`key`#`ledger | `name#`name | the entry in `b` |
//! | the same | `seq#`last`#`first | those entries in `entries`: one item for several saves write units |
//! | `shelf#`shelf | `item#`id | the item in `b` |

mod direct;
mod table;

use std::{collections::HashMap, error::Error, sync::LazyLock, time::Duration};

use async_trait::async_trait;
use aws_sdk_dynamodb::{
    Client,
    operation::query::{QueryOutput, builders::QueryFluentBuilder},
    types::AttributeValue as Attribute,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::try_join_all;
use grantonce_core::{
    Archived, Id, Listing, Revision, Seq, Store, StoreError, StoreResult, Stored, Write, Written,
};

use serde_json::{Value, json};

use self::direct::{Direct, cause};
use crate::{
    aws::{SdkConfig, describe},
    failure::Failure,
};

type Item = HashMap<String, Attribute>;

/// This many fit in one item even if each is a refund, which can be three times the size of the largest entry.
const ENTRIES_PER_ITEM: usize = 8;
/// DynamoDB's limit for `BatchWriteItem`.
const BATCH: usize = 25;

pub struct DynamoStore {
    direct: Direct,
    /// For the rarer calls, and so built only when one is made.
    client: LazyLock<Client, Box<dyn FnOnce() -> Client + Send>>,
    table: String,
}

fn failed(error: impl Error + 'static) -> StoreError {
    cause(&describe(&error))
}

fn damaged(attribute: &str) -> StoreError {
    cause(&format!("an item has no valid `{attribute}`"))
}

fn text(value: impl ToString) -> Attribute {
    Attribute::S(value.to_string())
}

fn binary(bytes: &[u8]) -> Value {
    json!({"B": BASE64_STANDARD.encode(bytes)})
}

fn keyed(pk: &str, sk: &str) -> Value {
    json!({"pk": {"S": pk}, "sk": {"S": sk}})
}

fn take_text(item: &mut Item, attribute: &str) -> StoreResult<String> {
    if let Some(Attribute::S(text)) = item.remove(attribute) {
        Ok(text)
    } else {
        Err(damaged(attribute))
    }
}

fn into_bytes(value: Option<Attribute>) -> StoreResult<Vec<u8>> {
    if let Some(Attribute::B(blob)) = value {
        Ok(blob.into_inner())
    } else {
        Err(damaged("b"))
    }
}

fn stored(mut item: Item) -> StoreResult<Stored> {
    let revision = take_text(&mut item, "rev")?
        .parse()
        .map_err(|_| damaged("rev"))?;
    Ok(Stored {
        revision,
        bytes: into_bytes(item.remove("b"))?,
    })
}

fn archive_key(key: &str, ledger: Id) -> String {
    format!("archive#{key}#{ledger}")
}

fn put(pk: &str, sk: &str, attribute: &str, value: Value) -> Value {
    json!({"PutRequest": {"Item": {"pk": {"S": pk}, "sk": {"S": sk}, attribute: value}}})
}

fn delete(pk: &str, sk: &str) -> Value {
    json!({"DeleteRequest": {"Key": keyed(pk, sk)}})
}

impl DynamoStore {
    /// Take `settings` from [`aws::settings`](crate::aws::settings).
    pub fn new(settings: &SdkConfig, table: &str) -> Self {
        let (direct, settings) = (Direct::new(settings), settings.clone());
        Self {
            direct,
            client: LazyLock::new(Box::new(move || Client::new(&settings))),
            table: table.to_owned(),
        }
    }

    /// An item's revision, if it has one, and its bytes.
    async fn get(&self, pk: &str, sk: &str) -> StoreResult<Option<(Option<Revision>, Vec<u8>)>> {
        let input = json!({"TableName": self.table, "Key": keyed(pk, sk), "ConsistentRead": true});
        let read = |item: &Value| {
            let bytes = item["b"]["B"]
                .as_str()
                .and_then(|text| BASE64_STANDARD.decode(text).ok())
                .ok_or_else(|| damaged("b"))?;
            Ok((
                item["rev"]["S"].as_str().and_then(|text| text.parse().ok()),
                bytes,
            ))
        };
        self.direct
            .call("GetItem", &input)
            .await?
            .get("Item")
            .map(read)
            .transpose()
    }

    /// The items of a partition from a sort key on.
    fn query(&self, pk: &str, from: &str, limit: usize) -> QueryFluentBuilder {
        (self
            .client
            .query()
            .table_name(&self.table)
            .consistent_read(true)
            .limit(limit.clamp(1, 1_000) as i32))
        .key_condition_expression("pk = :pk AND sk >= :from")
        .expression_attribute_values(":pk", text(pk))
        .expression_attribute_values(":from", text(from))
    }

    async fn write_all(&self, requests: &[Value]) -> StoreResult<()> {
        try_join_all(requests.chunks(BATCH).map(|batch| self.write_batch(batch)))
            .await
            .map(drop)
    }

    async fn write_batch(&self, batch: &[Value]) -> StoreResult<()> {
        let mut input = json!({"RequestItems": {&self.table: batch}});
        for pause in [10, 40, 160, 0] {
            input["RequestItems"] =
                self.direct.call("BatchWriteItem", &input).await?["UnprocessedItems"].take();
            if input["RequestItems"]
                .as_object()
                .is_none_or(|tables| tables.values().all(|left| left[0].is_null()))
            {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
        Err(cause("a batch was left partly unprocessed"))
    }
}

#[async_trait]
impl Store for DynamoStore {
    async fn read(&self, key: &str) -> StoreResult<Option<Stored>> {
        let stored = |(revision, bytes): (Option<_>, _)| {
            Ok(Stored {
                revision: revision.ok_or_else(|| damaged("rev"))?,
                bytes,
            })
        };
        self.get(key, "record").await?.map(stored).transpose()
    }

    async fn write(&self, key: &str, write: &Write) -> Written {
        let (revision, bytes) = (
            write.record.revision.to_string(),
            binary(&write.record.bytes),
        );
        let item =
            json!({"pk": {"S": key}, "sk": {"S": "record"}, "rev": {"S": revision}, "b": bytes});
        let mut input = json!({"TableName": self.table, "Item": item, "ConditionExpression": "attribute_not_exists(pk)"});
        if let Some(expected) = write.expected {
            input["ConditionExpression"] = json!("rev = :rev");
            input["ExpressionAttributeValues"] = json!({":rev": {"S": expected.to_string()}});
        }
        if let Some(millis) = write.expires {
            input["Item"]["ttl"] = json!({"N": (millis / 1000).to_string()});
        }
        if let Some(notice) = &write.notice {
            input["Item"]["notice"] = json!({"S": notice});
        }
        match self.direct.call("PutItem", &input).await {
            Ok(_) => Written::Stored,
            Err(Failure::Rejected(error)) if error == cause("ConditionalCheckFailedException") => {
                Written::Conflict
            }
            Err(failure) => failure.into(),
        }
    }

    async fn list(&self, prefix: &str, from: Option<String>) -> StoreResult<Listing> {
        let start = from
            .as_ref()
            .and_then(|from| from.rsplit_once('\0'))
            .map(|(pk, sk)| Item::from([("pk".into(), text(pk)), ("sk".into(), text(sk))]));
        let scan = (self
            .client
            .scan()
            .table_name(&self.table)
            .consistent_read(true)
            .set_exclusive_start_key(start))
        .filter_expression("sk = :record AND begins_with(pk, :prefix)")
        .expression_attribute_values(":record", text("record"))
        .expression_attribute_values(":prefix", text(prefix));
        let output = scan.send().await.map_err(failed)?;
        let records = output
            .items
            .into_iter()
            .flatten()
            .map(|mut item| Ok((take_text(&mut item, "pk")?, stored(item)?)));
        let next = output.last_evaluated_key.map(|mut key| {
            StoreResult::Ok(take_text(&mut key, "pk")? + "\0" + &take_text(&mut key, "sk")?)
        });
        Ok(Listing {
            records: records.collect::<StoreResult<_>>()?,
            next: next.transpose()?,
        })
    }

    async fn archive(&self, key: &str, ledger: Id, entries: &[Archived]) -> StoreResult<()> {
        let pk = archive_key(key, ledger);
        let names = entries.iter().map(|entry| {
            put(
                &pk,
                &format!("name#{}", entry.name),
                "b",
                binary(&entry.bytes),
            )
        });
        let runs = entries.chunks(ENTRIES_PER_ITEM).map(|run| {
            let sk = format!("seq#{:020}#{}", run[run.len() - 1].seq.0, run[0].seq);
            put(
                &pk,
                &sk,
                "entries",
                json!({"L": run.iter().map(|entry| binary(&entry.bytes)).collect::<Value>()}),
            )
        });
        self.write_all(&names.chain(runs).collect::<Vec<_>>()).await
    }

    async fn find(&self, key: &str, ledger: Id, name: &str) -> StoreResult<Option<Vec<u8>>> {
        Ok(self
            .get(&archive_key(key, ledger), &format!("name#{name}"))
            .await?
            .map(|(_, bytes)| bytes))
    }

    async fn page(
        &self,
        key: &str,
        ledger: Id,
        after: Seq,
        limit: usize,
    ) -> StoreResult<Vec<Vec<u8>>> {
        // Runs may overlap, when writers that keep different numbers of recent entries race.
        let (pk, mut found, mut start) = (
            archive_key(key, ledger),
            std::collections::BTreeMap::new(),
            None,
        );
        let (from, wanted) = (after.0.saturating_add(1), |seq: u64| seq > after.0);
        loop {
            let query = self
                .query(&pk, &format!("seq#{from:020}"), limit.div_ceil(4))
                .set_exclusive_start_key(start);
            let QueryOutput {
                items,
                last_evaluated_key,
                ..
            } = query.send().await.map_err(failed)?;
            for mut item in items.into_iter().flatten() {
                let first: u64 = take_text(&mut item, "sk")?
                    .rsplit('#')
                    .next()
                    .and_then(|it| it.parse().ok())
                    .ok_or_else(|| damaged("sk"))?;
                let Some(Attribute::L(run)) = item.remove("entries") else {
                    return Err(damaged("entries"));
                };
                found.extend((first..).zip(run).filter(|(seq, _)| wanted(*seq)));
            }
            start = last_evaluated_key;
            if start.is_none()
                || found
                    .keys()
                    .zip(from..)
                    .take_while(|(seq, next)| *seq == next)
                    .count()
                    >= limit
            {
                return found
                    .into_values()
                    .take(limit)
                    .map(|entry| into_bytes(Some(entry)))
                    .collect();
            }
        }
    }

    async fn sweep(&self, key: &str, ledger: Id) -> StoreResult<()> {
        let mut start = None;
        loop {
            let query = self
                .query(&archive_key(key, ledger), "name#", 8 * BATCH)
                .projection_expression("pk, sk");
            let output = query
                .set_exclusive_start_key(start)
                .send()
                .await
                .map_err(failed)?;
            let deletes = output.items.into_iter().flatten().map(|mut key| {
                Ok(delete(
                    &take_text(&mut key, "pk")?,
                    &take_text(&mut key, "sk")?,
                ))
            });
            self.write_all(&deletes.collect::<StoreResult<Vec<_>>>()?)
                .await?;
            start = output.last_evaluated_key;
            if start.is_none() {
                return Ok(());
            }
        }
    }

    async fn shelve(&self, shelf: &str, id: &str, bytes: Option<Vec<u8>>) -> StoreResult<()> {
        let (pk, sk) = (format!("shelf#{shelf}"), format!("item#{id}"));
        self.write_batch(&[bytes.map_or_else(
            || delete(&pk, &sk),
            |bytes| put(&pk, &sk, "b", binary(&bytes)),
        )])
        .await
    }

    async fn browse(
        &self,
        shelf: &str,
        from: &str,
        limit: usize,
    ) -> StoreResult<Vec<(String, Vec<u8>)>> {
        let (mut found, mut start) = (Vec::new(), None);
        loop {
            let query = self.query(
                &format!("shelf#{shelf}"),
                &format!("item#{from}"),
                limit - found.len(),
            );
            let output = query
                .set_exclusive_start_key(start)
                .send()
                .await
                .map_err(failed)?;
            for mut item in output.items.into_iter().flatten() {
                found.push((
                    take_text(&mut item, "sk")?.split_off("item#".len()),
                    into_bytes(item.remove("b"))?,
                ));
            }
            start = output.last_evaluated_key;
            if start.is_none() || found.len() >= limit {
                return Ok(found);
            }
        }
    }
}
