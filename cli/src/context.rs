//! What a command works on.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use grantonce_core::Game;
use grantonce_service::{Service, config::Config};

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
        let name = self.game_name()?;
        self.require_stores(&[name]).await?;
        Ok(self.service.lasting_game(name).await?)
    }

    /// Fails if the store of one of these games has never been made.
    pub async fn require_stores(&self, games: &[&str]) -> Result<()> {
        let studios: BTreeSet<_> = games
            .iter()
            .map(|game| self.service.studio_of(game))
            .collect();
        try_join_all(
            studios
                .into_iter()
                .map(|studio| self.service.require_store(studio)),
        )
        .await?;
        Ok(())
    }
}
