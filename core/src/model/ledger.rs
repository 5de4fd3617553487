//! A player's entries, numbered with no gap. The newest are here, and the rest in the archive.

use serde::{Deserialize, Serialize};

use crate::{Cursor, Entry, Id, Mark, OnceName, Seq, model::json::is_default};

/// Entries leave for the archive this many at a time, so that most purchases make no archive write.
const ARCHIVE_BATCH: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ledger {
    id: Id,
    length: Seq,
    recent: Vec<Entry>,
    #[serde(default, skip_serializing_if = "is_default")]
    delivered: Mark,
}

impl Ledger {
    pub(super) fn new(id: Id) -> Self {
        Self {
            id,
            length: Seq(0),
            recent: Vec::new(),
            delivered: Mark::default(),
        }
    }

    /// It changes when the player is erased.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The seq of the newest entry.
    pub fn length(&self) -> Seq {
        self.length
    }

    /// The newest entries, oldest first.
    pub fn recent(&self) -> &[Entry] {
        &self.recent
    }

    pub fn delivered(&self) -> &Mark {
        &self.delivered
    }

    /// The last entry that is only in the archive.
    pub fn archived(&self) -> Seq {
        Seq(self.length.0 - self.recent.len() as u64)
    }

    pub(crate) fn recent_named(&self, name: &OnceName) -> Option<&Entry> {
        self.recent.iter().find(|entry| entry.name == *name)
    }

    pub(crate) fn recent_after(&self, seq: Seq) -> &[Entry] {
        let passed = self.recent.partition_point(|entry| entry.seq <= seq);
        &self.recent[passed..]
    }

    pub(crate) fn cursor_at(&self, entry: &Entry) -> Cursor {
        Cursor {
            seq: entry.seq,
            ledger: Some(self.id),
            id: Some(entry.id),
            at: entry.at,
        }
    }

    pub(super) fn is_whole(&self) -> bool {
        let newest_first = self.recent.iter().rev().map(|entry| entry.seq.0);
        let expected = (1..=self.length.0).rev().take(self.recent.len());
        self.recent.is_empty() == (self.length == Seq(0)) && newest_first.eq(expected)
    }

    pub(super) fn append(&mut self, mut entry: Entry) -> Entry {
        self.length.0 += 1;
        entry.seq = self.length;
        self.recent.push(entry.clone());
        entry
    }

    pub(super) fn set_delivered(&mut self, mark: Mark) {
        self.delivered = mark;
    }

    pub(super) fn trim(&mut self, keep: usize, stored: Seq) -> Vec<Entry> {
        if self.recent.len() <= keep {
            return Vec::new();
        }
        let movable = self
            .recent
            .iter()
            .take_while(|entry| entry.seq <= stored)
            .count();
        let wanted = (self.recent.len() - keep).max(ARCHIVE_BATCH);
        let count = wanted.min(movable).min(self.recent.len() - 1);
        self.recent.drain(..count).collect()
    }
}
