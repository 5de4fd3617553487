//! Where events go.

use std::{collections::BTreeSet, time::Duration};

use crate::{
    config::{EventWebhook, GameConfig, Wake},
    view::{EntryView, time},
};
use aws_sdk_eventbridge::types::PutEventsRequestEntry;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{StreamExt, stream};
use grantonce_adapters::aws::describe;
use grantonce_core::{Event, Terms};
use reqwest::RequestBuilder;
use ring::hmac;
use serde_json::{Value, json};

use super::Relay;

/// EventBridge's limit for one `PutEvents`.
const PUT_EVENTS: usize = 10;
const AT_ONCE: usize = 8;

#[derive(Clone, Copy)]
pub(crate) enum Sink<'a> {
    EventBridge(&'a str),
    Webhook(&'a EventWebhook),
    Wake(&'a Wake, i64),
}

/// The events from `index` on must be sent again.
pub(crate) struct Unsent {
    pub index: usize,
    pub cause: String,
}

pub(crate) fn sinks(game: &GameConfig) -> Vec<Sink<'_>> {
    let events = &game.events;
    let wake = events
        .wake
        .as_ref()
        .zip(game.universe_id)
        .map(|(wake, universe)| Sink::Wake(wake, universe));
    [
        wake,
        events.eventbridge.as_deref().map(Sink::EventBridge),
        events.webhook.as_ref().map(Sink::Webhook),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn detail(event: &Event) -> Value {
    let Event {
        id,
        game,
        player,
        entry,
    } = event;
    json!({"id": id, "game": game, "player": player, "purchase_id": entry.name.purchase_id(), "entry": EntryView::from(entry.clone())})
}

impl Relay {
    pub(crate) async fn send(&self, sink: Sink<'_>, events: &[Event]) -> Result<(), Unsent> {
        match sink {
            Sink::EventBridge(bus) => {
                for (chunk, events) in events.chunks(PUT_EVENTS).enumerate() {
                    self.put_events(bus, events).await.map_err(|it| Unsent {
                        index: chunk * PUT_EVENTS + it.index,
                        ..it
                    })?;
                }
            }
            Sink::Webhook(webhook) => {
                let posts: Vec<_> = events
                    .iter()
                    .map(|event| self.post_signed(webhook, event))
                    .collect();
                let mut results = stream::iter(posts).buffered(AT_ONCE).enumerate();
                while let Some((index, result)) = results.next().await {
                    result.map_err(|cause| Unsent {
                        index,
                        cause: format!("the webhook: {cause}"),
                    })?;
                }
            }
            // The game polls as well, so a wake-up is never worth holding events back for.
            Sink::Wake(wake, universe) => {
                if let Err(cause) = self.wake(wake, universe, events).await {
                    tracing::warn!(universe, cause, "a wake-up was not sent");
                }
            }
        }
        Ok(())
    }

    async fn put_events(&self, bus: &str, events: &[Event]) -> Result<(), Unsent> {
        let client = self
            .eventbridge
            .get_or_init(|| async { aws_sdk_eventbridge::Client::new(self.service.aws().await) })
            .await;
        let entry = |event: &Event| {
            let entry = PutEventsRequestEntry::builder()
                .event_bus_name(bus)
                .source("grantonce");
            entry
                .detail_type(event.entry.kind())
                .detail(detail(event).to_string())
                .build()
        };
        let put = client
            .put_events()
            .set_entries(Some(events.iter().map(entry).collect()))
            .send()
            .await;
        let output = put.map_err(|error| Unsent {
            index: 0,
            cause: format!("EventBridge: {}", describe(&error)),
        })?;
        // A 200 can still have failed entries.
        match (0..events.len()).find(|index| {
            output
                .entries()
                .get(*index)
                .is_none_or(|result| result.event_id.is_none())
        }) {
            None => Ok(()),
            Some(index) => {
                let code = output
                    .entries()
                    .get(index)
                    .and_then(|result| result.error_code())
                    .unwrap_or("no result");
                Err(Unsent {
                    index,
                    cause: format!("EventBridge refused an event: {code}"),
                })
            }
        }
    }

    /// By the Standard Webhooks specification.
    async fn post_signed(&self, webhook: &EventWebhook, event: &Event) -> Result<(), String> {
        let secret = self
            .service
            .secret(&webhook.secret)
            .await
            .map_err(|error| error.message)?;
        let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(&secret));
        let key = hmac::Key::new(
            hmac::HMAC_SHA256,
            &key.map_err(|_| "its secret must be `whsec_` and then base64")?,
        );
        let body =
            json!({"type": event.entry.kind(), "timestamp": time(event.entry.at), "data": detail(event)}).to_string();
        let now = jiff::Timestamp::now().as_second();
        let signature = BASE64_STANDARD.encode(hmac::sign(
            &key,
            format!("{}.{now}.{body}", event.id).as_bytes(),
        ));
        let request = (self
            .post(&webhook.url)
            .await?
            .header("content-type", "application/json"))
        .header("webhook-id", &event.id)
        .header("webhook-timestamp", now)
        .header("webhook-signature", format!("v1,{signature}"));
        finish(request.body(body)).await
    }

    async fn wake(&self, wake: &Wake, universe: i64, events: &[Event]) -> Result<(), String> {
        // The server that sold a product already knows of it.
        let news = events.iter().filter(|event| {
            event.entry.receipt.is_none()
                && !matches!(event.entry.terms, Terms::Fact(_) | Terms::Imported)
        });
        let players: Vec<_> = news
            .map(|event| event.player.to_string())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        // Forty-five ids fit in a message's 1 KiB.
        for players in players.chunks(45) {
            let key = self
                .service
                .secret(&wake.secret)
                .await
                .map_err(|error| error.message)?;
            let request = self
                .post(&format!(
                    "{}/cloud/v2/universes/{universe}:publishMessage",
                    wake.url.trim_end_matches('/')
                ))
                .await?;
            let message = json!({"topic": format!("grantonce-{}", events[0].game), "message": players.join(",")});
            finish(request.header("x-api-key", key).json(&message)).await?;
        }
        Ok(())
    }

    async fn post(&self, url: &str) -> Result<RequestBuilder, String> {
        let client = || async {
            #[expect(
                deprecated,
                reason = "ring starts some 40 ms sooner than the default provider"
            )]
            drop(rustls::crypto::ring::default_provider().install_default());
            reqwest::Client::builder()
                .timeout(Duration::from_secs(5))
                .redirect(reqwest::redirect::Policy::none())
                .build()
        };
        self.http
            .get_or_try_init(client)
            .await
            .map(|client| client.post(url))
            .map_err(|error| describe(&error))
    }
}

/// The URL stays out of errors, since it may hold a token.
async fn finish(request: RequestBuilder) -> Result<(), String> {
    let status = request
        .send()
        .await
        .map_err(|error| describe(&error.without_url()))?
        .status();
    if status.is_success() {
        Ok(())
    } else {
        Err(format!("it answered {status}"))
    }
}
