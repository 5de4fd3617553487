//! What support staff do. The page and the command both come here, so they cannot disagree.

pub mod audit;
mod grant;
pub mod history;
mod refund;

use futures_util::TryStreamExt;
use grantonce_core::{Game, PlayerId, Reason, Result};

pub(crate) use self::grant::read_args;
pub use self::{
    grant::HandGrant,
    refund::{Refund, Refunded},
};
use crate::{Service, sheet, walk::walk};

/// The player that someone means by a user id or the address of a profile.
pub fn player_in(text: &str) -> Result<PlayerId> {
    let help = "Enter a user id, such as 156, or paste the address of the player's profile.";
    sheet::player(text.trim()).map_err(|_| Reason::Invalid.because(help))
}

/// The players whose game shows a cursor that their ledger never issued.
pub async fn needing_repair(game: &Game) -> Result<Vec<PlayerId>> {
    let stuck = walk(game).try_filter_map(async |(_, exported)| {
        let record = exported?.record;
        let needs_repair = record.ledger().delivered().needs_repair();
        Ok(needs_repair.then_some(record.player()))
    });
    stuck.try_collect().await
}

/// Gives up the events that are parked for a sink which the game no longer has, and returns how many.
pub async fn drop_events(service: &Service, game: &str, sink: &str) -> Result<usize> {
    let sinks = service
        .config
        .game(game)
        .map(|game| game.events.sink_names());
    if sinks.unwrap_or_default().iter().any(|name| name == sink) {
        let why = format!("the config still has the sink `{sink}`: mend it, or take it out first");
        return Err(Reason::Refused.because(why));
    }
    service.game(game).await?.drop_events(sink).await
}
