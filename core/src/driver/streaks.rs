//! Records that this process has written several times in a row, with no other writer between.
//!
//! The next grant is then decided on the record as it was left, which saves a read. If another
//! writer has come after all, that write loses its compare-and-swap, and nothing else goes wrong.

use std::{collections::BTreeMap, sync::Mutex};

use super::lock;
use crate::{Record, Revision, Write, decide::Facts, model::json};

/// A write on a stale record may put entries in an erased archive, so this is far shorter than the
/// wait for the second sweep. In milliseconds.
const LIFE: u64 = 60_000;
/// Together these bound the memory. The bytes are those of JSON, whatever the codec.
const KEYS: usize = 256;
const RECORD_BYTES: usize = 4_096;

#[derive(Default)]
pub(super) struct Streaks(Mutex<BTreeMap<String, LastWrite>>);

struct LastWrite {
    revision: Revision,
    at: u64,
    /// Kept from the second write of a streak on.
    record: Option<Record>,
}

impl LastWrite {
    fn is_fresh(&self, now: u64) -> bool {
        now.abs_diff(self.at) < LIFE
    }
}

impl Streaks {
    /// The record as this process left it, if it is likely to be so still.
    pub fn guess(&self, key: &str, now: u64) -> Option<Facts> {
        let mut streaks = lock(&self.0);
        let last = streaks.get_mut(key).filter(|last| last.is_fresh(now))?;
        Some(Facts::new(last.record.take()?, Some(last.revision), now))
    }

    pub fn end(&self, key: &str) {
        lock(&self.0).remove(key);
    }

    /// Notes a write that has been stored.
    pub fn extend(&self, key: &str, write: &Write, record: Record, now: u64) {
        let mut streaks = lock(&self.0);
        let before = streaks.remove(key).map(|last| last.revision);
        let is_streak = before.is_some() && before == write.expected;
        if streaks.len() >= KEYS {
            streaks.clear();
        }
        let last = LastWrite {
            revision: write.record.revision,
            at: now,
            record: Some(record).filter(|record| is_streak && is_small(record, write)),
        };
        streaks.insert(key.to_owned(), last);
    }
}

/// The stored bytes rule out most large records, which then need not be spelled out a second time.
fn is_small(record: &Record, write: &Write) -> bool {
    write.record.bytes.len() <= RECORD_BYTES && json::to_bytes(record).len() <= RECORD_BYTES
}
