//! The decisions. Each takes a record and what the ledger knows of a name, and does no I/O.
//!
//! `Applied` means that the record was changed and must be stored before anyone is told.
//! After `Replayed` or an error the record is as it was.

use crate::{
    Change, Effect, Entry, Error, Granted, OnceName, Outcome, Owed, Reason, Record, Result, Terms,
    limits, model::record::owes, rules::Rules,
};

pub(crate) fn grant(
    rules: &Rules,
    record: &mut Record,
    known: Option<Entry>,
    draft: &Entry,
) -> Result<Granted> {
    if let Some(entry) = known {
        return replay(entry, draft);
    }
    // The holder's copy may have spent what the stored data still shows.
    let in_use = || {
        Reason::InUse.because("a session holds this player's data, so only its holder can spend")
    };
    if record.lease.is_some() && rules.effects_of(draft).iter().any(Effect::is_spend) {
        return Err(in_use());
    }
    let mut entry = draft.clone();
    let changed = rules.grant(record.player, &record.data, &mut entry)?;
    if record.lease.is_some() && entry.did.iter().any(|change| change.effect.is_spend()) {
        return Err(in_use());
    }
    if let Some(data) = changed {
        record.data = data;
    }
    Ok(Granted {
        outcome: Outcome::Applied,
        entry: enter(rules, record, entry),
    })
}

pub(crate) fn replay(entry: Entry, draft: &Entry) -> Result<Granted> {
    if !entry.has_terms(&draft.terms) {
        return Err(mismatch(&entry));
    }
    Ok(Granted {
        outcome: Outcome::Replayed,
        entry,
    })
}

pub(crate) fn mismatch(stored: &Entry) -> Error {
    Reason::Mismatch.because(format!(
        "{} is already stored with other terms",
        stored.name
    ))
}

/// Appends an entry that the data already includes. If its refund came first, the reversal follows in the same write.
pub(crate) fn enter(rules: &Rules, record: &mut Record, entry: Entry) -> Entry {
    let entry = record.append(entry);
    if let Some(index) = record
        .early_refunds
        .iter()
        .position(|name| *name == entry.name)
    {
        let name = record.early_refunds.remove(index);
        let draft = Entry::new(
            entry.reversal_id(),
            OnceName::derived("reversal", name.as_key()),
            Terms::Refund(name),
            entry.at,
        );
        let reversal = reversal_of(rules, &entry, draft);
        // The refund has been acknowledged, so one that does not fit is owed rather than refused.
        let undone = undo(rules, record, &reversal);
        append_reversal(record, reversal, undone);
    }
    entry
}

/// `target` is the entry of the refunded name, if that has been granted.
pub(crate) fn refund(
    rules: &Rules,
    record: &mut Record,
    name: &OnceName,
    target: Option<&Entry>,
    draft: &Entry,
) -> Result<Entry> {
    let Some(target) = target else {
        if record.early_refunds.len() >= limits::EARLY_REFUNDS {
            let why = format!(
                "{name} has not been granted, and {} refunds already wait for their grants",
                limits::EARLY_REFUNDS
            );
            return Err(Reason::Refused.because(why));
        }
        record.early_refunds.push(name.clone());
        return Ok(record.append(draft.clone()));
    };
    let reversal = reversal_of(rules, target, draft.clone());
    let undone = if owes(&record.owed, target.seq) {
        Err(format!("waits for entry {}", target.seq))
    } else {
        Ok(undo(rules, record, &reversal).map_err(|why| Reason::Refused.because(why))?)
    };
    Ok(append_reversal(record, reversal, undone))
}

fn reversal_of(rules: &Rules, target: &Entry, draft: Entry) -> Entry {
    Entry {
        target: Some(target.as_target(rules.refund_policy(target))),
        in_game: target.in_game,
        ..draft
    }
}

fn undo(rules: &Rules, record: &mut Record, reversal: &Entry) -> Result<Vec<Change>, String> {
    let Some(target) = reversal.reverses() else {
        return Ok(Vec::new());
    };
    let (changed, did) = rules.reverse(&record.data, &target.did, target.policy)?;
    if let Some(data) = changed {
        record.data = data;
    }
    Ok(did)
}

fn append_reversal(
    record: &mut Record,
    reversal: Entry,
    undone: Result<Vec<Change>, String>,
) -> Entry {
    let entry = record.append(Entry {
        did: undone.clone().unwrap_or_default(),
        ..reversal
    });
    if let Err(error) = undone {
        record.owed.push(Owed {
            seq: entry.seq,
            error: limits::clip(&error),
        });
    }
    entry
}
