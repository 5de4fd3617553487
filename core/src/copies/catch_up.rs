//! Catching a copy of the data up with the ledger.
//!
//! A copy includes the entries up to its position, but for those that it is **owed**. It may also
//! include **pending** entries, which the ledger does not have yet. A stored entry with a pending
//! one's name is its **twin**. The Luau client's `CatchUp` does the same for a game's own data, and
//! both run the cases in `tests/catch-up.json`.

use serde::{Deserialize, Serialize};

use crate::{
    Entry, Error, Id, Json, Lease, Ledger, OnceName, Owed, PlayerId, Reason, Record, RefundPolicy,
    Result, Seq, Version, Versioned, limits,
    model::{
        json::{self, is_default},
        mark::{owes, tidy},
        op::mismatch,
    },
    rules::Rules,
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
    /// The copy includes the entries up to this one, but for those that are owed.
    pub seq: Seq,
    #[serde(default, skip_serializing_if = "is_default")]
    pub owed: Vec<Owed>,
}

impl Position {
    /// The position of a record's own data.
    pub(crate) fn at_end(record: &Record, lease: &Lease) -> Self {
        Self {
            lease: lease.id,
            epoch: lease.epoch,
            count: lease.count,
            saved_at: lease.saved_at,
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

impl Versioned for Snapshot {}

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

    pub fn mark_saved(&mut self, at: u64) {
        self.position.saved_at = at;
    }

    /// Grants into the copy ahead of the ledger.
    pub fn grant(&mut self, rules: &Rules, player: PlayerId, mut entry: Entry) -> Result<Entry> {
        let changed = rules.grant(player, &self.data, &mut entry)?;
        if json::to_bytes(&(&self.pending, &entry)).len() > limits::PENDING_BYTES {
            return Err(Reason::Refused.because("too many ops are unsaved: flush first"));
        }
        self.accept(changed);
        self.pending.push(entry.clone());
        Ok(entry)
    }

    /// Brings in stored entries, oldest first. Returns a mismatch for each pending entry that has
    /// lost its name to a twin with other terms.
    pub fn catch_up<'a>(
        &mut self,
        rules: &Rules,
        player: PlayerId,
        entries: impl IntoIterator<Item = &'a Entry>,
    ) -> Vec<Error> {
        let mut lost = Vec::new();
        for entry in entries {
            self.position.seq = self.position.seq.max(entry.seq);
            self.position.owed.retain(|owed| owed.seq != entry.seq);
            let twin = self
                .pending
                .extract_if(.., |twin| twin.name == entry.name)
                .last();
            match twin {
                Some(twin) if twin.is_like(entry) => continue,
                Some(twin) => {
                    self.take_back(rules, &twin);
                    lost.push(mismatch(entry));
                }
                None => {}
            }
            if let Err(error) = self.include(rules, player, entry) {
                self.position.owed.push(Owed {
                    seq: entry.seq,
                    error,
                });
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

    fn include(&mut self, rules: &Rules, player: PlayerId, entry: &Entry) -> Result<(), String> {
        if let Some(target) = entry.reverses()
            && owes(&self.position.owed, target.seq)
        {
            return Err(format!("waits for entry {}", target.seq));
        }
        let changed = rules.repeat(player, &self.data, entry)?;
        self.accept(changed.data);
        Ok(())
    }

    fn take_back(&mut self, rules: &Rules, twin: &Entry) {
        let reverse = |policy| rules.reverse(&self.data, &twin.did, policy);
        if let Ok(changed) = reverse(RefundPolicy::Debt).or_else(|_| reverse(RefundPolicy::Clamp)) {
            self.accept(changed.data);
        }
    }
}
