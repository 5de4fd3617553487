//! A product that support grants, alone or as a row of a sheet.

use grantonce_core::{By, Game, Op, PlayerId, ProductId, Reason, Result};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HandGrant {
    /// To settle a deferred receipt, its name and its product.
    pub once: String,
    #[schema(value_type = String)]
    pub product: ProductId,
    #[serde(default)]
    pub args: Value,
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
        let record = game.record(player).await?;
        let mut deferred = record.deferred().iter();
        if deferred.any(|deferred| deferred.name.purchase_id() == Some(once)) {
            let why = format!("to settle that deferred purchase, use --once receipt:{once}");
            return Err(Reason::Refused.because(why));
        }
        Ok(self.op(game, key))
    }

    pub(crate) fn op(self, game: &Game, key: &str) -> Op {
        let gives = self.gives.filter(|gives| *gives != self.product);
        let is_listed = game.lists(gives.as_ref().unwrap_or(&self.product));
        Op::product(self.product)
            .args(self.args)
            .gives(gives)
            .once(&self.once)
            .in_game(self.in_game && !is_listed)
            .by(By {
                key: Some(key.to_owned()),
                note: self.note,
            })
    }
}
