//! Erasing a player, with the notifications that were kept about them.

use grantonce_core::{PlayerId, Result};
use serde_json::Value;

use crate::{
    Service,
    roblox::{ERASURE, Kept},
};

/// Whether a payload of unknown shape holds a player's id anywhere.
fn mentions(body: &str, digits: &str) -> bool {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let text = json
        .get("EventPayload")
        .map_or_else(|| body.to_owned(), Value::to_string);
    text.split(|it: char| !it.is_ascii_digit())
        .any(|number| number == digits)
}

impl Service {
    pub async fn erase(&self, game: &str, player: PlayerId) -> Result<()> {
        self.game(game).await?.erase(player).await?;
        self.erase_kept(game, player).await
    }

    pub(crate) async fn erase_kept(&self, game: &str, player: PlayerId) -> Result<()> {
        let (studio, digits) = (self.studio_of(game), player.0.unsigned_abs().to_string());
        let mut plays_elsewhere = false;
        for (other, _) in self
            .config
            .games_of(studio)
            .filter(|(other, _)| *other != game)
        {
            plays_elsewhere |= self
                .game(other)
                .await?
                .record(player)
                .await?
                .ledger
                .length
                .0
                > 0;
        }
        // One that names no game may be another game's refund. A request to erase stays until it has been met.
        let erasable = |kept: &Kept| {
            kept.game
                .as_ref()
                .map_or(!plays_elsewhere, |named| named == game)
                && kept.event_type != ERASURE
        };
        let theirs = self
            .kept_where(studio, &format!("{player}/"), erasable)
            .await?;
        for kept in theirs.iter().chain(
            &self
                .kept_where(studio, "-/", |kept| {
                    erasable(kept) && mentions(&kept.body, &digits)
                })
                .await?,
        ) {
            self.dismiss(studio, kept).await?;
        }
        Ok(())
    }
}
