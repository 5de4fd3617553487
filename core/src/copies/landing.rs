//! An entry from outside says what it did to the stored data, and a holder's copy may differ from
//! that. Where a refund would need to know, a **landing** entry says what it did to the copy.

use std::collections::BTreeMap;

use crate::{Change, Entry, Kind, OnceName, Seq};

/// Makes the landings of one catch-up.
pub(super) struct Landings<'a> {
    /// Landings that are stored already, by a save whose reply this copy never took.
    stored: BTreeMap<Seq, &'a Entry>,
    /// Storing a landing lengthens the ledger, so no later catch-up ends at the same entry.
    reached: Seq,
    now: u64,
}

impl<'a> Landings<'a> {
    pub fn new(entries: &[&'a Entry], from: Seq, now: u64) -> Self {
        let landing = |entry: &&'a Entry| match entry.kind {
            Kind::Landing(seq) => Some((seq, *entry)),
            _ => None,
        };
        Self {
            stored: entries.iter().filter_map(landing).collect(),
            reached: entries.iter().map(|entry| entry.seq).fold(from, Seq::max),
            now,
        }
    }

    /// For an entry that has just done `did` to a copy with these pending entries.
    pub fn of(
        &self,
        entry: &Entry,
        did: Vec<Change>,
        was_owed: bool,
        pending: &[Entry],
    ) -> Option<Entry> {
        let meets = |earlier: &Change| {
            did.iter()
                .any(|it| it.covers(earlier) || earlier.covers(it))
        };
        let is_out_of_order = was_owed || pending.iter().flat_map(|it| &it.did).any(meets);
        let is_stored = self.stored.contains_key(&entry.seq);
        if is_out_of_order && !is_stored && !did.is_empty() && entry.reverses().is_none() {
            return Some(self.landing(entry, did));
        }
        self.of_twin(entry, did)
    }

    /// For an entry whose pending twin did `did`.
    pub fn of_twin(&self, entry: &Entry, did: Vec<Change>) -> Option<Entry> {
        (!self.is_as_told(entry, &did)).then(|| self.landing(entry, did))
    }

    /// Whether the ledger says already that the entry did this.
    pub fn is_as_told(&self, entry: &Entry, did: &[Change]) -> bool {
        let told = &self.stored.get(&entry.seq).unwrap_or(&entry).did;
        told.len() == did.len() && told.iter().zip(did).all(|(told, did)| told.is_like(did))
    }

    fn landing(&self, entry: &Entry, did: Vec<Change>) -> Entry {
        let id = entry.id.offshoot(self.reached.0);
        let name = OnceName::derived("landing", format_args!("{}@{}", entry.seq, self.reached));
        Entry {
            did,
            ..Entry::new(id, name, Kind::Landing(entry.seq), self.now)
        }
    }
}
