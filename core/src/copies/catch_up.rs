//! Catching a copy of the data up with the ledger.
//!
//! A copy includes the entries up to its position, but for those that it is **owed**. It may also
//! include **pending** entries, which the ledger does not have yet. A stored entry with a pending
//! one's name is its **twin**. The Luau client's `CatchUp` does the same for a game's own data, and
//! both run the cases in `tests/catch-up.json`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::landing::Landings;
use crate::{
    Change, Entry, Error, Id, Json, Kind, Lease, Ledger, OnceName, Owed, PlayerId, Reason, Record,
    RefundPolicy, Result, Seq, Version, Versioned, limits,
    model::{
        json::{self, is_default},
        mark::tidy,
        op::mismatch,
    },
    rules::{Changed, Rules, trail::Trail},
};

/// Where a session's copy of the data stands. It belongs with that copy, and means nothing beside
/// another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub lease: Id,
    pub epoch: u64,
    /// The holder raises it before every beat and save.
    pub count: u64,
    pub saved_at: u64,
    /// The record's revision count when it gave this position. Any later write is news.
    #[serde(default)]
    pub revision: u64,
    /// When its last beat was taken.
    #[serde(default)]
    pub beaten_at: u64,
    /// The copy includes the entries up to this one, but for those that are owed.
    pub seq: Seq,
    #[serde(default, skip_serializing_if = "is_default")]
    pub owed: Vec<Owed>,
}

impl Position {
    /// The position of a record's own data.
    pub(crate) fn at_end(record: &Record, lease: &Lease, revision: u64) -> Self {
        Self {
            lease: lease.id,
            epoch: lease.epoch,
            count: lease.count,
            saved_at: lease.saved_at,
            revision,
            beaten_at: lease.saved_at,
            seq: record.ledger().length(),
            owed: record.owed().to_vec(),
        }
    }

    pub(crate) fn version(&self) -> Version {
        Version {
            epoch: self.epoch,
            count: self.count,
        }
    }

    pub(crate) fn fits(&self, ledger: &Ledger) -> bool {
        let passed = Seq(1)..=self.seq;
        self.seq <= ledger.length()
            && self
                .owed
                .is_sorted_by(|earlier, later| earlier.seq < later.seq)
            && self.owed.iter().all(|owed| passed.contains(&owed.seq))
    }

    /// The entries that the copy lacks of a ledger with this length, oldest first.
    pub(crate) fn lacks(&self, length: Seq) -> impl Iterator<Item = Seq> {
        let owed = self.owed.iter().map(|owed| owed.seq);
        owed.chain(self.seq.until(length))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WorkingCopy {
    position: Position,
    data: Json,
    #[serde(rename = "unsaved")]
    pending: Vec<Entry>,
}

/// A working copy as a beat left it in the snapshot store.
#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub at: u64,
    pub copy: WorkingCopy,
}

impl Versioned for Snapshot {
    const FORMAT: u32 = 2;
}

impl WorkingCopy {
    pub fn new(position: Position, data: Json) -> Self {
        Self {
            position,
            data,
            pending: Vec::new(),
        }
    }

    pub fn position(&self) -> &Position {
        &self.position
    }

    pub fn data(&self) -> &Json {
        &self.data
    }

    pub fn pending_named(&self, name: &OnceName) -> Option<&Entry> {
        self.pending.iter().find(|entry| entry.name == *name)
    }

    /// Takes the data that a change made, if it made any.
    pub fn accept(&mut self, changed: Option<Json>) {
        if let Some(data) = changed {
            self.data = data;
        }
    }

    /// The copy as it stands, under a new count, for a beat or a save.
    pub fn next_version(&mut self) -> Self {
        self.position.count += 1;
        self.clone()
    }

    pub fn mark_beaten(&mut self, at: u64) {
        self.position.beaten_at = at;
    }

    pub fn mark_saved(&mut self, stored: &Position) {
        self.position.saved_at = stored.saved_at;
        self.position.revision = stored.revision;
    }

    /// Grants into the copy ahead of the ledger.
    pub fn grant(&mut self, rules: &Rules, player: PlayerId, mut entry: Entry) -> Result<Entry> {
        let changed = rules.grant(player, &self.data, &mut entry)?;
        if !self.has_room_for(&entry) {
            return Err(Reason::Refused.because("too many ops are unsaved: flush first"));
        }
        self.accept(changed);
        self.pending.push(entry.clone());
        Ok(entry)
    }

    /// Brings in stored entries, oldest first. Returns a mismatch for each pending entry that has
    /// lost its name to a twin with other terms.
    pub fn catch_up(
        &mut self,
        rules: &Rules,
        player: PlayerId,
        entries: &[&Entry],
        now: u64,
    ) -> Vec<Error> {
        let ended: BTreeSet<_> = entries.iter().filter_map(|entry| entry.ends()).collect();
        let landings = Landings::new(entries, self.position.seq, now);
        // What entries of this batch did here, where that is not what the ledger says.
        let mut otherwise = BTreeMap::<Seq, Vec<Change>>::new();
        let mut lost = Vec::new();
        for entry in entries {
            let was_owed = self.forgive(entry.seq);
            self.position.seq = self.position.seq.max(entry.seq);
            let is_ended = ended.contains(&entry.seq);
            if let Some(twin) = self
                .pending
                .extract_if(.., |twin| twin.name == entry.name)
                .last()
            {
                if twin.is_like(entry) && !is_ended {
                    self.note(landings.of_twin(entry, twin.did));
                    continue;
                }
                self.take_back(rules, &twin);
                lost.extend((!twin.is_like(entry)).then(|| mismatch(entry)));
            }
            if is_ended || matches!(entry.kind, Kind::Landing(_)) || self.is_cancelling(entry) {
                continue;
            }
            let changed = match own_way(entry, entries, &otherwise, was_owed) {
                Some((did, policy)) => self.reversed(rules, did, policy),
                None => rules.repeat(player, &self.data, entry),
            };
            match changed {
                Ok(changed) => {
                    if !landings.is_as_told(entry, &changed.did) {
                        otherwise.insert(entry.seq, changed.did.clone());
                    }
                    self.accept(changed.data);
                    self.note(landings.of(entry, changed.did, was_owed, &self.pending));
                }
                Err(error) => self.position.owed.push(Owed {
                    seq: entry.seq,
                    error,
                }),
            }
        }
        self.position.owed = tidy(std::mem::take(&mut self.position.owed));
        lost
    }

    /// Makes a copy that has caught up the record's data. Returns its pending entries, which the
    /// same write must append.
    pub fn put_in(self, record: &mut Record) -> Vec<Entry> {
        record.take_copy(self.data, self.position.owed);
        self.pending
    }

    /// Takes an entry off the owed list, and says whether it was there.
    fn forgive(&mut self, seq: Seq) -> bool {
        self.position
            .owed
            .extract_if(.., |owed| owed.seq == seq)
            .count()
            > 0
    }

    /// A refund of what this copy is owed cancels it, whatever it took from another copy.
    fn is_cancelling(&mut self, entry: &Entry) -> bool {
        let target = entry.reverses().filter(|target| !target.only_records());
        target.is_some_and(|target| self.forgive(target.seq))
    }

    fn reversed(
        &self,
        rules: &Rules,
        did: &[Change],
        policy: RefundPolicy,
    ) -> Result<Changed, String> {
        rules.reverse(&self.data, Trail::of(Seq(1), did), Seq(1), policy)
    }

    /// A landing that does not fit is left out, since it must never stop a save.
    fn note(&mut self, landing: Option<Entry>) {
        let fits = |landing: &Entry| landing.check_size().is_ok() && self.has_room_for(landing);
        self.pending.extend(landing.filter(fits));
    }

    fn has_room_for(&self, entry: &Entry) -> bool {
        json::to_bytes(&(&self.pending, entry)).len() <= limits::PENDING_BYTES
    }

    fn take_back(&mut self, rules: &Rules, twin: &Entry) {
        let reverse = |policy| self.reversed(rules, &twin.did, policy);
        if let Ok(changed) = reverse(RefundPolicy::Debt).or_else(|_| reverse(RefundPolicy::Clamp)) {
            self.accept(changed.data);
        }
    }
}

/// The changes that a refund must take back from a copy, where repeating what it did to the stored
/// data would be wrong.
fn own_way<'a>(
    refund: &'a Entry,
    batch: &[&Entry],
    otherwise: &'a BTreeMap<Seq, Vec<Change>>,
    was_owed: bool,
) -> Option<(&'a [Change], RefundPolicy)> {
    let target = refund.reverses().filter(|target| !target.only_records())?;
    if target.cancels {
        // Play goes on during a save, so a copy can have taken what the saved one was owed.
        let has_target = batch
            .binary_search_by_key(&target.seq, |entry| entry.seq)
            .is_err();
        return has_target.then_some((&target.did, RefundPolicy::Debt));
    }
    // In format 1 a refund could be stored as owed, before it had done anything.
    let was_never_made = was_owed && refund.did.is_empty();
    let did = otherwise
        .get(&target.seq)
        .or(was_never_made.then_some(&target.did))?;
    Some((did, target.policy))
}
