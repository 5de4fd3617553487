//! What callers ask for, and the answers that they get.

use serde::Serialize;
use serde_json::Value;

use crate::{
    Details, Effect, Entry, Error, Id, OnceName, ProductId, Reason, Result, Terms, limits,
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
    pub(crate) once: Option<Result<OnceName>>,
    pub(crate) terms: Terms,
    pub(crate) in_game: bool,
    pub(crate) gives: Option<ProductId>,
    pub(crate) receipt: Option<Details>,
    pub(crate) by: By,
}

impl Op {
    pub fn product(product: impl Into<ProductId>) -> Self {
        Self::new(Terms::Product {
            id: product.into(),
            args: None,
        })
    }

    pub fn effects(effects: impl IntoIterator<Item = Effect>) -> Self {
        Self::new(Terms::Effects(effects.into_iter().collect()))
    }

    pub(crate) fn new(terms: Terms) -> Self {
        Self {
            once: None,
            terms,
            in_game: false,
            gives: None,
            receipt: None,
            by: By::default(),
        }
    }

    /// Names the op. Without a name, each call is a new op that applies once however its write is retried.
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
        if let Terms::Product { args, .. } = &mut self.terms {
            *args =
                (!value.is_null() && !json::is_empty_table(&value)).then(|| json::canonical(value));
        }
        self
    }

    /// Says that the game's own code grants the product, so that it needs no grant here.
    pub fn in_game(self, in_game: bool) -> Self {
        Self { in_game, ..self }
    }

    /// Grants another product in place of the one named: what a gift holds, or support's stand-in for a
    /// product that cannot be granted.
    pub fn gives(self, product: Option<ProductId>) -> Self {
        Self {
            gives: product,
            ..self
        }
    }

    pub fn by(self, by: By) -> Self {
        Self { by, ..self }
    }

    /// The entry that the op would make, before it has a seq or has done anything.
    pub(crate) fn draft(self, id: Id, at: u64) -> Result<Entry> {
        let invalid = |message| Reason::Invalid.because(message);
        match &self.terms {
            Terms::Product { id, args } => {
                id.check()?;
                args.iter()
                    .try_for_each(|args| json::check_readable("`args`", args))
                    .map_err(invalid)?;
            }
            Terms::Effects(effects) if effects.is_empty() => {
                return Err(invalid("`effects` must not be empty".into()));
            }
            Terms::Effects(effects) => effects
                .iter()
                .try_for_each(Effect::check)
                .map_err(invalid)?,
            _ => {}
        }
        self.gives.iter().try_for_each(ProductId::check)?;
        if self
            .by
            .note
            .as_ref()
            .is_some_and(|note| note.len() > limits::NOTE_BYTES)
        {
            return Err(invalid(format!(
                "a note must be at most {} bytes",
                limits::NOTE_BYTES
            )));
        }
        let name = self
            .once
            .unwrap_or_else(|| Ok(OnceName::derived("op", id)))?;
        let Self {
            terms,
            in_game,
            gives,
            receipt,
            by: By { key, note },
            ..
        } = self;
        let entry = Entry {
            in_game,
            gives,
            receipt,
            key,
            note,
            ..Entry::new(id, name, terms, at)
        };
        entry.check_size().map_err(invalid)?;
        Ok(entry)
    }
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
