//! The followers of a whole config: one for each game, and one for each studio's kept
//! notifications.

mod sinks;
mod stream;

use std::{
    collections::BTreeMap,
    convert::Infallible,
    sync::{Arc, OnceLock},
};

use futures_util::future::{BoxFuture, join_all, select_all};
use grantonce_adapters::KeyedNotice;
use grantonce_core::{Follower, Lane, Result, Setback, Tally};
use tokio::sync::OnceCell;

use self::sinks::Clients;
use crate::{
    Service,
    logs::{self, Metric},
    roblox::{Chore, Chores},
};

pub struct Followers {
    service: Arc<Service>,
    clients: Arc<Clients>,
    games: BTreeMap<String, OnceCell<Follower>>,
    /// A lane remembers how far it has come, from one retry to the next.
    studios: BTreeMap<String, OnceLock<Lane<Chore>>>,
}

/// Logs work that has failed, and raises the alarm.
fn report(of: &str, Setback { lane, cause }: Setback) {
    tracing::error!(of, lane, cause, "work has failed, and will be tried again");
    logs::count(Metric::RelayFailures, 1);
}

impl Followers {
    pub fn new(service: Arc<Service>) -> Self {
        let games = service.config.games.keys();
        let studios = service.config.studios.keys();
        Self {
            studios: studios
                .map(|name| (name.clone(), OnceLock::new()))
                .collect(),
            games: games.map(|name| (name.clone(), OnceCell::new())).collect(),
            clients: Arc::new(Clients::new(service.clone())),
            service,
        }
    }

    /// Follows every store and retries what is parked, for ever. It fails only if a game cannot be
    /// set up.
    pub async fn run(&self) -> Result<Infallible> {
        let mut tasks: Vec<BoxFuture<Infallible>> = vec![Box::pin(std::future::pending())];
        for game in self.games.keys() {
            tasks.push(Box::pin(self.of(game).await?.run()));
        }
        for name in self.service.config.studios.keys() {
            let (chores, lane) = self.chores(name).await;
            tasks.push(Box::pin(async move { chores.retry_for_ever(lane).await }));
            if let Some(table) = self.service.table(name).await {
                let stream = table.stream();
                tasks.push(Box::pin(stream::follow(self, name, stream)));
            }
        }
        Ok(select_all(tasks).await.0)
    }

    /// Retries the parked work that is due.
    pub async fn retry_parked(&self) -> Tally {
        let games = self.games.keys().map(|game| async move {
            match self.of(game).await {
                Ok(follower) => follower.retry_parked().await,
                Err(error) => {
                    report(
                        game,
                        Setback {
                            lane: "set-up",
                            cause: &error.message,
                        },
                    );
                    Tally::ONE_FAILURE
                }
            }
        });
        let studios = self.service.config.studios.keys().map(|studio| async move {
            let (chores, lane) = self.chores(studio).await;
            chores.retry_due(lane).await
        });
        let (games, studios) = tokio::join!(join_all(games), join_all(studios));
        games.into_iter().chain(studios).sum()
    }

    /// Follows notices from the stream of a studio's table. `Ok` means that all their work is done
    /// or parked.
    pub async fn follow(&self, studio: &str, notices: Vec<KeyedNotice>) -> Result<()> {
        let mut by_game = BTreeMap::<String, Vec<String>>::new();
        for KeyedNotice { key, notice } in notices {
            let game = key.split('/').next().unwrap_or_default();
            by_game.entry(game.to_owned()).or_default().push(notice);
        }
        let games = by_game.iter().map(|(game, notices)| async move {
            let followed = self.follow_game(studio, game, notices).await;
            followed.inspect_err(|error| {
                report(
                    game,
                    Setback {
                        lane: "stream",
                        cause: &error.message,
                    },
                )
            })
        });
        join_all(games).await.into_iter().collect()
    }

    async fn follow_game(&self, studio: &str, game: &str, notices: &[String]) -> Result<()> {
        if self.games.contains_key(game) {
            self.of(game).await?.follow(notices).await?;
            return Ok(());
        }
        // A deploy may not have reached this process yet, or the table may serve another config.
        tracing::warn!(
            game,
            "notices were parked for a game that this config does not have"
        );
        let storage = self.service.storage(studio).await;
        for notice in notices {
            Follower::hand_on(&storage, game, notice).await?;
        }
        Ok(())
    }

    async fn chores<'a>(&'a self, studio: &'a str) -> (Chores<'a>, &'a Lane<Chore>) {
        let chores = Chores::new(self.service.inbox(studio).await);
        let lane = self.studios[studio].get_or_init(|| chores.lane());
        (chores, lane)
    }

    async fn of(&self, name: &str) -> Result<&Follower> {
        let build = || async {
            let game = self.service.game(name).await?;
            let sinks = sinks::of(self.service.config.games[name].get_ref(), &self.clients);
            let name = name.to_owned();
            Ok(game.follower(sinks, move |setback| report(&name, setback)))
        };
        self.games[name].get_or_try_init(build).await
    }
}
