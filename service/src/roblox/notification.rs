//! What each kind of notification means. An error is the reason to keep it.

use grantonce_core::{By, Error, Id, PlayerId, ProductId, Reason, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Service,
    config::{Config, GameConfig, RefundWebhook},
    erase::erase_once,
    sha256,
};

pub const ERASURE: &str = "RightToErasureRequest";

pub struct Notification<'a> {
    json: Value,
    refund: &'a RefundWebhook,
    games: Vec<(&'a str, &'a GameConfig)>,
}

fn cannot(why: impl ToString) -> Error {
    Reason::Refused.because(why)
}

fn by_roblox(note: Option<String>) -> By {
    By {
        key: Some("roblox-webhook".into()),
        note,
    }
}

/// Subscriptions grant through the game, which asks Roblox what was paid. Their payloads are
/// unpublished.
fn is_subscription(event_type: &str) -> bool {
    event_type.contains("Subscription")
}

/// An id as a number, as text, or after `<collection>/` in a resource path.
fn id_in(value: &Value, collection: &str) -> Option<i64> {
    let in_path = || {
        value
            .as_str()?
            .strip_prefix(collection)?
            .split('/')
            .nth(1)?
            .parse()
            .ok()
    };
    PlayerId::deserialize(value)
        .ok()
        .map(|id| id.0)
        .or_else(in_path)
}

impl<'a> Notification<'a> {
    pub fn read(config: &'a Config, studio: &'a str, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or_default();
        Self {
            json,
            refund: &config.studios[studio].refund_webhook,
            games: config.games_of(studio).collect(),
        }
    }

    pub fn id(&self) -> Option<&str> {
        self.json["NotificationId"].as_str()
    }

    pub fn event_type(&self) -> &str {
        self.json["EventType"].as_str().unwrap_or_default()
    }

    fn is_refund(&self) -> bool {
        self.event_type() == self.refund.event_type
    }

    fn field(&self, path: &str) -> &Value {
        path.split('.')
            .fold(&self.json["EventPayload"], |value, key| &value[key])
    }

    pub fn player(&self) -> Option<PlayerId> {
        let fields = if self.is_refund() {
            &[self.refund.player.as_str()][..]
        } else {
            &["UserId", "user", "SubscriberUserId"]
        };
        fields
            .iter()
            .find_map(|field| id_in(self.field(field), "users"))
            .map(PlayerId)
    }

    fn universe(&self) -> Option<i64> {
        let fields = if self.is_refund() {
            &[self.refund.universe.as_str()][..]
        } else {
            &["UniverseId", "path"]
        };
        fields
            .iter()
            .find_map(|field| id_in(self.field(field), "universes"))
    }

    pub fn game(&self) -> Option<&'a str> {
        let universe = self.universe()?;
        self.games
            .iter()
            .find(|(_, game)| game.universe_id == Some(universe))
            .map(|(name, _)| *name)
    }

    /// It grants nothing, and no config could give it a ledger.
    pub fn is_only_a_sample(&self) -> bool {
        !self.is_refund() && is_subscription(self.event_type()) && self.universe().is_none()
    }

    pub async fn act(&self, service: &Service) -> Result<()> {
        match self.event_type() {
            _ if self.is_refund() => self.refund(service).await,
            "SampleNotification" => Ok(()),
            ERASURE => self.erase(service).await,
            // The benefit of an order comes through ProcessReceipt; granting here would double it.
            "CommerceProductOrderPaid" => {
                self.record(service, "Commerce.OrderPaid", self.field("path").as_str())
                    .await
            }
            "CommerceProductOrderRefunded" => {
                self.record(
                    service,
                    "Commerce.OrderRefunded",
                    self.field("path").as_str(),
                )
                .await
            }
            kind if is_subscription(kind) => {
                self.record(service, &format!("Roblox.{kind}"), self.id())
                    .await
            }
            "" => Err(cannot("it is not JSON with an `EventType`")),
            kind => Err(cannot(format!(
                "the type {kind} is not known; \
                 if it is a refund, set `refund_webhook` in the config"
            ))),
        }
    }

    fn require_player(&self) -> Result<PlayerId> {
        self.player()
            .ok_or_else(|| cannot("its payload names no player in the field expected"))
    }

    async fn record(&self, service: &Service, kind: &str, id: Option<&str>) -> Result<()> {
        let game = self
            .game()
            .ok_or_else(|| cannot("no game in the config has its `universe_id`"))?;
        let id = id.ok_or_else(|| cannot("it has no id to record it by"))?;
        let note = self
            .field("merchantOrderId")
            .as_str()
            .map(|order| format!("merchant order {order}"));
        service
            .game(game)
            .await?
            .record_fact(self.require_player()?, kind, id, by_roblox(note))
            .await
            .map(drop)
    }

    async fn erase(&self, service: &Service) -> Result<()> {
        let player = self.require_player()?;
        let places: Vec<_> = self
            .field("GameIds")
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|id| id_in(id, "places"))
            .collect();
        let named: Vec<_> = self
            .games
            .iter()
            .filter(|(_, game)| game.start_place_id.is_some_and(|id| places.contains(&id)))
            .collect();
        let digest = sha256(
            self.id()
                .map_or_else(|| self.json.to_string(), str::to_owned)
                .as_bytes(),
        );
        let request = Id(u64::from_be_bytes(std::array::from_fn(|index| {
            digest[index]
        })));
        for (game, _) in &named {
            erase_once(service, game, player, request).await?;
        }
        match self
            .games
            .iter()
            .find(|(_, game)| game.start_place_id.is_none())
        {
            Some((game, _)) if named.len() < places.len() => Err(cannot(format!(
                "it may mean {game}, which has no `start_place_id`"
            ))),
            _ if named.is_empty() => Err(cannot(
                "no game in the config has a `start_place_id` among its `GameIds`",
            )),
            _ => Ok(()),
        }
    }

    /// Only the purchase with exactly this id is reversed; never the latest of a product, or any
    /// other guess.
    async fn refund(&self, service: &Service) -> Result<()> {
        let player = self.require_player()?;
        let fields = self.refund;
        let name = match self.field(&fields.purchase) {
            Value::String(id) => format!("receipt:{id}"),
            Value::Number(id) => format!("receipt:{id}"),
            _ => {
                return Err(cannot(format!(
                    "its payload has no `{}`; set `refund_webhook` in the config",
                    fields.purchase
                )));
            }
        };
        let product = ProductId::deserialize(self.field(&fields.product)).ok();
        let universe = self.universe();
        let mut games = self.games.clone();
        games.retain(|(_, game)| {
            self.game().is_none() && game.universe_id.is_none()
                || universe.is_none()
                || game.universe_id == universe
        });
        for (game, _) in &games {
            let game = service.game(game).await?;
            let Some(entry) = game.entry_named(player, &name).await? else {
                continue;
            };
            if let (Some(said), Some(bought)) = (&product, entry.product())
                && said != bought
            {
                return Err(cannot(format!(
                    "it names product {said}, but {name} was a purchase of {bought}"
                )));
            }
            return game.refund(player, &name, by_roblox(None)).await.map(drop);
        }
        if games.len() > 1 {
            games.retain(|(_, game)| {
                product
                    .as_ref()
                    .is_some_and(|product| game.products.contains_key(&product.to_string()))
            });
        }
        let [(game, _)] = games[..] else {
            // No ledger can hold it until its receipt comes, so it is kept as a cause that may
            // pass.
            return Err(Reason::Unavailable.because(format!(
                "no purchase matches {name} yet, and its game is not clear"
            )));
        };
        service
            .game(game)
            .await?
            .refund(player, &name, by_roblox(None))
            .await?;
        Err(cannot(format!(
            "no purchase matches {name} yet; if its receipt comes, it will be reversed"
        )))
    }
}
