//! What each kind of notification means. An error is the reason to keep it.

use grantonce_core::{Awaits, By, Error, Game, Id, OnceName, PlayerId, ProductId, Reason, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Service,
    config::{Config, GameConfig, RefundWebhook},
    erase::erase_once,
    sha256,
};

pub const ERASURE: &str = "RightToErasureRequest";

/// What the history shows in place of a key's name.
const KEY: &str = "roblox-webhook";

pub struct Notification<'a> {
    json: Value,
    refund: &'a RefundWebhook,
    games: Vec<Named<'a>>,
}

type Named<'a> = (&'a str, &'a GameConfig);

fn cannot(why: impl ToString) -> Error {
    Reason::Refused.because(why)
}

fn by_roblox(note: Option<String>) -> By {
    By {
        key: Some(KEY.into()),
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

    /// The games that it may be about: all of them, where it points to none.
    pub fn games(&self) -> Vec<&'a str> {
        let mut games = match self.event_type() {
            ERASURE => self.games_to_erase_in(),
            _ => self.games_of_universe(),
        };
        if self.is_refund()
            && let selling @ [_, ..] = &self.selling(&games)[..]
        {
            games = selling.to_vec();
        }
        if games.is_empty() {
            games = self.games.clone();
        }
        games.into_iter().map(|(name, _)| name).collect()
    }

    fn places(&self) -> Vec<i64> {
        let ids = self.field("GameIds").as_array().into_iter().flatten();
        ids.filter_map(|id| id_in(id, "places")).collect()
    }

    /// Those that it names by their start places, and any that the other places could be.
    fn games_to_erase_in(&self) -> Vec<Named<'a>> {
        let places = self.places();
        let is_named =
            |(_, game): &Named| game.start_place_id.is_some_and(|id| places.contains(&id));
        let has_other_places =
            self.games.iter().filter(|game| is_named(game)).count() < places.len();
        let mut games = self.games.clone();
        games
            .retain(|game| is_named(game) || (has_other_places && game.1.start_place_id.is_none()));
        games
    }

    fn games_of_universe(&self) -> Vec<Named<'a>> {
        let mut games = self.games.clone();
        if self.universe().is_some() {
            // A universe that no game has may be that of a game which does not say.
            let id = self.game().and(self.universe());
            games.retain(|(_, game)| game.universe_id == id);
        }
        games
    }

    fn product(&self) -> Option<ProductId> {
        ProductId::deserialize(self.field(&self.refund.product)).ok()
    }

    /// Those of some games that list a refund's product.
    fn selling(&self, games: &[Named<'a>]) -> Vec<Named<'a>> {
        let product = self.product().map(|product| product.to_string());
        let sells = |(_, game): &Named| {
            product
                .as_ref()
                .is_some_and(|id| game.products.contains_key(id))
        };
        games.iter().copied().filter(sells).collect()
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
        let digest = sha256(
            self.id()
                .map_or_else(|| self.json.to_string(), str::to_owned)
                .as_bytes(),
        );
        let request = Id(u64::from_be_bytes(std::array::from_fn(|index| {
            digest[index]
        })));
        let games = self.games_to_erase_in();
        for (game, _) in games
            .iter()
            .filter(|(_, game)| game.start_place_id.is_some())
        {
            erase_once(service, game, player, request).await?;
        }
        match games.iter().find(|(_, game)| game.start_place_id.is_none()) {
            Some((game, _)) => Err(cannot(format!(
                "it may mean {game}, which has no `start_place_id`"
            ))),
            None if games.is_empty() => Err(cannot(
                "no game in the config has a `start_place_id` among its `GameIds`",
            )),
            None => Ok(()),
        }
    }

    /// The name of the purchase that a refund is for.
    fn refunded(&self) -> Result<String> {
        let field = &self.refund.purchase;
        match self.field(field) {
            Value::String(id) => Ok(format!("receipt:{id}")),
            Value::Number(id) => Ok(format!("receipt:{id}")),
            _ => Err(cannot(format!(
                "its payload has no `{field}`; set `refund_webhook` in the config"
            ))),
        }
    }

    /// Only the purchase with exactly this id is reversed; never the latest of a product, or any
    /// other guess.
    async fn refund(&self, service: &Service) -> Result<()> {
        let player = self.require_player()?;
        let name = self.refunded()?;
        let mut games = self.games_of_universe();
        for (game, _) in &games {
            let game = service.game(game).await?;
            if self.is_overtaken(game, player, &name).await? {
                return Ok(());
            }
            let Some(Purchase { product }) = Purchase::find(game, player, &name).await? else {
                continue;
            };
            if let (Some(said), Some(bought)) = (self.product(), product)
                && said != bought
            {
                return Err(cannot(format!(
                    "it names product {said}, but {name} was a purchase of {bought}"
                )));
            }
            return game.refund(player, &name, self.by()).await.map(drop);
        }
        if games.len() > 1 {
            games = self.selling(&games);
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
            .refund(player, &name, self.by())
            .await?;
        Err(cannot(format!(
            "no purchase matches {name} yet; if its receipt comes, it will be cancelled, and running this again then clears it"
        )))
    }

    /// Marks the refund that it makes as its own.
    fn by(&self) -> By {
        by_roblox(
            self.id()
                .map(|id| format!("notification {}", &id[..id.floor_char_boundary(100)])),
        )
    }

    /// Whether the refund that it once left waiting has since been made, or dismissed by support.
    async fn is_overtaken(&self, game: &Game, player: PlayerId, name: &str) -> Result<bool> {
        let entries = game
            .refund_entries(&game.record(player).await?, &OnceName::new(name)?)
            .await?;
        let By { key, note } = self.by();
        let own = entries
            .iter()
            .position(|entry| entry.waiting().is_some() && entry.key == key && entry.note == note);
        Ok(own.is_some_and(|own| own + 1 < entries.len()))
    }

    /// Withdraws the refund that it has left waiting for a receipt, if any.
    pub async fn withdraw(&self, service: &Service, by: &By) -> Result<()> {
        let name = self.refunded().and_then(|name| OnceName::new(&name));
        let (true, Some(player), Ok(name)) = (self.is_refund(), self.player(), name) else {
            return Ok(());
        };
        for game in self.games() {
            let game = service.game(game).await?;
            let refund = game.refund_of(&game.record(player).await?, &name).await?;
            if let Some(refund) = refund
                && refund.key.as_deref() == Some(KEY)
                && refund
                    .waiting()
                    .is_some_and(|waiting| waiting.awaits == Awaits::Grant)
            {
                game.dismiss(player, refund.seq, by.clone()).await?;
            }
        }
        Ok(())
    }
}

/// A receipt that a game has had, granted or deferred.
struct Purchase {
    /// Unknown for an id from another library's list.
    product: Option<ProductId>,
}

impl Purchase {
    async fn find(game: &Game, player: PlayerId, name: &str) -> Result<Option<Self>> {
        if let Some(entry) = game.entry_named(player, name).await? {
            return Ok(Some(Self {
                product: entry.product().cloned(),
            }));
        }
        let deferred = game.deferred_named(player, name).await?;
        Ok(deferred.map(|deferred| Self {
            product: Some(deferred.product),
        }))
    }
}
