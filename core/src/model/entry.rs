//! The proof that a name applied. A stored entry never changes.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Change, Details, Effect, Id, OnceName, ProductId, RefundPolicy, Seq, limits,
    model::json::{self, is_default},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// Zero until a write stores the entry.
    pub seq: Seq,
    /// Tells this entry from a twin with the same name, or one with the same seq in a restored ledger.
    pub id: Id,
    pub name: OnceName,
    pub terms: Terms,
    /// Milliseconds since 1970, for people to read.
    pub at: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<String>,
    /// What it did to the data that the service holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub did: Vec<Change>,
    /// A Rust closure granted it, so catching up runs that closure and not `did`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub coded: bool,
    /// It waits for a handler in the game.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_game: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub receipt: Option<Details>,
    /// The product granted in place of the one in the terms.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gives: Option<ProductId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub gift: Option<Gift>,
    /// The entry that a refund reverses, or that a redelivery repeats.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: Option<Box<Target>>,
}

/// What a name stands for. The same name with other terms is a mismatch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Terms {
    Product {
        id: ProductId,
        #[serde(default, skip_serializing_if = "is_default")]
        args: Option<Value>,
    },
    Effects(Vec<Effect>),
    Refund(OnceName),
    Redelivery(Seq),
    /// A purchase that another library granted. Its product is not known, so it matches any terms.
    Imported,
    /// Something that happened and grants nothing, such as `Delivery.Skipped`.
    Fact(String),
}

/// One end of a gift. It holds a link and not the other player's id, so that erasure can cut the two apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gift {
    Sent(Id),
    Received(Id),
}

impl Gift {
    pub fn link(self) -> Id {
        let (Self::Sent(link) | Self::Received(link)) = self;
        link
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub seq: Seq,
    pub name: OnceName,
    #[serde(default, skip_serializing_if = "is_default")]
    pub product: Option<ProductId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub args: Option<Value>,
    /// The changes that a refund takes back, from whichever copy of the data it meets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub did: Vec<Change>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub policy: RefundPolicy,
}

impl Entry {
    pub(crate) fn new(id: Id, name: OnceName, terms: Terms, at: u64) -> Self {
        Self {
            seq: Seq(0),
            id,
            name,
            terms,
            at,
            key: None,
            note: None,
            did: Vec::new(),
            coded: false,
            in_game: false,
            receipt: None,
            gives: None,
            gift: None,
            target: None,
        }
    }

    /// The product that was asked for.
    pub fn product(&self) -> Option<&ProductId> {
        if let Terms::Product { id, .. } = &self.terms {
            Some(id)
        } else {
            None
        }
    }

    /// The product that this player gets. The buyer of a gift gets none.
    pub fn grants(&self) -> Option<&ProductId> {
        self.gives
            .as_ref()
            .or(self.product())
            .filter(|_| !matches!(self.gift, Some(Gift::Sent(_))))
    }

    pub fn args(&self) -> Option<&Value> {
        if let Terms::Product { args, .. } = &self.terms {
            args.as_ref()
        } else {
            None
        }
    }

    /// What a refund reverses. A refund that came before its grant reverses nothing; a later entry does.
    pub fn reverses(&self) -> Option<&Target> {
        self.target
            .as_deref()
            .filter(|_| matches!(self.terms, Terms::Refund(_)))
    }

    pub(crate) fn as_target(&self, policy: RefundPolicy) -> Box<Target> {
        let did = if policy == RefundPolicy::Record {
            Vec::new()
        } else {
            self.did.clone()
        };
        let (product, args) = (self.grants().cloned(), self.args().cloned());
        Box::new(Target {
            seq: self.seq,
            name: self.name.clone(),
            product,
            args,
            did,
            policy,
        })
    }

    /// The id of the reversal that follows this entry if its refund came first.
    pub(crate) fn reversal_id(&self) -> Id {
        Id(!self.id.0)
    }

    pub(crate) fn has_terms(&self, terms: &Terms) -> bool {
        self.terms == *terms || self.terms == Terms::Imported
    }

    pub(crate) fn check_size(&self) -> Result<(), String> {
        match json::to_bytes(self).len() {
            bytes if bytes > limits::ENTRY_BYTES => Err(format!(
                "the entry would take {bytes} bytes, past the limit of {}",
                limits::ENTRY_BYTES
            )),
            _ => Ok(()),
        }
    }
}
