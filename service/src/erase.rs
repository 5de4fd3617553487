//! Erasing a player, with the notifications that were kept about them.

use std::pin::pin;

use futures_util::TryStreamExt;
use grantonce_adapters::system;
use grantonce_core::{Id, PlayerId, Result, Seq};
use serde_json::Value;

use crate::Service;

pub async fn erase(service: &Service, game: &str, player: PlayerId) -> Result<()> {
    erase_once(service, game, player, Id(system().random())).await
}

/// The notifications go first, since the follower finishes the rest once it has begun. A failure
/// there does not hold the rest up.
pub(crate) async fn erase_once(
    service: &Service,
    game: &str,
    player: PlayerId,
    request: Id,
) -> Result<()> {
    let kept = erase_kept(service, game, player).await;
    service
        .game(game)
        .await?
        .erase_once(player, request)
        .await?;
    kept
}

async fn erase_kept(service: &Service, game: &str, player: PlayerId) -> Result<()> {
    let inbox = service.inbox(service.studio_of(game)).await;
    let plays_elsewhere = plays_elsewhere(service, game, player).await?;
    let theirs = format!("{player}/");
    for prefix in [theirs.as_str(), "-/", "~/"] {
        let mut all = pin!(inbox.starting_with(prefix));
        while let Some(kept) = all.try_next().await? {
            // One that names no game may be another game's refund.
            let is_of_game = kept
                .game
                .as_ref()
                .map_or(!plays_elsewhere, |named| named == game);
            let is_of_player = prefix == theirs || mentions(&kept.body, player);
            // A request to erase stays until it has been met.
            if is_of_game && is_of_player && !kept.is_erasure() {
                inbox.dismiss(&kept).await?;
            }
        }
    }
    Ok(())
}

async fn plays_elsewhere(service: &Service, game: &str, player: PlayerId) -> Result<bool> {
    let games = service.config.games_of(service.studio_of(game));
    for (other, _) in games.filter(|(other, _)| *other != game) {
        let record = service.game(other).await?.record(player).await?;
        if record.ledger().length() > Seq(0) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a payload of unknown shape holds a player's id anywhere.
fn mentions(body: &str, player: PlayerId) -> bool {
    let digits = player.0.unsigned_abs().to_string();
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let payload = json.get("EventPayload").map(Value::to_string);
    let text = payload.as_deref().unwrap_or(body);
    text.split(|character: char| !character.is_ascii_digit())
        .any(|number| number == digits)
}
