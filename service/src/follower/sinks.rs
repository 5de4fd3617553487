//! Where events go.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use aws_sdk_eventbridge::types::{PutEventsRequestEntry, PutEventsResultEntry};
use base64::prelude::{BASE64_STANDARD, Engine};
use grantonce_adapters::aws::describe;
use grantonce_core::{Event, Kind, Sent, Sink};
use reqwest::{RequestBuilder, redirect::Policy};
use ring::hmac;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::{
    Service,
    config::{self, Events, GameConfig, Secret},
    view::{EntryView, time},
};

const TIMEOUT: Duration = Duration::from_secs(5);

pub(super) fn of(game: &GameConfig, clients: &Arc<Clients>) -> Vec<Arc<dyn Sink>> {
    let mut sinks: Vec<Arc<dyn Sink>> = Vec::new();
    if let Some(bus) = game.events.eventbridge.clone() {
        let clients = clients.clone();
        sinks.push(Arc::new(EventBridge { clients, bus }));
    }
    if let Some(config) = game.events.webhook.clone() {
        let clients = clients.clone();
        sinks.push(Arc::new(Webhook { clients, config }));
    }
    if let Some((config, universe)) = game.events.wake.clone().zip(game.universe_id) {
        let clients = clients.clone();
        sinks.push(Arc::new(Wake {
            clients,
            config,
            universe,
        }));
    }
    sinks
}

/// What all games' sinks share, each made on first use.
pub(super) struct Clients {
    service: Arc<Service>,
    http: OnceCell<reqwest::Client>,
    eventbridge: OnceCell<aws_sdk_eventbridge::Client>,
}

impl Clients {
    pub fn new(service: Arc<Service>) -> Self {
        Self {
            service,
            http: OnceCell::new(),
            eventbridge: OnceCell::new(),
        }
    }

    async fn secret(&self, secret: &Secret) -> Result<String, String> {
        self.service
            .secret(secret)
            .await
            .map_err(|error| error.message)
    }

    async fn eventbridge(&self) -> &aws_sdk_eventbridge::Client {
        let build = || async { aws_sdk_eventbridge::Client::new(self.service.aws().await) };
        self.eventbridge.get_or_init(build).await
    }

    async fn post(&self, url: &str) -> Result<RequestBuilder, String> {
        let build = || async {
            #[expect(deprecated, reason = "ring starts some 40 ms sooner than the default")]
            let _already_installed = rustls::crypto::ring::default_provider().install_default();
            reqwest::Client::builder()
                .timeout(TIMEOUT)
                .redirect(Policy::none())
                .build()
        };
        let client = self.http.get_or_try_init(build).await;
        Ok(client.map_err(|error| describe(&error))?.post(url))
    }
}

/// The URL stays out of errors, since it may hold a token.
async fn send(request: RequestBuilder) -> Sent {
    let response = request.send().await;
    let status = response
        .map_err(|error| describe(&error.without_url()))?
        .status();
    if !status.is_success() {
        return Err(format!("it answered {status}"));
    }
    Ok(())
}

fn detail(event: &Event) -> Value {
    json!({
        "id": event.id,
        "game": event.game,
        "player": event.player,
        "purchase_id": event.entry.name.purchase_id(),
        "entry": EntryView::from(event.entry.clone()),
    })
}

struct EventBridge {
    clients: Arc<Clients>,
    bus: String,
}

#[async_trait]
impl Sink for EventBridge {
    fn name(&self) -> &str {
        Events::EVENTBRIDGE
    }

    /// The limit of `PutEvents`.
    fn batch(&self) -> usize {
        10
    }

    async fn send(&self, events: &[Event]) -> Vec<Sent> {
        let entry = |event: &Event| {
            PutEventsRequestEntry::builder()
                .event_bus_name(&self.bus)
                .source("grantonce")
                .detail_type(event.entry.kind())
                .detail(detail(event).to_string())
                .build()
        };
        // A 200 can still have failed entries.
        let sent = |result: &PutEventsResultEntry| match result.event_id {
            Some(_) => Ok(()),
            None => Err(format!(
                "EventBridge refused an event: {}",
                result.error_code().unwrap_or("no code")
            )),
        };
        let put = self.clients.eventbridge().await.put_events();
        let put = put.set_entries(Some(events.iter().map(entry).collect()));
        match put.send().await {
            Ok(output) => output.entries().iter().map(sent).collect(),
            Err(error) => vec![Err(format!("EventBridge: {}", describe(&error))); events.len()],
        }
    }
}

/// Signed by the Standard Webhooks specification.
struct Webhook {
    clients: Arc<Clients>,
    config: config::EventWebhook,
}

impl Webhook {
    async fn post(&self, event: &Event) -> Sent {
        let secret = self.clients.secret(&self.config.secret).await?;
        let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(&secret));
        let key = key.map_err(|_| "its secret must be `whsec_` and then base64")?;
        let key = hmac::Key::new(hmac::HMAC_SHA256, &key);
        let body = json!({
            "type": event.entry.kind(),
            "timestamp": time(event.entry.at),
            "data": detail(event),
        });
        let now = jiff::Timestamp::now().as_second();
        let signed = format!("{}.{now}.{body}", event.id);
        let signature = BASE64_STANDARD.encode(hmac::sign(&key, signed.as_bytes()));
        let request = self
            .clients
            .post(&self.config.url)
            .await?
            .header("content-type", "application/json")
            .header("webhook-id", &event.id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", format!("v1,{signature}"));
        send(request.body(body.to_string())).await
    }
}

#[async_trait]
impl Sink for Webhook {
    fn name(&self) -> &str {
        Events::WEBHOOK
    }

    async fn send(&self, events: &[Event]) -> Vec<Sent> {
        let sent = self.post(&events[0]).await;
        vec![sent.map_err(|cause| format!("the webhook: {cause}"))]
    }
}

/// A MessagingService message that makes the client fetch at once.
struct Wake {
    clients: Arc<Clients>,
    config: config::Wake,
    universe: i64,
}

impl Wake {
    async fn publish(&self, events: &[Event]) -> Sent {
        // The server that sold a product already knows of it.
        let is_news = |event: &&Event| {
            event.entry.receipt().is_none()
                && !matches!(event.entry.kind, Kind::Fact(_) | Kind::Imported)
        };
        let news = events.iter().filter(is_news);
        let players: BTreeSet<_> = news.map(|event| event.player.to_string()).collect();
        if players.is_empty() {
            return Ok(());
        }
        let key = self.clients.secret(&self.config.secret).await?;
        let host = self.config.url.trim_end_matches('/');
        let url = format!("{host}/cloud/v2/universes/{}:publishMessage", self.universe);
        let message = json!({
            "topic": format!("grantonce-{}", events[0].game),
            "message": Vec::from_iter(players).join(","),
        });
        let request = self.clients.post(&url).await?;
        send(request.header("x-api-key", key).json(&message)).await
    }
}

#[async_trait]
impl Sink for Wake {
    fn name(&self) -> &str {
        Events::WAKE
    }

    /// This many ids fit in a message's 1 KiB.
    fn batch(&self) -> usize {
        45
    }

    /// The game polls as well, so a wake-up that fails is not worth sending late.
    async fn send(&self, events: &[Event]) -> Vec<Sent> {
        if let Err(cause) = self.publish(events).await {
            tracing::warn!(universe = self.universe, cause, "a wake-up was not sent");
        }
        vec![Ok(()); events.len()]
    }
}
