//! A refund is an entry that reverses one named entry, once.

use super::{Decided, Facts, Plan, Stop};
use crate::{
    Entry, Granted, Kind, OnceName, Reason, Record, RefundPolicy, Result, limits,
    model::mark::owes, rules::Rules,
};

/// `request` is the entry that stands if `name` has not been granted yet.
pub(crate) fn refund(
    rules: &Rules,
    facts: &Facts,
    name: &OnceName,
    request: &Entry,
) -> Decided<Granted> {
    facts.prefetch([&request.name, name])?;
    if let Some(stored) = facts.find(&request.name)? {
        return Ok(Plan::Answer(Granted::found(stored.clone(), request)?));
    }
    let mut record = facts.record().clone();
    let entry = match facts.find(name)? {
        Some(target) => reverse(
            rules,
            &mut record,
            target,
            rules.refund_policy(target),
            request.clone(),
        )?,
        None => {
            check_can_wait(facts, name)?;
            record.add_early_refund(name.clone());
            record.append(request.clone())
        }
    };
    Ok(Plan::Commit(record, Granted::applied(entry)))
}

fn check_can_wait(facts: &Facts, name: &OnceName) -> Result<(), Stop> {
    if let Ok(receipt) = OnceName::receipt(name.as_key())
        && facts.find(&receipt)?.is_some()
    {
        let why = format!("nothing is named {name}; the purchase with that id is {receipt}");
        return Err(Reason::Refused.because(why).into());
    }
    if facts.record().early_refunds().len() >= limits::EARLY_REFUNDS {
        let why = format!(
            "{name} has not been granted, and {} refunds already wait for their grants",
            limits::EARLY_REFUNDS
        );
        return Err(Reason::Refused.because(why).into());
    }
    Ok(())
}

/// Takes back what `target` did and appends `request` as the proof, or does neither.
pub(super) fn reverse(
    rules: &Rules,
    record: &mut Record,
    target: &Entry,
    policy: RefundPolicy,
    request: Entry,
) -> Result<Entry> {
    let mut reversal = reversal_of(target, policy, request);
    if owes(record.owed(), target.seq) {
        let why = format!("waits for entry {}", target.seq);
        return Ok(append_owed(record, target, reversal, &why));
    }
    let did = &target.as_target(policy).did;
    let changed = rules
        .reverse(record.data_text(), did, policy)
        .map_err(|why| Reason::Refused.because(why))?;
    record.accept(changed.data);
    reversal.did = changed.did;
    Ok(append(record, target, reversal))
}

/// If an entry's refund came first, its reversal follows in the same write.
pub(super) fn reverse_if_refunded_early(rules: &Rules, record: &mut Record, entry: &Entry) {
    let Some(name) = record.take_early_refund(&entry.name) else {
        return;
    };
    let request = Entry::new(
        entry.id.companion(),
        OnceName::derived("reversal", name.as_key()),
        Kind::EarlyRefund(name),
        entry.at,
    );
    let policy = rules.refund_policy(entry);
    // The refund has been acknowledged, so one that does not fit is owed rather than refused.
    if let Err(error) = reverse(rules, record, entry, policy, request.clone()) {
        append_owed(
            record,
            entry,
            reversal_of(entry, policy, request),
            &error.message,
        );
    }
}

fn reversal_of(target: &Entry, policy: RefundPolicy, request: Entry) -> Entry {
    Entry {
        kind: Kind::Refund(target.as_target(policy)),
        in_game: target.in_game,
        ..request
    }
}

fn append(record: &mut Record, target: &Entry, reversal: Entry) -> Entry {
    let reversal = record.append(reversal);
    if target.is_gift_sent() {
        record.mark_unfinished(reversal.seq);
    }
    reversal
}

fn append_owed(record: &mut Record, target: &Entry, reversal: Entry, why: &str) -> Entry {
    let entry = append(record, target, reversal);
    record.owe(entry.seq, why);
    entry
}
