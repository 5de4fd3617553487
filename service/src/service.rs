//! The studios and games of a config. Each is set up on first use, so a cold start pays only for
//! what it serves.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use grantonce_adapters::{
    DynamoStore, MemorySnapshots, MemoryStore, RedisSnapshots, SqliteStore, Table,
    aws::{self, SdkConfig},
    system,
};
use grantonce_core::{Encoding, Game, PATIENCE, Reason, Result, Snapshots, Store};
use tokio::sync::{OnceCell, Semaphore};

use crate::{
    config::{Config, GameConfig, KeySecret, Secret, SnapshotStore, Storage, Studio},
    logs,
    roblox::Inbox,
    secrets::{Secrets, sha256},
};

/// How long a start waits to hear that a table is missing.
const LOOKING: Duration = Duration::from_secs(2);

/// Players whose records the batches and pages of one studio may hold at once. Each studio has its
/// own, so that one's dead store holds up no other.
const SLOTS: usize = 48;

/// When a store was made.
#[derive(Clone, Copy, PartialEq)]
pub enum Made {
    Now,
    Before,
}

pub struct Service {
    pub config: Config,
    secrets: Secrets,
    myself: Weak<Self>,
    aws: OnceCell<SdkConfig>,
    stores: BTreeMap<String, OnceCell<Arc<dyn Store>>>,
    tables: BTreeMap<String, OnceCell<Arc<DynamoStore>>>,
    snapshots: BTreeMap<String, OnceCell<Arc<dyn Snapshots>>>,
    games: BTreeMap<String, OnceCell<Game>>,
    slots: BTreeMap<String, Arc<Semaphore>>,
}

fn cells<'a, T>(names: impl Iterator<Item = &'a String>) -> BTreeMap<String, OnceCell<T>> {
    names.map(|name| (name.clone(), OnceCell::new())).collect()
}

impl Service {
    pub fn new(config: Config) -> Arc<Self> {
        Arc::new_cyclic(|myself| Self {
            myself: myself.clone(),
            secrets: Secrets::of(&config),
            aws: OnceCell::new(),
            stores: cells(config.studios.keys()),
            tables: cells(config.studios.keys()),
            snapshots: cells(config.studios.keys()),
            games: cells(config.games.keys()),
            slots: config
                .studios
                .keys()
                .map(|name| (name.clone(), Semaphore::new(SLOTS).into()))
                .collect(),
            config,
        })
    }

    /// The value of a secret that the config names.
    pub async fn secret(&self, secret: &Secret) -> Result<String> {
        self.secrets.get(secret, self.aws()).await
    }

    /// The SHA-256 of a key.
    pub(crate) async fn digest(&self, key: &KeySecret) -> Result<[u8; 32]> {
        match key {
            KeySecret::Hash(digest) => Ok(*digest),
            KeySecret::Kept(secret) => Ok(sha256(self.secret(secret).await?.as_bytes())),
        }
    }

    /// A missing variable is a mistake in the deployment, so it is found before the first request.
    pub async fn check_environment(&self) -> Result<()> {
        for secret in self.config.secrets() {
            if let Secret::Env(_) = secret {
                self.secret(secret).await?;
            }
        }
        Ok(())
    }

    pub async fn aws(&self) -> &SdkConfig {
        self.aws.get_or_init(aws::settings).await
    }

    pub async fn game(&self, name: &str) -> Result<&Game> {
        let config = self
            .config
            .game(name)
            .ok_or_else(|| Reason::Invalid.because(format!("the config has no game {name:?}")))?;
        self.games[name]
            .get_or_try_init(|| Box::pin(self.build(name, config)))
            .await
    }

    /// A game whose storage outlasts this process.
    pub async fn lasting_game(&self, name: &str) -> Result<&Game> {
        let game = self.game(name).await?;
        if self.config.studios[self.studio_of(name)].storage == Storage::Memory {
            let why = format!("{name} is stored in `memory:`, which no command can reach");
            return Err(Reason::Invalid.because(why));
        }
        Ok(game)
    }

    /// The notifications of a studio in the config.
    pub async fn inbox<'a>(&'a self, studio: &'a str) -> Inbox<'a> {
        Inbox::new(self, studio, self.storage(studio).await)
    }

    /// The store of a studio in the config, with its calls timed and retried.
    pub async fn storage(&self, studio: &str) -> grantonce_core::Storage {
        grantonce_core::Storage::new(self.store(studio).await.clone(), system(), PATIENCE)
    }

    /// The studio of a game in the config.
    pub fn studio_of(&self, game: &str) -> &str {
        self.config.games[game].get_ref().studio.get_ref()
    }

    pub(crate) fn slots(&self, studio: &str) -> Arc<Semaphore> {
        self.slots[studio].clone()
    }

    pub fn products(&self, game: &str) -> Vec<String> {
        self.config
            .game(game)
            .into_iter()
            .flat_map(|game| game.products.keys().cloned())
            .collect()
    }

    /// Fails if a studio's store has never been made. One that is only down is no such failure.
    pub async fn require_store(&self, name: &str) -> Result<()> {
        let studio = &self.config.studios[name];
        let missing = match &studio.storage {
            Storage::Sqlite(path) => {
                let path = self.config.folder.join(path);
                let shown = std::path::absolute(&path).unwrap_or_else(|_| path.clone());
                SqliteStore::is_missing(&path)
                    .then(|| format!("there is no file {} with a store in it", shown.display()))
            }
            Storage::DynamoDb(table) => {
                let asked = async { self.dynamodb(name, table).await.is_missing().await };
                let is_missing = tokio::time::timeout(LOOKING, asked).await == Ok(true);
                is_missing.then(|| format!("there is no table {table} in this Region"))
            }
            Storage::Memory => None,
        };
        missing.map_or(Ok(()), |missing| {
            Err(Reason::Invalid.because(format!(
                "studio {name}: {missing}. If this config has sold anything, find that store: an \
                 empty one would grant old receipts again. To make a new one, run `grantonce storage init`"
            )))
        })
    }

    /// Makes a studio's store, unless it is there.
    pub async fn make_store(&self, name: &str) -> Result<Made> {
        let studio = &self.config.studios[name];
        let is_new = match &studio.storage {
            Storage::Sqlite(path) => {
                let path = self.config.folder.join(path);
                let is_new = SqliteStore::is_missing(&path);
                SqliteStore::new(path).read("").await?;
                is_new
            }
            Storage::DynamoDb(table) => {
                self.dynamodb(name, table).await.create_table().await? == Table::Created
            }
            Storage::Memory => false,
        };
        Ok(if is_new { Made::Now } else { Made::Before })
    }

    async fn store(&self, name: &str) -> &Arc<dyn Store> {
        let studio = &self.config.studios[name];
        let open = || async {
            match &studio.storage {
                Storage::Sqlite(path) => {
                    Arc::new(SqliteStore::existing(self.config.folder.join(path))) as Arc<dyn Store>
                }
                Storage::DynamoDb(table) => self.dynamodb(name, table).await.clone(),
                Storage::Memory => Arc::new(MemoryStore::default()),
            }
        };
        self.stores[name].get_or_init(open).await
    }

    /// The table of a studio in the config, if it is on DynamoDB.
    pub async fn table(&self, name: &str) -> Option<&Arc<DynamoStore>> {
        let Storage::DynamoDb(table) = &self.config.studios[name].storage else {
            return None;
        };
        Some(self.dynamodb(name, table).await)
    }

    async fn dynamodb(&self, name: &str, table: &str) -> &Arc<DynamoStore> {
        let Studio { region, role, .. } = &self.config.studios[name];
        let open = || async {
            let settings = aws::elsewhere(self.aws().await, region.clone(), role.clone()).await;
            Arc::new(DynamoStore::new(&settings, table))
        };
        self.tables[name].get_or_init(open).await
    }

    /// The snapshot store of a studio in the config, if it has one.
    pub async fn snapshots(&self, name: &str) -> Option<&Arc<dyn Snapshots>> {
        let setting = self.config.studios[name].snapshots.as_ref()?;
        let open = || async {
            match setting {
                SnapshotStore::Memory => Arc::new(MemorySnapshots::default()) as Arc<dyn Snapshots>,
                SnapshotStore::Redis(url) => Arc::new(RedisSnapshots::new(url)),
                SnapshotStore::RedisAt(secret) => {
                    let service = self.myself.clone();
                    let secret = secret.clone();
                    Arc::new(RedisSnapshots::with_url_from(move || {
                        let service = service.upgrade();
                        let secret = secret.clone();
                        async move {
                            service
                                .ok_or("the service has stopped")?
                                .secret(&secret)
                                .await
                                .map_err(|error| error.message)
                        }
                    }))
                }
            }
        };
        Some(self.snapshots[name].get_or_init(open).await)
    }

    async fn build(&self, name: &str, config: &GameConfig) -> Result<Game> {
        let studio = config.studio.get_ref();
        // DynamoDB charges every write by the kilobyte.
        let is_metered = matches!(self.config.studios[studio].storage, Storage::DynamoDb(_));
        let mut game = Game::with_defaults(
            name,
            self.store(studio).await.clone(),
            system(),
            config.defaults.clone(),
        )
        .codec(config.codec.unwrap_or(if is_metered {
            Encoding::Zstd
        } else {
            Encoding::Json
        }))
        .refund(config.refund)
        .events_for(config.events.sink_names());
        if let Some(recent) = &config.recent {
            game = game.recent(*recent.get_ref());
        }
        if let Some(snapshots) = self.snapshots(studio).await {
            let game_name = name.to_owned();
            let fell_back = move |cause: &str| logs::fallback(&game_name, cause);
            game = game.snapshots(snapshots.clone()).on_fallback(fell_back);
        }
        config
            .products
            .iter()
            .fold(game, |game, (id, product)| {
                game.listed(id.as_str(), product.get_ref().clone())
            })
            .build()
    }
}
