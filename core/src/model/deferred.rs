//! A paid receipt that was not granted. It stays known until an entry takes its name.

use serde::{Deserialize, Serialize};

use crate::{
    Details, Entry, Error, OnceName, Order, ProductId, Reason, Versioned, limits,
    model::json::is_default,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deferred {
    pub name: OnceName,
    pub product: ProductId,
    pub reason: Reason,
    pub message: String,
    /// When it first came.
    pub at: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// Its price, and the rest of the receipt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub receipt: Details,
    /// What it holds, if it is a gift product.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gives: Option<ProductId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_game: bool,
}

impl Versioned for Deferred {}

impl Deferred {
    /// `None` for a request that is not a receipt.
    pub(crate) fn of(request: &Entry, error: &Error) -> Option<Self> {
        let order = request.order()?;
        Some(Self {
            name: request.name.clone(),
            product: order.product.clone(),
            reason: error.reason,
            message: limits::clip(&error.message),
            at: request.at,
            key: request.key.clone(),
            receipt: order.receipt.clone()?,
            gives: order.gives.clone(),
            in_game: request.in_game,
        })
    }

    /// What was bought.
    pub(crate) fn order(&self) -> Order {
        Order {
            gives: self.gives.clone(),
            receipt: Some(self.receipt.clone()),
            ..Order::new(self.product.clone())
        }
    }
}
