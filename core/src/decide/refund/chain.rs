//! Where a name's refund stands.

use crate::{
    Entry, Id, OnceName, Record, Seq,
    decide::{Facts, Stop},
};

/// The entries about one name's refund, oldest first. Each has the next in a row of derived names.
pub(crate) struct Refunds {
    name: OnceName,
    entries: Vec<Entry>,
}

impl Refunds {
    /// `record` is that of the facts, or one that is being made from it.
    pub fn read(facts: &Facts, record: &Record, name: &OnceName) -> Result<Self, Stop> {
        let mut refunds = Self {
            name: name.clone(),
            entries: Vec::new(),
        };
        while let Some(entry) = facts.find_in(record, &refunds.next_name())? {
            refunds.entries.push(entry);
        }
        Ok(refunds)
    }

    pub fn next_name(&self) -> OnceName {
        self.name.refund_step(self.entries.len() + 1)
    }

    pub fn last(&self) -> Option<&Entry> {
        self.entries.last()
    }

    pub fn reversal(&self) -> Option<&Entry> {
        self.entries
            .iter()
            .rfind(|entry| entry.reverses().is_some())
    }

    /// The refund that waits, or else the last that was made.
    pub fn standing(&self) -> Option<&Entry> {
        self.last()
            .filter(|last| last.waiting().is_some())
            .or(self.reversal())
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn into_entries(self) -> Vec<Entry> {
        self.entries
    }

    /// The entry that came after one of these.
    pub fn after(&self, seq: Seq) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.seq > seq)
    }

    pub(super) fn made_by(&self, request: Id) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.id == request)
    }

    /// Whether one of these has had the game run its `revoke` handler.
    pub(super) fn has_revoked(&self) -> bool {
        let mut targets = self.entries.iter().filter_map(Entry::reverses);
        targets.any(|target| target.product.is_some())
    }
}
