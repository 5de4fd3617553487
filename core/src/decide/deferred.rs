//! Receipts that were not granted: leaving their traces, and settling them.

use super::{Decided, Facts, Plan, Stop, grant, refund::Refunds};
use crate::{
    Deferred, Entry, Error, Granted, Kind, OnceName, Order, ProductId, Reason, Record, rules::Rules,
};

/// How support ends a deferred receipt, other than by refunding it.
#[derive(Clone, Debug, Default)]
pub struct Settlement {
    /// A product to grant in place of the one that was bought.
    pub gives: Option<ProductId>,
    /// The game's own code grants the product. It counts only for one that is not registered here.
    pub in_game: bool,
}

/// The record with a trace of a refused request. `None` if that is nothing new, or no receipt.
pub(super) fn trace(facts: &Facts, request: &Entry, error: &Error) -> Result<Option<Record>, Stop> {
    let Some(mut trace) = Deferred::of(request, error) else {
        return Ok(None);
    };
    if let Some(known) = facts.deferred(&request.name)? {
        if known.reason == trace.reason && known.order() == trace.order() {
            return Ok(None);
        }
        trace.at = known.at;
    }
    let mut record = facts.record().clone();
    record.defer(trace);
    Ok(Some(record))
}

/// A grant under a deferred receipt's name settles that receipt. It takes the receipt's terms and
/// price, so that Roblox's retry is a replay, and gives the product that it asked for.
pub(super) fn adopt(facts: &Facts, mut request: Entry) -> Result<Entry, Stop> {
    if request.receipt().is_some() {
        return Ok(request);
    }
    let Some(deferred) = facts.deferred(&request.name)? else {
        return Ok(request);
    };
    let Kind::Product(asked) = &request.kind else {
        let why = format!(
            "{} is a deferred purchase: settle it with a product",
            request.name
        );
        return Err(Reason::Refused.because(why).into());
    };
    let mut order = Order {
        args: asked.args.clone(),
        ..deferred.order()
    };
    if *asked.goods() != deferred.product {
        order.gives = Some(asked.goods().clone());
    }
    request.in_game |= deferred.in_game && order.gives == deferred.gives;
    request.kind = Kind::Product(order);
    Ok(request)
}

/// `request` has the receipt's name, and says who asks.
pub(crate) fn settle(
    rules: &Rules,
    facts: &Facts,
    settlement: &Settlement,
    request: &Entry,
) -> Decided<Granted> {
    let name = &request.name;
    if let Some(settled) = facts.find(&name.settled())? {
        return Ok(Plan::Answer(Granted::answering(settled.clone(), request)));
    }
    let deferred = facts.deferred(name)?;
    if let Some(stored) = facts.find(name)? {
        return match deferred.filter(|deferred| deferred.reason == Reason::Mismatch) {
            Some(deferred) => accept(facts, deferred, settlement, request),
            None => already_settled(rules, facts, stored, settlement, request),
        };
    }
    let Some(deferred) = deferred else {
        let why =
            format!("no deferred receipt is named {name}; a purchase is receipt:<PurchaseId>");
        return Err(Reason::Refused.because(why).into());
    };
    if facts.record().early_refunds().contains(name) {
        let why = format!(
            "a refund of {name} waits: refund it again to end it, or dismiss that refund first"
        );
        return Err(Reason::Refused.because(why).into());
    }
    let product = settlement.gives.as_ref().unwrap_or(&deferred.product);
    let mut request = Entry {
        kind: Kind::Product(Order::new(product.clone())),
        in_game: settlement.in_game && rules.product(product).is_none(),
        ..request.clone()
    };
    rules.complete(&mut request);
    grant::grant(rules, facts, &request)
}

/// Whoever comes second with another idea must hear that it gave nothing.
fn already_settled(
    rules: &Rules,
    facts: &Facts,
    stored: &Entry,
    settlement: &Settlement,
    request: &Entry,
) -> Decided<Granted> {
    let name = &request.name;
    let refunds = Refunds::read(facts, facts.record(), name)?;
    let given = stored.order().map(Order::goods);
    let goods_of = |asked| {
        rules
            .product(asked)
            .and_then(|it| it.gives.as_ref())
            .unwrap_or(asked)
    };
    let why = match (settlement.gives.as_ref().map(goods_of), given) {
        _ if stored.id == request.id => None,
        _ if refunds.reversal().is_some() => Some(format!("{name} has been refunded")),
        (Some(asked), Some(given)) if asked != given => Some(format!(
            "{name} has been settled already, with product {given}"
        )),
        _ => None,
    };
    match why {
        Some(why) => Err(Reason::Mismatch.because(why).into()),
        None => Ok(Plan::Answer(Granted::answering(stored.clone(), request))),
    }
}

/// The receipt's name was used for something else before the receipt came. That stands in for it.
fn accept(
    facts: &Facts,
    deferred: &Deferred,
    settlement: &Settlement,
    request: &Entry,
) -> Decided<Granted> {
    let name = &request.name;
    if settlement
        .gives
        .as_ref()
        .is_some_and(|gives| *gives != deferred.product)
    {
        let why = format!(
            "something has been granted as {name} already: settle it with no other product to let \
             that stand, and grant anything more under another name"
        );
        return Err(Reason::Mismatch.because(why).into());
    }
    let mut record = facts.record().clone();
    record.forget_deferred(name);
    let entry = record.append(Entry {
        name: name.settled(),
        kind: Kind::Settled(deferred.order()),
        ..request.clone()
    });
    Ok(Plan::Commit(record, Granted::applied(entry)))
}

/// Whether a trace from the shelf, where nothing removes it in step with the record, still holds.
pub(crate) fn is_open(facts: &Facts, deferred: &Deferred) -> Result<bool, Stop> {
    Ok(match deferred.reason {
        Reason::Mismatch => !has_stand_in(facts, &deferred.name)?,
        _ => facts.find(&deferred.name)?.is_none(),
    })
}

/// Whether the entry that has a receipt's name, with other terms, counts as that purchase: support
/// has said so, or has refunded it.
pub(super) fn has_stand_in(facts: &Facts, name: &OnceName) -> Result<bool, Stop> {
    let is_refunded = Refunds::read(facts, facts.record(), name)?
        .reversal()
        .is_some();
    Ok(is_refunded || facts.find(&name.settled())?.is_some())
}
