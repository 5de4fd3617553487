//! Everything about one player that must change together, and so lives under one key.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Entry, Error, Id, OnceName, PlayerId, ProductId, Reason, Seq, limits, model::json::is_default,
};

/// The version of everything stored: records, archived entries, snapshots and exports.
pub const FORMAT: u32 = 1;

/// Entries leave for the archive this many at a time, so that most purchases make no archive write.
const ARCHIVE_BATCH: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    pub format: u32,
    pub player: PlayerId,
    pub data: Value,
    pub ledger: Ledger,
    /// Entries that `data` does not include yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub owed: Vec<Owed>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub lease: Option<Lease>,
    /// A session has saved `data`, so the entries no longer explain all of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub played: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deferred: Vec<Deferred>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub intents: Vec<Intent>,
    /// Names that were refunded before they were granted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub early_refunds: Vec<OnceName>,
    /// The last few ledgers that were erased.
    #[serde(default, skip_serializing_if = "is_default")]
    pub erased: Vec<Id>,
    /// When a tombstone may be deleted, in milliseconds since 1970.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires: Option<u64>,
    /// An import is still filling the archive, so no name can be looked up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub importing: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ledger {
    pub id: Id,
    pub length: Seq,
    /// The newest entries, oldest first. All earlier ones are in the archive.
    pub recent: Vec<Entry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub delivered: Mark,
}

/// How far the game's own saved data has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mark {
    pub seq: Seq,
    #[serde(skip_serializing_if = "is_default")]
    pub owed: Vec<Owed>,
    /// The profile that took this ledger from its start. If that one comes with no cursor, it was rolled back, not wiped.
    #[serde(skip_serializing_if = "is_default")]
    pub profile: Option<String>,
    /// A cursor that the game showed and this ledger never issued.
    #[serde(skip_serializing_if = "is_default")]
    pub foreign: Option<Cursor>,
    /// Where support has said that the foreign cursor should go on from.
    #[serde(skip_serializing_if = "is_default")]
    pub repair: Option<Cursor>,
}

/// The last entry that a copy of the game's data includes. Before the first, only `seq` is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub seq: Seq,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ledger: Option<Id>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: Option<Id>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owed {
    pub seq: Seq,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lease {
    pub id: Id,
    /// Greater than that of every earlier lease on this key.
    pub epoch: u64,
    pub holder: String,
    /// The holder's counter at its last save. Only a snapshot with a greater one is newer.
    pub count: u64,
    pub saved_at: u64,
    /// How long the holder may be silent, in milliseconds.
    pub silence: u64,
    /// How long it may go without a save, in milliseconds.
    pub autosave: u64,
    /// When another server first asked for the data.
    #[serde(default, skip_serializing_if = "is_default")]
    pub asked_at: Option<u64>,
}

/// The trace of a receipt that was not granted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deferred {
    pub name: OnceName,
    pub product: ProductId,
    pub reason: Reason,
    pub message: String,
    pub at: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
}

/// A gift whose prompt has been shown, waiting for its receipt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Intent {
    pub link: Id,
    /// None once it is withdrawn, so that a delayed request cannot store it again.
    pub product: Option<ProductId>,
}

impl Record {
    pub(crate) fn new(player: PlayerId, ledger: Id, data: Value) -> Self {
        Self {
            format: FORMAT,
            player,
            data,
            ledger: Ledger {
                id: ledger,
                length: Seq(0),
                recent: Vec::new(),
                delivered: Mark::default(),
            },
            owed: Vec::new(),
            lease: None,
            played: false,
            deferred: Vec::new(),
            intents: Vec::new(),
            early_refunds: Vec::new(),
            erased: Vec::new(),
            expires: None,
            importing: false,
        }
    }

    /// Gives the entry its seq. The write that stores this record makes it final.
    pub(crate) fn append(&mut self, mut entry: Entry) -> Entry {
        self.ledger.length.0 += 1;
        entry.seq = self.ledger.length;
        self.deferred.retain(|deferred| deferred.name != entry.name);
        self.ledger.recent.push(entry.clone());
        entry
    }

    /// Leaves a trace of a receipt that was not granted. False if there is nothing new to store.
    pub(crate) fn defer(&mut self, draft: &Entry, error: &Error) -> bool {
        let Some(product) = draft.product().filter(|_| draft.receipt.is_some()).cloned() else {
            return false;
        };
        if self
            .deferred
            .iter()
            .any(|known| known.name == draft.name && known.reason == error.reason)
        {
            return false;
        }
        self.deferred.retain(|known| known.name != draft.name);
        let (name, message) = (draft.name.clone(), limits::clip(&error.message));
        self.deferred.push(Deferred {
            name,
            product,
            reason: error.reason,
            message,
            at: draft.at,
            key: draft.key.clone(),
        });
        self.deferred
            .drain(..self.deferred.len().saturating_sub(limits::DEFERRED));
        true
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.ledger.length == Seq(0)
            && self.lease.is_none()
            && !self.played
            && self.deferred.is_empty()
            && self.intents.is_empty()
    }
}

impl Ledger {
    /// The last entry that is only in the archive.
    pub fn archived(&self) -> Seq {
        Seq(self.length.0 - self.recent.len() as u64)
    }

    pub(crate) fn is_whole(&self) -> bool {
        let newest_first = self.recent.iter().rev().map(|entry| entry.seq.0);
        self.recent.is_empty() == (self.length == Seq(0))
            && newest_first.eq((1..=self.length.0).rev().take(self.recent.len()))
    }

    /// Takes out the entries that must move to the archive for at most `keep` to stay. Only those up to `stored`
    /// may go: an archived entry counts as proof, and this write may yet fail.
    pub(crate) fn trim(&mut self, keep: usize, stored: Seq) -> Vec<Entry> {
        if self.recent.len() <= keep {
            return Vec::new();
        }
        let movable = self
            .recent
            .iter()
            .take_while(|entry| entry.seq <= stored)
            .count();
        let count = (self.recent.len() - keep)
            .max(ARCHIVE_BATCH)
            .min(movable)
            .min(self.recent.len() - 1);
        self.recent.drain(..count).collect()
    }

    pub(crate) fn cursor_at(&self, entry: Option<&Entry>) -> Cursor {
        entry.map_or_else(Cursor::default, |entry| Cursor {
            seq: entry.seq,
            ledger: Some(self.id),
            id: Some(entry.id),
            at: entry.at,
        })
    }
}

pub(crate) fn owes(owed: &[Owed], seq: Seq) -> bool {
    owed.iter().any(|owed| owed.seq == seq)
}

/// Orders an owed list and bounds the text in it.
pub(crate) fn tidy(mut owed: Vec<Owed>) -> Vec<Owed> {
    owed.sort_by_key(|owed| owed.seq);
    owed.dedup_by_key(|owed| owed.seq);
    for (index, owed) in owed.iter_mut().enumerate() {
        owed.error = if index < limits::OWED_ERRORS {
            limits::clip(&owed.error)
        } else {
            String::new()
        };
    }
    owed
}
