//! Notices from a store's outbox.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use futures_util::future::join_all;
use grantonce_core::Game;

use super::{
    Relay, failed,
    sinks::{Sink, sinks},
};

const IDLE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl Relay {
    /// Sends a game's events for ever. Each sink goes at its own pace, so a dead one holds up no other; a notice is
    /// cleared once all have passed it.
    pub async fn drain_outbox(&self, game: &Game) {
        let sinks = self
            .service
            .config
            .game(game.name())
            .map(sinks)
            .unwrap_or_default();
        let positions: Vec<_> = sinks.iter().map(|_| AtomicU64::new(0)).collect();
        let feeds = sinks.iter().zip(&positions).map(|(sink, position)| async {
            let mut pause = IDLE;
            loop {
                match self.advance(game, *sink, position, &positions).await {
                    Ok(true) => pause = IDLE,
                    Ok(false) => tokio::time::sleep(IDLE).await,
                    Err(cause) => {
                        failed(
                            "events were not sent, and will be tried again",
                            game.name(),
                            &cause,
                        );
                        tokio::time::sleep(pause).await;
                        pause = LONGEST_PAUSE.min(pause * 2);
                    }
                }
            }
        });
        join_all(feeds).await;
    }

    /// False if there was nothing to send.
    async fn advance(
        &self,
        game: &Game,
        sink: Sink<'_>,
        position: &AtomicU64,
        all: &[AtomicU64],
    ) -> Result<bool, String> {
        let (events, reached) = game
            .pending_events(position.load(Relaxed))
            .await
            .map_err(|error| error.message)?;
        self.send(sink, &events)
            .await
            .map_err(|unsent| unsent.cause)?;
        if position.swap(reached, Relaxed) == reached {
            return Ok(false);
        }
        let passed = all
            .iter()
            .map(|position| position.load(Relaxed))
            .min()
            .unwrap_or(0);
        game.events_sent(passed)
            .await
            .map(|()| true)
            .map_err(|error| error.message)
    }
}
