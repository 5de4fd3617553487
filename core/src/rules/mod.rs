//! A game's catalogue, and the one way in which an entry changes data: on a copy, all or nothing.

pub mod effect;
pub mod schema;
pub mod typed;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
};

use serde::Deserialize;
use serde_json::Value;

use crate::{
    Change, Details, Effect, Entry, OnceName, PlayerId, ProductId, Reason, RefundPolicy, Result,
    Terms, rules::schema::Schema,
};

/// A product whose grant is a list of effects, as in the config.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Product {
    pub effects: Vec<Effect>,
    /// The game's own code grants it, after any effects.
    pub in_game: bool,
    /// It is a gift that holds this other product.
    pub gives: Option<ProductId>,
    /// Overrides the game's refund policy.
    pub refund: Option<RefundPolicy>,
}

/// What a product's closure is told.
#[derive(Clone, Copy, Debug)]
pub struct Grant<'a> {
    pub player: PlayerId,
    pub product: &'a ProductId,
    pub name: &'a OnceName,
    /// Null where the op has none.
    pub args: &'a Value,
    /// The rest of Roblox's receipt, for a purchase.
    pub receipt: Option<&'a Details>,
}

pub(crate) type Closure =
    Box<dyn Fn(&Value, &Grant) -> Result<(Value, Vec<Change>), String> + Send + Sync>;

pub(crate) struct Rules {
    pub schema: Schema,
    pub products: BTreeMap<ProductId, Product>,
    pub closures: BTreeMap<ProductId, Closure>,
    pub refund: RefundPolicy,
}

/// The changed data, if anything changed it.
type Changed = Option<Value>;

impl Rules {
    /// Grants a new entry, and notes in it what it did.
    pub fn grant(&self, player: PlayerId, data: &Value, entry: &mut Entry) -> Result<Changed> {
        if let Some(id) = entry.grants().cloned() {
            entry.coded = self.closures.contains_key(&id);
            entry.in_game |= self
                .products
                .get(&id)
                .is_some_and(|product| product.in_game);
            if !entry.coded && !entry.in_game && self.effects_of(entry).is_empty() {
                return Err(Reason::UnknownProduct
                    .because(format!("no grant is registered for product {id}")));
            }
        }
        let refused = |why| Reason::Refused.because(why);
        let (changed, did) = self
            .run(player, data, entry, self.effects_of(entry).iter())
            .map_err(refused)?;
        entry.did = did;
        entry.check_size().map_err(refused)?;
        Ok(changed)
    }

    /// Brings a stored entry into another copy of the data. The catalogue's effects may have changed since,
    /// so the entry's own are used.
    pub fn repeat(&self, player: PlayerId, data: &Value, entry: &Entry) -> Result<Changed, String> {
        match entry.reverses() {
            Some(target) => self.reverse(data, &target.did, target.policy),
            None => self.run(
                player,
                data,
                entry,
                entry.did.iter().map(|change| &change.effect),
            ),
        }
        .map(|(changed, _)| changed)
    }

    pub fn reverse(
        &self,
        data: &Value,
        did: &[Change],
        policy: RefundPolicy,
    ) -> Result<(Changed, Vec<Change>), String> {
        if did.is_empty() {
            return Ok((None, Vec::new()));
        }
        self.checked(|| {
            let (mut copy, mut undid) = (data.clone(), Vec::new());
            for change in did.iter().rev() {
                if let Some(effect) = change.opposite(&copy, policy) {
                    undid.push(effect.force(&mut copy)?);
                }
            }
            Ok((copy, undid))
        })
    }

    pub fn effects_of<'a>(&'a self, entry: &'a Entry) -> &'a [Effect] {
        match (
            &entry.terms,
            entry.grants().and_then(|id| self.products.get(id)),
        ) {
            (Terms::Effects(effects), _) | (_, Some(Product { effects, .. })) => effects,
            _ => &[],
        }
    }

    pub fn refund_policy(&self, entry: &Entry) -> RefundPolicy {
        let of = |id: Option<&ProductId>| self.products.get(id?)?.refund;
        of(entry.grants())
            .or(of(entry.product()))
            .unwrap_or(self.refund)
    }

    fn run<'a>(
        &self,
        player: PlayerId,
        data: &Value,
        entry: &Entry,
        effects: impl ExactSizeIterator<Item = &'a Effect>,
    ) -> Result<(Changed, Vec<Change>), String> {
        if let Some(product) = entry.grants().filter(|_| entry.coded) {
            let closure = self
                .closures
                .get(product)
                .ok_or_else(|| format!("no grant is registered for product {product}"))?;
            let (args, receipt) = (entry.args().unwrap_or(&Value::Null), entry.receipt.as_ref());
            let grant = Grant {
                player,
                product,
                name: &entry.name,
                args,
                receipt,
            };
            return self.checked(|| closure(&self.schema.filled(data.clone()), &grant));
        }
        if effects.len() == 0 {
            return Ok((None, Vec::new()));
        }
        self.checked(|| {
            let mut copy = data.clone();
            let apply = |effect: &Effect| {
                self.schema.fill_field(&mut copy, effect.field());
                effect.apply(&mut copy)
            };
            let did = effects.map(apply).collect::<Result<_, _>>()?;
            Ok((copy, did))
        })
    }

    /// Runs a change that makes new data, and accepts it only if it neither panics nor breaks the schema.
    pub fn checked<T>(
        &self,
        change: impl FnOnce() -> Result<(Value, T), String>,
    ) -> Result<(Changed, T), String> {
        let attempt = || {
            let (data, result) = change()?;
            self.schema.check(&data).map(|()| (Some(data), result))
        };
        catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|panic| {
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(format!(
                "the grant panicked: {}",
                text.unwrap_or("no message")
            ))
        })
    }
}
