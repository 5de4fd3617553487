//! A receipt names no recipient, so a gift's intent is stored before the prompt, and claimed by the
//! purchase in the buyer's write.

use super::{Decided, Facts, Plan, Stop, gift};
use crate::{Entry, Id, Intent, Kind, OnceName, ProductId, Record, Seq};

/// A link that no entry can need any more. Only an intent that was still open is known to have been
/// claimed by none.
pub(crate) struct Unused(pub Option<Id>);

impl Unused {
    fn of(dropped: Option<Intent>) -> Self {
        let open = dropped.filter(Intent::is_open);
        Self(open.map(|intent| intent.link))
    }
}

/// Whether the record shows an intent for this link, or a gift that has claimed one. A gift up to
/// entry `seen` that has reached its recipient is not looked for here.
pub(crate) fn is_known(facts: &Facts, link: Id, seen: Seq) -> Result<bool, Stop> {
    let record = facts.record();
    if facts.find(&OnceName::returned_gift(link))?.is_some() {
        return Ok(true);
    }
    let unfinished = record.unfinished().iter().copied();
    let unseen = seen.until(record.ledger().length());
    let is_claimed = gift::sent_over(facts, link, unfinished.chain(unseen))?.is_some();
    Ok(is_claimed || record.intents().iter().any(|intent| intent.link == link))
}

pub(crate) fn store(facts: &Facts, link: Id, product: &ProductId, seen: Seq) -> Decided<Unused> {
    if is_known(facts, link, seen)? {
        return Ok(Plan::Answer(Unused::of(None)));
    }
    let mut record = facts.record().clone();
    let crowded_out = record.add_intent(Intent {
        link,
        product: Some(product.clone()),
    });
    Ok(Plan::Commit(record, Unused::of(crowded_out)))
}

pub(crate) fn withdraw(facts: &Facts, link: Id) -> Decided<Unused> {
    let mut record = facts.record().clone();
    let withdrawn = record.take_intent(link);
    record.add_intent(Intent {
        link,
        product: None,
    });
    Ok(Plan::Commit(record, Unused::of(withdrawn)))
}

/// The entry for a request: a gift sent if it claims an intent, and otherwise the buyer's own.
/// It claims the newest, since an older one is likelier to be left from a dismissed prompt.
pub(super) fn claim(facts: &Facts, record: &mut Record, request: &Entry) -> Result<Entry, Stop> {
    let mut entry = request.clone();
    let Kind::Product(order) = &request.kind else {
        return Ok(entry);
    };
    let was_prompted = order.receipt.as_ref().is_some_and(|receipt| {
        receipt
            .channel
            .as_deref()
            .is_none_or(|channel| channel == "InExperience")
    });
    if !was_prompted || order.gives.is_none() {
        return Ok(entry);
    }
    let is_for_product = |intent: &&Intent| intent.product.as_ref() == Some(&order.product);
    let Some(&Intent { link, .. }) = record.intents().iter().rfind(is_for_product) else {
        return Ok(entry);
    };
    record.take_intent(link);
    if facts.link(link)?.is_some() {
        entry.kind = Kind::GiftSent {
            order: order.clone(),
            link,
        };
    }
    Ok(entry)
}

/// Makes sure that a ledger which is about to be erased sends no more gifts. Answers with its
/// unfinished entries; `None` if it has gone already, or is not whole.
pub(crate) fn drop_all(facts: &Facts, doomed: Id) -> Decided<Option<Vec<Seq>>> {
    let mut record = facts.record().clone();
    if record.ledger().id() != doomed || record.is_importing() {
        return Ok(Plan::Answer(None));
    }
    let unfinished = Some(record.unfinished().to_vec());
    if record.intents().is_empty() {
        return Ok(Plan::Answer(unfinished));
    }
    for intent in facts.record().intents() {
        record.take_intent(intent.link);
    }
    Ok(Plan::Commit(record, unfinished))
}
