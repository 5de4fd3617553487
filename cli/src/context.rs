//! What a command works on.

use std::sync::Arc;

use anyhow::{Result, bail};
use grantonce_core::Game;
use grantonce_service::{
    Service,
    config::{Config, Storage},
};

use crate::{DEFAULT_CONFIG, Options};

pub struct Context {
    pub service: Arc<Service>,
    pub options: Options,
}

impl Context {
    pub fn load(options: Options) -> Result<Self> {
        let config = Config::load(options.config.as_deref().unwrap_or(DEFAULT_CONFIG.as_ref()))?;
        if let Some(game) = options
            .game
            .as_ref()
            .filter(|game| !config.games.contains_key(*game))
        {
            bail!("the config has no game {game:?}");
        }
        Ok(Self {
            service: Service::new(config),
            options,
        })
    }

    /// The game of `--game`, or else all.
    pub fn games(&self) -> Vec<&str> {
        let all = self.service.config.games.keys().map(String::as_str);
        all.filter(|game| {
            self.options
                .game
                .as_deref()
                .is_none_or(|chosen| chosen == *game)
        })
        .collect()
    }

    pub fn game_name(&self) -> Result<&str> {
        self.service
            .config
            .chosen_game(self.options.game.as_deref())
    }

    pub async fn game(&self) -> Result<&Game> {
        Ok(self.service.lasting_game(self.game_name()?).await?)
    }

    /// SQLite makes a missing file, so a backup or an erasure from a misplaced config would seem to
    /// succeed.
    pub fn ensure_stored(&self, games: &[&str]) -> Result<()> {
        let missing = |game: &&str| match self.storage(game) {
            Storage::Sqlite(file) => {
                Some(self.service.config.folder.join(file)).filter(|path| !path.exists())
            }
            _ => None,
        };
        match games
            .iter()
            .map(missing)
            .collect::<Option<Vec<_>>>()
            .as_deref()
        {
            Some([path, ..]) => bail!(
                "there is no file {}, so nothing is stored there",
                path.display()
            ),
            _ => Ok(()),
        }
    }

    fn storage(&self, game: &str) -> &Storage {
        &self.service.config.studios[self.service.studio_of(game)].storage
    }
}
