//! What Roblox says about a purchase.

use serde::{Deserialize, Serialize};

use crate::{
    Json, Op, PlayerId, ProductId, limits,
    model::json::{self, is_default},
};

/// Roblox's `receiptInfo`, which it can be read from. Unknown fields are ignored.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "ReceiptInfo")]
pub struct Receipt {
    pub purchase_id: String,
    pub player_id: PlayerId,
    pub product_id: ProductId,
    pub details: Details,
}

/// The rest of a receipt, kept for support.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Details {
    #[serde(skip_serializing_if = "is_default")]
    pub place: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub spent: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub currency: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub channel: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ReceiptInfo {
    purchase_id: String,
    player_id: PlayerId,
    product_id: ProductId,
    place_id_where_purchased: Option<Json>,
    currency_spent: Option<Json>,
    currency_type: Option<Json>,
    product_purchase_channel: Option<Json>,
}

impl From<ReceiptInfo> for Receipt {
    /// An odd detail is dropped: it must not stop a sale.
    fn from(info: ReceiptInfo) -> Self {
        let number = |detail: Json| {
            let value = detail.to_scalar();
            json::whole(&value).or_else(|| value.as_str()?.parse().ok())
        };
        let word = |detail: Json| detail.to_scalar().as_str().map(limits::clip);
        let details = Details {
            place: info.place_id_where_purchased.and_then(number),
            spent: info.currency_spent.and_then(number),
            currency: info.currency_type.and_then(word),
            channel: info.product_purchase_channel.and_then(word),
        };
        Self {
            purchase_id: info.purchase_id,
            player_id: info.player_id,
            product_id: info.product_id,
            details,
        }
    }
}

impl Receipt {
    pub fn new(
        player: impl Into<PlayerId>,
        product: impl Into<ProductId>,
        purchase_id: &str,
    ) -> Self {
        let details = Details::default();
        Self {
            purchase_id: purchase_id.to_owned(),
            player_id: player.into(),
            product_id: product.into(),
            details,
        }
    }

    /// The op that grants this purchase to its buyer.
    pub fn op(&self) -> Op {
        Op::purchase(self)
    }
}
