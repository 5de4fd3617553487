//! A holder's copy of the data, which knows exactly which entries it includes.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Entry, Error, Id, Owed, PlayerId, Record, RefundPolicy, Seq, decide,
    model::json::is_default,
    model::record::{owes, tidy},
    rules::Rules,
};

/// Where a copy of the data stands. It belongs with that copy, and means nothing beside another.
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Copy {
    pub position: Position,
    pub data: Value,
    /// Granted into the data, and not yet in the ledger.
    pub unsaved: Vec<Entry>,
}

/// What catching up found among the unsaved entries.
#[derive(Default)]
pub(crate) struct Twins {
    /// Those that are now stored.
    pub stored: Vec<Entry>,
    /// Those that lost their name to an entry with other terms.
    pub lost: Vec<Error>,
}

impl Copy {
    /// Brings in stored entries, oldest first: those that are owed, and all after the position.
    pub fn catch_up(&mut self, rules: &Rules, player: PlayerId, entries: &[Entry]) -> Twins {
        let mut twins = Twins::default();
        for entry in entries {
            self.position.seq = self.position.seq.max(entry.seq);
            self.position.owed.retain(|owed| owed.seq != entry.seq);
            if let Some(index) = self.unsaved.iter().position(|twin| twin.name == entry.name) {
                let twin = self.unsaved.remove(index);
                if twin.id == entry.id {
                    twins.stored.push(entry.clone());
                }
                if twin.terms == entry.terms && twin.grants() == entry.grants() {
                    continue;
                }
                let take_back = |policy| rules.reverse(&self.data, &twin.did, policy);
                if let Ok((changed, _)) =
                    take_back(RefundPolicy::Debt).or_else(|_| take_back(RefundPolicy::Clamp))
                {
                    self.accept(changed);
                }
                twins.lost.push(decide::mismatch(entry));
            }
            match self.repeat(rules, player, entry) {
                Ok(changed) => self.accept(changed),
                Err(error) => self.position.owed.push(Owed {
                    seq: entry.seq,
                    error,
                }),
            }
        }
        self.position.owed = tidy(std::mem::take(&mut self.position.owed));
        twins
    }

    pub fn accept(&mut self, changed: Option<Value>) {
        if let Some(data) = changed {
            self.data = data;
        }
    }

    fn repeat(
        &self,
        rules: &Rules,
        player: PlayerId,
        entry: &Entry,
    ) -> Result<Option<Value>, String> {
        match entry.reverses() {
            Some(target) if owes(&self.position.owed, target.seq) => {
                Err(format!("waits for entry {}", target.seq))
            }
            _ => rules.repeat(player, &self.data, entry),
        }
    }

    /// Makes a copy that has been caught up the record's data. Returns the entries that this adds to the ledger.
    pub fn store_in(self, rules: &Rules, record: &mut Record) -> Vec<Entry> {
        let stored = record.ledger.recent.len();
        (record.data, record.owed, record.played) = (self.data, self.position.owed, true);
        for entry in self.unsaved {
            decide::enter(rules, record, entry);
        }
        record.ledger.recent[stored..].to_vec()
    }
}
