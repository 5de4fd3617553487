//! `grantonce.toml`.

mod check;
mod slips;
mod values;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use grantonce_core::{Encoding, Product, RefundPolicy};
use serde::Deserialize;
use serde_json::{Map, Value};
pub use slips::slips;
use toml::Spanned;
pub use values::{KeySecret, Secret, SnapshotStore, Storage};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub studios: BTreeMap<String, Studio>,
    pub games: BTreeMap<String, Spanned<GameConfig>>,
    /// Where the file is, which its paths are relative to.
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Studio {
    pub storage: Storage,
    /// For a DynamoDB table in another Region.
    pub region: Option<String>,
    /// For a DynamoDB table in the studio's own account.
    pub role: Option<String>,
    pub snapshots: Option<SnapshotStore>,
    #[serde(default)]
    pub webhook_secrets: Vec<Secret>,
    #[serde(default)]
    pub refund_webhook: RefundWebhook,
}

/// Roblox has not published its refund notification, so the type and the dotted paths into its
/// payload are settings.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RefundWebhook {
    pub event_type: String,
    pub player: String,
    pub purchase: String,
    pub product: String,
    pub universe: String,
}

impl Default for RefundWebhook {
    fn default() -> Self {
        Self {
            event_type: "TransactionRefunded".into(),
            player: "UserId".into(),
            purchase: "TransactionId".into(),
            product: "ProductId".into(),
            universe: "UniverseId".into(),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GameConfig {
    pub studio: Spanned<String>,
    pub universe_id: Option<i64>,
    pub start_place_id: Option<i64>,
    #[serde(default)]
    pub defaults: Map<String, Value>,
    pub codec: Option<Encoding>,
    pub recent: Option<Spanned<usize>>,
    #[serde(default)]
    pub refund: RefundPolicy,
    /// Game keys may hold players' data, and store whatever they like in it.
    #[serde(default)]
    pub sessions: bool,
    #[serde(default)]
    pub keys: BTreeMap<String, Key>,
    #[serde(default)]
    pub products: BTreeMap<String, Spanned<Product>>,
    #[serde(default)]
    pub events: Events,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Key {
    pub role: Role,
    pub secret: KeySecret,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Game,
    Support,
    Admin,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Events {
    /// The name or ARN of an event bus.
    pub eventbridge: Option<String>,
    pub webhook: Option<EventWebhook>,
    pub wake: Option<Wake>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventWebhook {
    pub url: String,
    pub secret: Secret,
}

/// The MessagingService wake-up, through Open Cloud.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wake {
    /// An Open Cloud API key.
    pub secret: Secret,
    #[serde(default = "open_cloud")]
    pub url: String,
}

fn open_cloud() -> String {
    "https://apis.roblox.com".into()
}

impl Events {
    pub const EVENTBRIDGE: &str = "eventbridge";
    pub const WEBHOOK: &str = "webhook";
    pub const WAKE: &str = "wake";

    pub fn sink_names(&self) -> Vec<String> {
        let sinks = [
            self.eventbridge.as_ref().map(|_| Self::EVENTBRIDGE),
            self.webhook.as_ref().map(|_| Self::WEBHOOK),
            self.wake.as_ref().map(|_| Self::WAKE),
        ];
        sinks.into_iter().flatten().map(str::to_owned).collect()
    }
}

impl Config {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let config = crate::text(&bytes)
            .and_then(|text| Self::parse(&text))
            .map_err(|why| anyhow!("{}: {why}", path.display()))?;
        Ok(Self {
            folder: path.parent().unwrap_or(Path::new("")).into(),
            ..config
        })
    }

    /// An error names its line but never quotes it, since someone may have pasted a secret there.
    pub fn parse(text: &str) -> Result<Self, String> {
        let at = |offset: usize, why: &str| {
            format!("line {}: {why}", text[..offset].matches('\n').count() + 1)
        };
        let config: Self = toml::from_str(text).map_err(|error| {
            let why = match error.message().rsplit_once("\", expected") {
                Some((_, expected)) => format!("found text, expected{expected}"),
                None => error.message().to_owned(),
            };
            at(error.span().map_or(0, |span| span.start), &why)
        })?;
        check::across_tables(&config).map_err(|(span, why)| at(span.start, &why))?;
        Ok(config)
    }

    pub fn game(&self, name: &str) -> Option<&GameConfig> {
        self.games.get(name).map(Spanned::get_ref)
    }

    /// The game that a command has named, or else the only one.
    pub fn chosen_game<'a>(&'a self, named: Option<&'a str>) -> anyhow::Result<&'a str> {
        let all: Vec<_> = self.games.keys().map(String::as_str).collect();
        match (named, &all[..]) {
            (Some(game), _) | (None, &[game]) => Ok(game),
            (None, _) => anyhow::bail!("choose a game with --game: {}", all.join(", ")),
        }
    }

    pub fn games_of<'a>(
        &'a self,
        studio: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a GameConfig)> {
        let games = self
            .games
            .iter()
            .map(|(name, game)| (name.as_str(), game.get_ref()));
        games.filter(move |(_, game)| game.studio.get_ref() == studio)
    }

    /// Every secret that is looked up at run time.
    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        let of_studios = self.studios.values().flat_map(|studio| {
            studio
                .webhook_secrets
                .iter()
                .chain(studio.snapshots.as_ref().and_then(SnapshotStore::secret))
        });
        of_studios.chain(self.games.values().map(Spanned::get_ref).flat_map(|game| {
            let Events { webhook, wake, .. } = &game.events;
            let sinks = webhook
                .iter()
                .map(|sink| &sink.secret)
                .chain(wake.iter().map(|sink| &sink.secret));
            game.keys
                .values()
                .filter_map(|key| key.secret.secret())
                .chain(sinks)
        }))
    }
}
