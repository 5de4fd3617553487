//! What a refund's entries hold.

use serde::{Deserialize, Serialize};

use crate::{Change, Json, OnceName, ProductId, RefundPolicy, Seq, model::json::is_default};

/// The entry that a refund reverses, or that a redelivery repeats.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub seq: Seq,
    pub name: OnceName,
    /// The product whose handler the game must run, if any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub product: Option<ProductId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub args: Option<Json>,
    /// The changes that the refund set out to take back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub did: Vec<Change>,
    #[serde(default = "record", skip_serializing_if = "is_record")]
    pub policy: RefundPolicy,
    /// The refund named that policy itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub named: bool,
    /// The entry sent a gift, so the goods are on another ledger.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gift: bool,
    /// The data that the service holds never had the entry, and now never will.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancels: bool,
}

/// What a stored target with no policy means, whatever a game's default is.
fn record() -> RefundPolicy {
    RefundPolicy::Record
}

fn is_record(policy: &RefundPolicy) -> bool {
    *policy == record()
}

impl Target {
    /// Whether the refund has left the goods with the player.
    pub fn only_records(&self) -> bool {
        !self.cancels && !self.policy.takes_back()
    }
}

/// A refund that cannot be made yet. It reverses nothing; a later entry does.
#[derive(Clone, Debug, PartialEq)]
pub struct Waiting {
    pub name: OnceName,
    pub choice: Choice,
    pub awaits: Awaits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Awaits {
    #[default]
    Grant,
    /// A session holds the data, or the data cannot take the refund.
    Data,
}

/// Where a refund's policy comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    /// The product's, or else the game's.
    #[default]
    Catalogue,
    /// One that follows from elsewhere, such as the gift product which brought the goods.
    Implied(RefundPolicy),
    Named(RefundPolicy),
}

impl Choice {
    pub(crate) fn named(self) -> Option<RefundPolicy> {
        match self {
            Self::Named(policy) => Some(policy),
            _ => None,
        }
    }

    pub(crate) fn policy(self, of_catalogue: impl FnOnce() -> RefundPolicy) -> RefundPolicy {
        match self {
            Self::Catalogue => of_catalogue(),
            Self::Implied(policy) | Self::Named(policy) => policy,
        }
    }
}

impl From<Option<RefundPolicy>> for Choice {
    fn from(named: Option<RefundPolicy>) -> Self {
        named.map_or(Self::Catalogue, Self::Named)
    }
}
