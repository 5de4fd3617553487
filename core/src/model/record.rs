//! Everything about one player that must change together, and so lives under one key.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Change, Deferred, Entry, FORMAT, Id, Json, Kind, Ledger, Mark, OnceName, Owed, PlayerId,
    ProductId, Seq, format, limits, model::json::is_default,
};

/// How many erased ledgers a record remembers.
const ERASED: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    format: u32,
    player: PlayerId,
    data: Json,
    ledger: Ledger,
    #[serde(default, skip_serializing_if = "is_default")]
    owed: Vec<Owed>,
    #[serde(default, skip_serializing_if = "is_default")]
    lease: Option<Lease>,
    #[serde(default, rename = "played", skip_serializing_if = "is_default")]
    saved_by_session: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    deferred: Vec<Deferred>,
    #[serde(default, skip_serializing_if = "is_default")]
    shelved_deferred: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    last_overwrite: Seq,
    #[serde(default, skip_serializing_if = "is_default")]
    intents: Vec<Intent>,
    #[serde(default, skip_serializing_if = "is_default")]
    early_refunds: Vec<OnceName>,
    #[serde(default, skip_serializing_if = "is_default")]
    unfinished: Vec<Seq>,
    #[serde(default, skip_serializing_if = "is_default")]
    erased: Vec<Id>,
    #[serde(default, skip_serializing_if = "is_default")]
    expires: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    importing: bool,
}

/// A server's right to hold the data in memory.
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

/// A gift whose prompt has been shown, waiting for its receipt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Intent {
    pub link: Id,
    /// None once it is withdrawn, so that a delayed request cannot store it again.
    pub product: Option<ProductId>,
}

impl Intent {
    pub(crate) fn is_open(&self) -> bool {
        self.product.is_some()
    }
}

impl Record {
    pub fn player(&self) -> PlayerId {
        self.player
    }

    /// Parses the data.
    pub fn data(&self) -> Value {
        self.data.to_value()
    }

    pub fn data_text(&self) -> &Json {
        &self.data
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Entries that the data does not include yet.
    pub fn owed(&self) -> &[Owed] {
        &self.owed
    }

    pub fn lease(&self) -> Option<&Lease> {
        self.lease.as_ref()
    }

    /// If a session has saved the data, the entries no longer explain all of it.
    pub fn was_saved_by_session(&self) -> bool {
        self.saved_by_session
    }

    /// Why the data, or the game's own, does not include an entry yet.
    pub fn owed_for(&self, seq: Seq) -> Option<&Owed> {
        let mut all = self.owed.iter().chain(&self.ledger.delivered().owed);
        all.find(|owed| owed.seq == seq)
    }

    pub(crate) fn has_shelved_deferred(&self) -> bool {
        self.shelved_deferred
    }

    /// No later entry has overwritten a value, changed what lies beneath one, or found too little to take back.
    pub(crate) fn last_overwrite(&self) -> Seq {
        self.last_overwrite
    }

    /// The last few receipts that were not granted, oldest first.
    /// [`Game::deferred`](crate::Game::deferred) lists them all.
    pub fn deferred(&self) -> &[Deferred] {
        &self.deferred
    }

    pub fn intents(&self) -> &[Intent] {
        &self.intents
    }

    /// Names that were refunded before they were granted.
    pub fn early_refunds(&self) -> &[OnceName] {
        &self.early_refunds
    }

    /// The entries that leave work to do: gifts, and refunds that wait for the data.
    /// The follower sees to them.
    pub fn unfinished(&self) -> &[Seq] {
        &self.unfinished
    }

    /// The last few ledgers that were erased, newest first.
    pub fn erased(&self) -> &[Id] {
        &self.erased
    }

    /// When a tombstone may be deleted, in milliseconds since 1970.
    pub fn expires(&self) -> Option<u64> {
        self.expires
    }

    /// An import is still filling the archive, so no name can be looked up.
    pub fn is_importing(&self) -> bool {
        self.importing
    }

    pub(crate) fn new(player: PlayerId, ledger: Id, data: Json) -> Self {
        Self {
            format: FORMAT,
            player,
            data,
            ledger: Ledger::new(ledger),
            owed: Vec::new(),
            lease: None,
            saved_by_session: false,
            deferred: Vec::new(),
            shelved_deferred: false,
            last_overwrite: Seq(0),
            intents: Vec::new(),
            early_refunds: Vec::new(),
            unfinished: Vec::new(),
            erased: Vec::new(),
            expires: None,
            importing: false,
        }
    }

    /// Checks a record that was just read, and brings it to the present format.
    pub(crate) fn opened(self) -> Result<Self, String> {
        format::check(self.format, FORMAT)?;
        if !self.ledger.is_whole() {
            return Err("its recent entries do not match its length".into());
        }
        let last_overwrite = match self.format {
            // It does not say, so any entry may be one.
            1 => self.ledger.length(),
            _ => self.last_overwrite,
        };
        Ok(Self {
            format: FORMAT,
            last_overwrite,
            ..self
        })
    }

    /// What an erasure leaves: no history, under a new ledger id.
    pub(crate) fn tombstone(&self, ledger: Id, data: Json, expires: u64) -> Self {
        let erased = [self.ledger.id()]
            .into_iter()
            .chain(self.erased.iter().copied());
        Self {
            erased: erased.take(ERASED).collect(),
            expires: Some(expires),
            ..Self::new(self.player, ledger, data)
        }
    }

    /// Only a tombstone that nothing has been stored in may expire.
    pub(crate) fn keep_if_in_use(&mut self) {
        if self.has_history()
            || self.shelved_deferred
            || !self.deferred.is_empty()
            || !self.intents.is_empty()
        {
            self.expires = None;
        }
    }

    pub(crate) fn has_history(&self) -> bool {
        self.ledger.length() > Seq(0) || self.lease.is_some() || self.saved_by_session
    }

    /// Gives the entry its seq. The write that stores this record makes it final.
    pub(crate) fn append(&mut self, entry: Entry) -> Entry {
        self.forget_deferred(&entry.name);
        let entry = self.ledger.append(entry);
        let bears_on_refunds = match &entry.kind {
            Kind::Landing(_) => true,
            Kind::Dismissal(seq) => *seq <= self.last_overwrite,
            Kind::Refund(target) => {
                target.seq <= self.last_overwrite || entry.left().iter().any(Change::is_gain)
            }
            _ => entry.did.iter().any(Change::overwrites),
        };
        if bears_on_refunds {
            self.last_overwrite = entry.seq;
        }
        entry
    }

    /// Takes out the entries that must move to the archive for at most `keep` to stay. Only those
    /// up to `stored` may go: an archived entry counts as proof, and this write may yet fail.
    pub(crate) fn trim(&mut self, keep: usize, stored: Seq) -> Vec<Entry> {
        self.ledger.trim(keep, stored)
    }

    /// Takes the data that a change made, if it made any.
    pub(crate) fn accept(&mut self, changed: Option<Json>) {
        if let Some(data) = changed {
            self.data = data;
        }
    }

    /// Takes a copy of the data that has caught up with the ledger, but for what it is owed.
    pub(crate) fn take_copy(&mut self, data: Json, owed: Vec<Owed>) {
        self.data = data;
        self.owed = owed;
    }

    pub(crate) fn mark_saved_by_session(&mut self) {
        self.saved_by_session = true;
    }

    /// No copy of the data is owed this entry any more.
    pub(crate) fn forgive(&mut self, seq: Seq) {
        self.owed.retain(|owed| owed.seq != seq);
        let mut mark = self.ledger.delivered().clone();
        mark.owed.retain(|owed| owed.seq != seq);
        self.ledger.set_delivered(mark);
    }

    pub(crate) fn set_lease(&mut self, lease: Option<Lease>) {
        self.lease = lease;
    }

    pub(crate) fn set_delivered(&mut self, mark: Mark) {
        self.ledger.set_delivered(mark);
    }

    pub(crate) fn while_importing(self) -> Self {
        Self {
            importing: true,
            ..self
        }
    }

    /// Notes a receipt that was not granted.
    pub(crate) fn defer(&mut self, trace: Deferred) {
        self.forget_deferred(&trace.name);
        self.deferred.push(trace);
    }

    pub(crate) fn forget_deferred(&mut self, name: &OnceName) {
        self.deferred.retain(|deferred| deferred.name != *name);
    }

    /// Takes out the deferred receipts that must move to the shelf.
    pub(crate) fn trim_deferred(&mut self) -> Vec<Deferred> {
        let excess = self.deferred.len().saturating_sub(limits::DEFERRED);
        self.shelved_deferred |= excess > 0;
        self.deferred.drain(..excess).collect()
    }

    /// Returns the intent that this one crowds out. Open and withdrawn intents are counted apart,
    /// so that dismissed prompts never crowd out a paid gift.
    pub(crate) fn add_intent(&mut self, intent: Intent) -> Option<Intent> {
        let is_open = intent.is_open();
        let alike = |other: &Intent| other.is_open() == is_open;
        self.intents.push(intent);
        if self.intents.iter().filter(|other| alike(other)).count() <= limits::INTENTS {
            return None;
        }
        let oldest = self.intents.iter().position(alike)?;
        Some(self.intents.remove(oldest))
    }

    pub(crate) fn take_intent(&mut self, link: Id) -> Option<Intent> {
        self.intents
            .extract_if(.., |intent| intent.link == link)
            .last()
    }

    pub(crate) fn add_early_refund(&mut self, name: OnceName) {
        self.early_refunds.push(name);
    }

    /// Ends the wait of an entry, if it is a waiting refund.
    pub(crate) fn stop_waiting(&mut self, entry: Option<&Entry>) {
        if let Some(entry) = entry
            && let Some(waiting) = entry.waiting()
        {
            self.early_refunds.retain(|early| *early != waiting.name);
            self.mark_finished(entry.seq);
        }
    }

    pub(crate) fn mark_unfinished(&mut self, seq: Seq) {
        if !self.unfinished.contains(&seq) {
            self.unfinished.push(seq);
        }
    }

    pub(crate) fn mark_finished(&mut self, seq: Seq) {
        self.unfinished.retain(|unfinished| *unfinished != seq);
    }
}
