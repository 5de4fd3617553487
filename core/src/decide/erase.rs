//! Erasure is a compare-and-swap to an empty, expiring tombstone with a new ledger id.

use std::time::Duration;

use super::{Decided, Facts, Plan};
use crate::{Id, Link, Version, rules::Rules};

/// Longer than any write can be in flight.
pub(crate) const TOMBSTONE_LIFE: Duration = Duration::from_secs(30 * 86_400);

/// The ledger that a request erases. The request's id becomes the next ledger's, so repeating a
/// request spares what has come since.
pub(crate) fn doomed_ledger(facts: &Facts, request: Id) -> Decided<Option<Id>> {
    let record = facts.record();
    if facts.revision().is_none() {
        // A blank record is stored first, so that a first purchase in flight cannot land later.
        return Ok(Plan::Prepare(record.clone()));
    }
    let newest_first = [&[record.ledger().id()], record.erased()].concat();
    let made_by_request = newest_first.iter().position(|id| *id == request);
    let doomed = made_by_request.map_or(0, |index| index + 1);
    Ok(Plan::Answer(newest_first.get(doomed).copied()))
}

pub(crate) enum Burial {
    /// They must be cut before the tombstone is written.
    LinksAreLeft(Vec<Link>),
    /// With a version that is later than any snapshot of the erased ledger, unless a session has
    /// begun since.
    Done(Option<Version>),
}

pub(crate) fn bury(rules: &Rules, facts: &Facts, doomed: Id, next: Id) -> Decided<Burial> {
    let record = facts.record();
    let version = |epoch| Version { epoch, count: 0 };
    if record.ledger().id() != doomed {
        let revision = facts.revision().filter(|_| record.lease().is_none());
        let version = revision.map(|revision| version(revision.count));
        return Ok(Plan::Answer(Burial::Done(version)));
    }
    let links = facts.all_links()?;
    if !links.is_empty() {
        return Ok(Plan::Answer(Burial::LinksAreLeft(links.to_vec())));
    }
    let expires = facts.now() + TOMBSTONE_LIFE.as_millis() as u64;
    let tombstone = record.tombstone(next, rules.schema().initial.clone(), expires);
    let version = version(facts.next_count());
    Ok(Plan::Commit(tombstone, Burial::Done(Some(version))))
}
