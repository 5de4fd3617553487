//! A product that support grants, alone or as a row of a sheet.

use grantonce_core::{By, Game, Json, OnceName, Op, PlayerId, ProductId, Reason, Result, limits};
use serde::Deserialize;
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HandGrant {
    /// Under a deferred receipt's name, it settles that receipt.
    pub once: String,
    #[schema(value_type = String)]
    pub product: ProductId,
    #[serde(default)]
    #[schema(value_type = Value)]
    pub args: Json,
    /// A product to grant in place of `product`.
    #[schema(value_type = Option<String>)]
    pub gives: Option<ProductId>,
    /// The game's own code grants the product, unless the config lists it and so says how.
    #[serde(default)]
    pub in_game: bool,
    pub note: Option<String>,
}

impl HandGrant {
    /// The op, once it is sure not to be a slip that would pay a purchase twice.
    pub async fn checked(self, game: &Game, player: PlayerId, key: &str) -> Result<Op> {
        let once = &self.once;
        let purchase = format!("receipt:{once}");
        if OnceName::new(&purchase).is_ok()
            && game.deferred_named(player, &purchase).await?.is_some()
        {
            let why = format!("to settle that deferred purchase, use --once receipt:{once}");
            return Err(Reason::Refused.because(why));
        }
        if game
            .record(player)
            .await?
            .early_refunds()
            .iter()
            .any(|name| name.as_key() == once)
        {
            let why = format!("a refund of {once} waits, and would cancel this: dismiss it first");
            return Err(Reason::Refused.because(why));
        }
        self.op(game, key)
    }

    pub(crate) fn op(self, game: &Game, key: &str) -> Result<Op> {
        let gives = self.gives.filter(|gives| *gives != self.product);
        let is_listed = game.lists(gives.as_ref().unwrap_or(&self.product));
        Ok(Op::product(self.product)
            .args(read_args(&self.args)?)
            .gives(gives)
            .once(&self.once)
            .in_game(self.in_game && !is_listed)
            .by(By {
                key: Some(key.to_owned()),
                note: self.note,
            }))
    }
}

pub(crate) fn read_args(args: &Json) -> Result<serde_json::Value> {
    args.read("`args`", limits::ENTRY_BYTES)
        .map_err(|why| Reason::Invalid.because(why))
}
