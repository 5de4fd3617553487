//! Finding the part of a history that bears on a refund.

use crate::{
    Change, Entry, Reason, Record, Seq,
    decide::{Facts, Stop},
    limits,
    model::mark::owes,
    rules::trail::{Deed, Scope, Trail},
};

/// What has been done to the fields that an entry changed, from that entry on.
pub(super) fn since(facts: &Facts, record: &Record, entry: &Entry) -> Result<Trail, Stop> {
    let alone = || Ok(Trail::of(entry.seq, &entry.did));
    // Only an overwrite can stand in a refund's way, so most refunds read no other entry.
    if record.last_overwrite() < entry.seq {
        return alone();
    }
    let through = if entry.did.iter().any(Change::can_be_built_on) {
        record.ledger().length()
    } else {
        record.last_overwrite()
    };
    let is_in_reach = |from: Seq| through.0 - from.0 <= limits::TRAIL;
    if !is_in_reach(entry.seq) {
        if !entry.did.iter().any(Change::overwrites) {
            return alone();
        }
        let why = format!(
            "over {} entries have come since, too many to tell what its values fall back to: \
             refund it under the policy `record`, and mend the data with effects",
            limits::TRAIL
        );
        return Err(Reason::Refused.because(why).into());
    }
    let mut scope = Scope::of(entry, through);
    loop {
        let deeds = deeds(facts, record, &scope)?;
        // An earlier entry that has been refunded since is no value to fall back to.
        let undone = deeds.iter().filter_map(Deed::undone);
        match undone.filter(|seq| is_in_reach(*seq)).min() {
            Some(earliest) if earliest < scope.from => scope.from = earliest,
            _ => return Ok(Trail::after(deeds, |seq| owes(record.owed(), seq))),
        }
    }
}

fn deeds(facts: &Facts, record: &Record, scope: &Scope) -> Result<Vec<Deed>, Stop> {
    let mut deeds = facts.archived_deeds(scope)?.to_vec();
    let recent = record.ledger().recent().iter();
    deeds.extend(recent.filter_map(|entry| scope.deed(entry)));
    Ok(deeds)
}
