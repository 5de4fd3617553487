//! A game's catalogue, and the one way in which an entry changes data: on a copy, all or nothing.

pub mod effect;
mod outline;
pub mod schema;
pub mod trail;
pub mod typed;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
};

use serde::Deserialize;
use serde_json::Value;

use self::{schema::Schema, trail::Trail};
use crate::{
    Change, Details, Effect, Entry, Json, Kind, OnceName, PlayerId, ProductId, Reason,
    RefundPolicy, Result, Seq,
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
    schema: Schema,
    products: BTreeMap<ProductId, Product>,
    closures: BTreeMap<ProductId, Closure>,
    refund: RefundPolicy,
}

/// What an entry makes of some data.
#[derive(Default)]
pub(crate) struct Changed {
    /// The new data, if anything changed it.
    pub data: Option<Json>,
    pub did: Vec<Change>,
}

impl Rules {
    pub fn new(
        schema: Schema,
        products: BTreeMap<ProductId, Product>,
        closures: BTreeMap<ProductId, Closure>,
        refund: RefundPolicy,
    ) -> Self {
        Self {
            schema,
            products,
            closures,
            refund,
        }
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn product(&self, id: &ProductId) -> Option<&Product> {
        self.products.get(id)
    }

    /// Fills in what the catalogue says of a gift product.
    pub fn complete(&self, request: &mut Entry) {
        if let Some(order) = request.kind.order_mut()
            && let Some(gift) = self.gift(&order.product)
        {
            order.gives = order.gives.take().or_else(|| gift.gives.clone());
            request.in_game |= gift.in_game && order.gives == gift.gives;
        }
    }

    /// Grants a new entry, and notes in it what it did. Returns the new data, if it has changed.
    pub fn grant(&self, player: PlayerId, data: &Json, entry: &mut Entry) -> Result<Option<Json>> {
        if let Some(id) = entry.grants().cloned() {
            let coded = self.closures.contains_key(&id);
            entry.in_game |= self.product(&id).is_some_and(|product| product.in_game);
            if !coded && !entry.in_game && self.effects_of(entry).is_empty() {
                return Err(Reason::UnknownProduct.because(unregistered(&id)));
            }
            if let Some(order) = entry.kind.order_mut() {
                order.coded = coded;
            }
        }
        let refused = |why| Reason::Refused.because(why);
        let changed = self
            .run(player, data, entry, self.effects_of(entry).iter())
            .map_err(refused)?;
        entry.did = changed.did;
        entry.check_size().map_err(refused)?;
        Ok(changed.data)
    }

    /// Brings a stored entry into another copy of the data. The catalogue's effects may have
    /// changed since, so the entry's own are used.
    pub fn repeat(&self, player: PlayerId, data: &Json, entry: &Entry) -> Result<Changed, String> {
        match entry.reverses() {
            Some(target) => self.repeat_refund(data, &entry.did, target.policy),
            None => self.run(
                player,
                data,
                entry,
                entry.did.iter().map(|change| &change.effect),
            ),
        }
    }

    /// Takes entry `seq` out of the data that a trail has led to.
    pub fn reverse(
        &self,
        data: &Json,
        trail: Trail,
        seq: Seq,
        policy: RefundPolicy,
    ) -> Result<Changed, String> {
        let did = trail.changes_of(seq);
        self.changed_at(data, &did, |copy| trail.take_back(seq, policy, copy))
    }

    fn repeat_refund(
        &self,
        data: &Json,
        did: &[Change],
        policy: RefundPolicy,
    ) -> Result<Changed, String> {
        self.changed_at(data, did, |copy| {
            did.iter()
                .filter_map(|change| change.fit_into(copy, policy).transpose())
                .collect()
        })
    }

    /// Runs a change to the values that some earlier changes were made to.
    fn changed_at(
        &self,
        data: &Json,
        earlier: &[Change],
        change: impl FnOnce(&mut Value) -> Result<Vec<Change>, String>,
    ) -> Result<Changed, String> {
        if earlier.is_empty() {
            return Ok(Changed::default());
        }
        self.changed(data, || {
            let mut copy = data.to_value();
            for Change { effect, .. } in earlier {
                self.schema.fill_path(&mut copy, &effect.path);
            }
            let did = change(&mut copy)?;
            Ok((copy, did))
        })
    }

    pub fn effects_of<'a>(&'a self, entry: &'a Entry) -> &'a [Effect] {
        if let Kind::Effects(effects) = &entry.kind {
            return effects;
        }
        let product = entry.grants().and_then(|id| self.product(id));
        product.map_or(&[], |product| &product.effects)
    }

    /// A gift product's own policy comes before that of the product which it holds. A stand-in's
    /// comes before that of the product which it replaces.
    pub fn refund_policy(&self, entry: &Entry) -> RefundPolicy {
        let Some(order) = entry.order() else {
            return self.refund;
        };
        let policy_of = |id| self.product(id)?.refund;
        let asked = policy_of(&order.product);
        let given = policy_of(order.goods());
        let is_gift = entry.is_gift_sent() || self.gift(&order.product).is_some();
        let policy = if is_gift {
            asked.or(given)
        } else {
            given.or(asked)
        };
        policy.unwrap_or(self.refund)
    }

    fn gift(&self, id: &ProductId) -> Option<&Product> {
        self.product(id).filter(|product| product.gives.is_some())
    }

    fn run<'a>(
        &self,
        player: PlayerId,
        data: &Json,
        entry: &Entry,
        effects: impl ExactSizeIterator<Item = &'a Effect>,
    ) -> Result<Changed, String> {
        if let Some(product) = entry.grants().filter(|_| entry.is_coded()) {
            let closure = self
                .closures
                .get(product)
                .ok_or_else(|| unregistered(product))?;
            let args = entry.args().map_or(Value::Null, Json::to_value);
            let grant = Grant {
                player,
                product,
                name: &entry.name,
                args: &args,
                receipt: entry.receipt(),
            };
            let (changed, did) =
                self.checked(data, || closure(&self.schema.filled(data), &grant))?;
            return Ok(Changed {
                data: Some(self.schema.unfilled(changed, data)),
                did,
            });
        }
        if effects.len() == 0 {
            return Ok(Changed::default());
        }
        self.changed(data, || {
            let mut copy = data.to_value();
            let apply = |effect: &Effect| {
                self.schema.fill_path(&mut copy, &effect.path);
                effect.apply(&mut copy)
            };
            let did = effects.map(apply).collect::<Result<_, _>>()?;
            Ok((copy, did))
        })
    }

    fn changed(
        &self,
        before: &Json,
        change: impl FnOnce() -> Result<(Value, Vec<Change>), String>,
    ) -> Result<Changed, String> {
        let (data, did) = self.checked(before, change)?;
        Ok(Changed {
            data: Some(data),
            did,
        })
    }

    /// Runs a change that makes new data, and accepts it only if it neither panics nor breaks the
    /// schema.
    pub fn checked<T>(
        &self,
        before: &Json,
        change: impl FnOnce() -> Result<(Value, T), String>,
    ) -> Result<(Json, T), String> {
        let attempt = || {
            let (data, result) = change()?;
            Ok((self.schema.check(&data, before)?, result))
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

fn unregistered(product: &ProductId) -> String {
    format!("no grant is registered for product {product}")
}
