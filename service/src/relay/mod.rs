//! Ledger entries as events: one per entry, only after it is stored, at least once.
//!
//! A write that adds entries stores a notice with them. On DynamoDB notices arrive by the table's stream, and on
//! SQLite by an outbox; both lead to [`Game::events`](grantonce_core::Game::events) and the same sinks.

mod outbox;
mod sinks;
mod stream;

use std::sync::Arc;

use crate::{
    Service,
    logs::{self, Metric},
};
use grantonce_core::{Result, SWEEP_AGAIN_AFTER};
use tokio::sync::OnceCell;

pub struct Relay {
    service: Arc<Service>,
    http: OnceCell<reqwest::Client>,
    eventbridge: OnceCell<aws_sdk_eventbridge::Client>,
}

fn failed(what: &str, of: &str, cause: &str) {
    tracing::error!(of, cause, "{what}");
    logs::count(Metric::RelayFailures, 1);
}

impl Relay {
    pub fn new(service: Arc<Service>) -> Self {
        Self {
            service,
            http: OnceCell::new(),
            eventbridge: OnceCell::new(),
        }
    }

    /// Finishes erasures, and runs the kept webhooks whose cause may have passed. False if anything failed.
    pub async fn chores(&self) -> bool {
        let (service, mut sound) = (&self.service, true);
        let mut note = |what, of: &str, result: Result<()>| {
            if let Err(error) = result {
                failed(what, of, &error.message);
                sound = false;
            }
        };
        for game in service.config.games.keys() {
            let finish = async {
                service
                    .game(game)
                    .await?
                    .finish_erasures(SWEEP_AGAIN_AFTER)
                    .await
                    .map(drop)
            };
            note("an erasure could not be finished", game, finish.await);
        }
        for studio in service.config.studios.keys() {
            note(
                "kept webhooks could not be run",
                studio,
                service.retry_kept(studio).await,
            );
        }
        sound
    }
}
