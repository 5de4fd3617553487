//! Whether a record from another store may replace the one that is here.

use super::{Decided, Facts, Plan, Stop};
use crate::{Error, Exported, Reason, Record, Revision};

pub(crate) enum Verdict {
    /// This store has the record already, a newer one, or its erasure.
    Skip,
    /// The record here is an earlier state of the same ledger.
    Extend,
    /// There is nothing here that the import could destroy.
    Replace,
    /// The ledger here has been erased in the other store.
    EraseFirst,
}

pub(crate) fn judge(facts: &Facts, incoming: &Exported) -> Result<Verdict, Stop> {
    let present = facts.record();
    let record = &incoming.record;
    let ledger = record.ledger();
    let Some(revision) = facts.revision() else {
        return Ok(Verdict::Replace);
    };
    if present.erased().contains(&ledger.id()) {
        return Ok(Verdict::Skip);
    }
    if present.ledger().id() == ledger.id() {
        let was_cut_short = revision.count == incoming.revision && present.is_importing();
        let is_earlier = revision.count < incoming.revision || was_cut_short;
        if is_earlier && present.ledger().length() <= ledger.length() {
            return Ok(Verdict::Extend);
        }
        if facts.entry(ledger.length())? == ledger.recent().last() {
            return Ok(Verdict::Skip);
        }
        return Err(forked().into());
    }
    if record.erased().contains(&present.ledger().id()) {
        return Ok(Verdict::EraseFirst);
    }
    // An erasure that this store alone has made must stand.
    let newest_erasure = present.erased().first();
    let knows_erasures = newest_erasure.is_none_or(|id| record.erased().contains(id));
    if !present.has_history() && knows_erasures {
        return Ok(Verdict::Replace);
    }
    Err(forked().into())
}

/// Stores `record` over the revision that was judged, or over this import's own first write.
pub(crate) fn restore(
    facts: &Facts,
    judged: Option<Revision>,
    record: &Record,
    count: u64,
) -> Decided<()> {
    let present = facts.record();
    let has_count = facts
        .revision()
        .is_some_and(|revision| revision.count == count);
    if has_count && present == record {
        return Ok(Plan::Answer(()));
    }
    let is_own = has_count && *present == record.clone().while_importing();
    if facts.revision() != judged && !is_own {
        let why = "the record changed during the import; run it again";
        return Err(Reason::Unavailable.because(why).into());
    }
    Ok(Plan::Restore(record.clone(), count, ()))
}

pub(crate) fn forked() -> Error {
    Reason::Mismatch
        .because("the store has a different history for this player, and it is left as it is")
}
