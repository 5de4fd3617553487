//! Notices from a DynamoDB stream.

use std::collections::BTreeMap;

use futures_util::{StreamExt, future::join_all, stream};
use grantonce_core::{Event, Result};
use serde_json::{Value, json};

use super::{Relay, failed, sinks::sinks};

impl Relay {
    /// Sends a batch's events. The answer names the first record that failed, which Lambda resumes from.
    pub async fn stream_batch(&self, records: &[Value]) -> Value {
        let mut games = BTreeMap::<_, Vec<_>>::new();
        for (index, record) in records.iter().enumerate() {
            let text = |attribute: &str| record["dynamodb"]["NewImage"][attribute]["S"].as_str();
            if let Some(((game, _), notice)) = text("pk")
                .and_then(|key| key.split_once('/'))
                .zip(text("notice"))
            {
                games.entry(game).or_default().push((index, notice));
            }
        }
        let failures = join_all(
            games
                .iter()
                .map(|(game, notices)| self.send_notices(game, notices)),
        )
        .await;
        let first =
            failures.into_iter().flatten().min().map(
                |index| json!({"itemIdentifier": records[index]["dynamodb"]["SequenceNumber"]}),
            );
        json!({"batchItemFailures": Vec::from_iter(first)})
    }

    /// Returns the index of the first record whose events were not all sent.
    async fn send_notices(&self, game: &str, notices: &[(usize, &str)]) -> Option<usize> {
        let Some(config) = self.service.config.game(game) else {
            failed(
                "events were dropped, since the config has no such game",
                game,
                "unknown game",
            );
            return None;
        };
        let reads: Vec<_> = notices
            .iter()
            .map(|(_, notice)| self.events(game, notice))
            .collect();
        let (mut events, mut records, mut unread) = (Vec::new(), Vec::new(), None);
        for ((index, _), read) in notices
            .iter()
            .zip(stream::iter(reads).buffered(16).collect::<Vec<_>>().await)
        {
            match read {
                Ok(found) => events.extend(found),
                Err(error) => {
                    failed("events could not be read", game, &error.message);
                    unread = Some(*index);
                    break;
                }
            }
            records.resize(events.len(), *index);
        }
        let sent = join_all(
            sinks(config)
                .into_iter()
                .map(|sink| self.send(sink, &events)),
        )
        .await;
        let unsent = sent
            .into_iter()
            .filter_map(Result::err)
            .inspect(|unsent| failed("events were not sent", game, &unsent.cause));
        unsent
            .map(|unsent| records[unsent.index])
            .chain(unread)
            .min()
    }

    async fn events(&self, game: &str, notice: &str) -> Result<Vec<Event>> {
        self.service
            .game(game)
            .await?
            .events(&notice.parse()?)
            .await
    }
}
