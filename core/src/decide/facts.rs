//! All that a decision may know: one record, and what was read after it.
//!
//! A look-up that the record cannot answer stops the decision with a [`Need`]. Facts never outlive
//! their record, so a name is absent only by a read that is no older than the record.

use std::collections::BTreeMap;

use super::Stop;
use crate::{
    Deferred, Entry, Id, Ledger, Link, OnceName, Owed, Record, Revision, Seq,
    rules::trail::{Deed, Scope},
};

pub(crate) struct Facts {
    record: Record,
    revision: Option<Revision>,
    now: u64,
    names: BTreeMap<OnceName, Option<Entry>>,
    entries: BTreeMap<Seq, Entry>,
    links: BTreeMap<Id, Option<Link>>,
    deferred: BTreeMap<OnceName, Option<Deferred>>,
    deeds: Vec<(Scope, Vec<Deed>)>,
    erased: BTreeMap<Id, bool>,
    all_links: Option<Vec<Link>>,
    snapshot: Option<LastBeat>,
}

pub(crate) enum Need {
    Names(Vec<OnceName>),
    Entries(Vec<Seq>),
    Deeds(Scope),
    Deferred(OnceName),
    Link(Id),
    Erased(Id),
    AllLinks,
    Snapshot,
}

pub(crate) enum Fetched {
    Names(Vec<(OnceName, Option<Entry>)>),
    Entries(Vec<Entry>),
    Deeds(Scope, Vec<Deed>),
    Deferred(OnceName, Option<Box<Deferred>>),
    Link(Id, Option<Link>),
    Erased(Id, bool),
    AllLinks(Vec<Link>),
    Snapshot(LastBeat),
}

/// What the snapshot store has for a player.
pub(crate) enum LastBeat {
    Bytes(Vec<u8>),
    Nothing,
    Unreachable,
    NoStore,
}

impl Facts {
    pub fn new(record: Record, revision: Option<Revision>, now: u64) -> Self {
        Self {
            record,
            revision,
            now,
            names: BTreeMap::new(),
            entries: BTreeMap::new(),
            links: BTreeMap::new(),
            deferred: BTreeMap::new(),
            deeds: Vec::new(),
            erased: BTreeMap::new(),
            all_links: None,
            snapshot: None,
        }
    }

    pub fn learn(&mut self, fetched: Fetched, now: u64) {
        self.now = now;
        match fetched {
            Fetched::Names(names) => self.names.extend(names),
            Fetched::Entries(entries) => self
                .entries
                .extend(entries.into_iter().map(|entry| (entry.seq, entry))),
            Fetched::Deeds(scope, deeds) => self.deeds.push((scope, deeds)),
            Fetched::Deferred(name, trace) => {
                self.deferred.extend([(name, trace.map(|trace| *trace))])
            }
            Fetched::Link(id, link) => self.links.extend([(id, link)]),
            Fetched::Erased(ledger, was) => self.erased.extend([(ledger, was)]),
            Fetched::AllLinks(links) => self.all_links = Some(links),
            Fetched::Snapshot(snapshot) => self.snapshot = Some(snapshot),
        }
    }

    /// A blank record, where none is stored.
    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn ledger(&self) -> &Ledger {
        self.record.ledger()
    }

    /// `None` where no record is stored.
    pub fn revision(&self) -> Option<Revision> {
        self.revision
    }

    /// How many times the record has been written.
    pub fn count(&self) -> u64 {
        self.revision.map_or(0, |revision| revision.count)
    }

    /// The revision count that the next write will have.
    pub fn next_count(&self) -> u64 {
        self.count() + 1
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    /// The entry of a name.
    pub fn find(&self, name: &OnceName) -> Result<Option<&Entry>, Stop> {
        let recent = self.ledger().recent_named(name);
        if recent.is_some() || self.ledger().archived() == Seq(0) {
            return Ok(recent);
        }
        match self.names.get(name) {
            Some(archived) => Ok(archived.as_ref()),
            None => Err(Stop::Need(Need::Names(vec![name.clone()]))),
        }
    }

    /// The same, in a record that is being made from this one.
    pub fn find_in(&self, record: &Record, name: &OnceName) -> Result<Option<Entry>, Stop> {
        match record.ledger().recent_named(name) {
            Some(entry) => Ok(Some(entry.clone())),
            None => Ok(self.find(name)?.cloned()),
        }
    }

    /// The trace of a receipt. One from the shelf may have been settled since.
    pub fn deferred(&self, name: &OnceName) -> Result<Option<&Deferred>, Stop> {
        let recent = self
            .record
            .deferred()
            .iter()
            .find(|trace| trace.name == *name);
        if recent.is_some() || !self.record.has_shelved_deferred() || name.purchase_id().is_none() {
            return Ok(recent);
        }
        match self.deferred.get(name) {
            Some(shelved) => Ok(shelved.as_ref()),
            None => Err(Stop::Need(Need::Deferred(name.clone()))),
        }
    }

    pub fn archived_deeds(&self, scope: &Scope) -> Result<&[Deed], Stop> {
        if scope.from > self.ledger().archived() {
            return Ok(&[]);
        }
        match self.deeds.iter().find(|(fetched, _)| fetched == scope) {
            Some((_, deeds)) => Ok(deeds),
            None => Err(Stop::Need(Need::Deeds(scope.clone()))),
        }
    }

    /// Has several names fetched together, ahead of finding each.
    pub fn prefetch<'a>(&self, names: impl IntoIterator<Item = &'a OnceName>) -> Result<(), Stop> {
        let unknown: Vec<_> = names
            .into_iter()
            .filter(|name| self.find(name).is_err())
            .cloned()
            .collect();
        if unknown.is_empty() {
            Ok(())
        } else {
            Err(Stop::Need(Need::Names(unknown)))
        }
    }

    /// The entries of those seqs that are in the ledger.
    pub fn entries(&self, seqs: impl IntoIterator<Item = Seq>) -> Result<Vec<&Entry>, Stop> {
        let ledger = self.ledger();
        let mut found = Vec::new();
        let mut missing = Vec::new();
        for seq in seqs.into_iter().filter(|seq| *seq > Seq(0)) {
            if seq > ledger.archived() {
                found.extend(ledger.recent_after(seq.previous()).first());
            } else if let Some(entry) = self.entries.get(&seq) {
                found.push(entry);
            } else {
                missing.push(seq);
            }
        }
        if missing.is_empty() {
            Ok(found)
        } else {
            Err(Stop::Need(Need::Entries(missing)))
        }
    }

    pub fn entry(&self, seq: Seq) -> Result<Option<&Entry>, Stop> {
        Ok(self.entries([seq])?.pop())
    }

    pub fn owed_entries(&self, owed: &[Owed]) -> Result<Vec<&Entry>, Stop> {
        self.entries(owed.iter().map(|owed| owed.seq))
    }

    /// This player's end of a gift's link.
    pub fn link(&self, id: Id) -> Result<Option<Link>, Stop> {
        self.links
            .get(&id)
            .copied()
            .ok_or(Stop::Need(Need::Link(id)))
    }

    /// Whether a ledger of this game has been erased, however long ago.
    pub fn was_erased(&self, ledger: Id) -> Result<bool, Stop> {
        if ledger == self.ledger().id() || self.record.erased().contains(&ledger) {
            return Ok(ledger != self.ledger().id());
        }
        self.erased
            .get(&ledger)
            .copied()
            .ok_or(Stop::Need(Need::Erased(ledger)))
    }

    pub fn all_links(&self) -> Result<&[Link], Stop> {
        self.all_links.as_deref().ok_or(Stop::Need(Need::AllLinks))
    }

    pub fn snapshot(&self) -> Result<&LastBeat, Stop> {
        self.snapshot.as_ref().ok_or(Stop::Need(Need::Snapshot))
    }
}
