//! The driver: all of a game's dealings with storage. Reading, the archive, doubt, back-off and
//! knowing our own lost write live here and nowhere else. Start at [`transact`].

mod beats;
mod deadline;
mod deferrals;
mod erased;
mod links;
mod queue;
mod reader;
pub mod storage;
mod streaks;
mod transact;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::{StreamExt, TryStreamExt, stream};

pub use self::deadline::{Deadline, PATIENCE};
use self::{
    beats::Beats, deferrals::Deferrals, erased::ErasedLedgers, links::Links, queue::Queue,
    reader::Reader, streaks::Streaks, transact::Transaction,
};
use crate::{
    Archived, Codec, Entry, Event, Id, Json, PlayerId, Reason, Record, Result, Runtime, Seq,
    Snapshots, Storage, Versioned,
    decide::{Decided, Facts, Stop},
    limits,
    model::event::Notice,
};

/// Entries in one call to the archive: few enough for a store to take them in one request, so that
/// a failure repeats little.
const ARCHIVED_AT_ONCE: usize = 16;
/// Such calls side by side. More would only wait in a busy store, and run out of time there.
const ARCHIVE_CALLS: usize = 3;

pub(crate) type GrantedHook = Arc<dyn Fn(&Event) + Send + Sync>;

/// How a game's records are stored.
pub(crate) struct Settings {
    pub game: String,
    pub snapshots: Option<Arc<dyn Snapshots>>,
    pub codec: Box<dyn Codec>,
    pub key_for: Box<dyn Fn(PlayerId) -> String + Send + Sync>,
    pub recent: usize,
    pub durable_events: bool,
    pub sinks: Vec<String>,
    pub on_granted: Option<GrantedHook>,
}

pub(crate) struct Driver {
    storage: Storage,
    settings: Settings,
    /// A new player's data.
    initial: Json,
    queue: Queue,
    streaks: Streaks,
}

impl Driver {
    pub fn new(storage: Storage, settings: Settings, initial: Json) -> Self {
        Self {
            storage,
            settings,
            initial,
            queue: Queue::default(),
            streaks: Streaks::default(),
        }
    }

    /// Carries out a decision about a player's record.
    pub async fn transact<T>(
        &self,
        player: PlayerId,
        mut decide: impl FnMut(&Facts) -> Decided<T>,
    ) -> Result<T> {
        self.transact_mid_import(player, |facts| decide(whole(facts)?))
            .await
    }

    /// The same, for a decision that usually commits. It may save the read.
    pub async fn transact_eagerly<T>(
        &self,
        player: PlayerId,
        mut decide: impl FnMut(&Facts) -> Decided<T>,
    ) -> Result<T> {
        let transaction = Transaction::begin(self, player).await?;
        transaction
            .run_on_a_guess(|facts| decide(whole(facts)?))
            .await
    }

    /// The same, even if the record's import has not finished.
    pub async fn transact_mid_import<T>(
        &self,
        player: PlayerId,
        decide: impl FnMut(&Facts) -> Decided<T>,
    ) -> Result<T> {
        Transaction::begin(self, player).await?.run(decide).await
    }

    /// Answers a question about a player's record, and stores nothing.
    pub async fn query<T>(
        &self,
        player: PlayerId,
        mut ask: impl FnMut(&Facts) -> Result<T, Stop>,
    ) -> Result<T> {
        self.query_mid_import(player, |facts| ask(whole(facts)?))
            .await
    }

    /// The same, even if the record's import has not finished.
    pub async fn query_mid_import<T>(
        &self,
        player: PlayerId,
        ask: impl FnMut(&Facts) -> Result<T, Stop>,
    ) -> Result<T> {
        let reader = self.reader(player);
        let mut facts = reader.facts().await?;
        reader.resolve(&mut facts, ask).await?
    }

    /// Answers a question about a record that the caller has already.
    pub async fn query_about<T>(
        &self,
        record: &Record,
        ask: impl FnMut(&Facts) -> Result<T, Stop>,
    ) -> Result<T> {
        let mut facts = Facts::new(record.clone(), None, self.now());
        self.reader(record.player())
            .resolve(&mut facts, ask)
            .await?
    }

    /// Reads the archive of a record that the caller has already.
    pub fn reader(&self, player: PlayerId) -> Reader<'_> {
        Reader::new(self, player)
    }

    pub fn links(&self, player: PlayerId) -> Links<'_> {
        Links::new(self, player)
    }

    pub fn deferrals(&self, player: PlayerId, ledger: Id) -> Deferrals {
        Deferrals::new(self, player, ledger)
    }

    pub fn erased_ledgers(&self) -> ErasedLedgers {
        ErasedLedgers::new(self)
    }

    pub fn beats(&self, player: PlayerId) -> Beats<'_> {
        Beats::new(
            &self.storage,
            self.settings.snapshots.as_deref(),
            self.key(player),
        )
    }

    /// Puts consecutive entries, which a stored record already counts, in the archive.
    pub async fn archive(&self, player: PlayerId, ledger: Id, entries: &[Entry]) -> Result<()> {
        let store = self.storage.store();
        let key = self.key(player);
        let archived = |entry: &Entry| Archived {
            seq: entry.seq,
            name: entry.name.as_key().into(),
            bytes: entry.to_bytes(),
        };
        let items: Vec<_> = entries.iter().map(archived).collect();
        let puts = items
            .chunks(ARCHIVED_AT_ONCE)
            .map(|items| self.storage.retry(|| store.archive(&key, ledger, items)));
        let puts = stream::iter(puts.collect::<Vec<_>>());
        puts.buffer_unordered(ARCHIVE_CALLS).try_collect().await
    }

    /// Deletes the archive of a ledger that has been erased.
    pub async fn sweep(&self, player: PlayerId, ledger: Id) -> Result<()> {
        let store = self.storage.store();
        let key = self.key(player);
        self.storage.retry(|| store.sweep(&key, ledger)).await
    }

    pub fn decode(&self, bytes: &[u8]) -> Result<Record, String> {
        self.settings.codec.decode(bytes)?.opened()
    }

    pub fn game(&self) -> &str {
        &self.settings.game
    }

    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    pub fn runtime(&self) -> &dyn Runtime {
        self.storage.runtime()
    }

    pub fn now(&self) -> u64 {
        self.runtime().now()
    }

    pub fn new_id(&self) -> Id {
        Id(self.runtime().random())
    }

    pub fn has_durable_events(&self) -> bool {
        self.settings.durable_events
    }

    fn key(&self, player: PlayerId) -> String {
        format!("{}/{}", self.game(), (self.settings.key_for)(player))
    }

    fn queue(&self) -> &Queue {
        &self.queue
    }

    fn streaks(&self) -> &Streaks {
        &self.streaks
    }

    fn recent(&self) -> usize {
        self.settings.recent
    }

    fn blank(&self, player: PlayerId) -> Record {
        Record::new(player, self.new_id(), self.initial.clone())
    }

    fn encode(&self, record: &Record) -> Result<Vec<u8>> {
        let bytes = self
            .settings
            .codec
            .encode(record)
            .map_err(|why| Reason::Refused.because(why))?;
        if bytes.len() > limits::RECORD_BYTES {
            let why = format!(
                "the record would take {} bytes, past the limit of {}",
                bytes.len(),
                limits::RECORD_BYTES
            );
            return Err(Reason::Refused.because(why));
        }
        Ok(bytes)
    }

    /// What the follower must hear of a write to a record whose ledger was `stored` long.
    fn notice(&self, record: &Record, stored: Seq) -> Option<String> {
        let announced = if self.has_durable_events() {
            stored
        } else {
            record.ledger().length()
        };
        let notice = Notice::of(record, announced, &self.settings.sinks)?;
        Some(notice.to_string())
    }

    /// Tells the granted hook of entries that this process has stored.
    fn announce(&self, record: &Record, entries: &[Entry]) {
        let Some(hook) = &self.settings.on_granted else {
            return;
        };
        for entry in entries {
            let hook = hook.clone();
            let event = Event::new(self.game(), record, entry.clone());
            self.runtime().spawn(Box::pin(async move { hook(&event) }));
        }
    }
}

/// No name can be looked up while an import is filling the archive.
fn whole(facts: &Facts) -> Result<&Facts> {
    if facts.record().is_importing() {
        let why = "an import of this player has not finished; run it again";
        return Err(Reason::Unavailable.because(why));
    }
    Ok(facts)
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
