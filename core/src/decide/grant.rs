//! The decision for a receipt, and for any other op.

use super::{Decided, Facts, Plan, Stop, deferred, intent, lease, refund};
use crate::{Effect, Entry, Error, Granted, OnceName, Reason, Record, rules::Rules};

/// The name is looked up first, before the catalogue or any rule.
pub(crate) fn grant(rules: &Rules, facts: &Facts, request: &Entry) -> Decided<Granted> {
    if let Some(stored) = facts.find(&request.name)? {
        return match Granted::found(stored.clone(), request) {
            Ok(granted) => Ok(Plan::Answer(granted)),
            Err(_)
                if request.receipt().is_some() && deferred::has_stand_in(facts, &request.name)? =>
            {
                Ok(Plan::Answer(Granted::answering(stored.clone(), request)))
            }
            Err(mismatch) => refuse(rules, facts, request, mismatch),
        };
    }
    let mut record = facts.record().clone();
    let entry = intent::claim(facts, &mut record, request)?;
    let entry = deferred::adopt(facts, entry)?;
    if record.early_refunds().contains(&entry.name) {
        let entry = refund::cancel(rules, facts, &mut record, entry)?;
        return Ok(Plan::Commit(record, Granted::applied(entry)));
    }
    match apply(rules, &mut record, entry) {
        Ok(entry) => Ok(Plan::Commit(record, Granted::applied(entry))),
        Err(error) => refuse(rules, facts, request, error),
    }
}

/// Changes the data and appends the entry that proves it, or does neither.
pub(super) fn apply(rules: &Rules, record: &mut Record, mut entry: Entry) -> Result<Entry, Error> {
    // The holder's copy may have spent what the stored data still shows.
    let is_held = record.lease().is_some();
    if is_held && rules.effects_of(&entry).iter().any(Effect::is_spend) {
        return Err(in_use());
    }
    let changed = rules.grant(record.player(), record.data_text(), &mut entry)?;
    // What a closure spends is known only once it has run.
    if is_held && entry.did.iter().any(|change| change.effect.is_spend()) {
        return Err(in_use());
    }
    record.accept(changed);
    Ok(enter(record, entry))
}

/// Appends an entry that the data needs nothing more from.
pub(super) fn enter(record: &mut Record, entry: Entry) -> Entry {
    let entry = record.append(entry);
    if entry.is_gift_sent() {
        record.mark_unfinished(entry.seq);
    }
    entry
}

/// A holder that has fallen silent is no reason to refuse. A receipt leaves a trace for support.
pub(super) fn refuse<T>(rules: &Rules, facts: &Facts, request: &Entry, error: Error) -> Decided<T> {
    if error.reason == Reason::InUse
        && let Some(record) = lease::evict(rules, facts, &mut lease::Watch::wary())?
    {
        return Ok(Plan::Prepare(record));
    }
    match deferred::trace(facts, request, &error)? {
        Some(record) => Ok(Plan::Defer(record, error)),
        None => Err(Stop::Refuse(error)),
    }
}

/// A session has refused an op. Its name may have been stored or refunded from outside meanwhile,
/// and that comes first.
pub(crate) fn confirm_refusal(
    rules: &Rules,
    facts: &Facts,
    request: &Entry,
    error: &Error,
) -> Decided<Granted> {
    let is_refunded = facts.record().early_refunds().contains(&request.name);
    if is_refunded || facts.find(&request.name)?.is_some() {
        return grant(rules, facts, request);
    }
    refuse(rules, facts, request, error.clone())
}

/// Whether a name is stored.
pub(crate) fn look_up(facts: &Facts, name: &OnceName) -> Decided<Option<Entry>> {
    Ok(match facts.find(name)? {
        Some(entry) => Plan::Answer(Some(entry.clone())),
        None => Plan::Deny(None),
    })
}

/// Enters the names that are new, and says how many were.
pub(crate) fn enter_new(rules: &Rules, facts: &Facts, requests: &[Entry]) -> Decided<usize> {
    facts.prefetch(requests.iter().map(|request| &request.name))?;
    let mut record = facts.record().clone();
    let mut new = 0;
    for request in requests {
        let is_repeat = record.ledger().recent_named(&request.name).is_some();
        if !is_repeat && facts.find(&request.name)?.is_none() {
            if record.early_refunds().contains(&request.name) {
                refund::cancel(rules, facts, &mut record, request.clone())?;
            } else {
                enter(&mut record, request.clone());
            }
            new += 1;
        }
    }
    Ok(Plan::commit_if_longer(facts, record, new))
}

fn in_use() -> Error {
    Reason::InUse.because("a session holds this player's data, so only its holder can spend")
}
