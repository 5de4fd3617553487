//! Finding the part of a history that bears on a refund.

use super::{Facts, Stop};
use crate::{
    Change, Entry, Record,
    model::mark::owes,
    rules::trail::{Deed, Scope, Trail},
};

/// What has been done to the fields that an entry changed, from that entry on. Most refunds read no
/// other entry: only one that overwrites a value can stand in their way.
pub(super) fn since(facts: &Facts, record: &Record, entry: &Entry) -> Result<Trail, Stop> {
    let through = if entry.did.iter().any(Change::can_be_built_on) {
        record.ledger().length()
    } else {
        record.last_overwrite()
    };
    if through <= entry.seq && record.last_overwrite() < entry.seq {
        return Ok(Trail::of(entry.seq, &entry.did));
    }
    let mut scope = Scope::of(entry, through);
    loop {
        let deeds = deeds(facts, record, &scope)?;
        // An earlier entry that has been refunded since is no value to fall back to.
        match deeds.iter().filter_map(Deed::undone).min() {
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
