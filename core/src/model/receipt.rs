//! What Roblox says about a purchase.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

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
    /// Details that were not of their usual type, as JSON under Roblox's own names.
    #[serde(skip_serializing_if = "is_default")]
    pub odd: BTreeMap<String, String>,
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

#[derive(Default)]
struct Odd(BTreeMap<String, String>);

impl Odd {
    fn read<T>(
        &mut self,
        name: &str,
        detail: Option<Json>,
        usual: fn(Value) -> Option<T>,
    ) -> Option<T> {
        let detail = detail?;
        let value = usual(detail.to_scalar());
        if value.is_none() {
            self.0.insert(name.into(), limits::clip(detail.as_str()));
        }
        value
    }
}

fn number(value: Value) -> Option<i64> {
    json::whole(&value).or_else(|| value.as_str()?.parse().ok())
}

fn word(value: Value) -> Option<String> {
    value.as_str().map(limits::clip)
}

impl From<ReceiptInfo> for Receipt {
    /// An odd detail must not stop a sale, so it is kept as it came.
    fn from(info: ReceiptInfo) -> Self {
        let mut odd = Odd::default();
        let details = Details {
            place: odd.read(
                "PlaceIdWherePurchased",
                info.place_id_where_purchased,
                number,
            ),
            spent: odd.read("CurrencySpent", info.currency_spent, number),
            currency: odd.read("CurrencyType", info.currency_type, word),
            channel: odd.read(
                "ProductPurchaseChannel",
                info.product_purchase_channel,
                word,
            ),
            odd: odd.0,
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
