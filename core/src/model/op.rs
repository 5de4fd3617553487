//! What callers ask for, and the answers that they get.

use serde::Serialize;
use serde_json::Value;

use crate::{
    Effect, Entry, Error, Id, Kind, OnceName, Order, ProductId, Reason, Receipt, Result, limits,
    model::json,
};

/// Who asks, and why. Neither is part of an op's terms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct By {
    /// The name of the key that asked.
    pub key: Option<String>,
    pub note: Option<String>,
}

/// Something to grant or spend.
#[derive(Clone, Debug)]
pub struct Op {
    once: Option<Result<OnceName>>,
    kind: Kind,
    in_game: bool,
    by: By,
}

impl Op {
    pub fn product(product: impl Into<ProductId>) -> Self {
        Self::new(Kind::Product(Order::new(product.into())))
    }

    pub fn effects(effects: impl IntoIterator<Item = Effect>) -> Self {
        Self::new(Kind::Effects(effects.into_iter().collect()))
    }

    pub(crate) fn new(kind: Kind) -> Self {
        Self {
            once: None,
            kind,
            in_game: false,
            by: By::default(),
        }
    }

    /// An op whose kind a decision will work out. It lends the entry its id, time, key and note.
    pub(crate) fn blank() -> Self {
        Self::new(Kind::Fact(String::new()))
    }

    pub(crate) fn purchase(receipt: &Receipt) -> Self {
        let order = Order {
            receipt: Some(receipt.details.clone()),
            ..Order::new(receipt.product_id.clone())
        };
        Self {
            once: Some(OnceName::receipt(&receipt.purchase_id)),
            ..Self::new(Kind::Product(order))
        }
    }

    /// Names the op. Without a name, each call is a new op that applies once however its write is
    /// retried.
    pub fn once(self, name: &str) -> Self {
        Self {
            once: Some(OnceName::new(name)),
            ..self
        }
    }

    pub(crate) fn named(self, name: OnceName) -> Self {
        Self {
            once: Some(Ok(name)),
            ..self
        }
    }

    /// Arguments for a product's grant. They are part of the terms.
    pub fn args(mut self, value: Value) -> Self {
        if let Some(order) = self.kind.order_mut() {
            let is_empty = value.is_null() || json::is_empty_table(&value);
            order.args = (!is_empty).then(|| json::canonical(value).into());
        }
        self
    }

    /// Says that the game's own code grants the product, so that it needs no grant here.
    pub fn in_game(self, in_game: bool) -> Self {
        Self { in_game, ..self }
    }

    /// Grants another product in place of the one named: what a gift holds, or support's stand-in
    /// for a product that cannot be granted.
    pub fn gives(mut self, product: Option<ProductId>) -> Self {
        if let Some(order) = self.kind.order_mut() {
            order.gives = product;
        }
        self
    }

    pub fn by(self, by: By) -> Self {
        Self { by, ..self }
    }

    /// The entry that the op asks for, before it has a seq or has done anything.
    pub(crate) fn into_request(self, id: Id, at: u64) -> Result<Entry> {
        self.check()?;
        let name = self
            .once
            .unwrap_or_else(|| Ok(OnceName::derived("op", id)))?;
        let entry = Entry {
            in_game: self.in_game,
            key: self.by.key,
            note: self.by.note,
            ..Entry::new(id, name, self.kind, at)
        };
        entry.check_size().map_err(invalid)?;
        Ok(entry)
    }

    fn check(&self) -> Result<()> {
        if let Some(order) = self.kind.order() {
            order.product.check()?;
            order.goods().check()?;
            if let Some(args) = &order.args {
                args.read("`args`", limits::ENTRY_BYTES).map_err(invalid)?;
            }
        }
        if let Kind::Effects(effects) = &self.kind {
            if effects.is_empty() {
                return Err(invalid("`effects` must not be empty".into()));
            }
            effects
                .iter()
                .try_for_each(Effect::check)
                .map_err(invalid)?;
        }
        let note_bytes = self.by.note.as_ref().map_or(0, String::len);
        if note_bytes > limits::NOTE_BYTES {
            return Err(invalid(format!(
                "a note must be at most {} bytes",
                limits::NOTE_BYTES
            )));
        }
        Ok(())
    }
}

fn invalid(why: String) -> Error {
    Reason::Invalid.because(why)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// This call made the entry.
    Applied,
    /// An earlier call did.
    Replayed,
}

/// An op's entry, and whether this call made it.
#[derive(Clone, Debug, PartialEq)]
pub struct Granted {
    pub outcome: Outcome,
    pub entry: Entry,
}

impl Granted {
    pub(crate) fn applied(entry: Entry) -> Self {
        Self {
            outcome: Outcome::Applied,
            entry,
        }
    }

    /// The answer to a request whose name is stored.
    pub(crate) fn found(entry: Entry, request: &Entry) -> Result<Self> {
        if !entry.answers(request) {
            return Err(mismatch(&entry));
        }
        Ok(Self::answering(entry, request))
    }

    /// The request's own id in the entry means that an earlier attempt landed, and its reply was
    /// lost.
    pub(crate) fn answering(entry: Entry, request: &Entry) -> Self {
        let outcome = if entry.id == request.id {
            Outcome::Applied
        } else {
            Outcome::Replayed
        };
        Self { outcome, entry }
    }
}

pub(crate) fn mismatch(stored: &Entry) -> Error {
    Reason::Mismatch.because(format!(
        "{} is already stored with other terms",
        stored.name
    ))
}

/// The answer for Roblox.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub enum Decision {
    PurchaseGranted(Box<Granted>),
    NotProcessedYet(Error),
}

impl Decision {
    /// The name of Roblox's `Enum.ProductPurchaseDecision` item.
    pub fn name(&self) -> &'static str {
        match self {
            Self::PurchaseGranted(_) => "PurchaseGranted",
            Self::NotProcessedYet(_) => "NotProcessedYet",
        }
    }

    pub fn into_result(self) -> Result<Granted> {
        match self {
            Self::PurchaseGranted(granted) => Ok(*granted),
            Self::NotProcessedYet(error) => Err(error),
        }
    }
}

impl From<Result<Granted>> for Decision {
    fn from(result: Result<Granted>) -> Self {
        result.map_or_else(Self::NotProcessedYet, |granted| {
            Self::PurchaseGranted(Box::new(granted))
        })
    }
}
