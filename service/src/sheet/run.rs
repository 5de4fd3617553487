//! Granting a sheet's rows.

use grantonce_core::{Error, Game, Outcome, PlayerId, Reason, Result};

use super::Wanted;
use crate::support::HandGrant;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Only say what would happen.
    Preview,
    Grant,
}

pub struct Run<'a> {
    pub game: &'a Game,
    /// The game's own code grants the products that the config does not list.
    pub in_game: bool,
    /// The name of the key that asks.
    pub key: &'a str,
    pub note: Option<String>,
}

impl Run<'_> {
    pub async fn row(&self, mode: Mode, player: PlayerId, wanted: &Wanted) -> Result<Outcome> {
        let grant = HandGrant {
            once: wanted.once.clone(),
            product: wanted.product.clone(),
            args: wanted.args.clone(),
            gives: None,
            in_game: self.in_game,
            note: self.note.clone(),
        };
        let op = grant.op(self.game, self.key)?;
        let outcome = match mode {
            Mode::Preview => self.game.preview(player, op).await,
            Mode::Grant => self
                .game
                .edit(player, op)
                .await
                .map(|granted| granted.outcome),
        };
        outcome.map_err(|error| error.reason.because(explain(&error)))
    }
}

/// Whether a row that fails its preview must be mended before any is granted. A player who cannot
/// take a grant, such as a pass already owned, is no fault of the sheet's.
pub fn stops_sheet(reason: Reason) -> bool {
    reason != Reason::Refused
}

/// Why a row fails, in the sheet's terms.
fn explain(error: &Error) -> String {
    match error.reason {
        Reason::Mismatch => "this batch has already given the player this product with other \
                             values; use a new batch name"
            .into(),
        Reason::UnknownProduct => format!(
            "{error}; if the game's own code grants it, add --in-game, or tick the box on the \
             support page"
        ),
        _ => error.message.clone(),
    }
}
