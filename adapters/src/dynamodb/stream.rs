//! Reading the notices from a table's stream, where no Lambda function is given them.
//!
//! A follower needs them in no order, so a shard is read without waiting for its parent.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use aws_sdk_dynamodb::types::{StreamSpecification, StreamViewType};
use aws_sdk_dynamodbstreams::{
    Client,
    types::{Record, ShardIteratorType},
};
use futures_util::future::join_all;
use grantonce_core::StoreResult;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::{client::cause, failed};
use crate::aws::SdkConfig;

/// How often the shards are listed, to find new ones.
const LIST_EVERY: Duration = Duration::from_secs(10);
/// Records in one read of a shard.
const RECORDS: i32 = 100;

/// How far each shard has been read. One that is not here is read from its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint(BTreeMap<String, Reached>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reached {
    #[default]
    Start,
    Record(String),
    End,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyedNotice {
    /// The key of the record that was written.
    pub key: String,
    pub notice: String,
}

#[derive(Default)]
pub struct StreamPage {
    pub notices: Vec<KeyedNotice>,
    /// Where to go on from, once these have been followed.
    pub reached: Checkpoint,
    /// Some shard has more waiting.
    pub more: bool,
}

pub struct DynamoStream {
    tables: aws_sdk_dynamodb::Client,
    client: Client,
    table: String,
    listing: Mutex<Option<Listing>>,
}

struct Listing {
    arn: String,
    at: Instant,
    shards: BTreeMap<String, Option<Bookmark>>,
}

/// An iterator, and the place that it goes on from.
struct Bookmark {
    reached: Reached,
    iterator: String,
}

impl DynamoStream {
    pub(super) fn new(settings: &SdkConfig, table: &str) -> Self {
        Self {
            tables: aws_sdk_dynamodb::Client::new(settings),
            client: Client::new(settings),
            table: table.to_owned(),
            listing: Mutex::default(),
        }
    }

    /// The next notices after a checkpoint. Reading from the same checkpoint gives them again.
    pub async fn read(&self, from: &Checkpoint) -> StoreResult<StreamPage> {
        let mut listing = self.listing.lock().await;
        let Listing { arn, shards, .. } = self.refresh(&mut listing).await?;
        let reads = shards.iter_mut().map(|(shard, bookmark)| {
            let reached = from.0.get(shard).cloned().unwrap_or_default();
            self.read_shard(arn, shard, reached, bookmark)
        });
        let mut page = StreamPage::default();
        for read in join_all(reads).await {
            let shard = read?;
            page.notices.extend(shard.notices);
            page.reached.0.extend(shard.reached.0);
            page.more |= shard.more;
        }
        Ok(page)
    }

    async fn refresh<'a>(&self, listing: &'a mut Option<Listing>) -> StoreResult<&'a mut Listing> {
        if listing
            .as_ref()
            .is_none_or(|old| old.at.elapsed() >= LIST_EVERY)
        {
            let mut new = self.list().await?;
            // An iterator that has passed a long quiet stretch must not start it again.
            for (shard, bookmark) in listing.take().into_iter().flat_map(|old| old.shards) {
                new.shards.entry(shard).and_modify(|kept| *kept = bookmark);
            }
            *listing = Some(new);
        }
        Ok(listing.as_mut().expect("it was listed above"))
    }

    /// Fails unless the table has a stream that carries notices.
    pub async fn arn(&self) -> StoreResult<String> {
        let request = self.tables.describe_table().table_name(&self.table);
        let table = request.send().await.map_err(failed)?.table;
        let has_new_images = |stream: &StreamSpecification| {
            let view = stream.stream_view_type.as_ref();
            stream.stream_enabled
                && matches!(
                    view,
                    Some(StreamViewType::NewImage | StreamViewType::NewAndOldImages)
                )
        };
        let table = table.filter(|table| table.stream_specification().is_some_and(has_new_images));
        let arn = table.and_then(|table| table.latest_stream_arn);
        arn.ok_or_else(|| {
            cause(&format!(
                "turn on a stream of new images for the table {}",
                self.table
            ))
        })
    }

    async fn list(&self) -> StoreResult<Listing> {
        let arn = self.arn().await?;
        let mut shards = BTreeMap::new();
        let mut start = None;
        loop {
            let request = self
                .client
                .describe_stream()
                .stream_arn(&arn)
                .set_exclusive_start_shard_id(start);
            let described = request.send().await.map_err(failed)?.stream_description;
            let stream = described.ok_or_else(|| cause("the stream has no description"))?;
            let ids = stream
                .shards
                .into_iter()
                .flatten()
                .filter_map(|shard| shard.shard_id);
            shards.extend(ids.map(|id| (id, None)));
            start = stream.last_evaluated_shard_id;
            if start.is_none() {
                return Ok(Listing {
                    arn,
                    at: Instant::now(),
                    shards,
                });
            }
        }
    }

    async fn read_shard(
        &self,
        arn: &str,
        shard: &str,
        mut reached: Reached,
        bookmark: &mut Option<Bookmark>,
    ) -> StoreResult<StreamPage> {
        let mut page = StreamPage::default();
        let iterator = match bookmark.take() {
            Some(bookmark) if bookmark.reached == reached => Some(bookmark.iterator),
            _ => self.open(arn, shard, &reached).await?,
        };
        let mut next = None;
        if let Some(iterator) = iterator {
            let request = self
                .client
                .get_records()
                .shard_iterator(iterator)
                .limit(RECORDS);
            let output = request.send().await.map_err(failed)?;
            let records = output.records();
            page.notices = records.iter().filter_map(notice_in).collect();
            page.more = records.len() >= RECORDS as usize;
            if let Some(number) = records
                .last()
                .and_then(|last| last.dynamodb()?.sequence_number())
            {
                reached = Reached::Record(number.to_owned());
            }
            next = output.next_shard_iterator;
        }
        match next {
            Some(iterator) => {
                *bookmark = Some(Bookmark {
                    reached: reached.clone(),
                    iterator,
                })
            }
            None => reached = Reached::End,
        }
        page.reached.0.insert(shard.to_owned(), reached);
        Ok(page)
    }

    /// `None` at the shard's end.
    async fn open(&self, arn: &str, shard: &str, reached: &Reached) -> StoreResult<Option<String>> {
        let request = self
            .client
            .get_shard_iterator()
            .stream_arn(arn)
            .shard_id(shard);
        let from_start = request
            .clone()
            .shard_iterator_type(ShardIteratorType::TrimHorizon);
        let opened = match reached {
            Reached::End => return Ok(None),
            Reached::Start => from_start.clone().send().await,
            Reached::Record(number) => {
                let after = request.shard_iterator_type(ShardIteratorType::AfterSequenceNumber);
                after.sequence_number(number).send().await
            }
        };
        match opened.map_err(|error| error.into_service_error()) {
            Ok(output) => Ok(output.shard_iterator),
            // The stream keeps a day. What is left of the shard all comes after the checkpoint.
            Err(error) if error.is_trimmed_data_access_exception() => {
                Ok(from_start.send().await.map_err(failed)?.shard_iterator)
            }
            Err(error) => Err(failed(error)),
        }
    }
}

fn notice_in(record: &Record) -> Option<KeyedNotice> {
    let image = record.dynamodb()?.new_image()?;
    let text = |attribute: &str| image.get(attribute)?.as_s().ok().cloned();
    Some(KeyedNotice {
        key: text("pk")?,
        notice: text("notice")?,
    })
}
