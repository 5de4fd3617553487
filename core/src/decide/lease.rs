//! Taking a lease, from nobody or from a holder that has fallen silent, and saving under it.

use std::time::Duration;

use super::{Decided, Facts, LastBeat, Plan, Stop, grant, refund};
use crate::{
    Entry, Error, Id, Lease, Position, Reason, Record, Timings, Versioned,
    copies::catch_up::{Snapshot, WorkingCopy},
    format,
    rules::Rules,
};

/// Extra time while the snapshot store cannot be read, since the holder may be beating there.
pub(crate) const BLIND: Duration = Duration::from_secs(25);

/// Judges whether a holder is silent. A wrong verdict costs the holder a beat of play, never a
/// purchase.
#[derive(Default)]
pub(crate) struct Watch {
    /// How far the holder's clock may be from ours, in milliseconds.
    skew: u64,
    last: Option<Pulse>,
}

/// The latest sign of a holder, and when we first saw it.
#[derive(Clone, Copy)]
struct Pulse {
    lease: Id,
    count: u64,
    seen_at: u64,
}

impl Watch {
    /// For holders on other machines: our own waiting is trusted, their timestamps only beyond a
    /// minute.
    pub fn wary() -> Self {
        Self {
            skew: 60_000,
            last: None,
        }
    }

    fn is_silent(
        &mut self,
        now: u64,
        lease: &Lease,
        beat: &LastBeat,
        snapshot: Option<&Snapshot>,
    ) -> bool {
        let last_sign = match (snapshot, beat) {
            (Some(snapshot), _) => snapshot.at,
            (None, LastBeat::NoStore) => lease.saved_at,
            // It may beat again at any moment, so silence counts only from when it owed us an
            // answer or a save.
            (None, _) => {
                let save_due = lease.saved_at.saturating_add(lease.autosave);
                save_due.min(lease.asked_at.unwrap_or(u64::MAX))
            }
        };
        let mut allowed = lease.silence;
        if matches!(beat, LastBeat::Unreachable) {
            allowed = allowed.saturating_add(BLIND.as_millis() as u64);
        }
        let count = snapshot.map_or(0, |snapshot| snapshot.copy.position().count);
        let watched = now - self.first_seen(now, lease.id, count.max(lease.count));
        let stamped = now.saturating_sub(last_sign.max(lease.saved_at));
        watched >= allowed || stamped >= allowed.saturating_add(self.skew)
    }

    fn first_seen(&mut self, now: u64, lease: Id, count: u64) -> u64 {
        let is_same =
            |last: &Pulse| last.lease == lease && last.count == count && last.seen_at <= now;
        let pulse = self.last.filter(is_same).unwrap_or(Pulse {
            lease,
            count,
            seen_at: now,
        });
        self.last.insert(pulse).seen_at
    }
}

/// Who wants a lease, and on what terms.
pub(crate) struct Applicant<'a> {
    pub id: Id,
    pub holder: &'a str,
    pub timings: Timings,
}

impl Applicant<'_> {
    /// Each attempt has a lease id of its own, and can know an earlier attempt's.
    fn lease_id(&self, epoch: u64) -> Id {
        Id(self.id.0 ^ epoch)
    }
}

pub(crate) enum Opened {
    Taken(Box<Saved>),
    /// This holder lives, and has been asked to let go.
    HeldBy {
        holder: String,
        revision: u64,
    },
}

/// What a save does with the lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterSave {
    Hold,
    LetGo,
}

pub(crate) struct Saved {
    pub record: Record,
    /// The copy's place in that record.
    pub position: Position,
    /// All that the copy lacked, with its own pending entries as they were stored.
    pub entries: Vec<Entry>,
}

impl Saved {
    fn new(record: &Record, lease: &Lease, revision: u64, entries: Vec<Entry>) -> Self {
        Self {
            record: record.clone(),
            position: Position::at_end(record, lease, revision),
            entries,
        }
    }

    /// Another server waits for this player.
    pub fn is_asked(&self) -> bool {
        self.record
            .lease()
            .is_some_and(|lease| lease.asked_at.is_some())
    }
}

pub(crate) fn open(
    rules: &Rules,
    facts: &Facts,
    applicant: &Applicant,
    watch: &mut Watch,
) -> Decided<Opened> {
    let taken = |record: &Record, lease: &Lease, revision| {
        Opened::Taken(Box::new(Saved::new(record, lease, revision, Vec::new())))
    };
    let mut record = match facts.record().lease() {
        None => facts.record().clone(),
        // An earlier attempt landed, and its reply was lost.
        Some(lease) if lease.id == applicant.lease_id(lease.epoch) => {
            return Ok(Plan::Answer(taken(facts.record(), lease, facts.count())));
        }
        Some(lease) => match evict(rules, facts, watch)? {
            Some(record) => record,
            None => return Ok(ask_to_let_go(facts, lease)),
        },
    };
    let lease = Lease {
        id: applicant.lease_id(facts.next_count()),
        epoch: facts.next_count(),
        holder: applicant.holder.to_owned(),
        count: 0,
        saved_at: facts.now(),
        silence: applicant.timings.silence.as_millis() as u64,
        autosave: applicant.timings.autosave.as_millis() as u64,
        asked_at: None,
    };
    let mut owed = facts.owed_entries(record.owed())?;
    // A take-over may have just appended some, which the facts cannot know.
    let appended = record.ledger().recent_after(facts.ledger().length());
    owed.extend(
        appended
            .iter()
            .filter(|entry| record.owed().iter().any(|owed| owed.seq == entry.seq)),
    );
    let mut copy = WorkingCopy::new(
        Position::at_end(&record, &lease, facts.count()),
        record.data_text().clone(),
    );
    copy.catch_up(rules, record.player(), &owed, facts.now());
    for landing in copy.put_in(&mut record) {
        grant::enter(&mut record, landing);
    }
    record.set_lease(Some(lease.clone()));
    let opened = taken(&record, &lease, facts.next_count());
    Ok(Plan::Commit(record, opened))
}

fn ask_to_let_go(facts: &Facts, lease: &Lease) -> Plan<Opened> {
    let held = |revision| Opened::HeldBy {
        holder: lease.holder.clone(),
        revision,
    };
    if lease.asked_at.is_some() {
        return Plan::Answer(held(facts.count()));
    }
    let mut record = facts.record().clone();
    record.set_lease(Some(Lease {
        asked_at: Some(facts.now()),
        ..lease.clone()
    }));
    Plan::Commit(record, held(facts.next_count()))
}

/// The record with a silent holder's last snapshot in it, and no lease. `None` if the holder lives.
pub(super) fn evict(
    rules: &Rules,
    facts: &Facts,
    watch: &mut Watch,
) -> Result<Option<Record>, Stop> {
    let Some(lease) = facts.record().lease() else {
        return Ok(None);
    };
    let beat = facts.snapshot()?;
    let snapshot = snapshot_of(lease, beat)?;
    if !watch.is_silent(facts.now(), lease, beat, snapshot.as_ref()) {
        return Ok(None);
    }
    let mut record = facts.record().clone();
    record.set_lease(None);
    if let Some(Snapshot { copy, .. }) = snapshot
        && copy.position().count > lease.count
        && copy.position().fits(record.ledger())
    {
        store_copy(rules, facts, &mut record, copy)?;
    } else {
        refund::make_due(rules, facts, &mut record)?;
    }
    Ok(Some(record))
}

/// A snapshot counts only if it comes from this lease. One that is damaged has vanished, as any
/// may; one from a newer version holds play that this version must not throw away.
fn snapshot_of(lease: &Lease, beat: &LastBeat) -> Result<Option<Snapshot>, Error> {
    let LastBeat::Bytes(bytes) = beat else {
        return Ok(None);
    };
    match Snapshot::from_bytes(bytes) {
        Ok(snapshot) => {
            Ok(Some(snapshot).filter(|snapshot| snapshot.copy.position().lease == lease.id))
        }
        Err(why) if format::of(bytes) > Some(Snapshot::FORMAT) => {
            Err(Reason::Unavailable.because(format!("the holder's snapshot cannot be read: {why}")))
        }
        Err(_) => Ok(None),
    }
}

/// Catches the copy up and stores it, if the lease is still its own.
pub(crate) fn save(
    rules: &Rules,
    facts: &Facts,
    copy: &WorkingCopy,
    after: AfterSave,
) -> Decided<Saved> {
    let position = copy.position();
    let lease = facts
        .record()
        .lease()
        .filter(|lease| lease.id == position.lease)
        .ok_or_else(ended)?;
    if position.count < lease.count {
        let why = format!(
            "a later save, with count {}, is already stored",
            lease.count
        );
        return Err(Reason::Refused.because(why).into());
    }
    if !position.fits(facts.ledger()) {
        return Err(Reason::Invalid
            .because("the position is not one of this ledger")
            .into());
    }
    let mut record = facts.record().clone();
    record.set_lease(None);
    let entries = store_copy(rules, facts, &mut record, copy.clone())?;
    let lease = Lease {
        count: position.count,
        saved_at: facts.now(),
        ..lease.clone()
    };
    record.set_lease((after == AfterSave::Hold).then(|| lease.clone()));
    let saved = Saved::new(&record, &lease, facts.next_count(), entries);
    Ok(Plan::Commit(record, saved))
}

/// Catches a copy up, makes it the data of a record with no lease, and makes the refunds that have
/// waited for it. Returns the entries that it lacked, and those that are new.
fn store_copy(
    rules: &Rules,
    facts: &Facts,
    record: &mut Record,
    mut copy: WorkingCopy,
) -> Result<Vec<Entry>, Stop> {
    let length = facts.ledger().length();
    let lacked = facts.entries(copy.position().lacks(length))?;
    copy.catch_up(rules, record.player(), &lacked, facts.now());
    for pending in copy.put_in(record) {
        grant::enter(record, pending);
    }
    refund::make_due(rules, facts, record)?;
    record.mark_saved_by_session();
    let stored = facts.record().data_text();
    record.accept(Some(
        rules.schema().unfilled(record.data_text().clone(), stored),
    ));
    let own = record.ledger().recent_after(length);
    Ok(lacked.into_iter().chain(own).cloned().collect())
}

/// What a beat can learn from the record without writing it.
pub(crate) struct Look {
    pub revision: u64,
    /// The lease has ended, the copy lacks something, or what it is owed now fits.
    pub must_save: bool,
}

pub(crate) fn look(rules: &Rules, facts: &Facts, copy: &WorkingCopy) -> Result<Look, Stop> {
    let position = copy.position();
    let look = |must_save| Look {
        revision: facts.count(),
        must_save,
    };
    let is_held = facts
        .record()
        .lease()
        .is_some_and(|lease| lease.id == position.lease);
    if !is_held || facts.count() > position.revision || !position.fits(facts.ledger()) {
        return Ok(look(true));
    }
    let mut tried = copy.clone();
    let owed = facts.owed_entries(&position.owed)?;
    tried.catch_up(rules, facts.record().player(), &owed, facts.now());
    Ok(look(tried.position().owed.len() < position.owed.len()))
}

pub(crate) fn ended() -> Error {
    Reason::Ended.because("the session has ended")
}
