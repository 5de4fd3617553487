//! A store that can be told to go wrong.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Bound,
    sync::{Mutex, MutexGuard},
};

use async_trait::async_trait;
use grantonce_core::{
    Archived, Claim, Id, Listing, Numbered, Outbox, Seq, Store, StoreError, StoreResult, Stored,
    Write, Written,
};

use super::lock;

/// What happens to one write of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It is turned away.
    Fail,
    /// It lands, and the writer is not told.
    LoseReply,
    /// The writer is not told, and it lands on [`MemoryStore::land_late_writes`], if its revision
    /// still matches.
    LandLate,
    /// It never lands and never answers.
    Hang,
}

#[derive(Default)]
pub struct MemoryStore(Mutex<State>);

#[derive(Default)]
struct State {
    records: BTreeMap<String, Stored>,
    archives: BTreeMap<(String, Id), Archive>,
    shelves: BTreeMap<(String, String), Vec<u8>>,
    outbox: BTreeMap<u64, Waiting>,
    writes: u64,
    faults: VecDeque<Fault>,
    late: Vec<(String, Write)>,
    down: bool,
}

#[derive(Default)]
struct Archive {
    by_seq: BTreeMap<Seq, Vec<u8>>,
    by_name: BTreeMap<String, Seq>,
}

struct Waiting {
    key: String,
    notice: String,
    claimed_until: u64,
}

impl Waiting {
    fn is_of(&self, game: &str) -> bool {
        self.key.split('/').next() == Some(game)
    }

    fn numbered(&self, number: u64) -> Numbered {
        Numbered {
            number,
            notice: self.notice.clone(),
        }
    }
}

impl MemoryStore {
    /// Makes the next `times` writes go wrong, in place of any faults still waiting. The core tries
    /// a write five times.
    pub fn fault(&self, fault: Fault, times: usize) {
        lock(&self.0).faults = vec![fault; times].into();
    }

    /// While down, every call fails.
    pub fn set_down(&self, down: bool) {
        lock(&self.0).down = down;
    }

    /// Returns how many landed.
    pub fn land_late_writes(&self) -> usize {
        let mut state = lock(&self.0);
        std::mem::take(&mut state.late)
            .iter()
            .filter(|(key, write)| state.swap(key, write) == Written::Stored)
            .count()
    }

    /// How many writes of records have landed.
    pub fn writes(&self) -> u64 {
        lock(&self.0).writes
    }

    fn up(&self) -> StoreResult<MutexGuard<'_, State>> {
        Some(lock(&self.0))
            .filter(|state| !state.down)
            .ok_or_else(|| StoreError("the store is down".into()))
    }
}

impl State {
    fn swap(&mut self, key: &str, write: &Write) -> Written {
        if self.records.get(key).map(|stored| stored.revision) != write.expected {
            return Written::Conflict;
        }
        self.records.insert(key.to_owned(), write.record.clone());
        self.writes += 1;
        if let Some(notice) = write.notice.clone() {
            let waiting = Waiting {
                key: key.to_owned(),
                notice,
                claimed_until: 0,
            };
            self.outbox.insert(self.writes, waiting);
        }
        Written::Stored
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn read(&self, key: &str) -> StoreResult<Option<Stored>> {
        Ok(self.up()?.records.get(key).cloned())
    }

    async fn write(&self, key: &str, write: &Write) -> Written {
        let fault = match self.up() {
            Ok(mut state) => state.faults.pop_front(),
            Err(down) => return Written::Rejected(down),
        };
        match fault {
            None => return lock(&self.0).swap(key, write),
            Some(Fault::Fail) => {
                return Written::Rejected(StoreError("the write was turned away".into()));
            }
            Some(Fault::Hang) => std::future::pending().await,
            Some(Fault::LoseReply) => {
                let _lost = lock(&self.0).swap(key, write);
            }
            Some(Fault::LandLate) => lock(&self.0).late.push((key.to_owned(), write.clone())),
        }
        Written::Unknown(StoreError("no reply came".into()))
    }

    async fn list(&self, prefix: &str, from: Option<String>) -> StoreResult<Listing> {
        let state = self.up()?;
        let start = from.map_or(Bound::Included(prefix.to_owned()), Bound::Excluded);
        let page = state
            .records
            .range((start, Bound::Unbounded))
            .take_while(|(key, _)| key.starts_with(prefix))
            .take(100);
        let records: Vec<_> = page
            .map(|(key, stored)| (key.clone(), stored.clone()))
            .collect();
        Ok(Listing {
            next: records.last().map(|(key, _)| key.clone()),
            records,
        })
    }

    async fn archive(&self, key: &str, ledger: Id, entries: &[Archived]) -> StoreResult<()> {
        let mut state = self.up()?;
        let archive = state.archives.entry((key.to_owned(), ledger)).or_default();
        for entry in entries {
            archive.by_seq.insert(entry.seq, entry.bytes.clone());
            archive.by_name.insert(entry.name.clone(), entry.seq);
        }
        Ok(())
    }

    async fn find(&self, key: &str, ledger: Id, name: &str) -> StoreResult<Option<Vec<u8>>> {
        let state = self.up()?;
        Ok(state
            .archives
            .get(&(key.to_owned(), ledger))
            .and_then(|archive| archive.by_seq.get(archive.by_name.get(name)?).cloned()))
    }

    async fn page(
        &self,
        key: &str,
        ledger: Id,
        after: Seq,
        limit: usize,
    ) -> StoreResult<Vec<Vec<u8>>> {
        let state = self.up()?;
        let archive = state.archives.get(&(key.to_owned(), ledger)).into_iter();
        let entries = archive.flat_map(|archive| {
            archive
                .by_seq
                .range((Bound::Excluded(after), Bound::Unbounded))
        });
        Ok(entries
            .take(limit)
            .map(|(_, bytes)| bytes.clone())
            .collect())
    }

    async fn sweep(&self, key: &str, ledger: Id) -> StoreResult<()> {
        let mut state = self.up()?;
        state.archives.remove(&(key.to_owned(), ledger));
        let ledger = ledger.to_string();
        state
            .outbox
            .retain(|_, waiting| waiting.key != key || !waiting.notice.contains(&ledger));
        Ok(())
    }

    async fn shelve(&self, shelf: &str, id: &str, bytes: Option<Vec<u8>>) -> StoreResult<()> {
        let mut state = self.up()?;
        let place = (shelf.to_owned(), id.to_owned());
        state.shelves.remove(&place);
        state.shelves.extend(bytes.map(|bytes| (place, bytes)));
        Ok(())
    }

    async fn browse(
        &self,
        shelf: &str,
        from: &str,
        limit: usize,
    ) -> StoreResult<Vec<(String, Vec<u8>)>> {
        let state = self.up()?;
        let items = state
            .shelves
            .range((shelf.to_owned(), from.to_owned())..)
            .take_while(|((on, _), _)| on == shelf);
        Ok(items
            .take(limit)
            .map(|((_, id), bytes)| (id.clone(), bytes.clone()))
            .collect())
    }

    fn outbox(&self) -> Option<&dyn Outbox> {
        Some(self)
    }
}

#[async_trait]
impl Outbox for MemoryStore {
    async fn pending(&self, game: &str, after: u64, limit: usize) -> StoreResult<Vec<Numbered>> {
        let state = self.up()?;
        let later = state.outbox.range(after + 1..);
        let page = later.filter(|(_, waiting)| waiting.is_of(game)).take(limit);
        Ok(page
            .map(|(number, waiting)| waiting.numbered(*number))
            .collect())
    }

    async fn claim(&self, game: &str, claim: Claim) -> StoreResult<Vec<Numbered>> {
        let mut state = self.up()?;
        let is_free = |waiting: &Waiting| {
            waiting.is_of(game) && !claim.standing().contains(&waiting.claimed_until)
        };
        let free = state
            .outbox
            .iter_mut()
            .filter(|(_, waiting)| is_free(waiting));
        let mut claimed = Vec::new();
        for (number, waiting) in free.take(claim.limit) {
            waiting.claimed_until = claim.until;
            claimed.push(waiting.numbered(*number));
        }
        Ok(claimed)
    }

    async fn acknowledge(&self, numbers: &[u64]) -> StoreResult<()> {
        let mut state = self.up()?;
        for number in numbers {
            state.outbox.remove(number);
        }
        Ok(())
    }
}
