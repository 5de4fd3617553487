//! Making a refund: taking the goods back, and the entry that says so.

use super::{Refunds, Request, trail};
use crate::{
    Awaits, Entry, Kind, Reason, Record,
    decide::{Facts, Stop, grant},
    limits,
    model::{json, mark::owes},
    rules::Rules,
};

pub(super) enum Attempt {
    Made(Box<Entry>),
    Waits(Awaits),
}

pub(super) fn attempt(
    rules: &Rules,
    facts: &Facts,
    record: &mut Record,
    request: &Request,
) -> Result<Attempt, Stop> {
    let name = &request.name;
    let Some(target) = facts.find_in(record, name)? else {
        let Some(deferred) = facts.deferred(name)? else {
            return Ok(Attempt::Waits(Awaits::Grant));
        };
        let id = request.by.id.offshoot(0);
        let purchase = Entry {
            key: deferred.key.clone(),
            ..Entry::new(
                id,
                name.clone(),
                Kind::Settled(deferred.order()),
                request.by.at,
            )
        };
        let purchase = grant::enter(record, purchase);
        let reversal = reverse(rules, facts, record, &purchase, request, Goods::NeverGiven)?;
        return Ok(Attempt::Made(reversal.into()));
    };
    let takes_back = request
        .choice
        .policy(|| rules.refund_policy(&target))
        .takes_back();
    let goods = if owes(record.owed(), target.seq) {
        Goods::NeverGiven
    } else {
        Goods::Given
    };
    let needs_data = goods == Goods::Given && takes_back && changes_data(&target);
    if needs_data && record.lease().is_some() {
        return Ok(Attempt::Waits(Awaits::Data));
    }
    let reversal = reverse(rules, facts, record, &target, request, goods)?;
    Ok(Attempt::Made(reversal.into()))
}

/// A closure may do something in a holder's copy though it did nothing to the stored data.
pub(super) fn changes_data(entry: &Entry) -> bool {
    !entry.did.is_empty() || entry.is_coded()
}

/// Whether the data that the service holds has ever had an entry.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goods {
    Given,
    NeverGiven,
}

/// Takes back what `entry` did and appends the proof, or does neither.
pub(super) fn reverse(
    rules: &Rules,
    facts: &Facts,
    record: &mut Record,
    entry: &Entry,
    request: &Request,
    goods: Goods,
) -> Result<Entry, Stop> {
    let refunds = Refunds::read(facts, record, &request.name)?;
    let policy = request.choice.policy(|| rules.refund_policy(entry));
    let mut target = entry.as_target(policy);
    target.named = request.choice.named().is_some();
    target.cancels = goods == Goods::NeverGiven;
    let mut did = Vec::new();
    if target.cancels {
        target.did.clone_from(&entry.did);
        for earlier in refunds.entries() {
            record.forgive(earlier.seq);
        }
    }
    if policy.takes_back() && !target.cancels {
        let trail = trail::since(facts, record, entry)?;
        target.did = trail.changes_of(entry.seq);
        let changed = rules
            .reverse(record.data_text(), trail, entry.seq, policy)
            .map_err(|why| Reason::Refused.because(why))?;
        if json::to_bytes(&changed.did).len() > 2 * limits::ENTRY_BYTES {
            let why = "what it would put back is too large for one entry: refund it under the \
                       policy `record`, and mend the data with effects";
            return Err(Reason::Refused.because(why).into());
        }
        record.accept(changed.data);
        did = changed.did;
    }
    // The game runs its `revoke` handler for a refund that names a product.
    let is_owed_in_game = owes(&record.ledger().delivered().owed, entry.seq);
    let spares_game = target.named && target.only_records() && !is_owed_in_game;
    if spares_game || refunds.has_revoked() {
        target.product = None;
    }
    record.forgive(entry.seq);
    record.forget_deferred(&entry.name);
    record.stop_waiting(refunds.last());
    let reversal = record.append(Entry {
        did,
        in_game: entry.in_game,
        ..request.entry(&refunds, Kind::Refund(target))
    });
    if entry.is_gift_sent() {
        record.mark_unfinished(reversal.seq);
    }
    Ok(reversal)
}
