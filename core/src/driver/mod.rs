//! The driver: one call's dealings with one record, under one deadline.
//!
//! Every change has the same shape: `read`, look names up, decide, `write`; and again if the write lost.

pub mod turns;

use std::{pin::pin, time::Duration};

use futures_util::future::{BoxFuture, Either, select};

use crate::{
    Archived, Entry, Error, Id, Ledger, OnceName, Owed, PlayerId, Reason, Record, Result, Revision,
    Seq, StoreError, StoreResult, Stored, Write, Written,
    driver::turns::{Doubt, Turn},
    format::codec,
    game::Core,
    limits,
    work::events::Notice,
};

/// How often a failing call is made before giving up.
const TRIES: u32 = 5;

pub(crate) struct Visit<'a> {
    pub core: &'a Core,
    pub player: PlayerId,
    pub key: String,
    /// Of the record last read or written.
    pub revision: Option<Revision>,
    stored_length: Seq,
    turn: Option<Turn<'a>>,
    deadline: Option<BoxFuture<'static, ()>>,
    /// Whether a write of this visit may have landed.
    sent: bool,
    losses: u32,
    read_at: u64,
    due_at: u64,
}

impl Core {
    /// A visit that only reads.
    pub fn look(&self, player: PlayerId) -> Visit<'_> {
        let (key, deadline) = (self.key(player), Some(self.runtime.sleep(self.patience)));
        Visit {
            core: self,
            player,
            key,
            revision: None,
            stored_length: Seq(0),
            turn: None,
            deadline,
            sent: false,
            losses: 0,
            read_at: 0,
            due_at: self.runtime.now() + self.patience.as_millis() as u64,
        }
    }

    pub async fn visit(&self, player: PlayerId) -> Result<Visit<'_>> {
        let (mut visit, key) = (self.look(player), self.key(player));
        visit.turn = Some(visit.timed(self.turns.take(&key)).await?);
        Ok(visit)
    }

    pub fn decode(&self, bytes: &[u8]) -> Result<Record, String> {
        let record = self.codec.decode(bytes)?;
        codec::check_format(record.format)?;
        if record.ledger.is_whole() {
            Ok(record)
        } else {
            Err("its recent entries do not match its length".into())
        }
    }
}

impl Visit<'_> {
    /// The record, or a blank one that is not stored yet.
    pub async fn read(&mut self) -> Result<Record> {
        let record = self.read_even_if_importing().await?;
        if record.importing {
            return Err(self.failure("an import of this player has not finished; run it again"));
        }
        Ok(record)
    }

    pub async fn read_even_if_importing(&mut self) -> Result<Record> {
        let (core, key) = (self.core, self.key.clone());
        self.read_at = core.runtime.now();
        let stored = self.call(|| core.store.read(&key)).await?;
        self.revision = stored.as_ref().map(|stored| stored.revision);
        if self.doubt() != Some(Doubt(self.revision)) {
            self.set_doubt(None);
        }
        let record = match stored {
            Some(stored) => core
                .decode(&stored.bytes)
                .map_err(|why| self.unreadable("record", &why))?,
            None => Record::new(
                self.player,
                core.new_id(),
                core.rules.schema.initial.clone(),
            ),
        };
        self.stored_length = record.ledger.length;
        Ok(record)
    }

    /// The entry of a name. The archive is read after the record, so whatever has left the record is in it.
    pub async fn find(&mut self, ledger: &Ledger, name: &OnceName) -> Result<Option<Entry>> {
        let recent = ledger.recent.iter().find(|entry| entry.name == *name);
        if recent.is_some() || ledger.archived() == Seq(0) {
            return Ok(recent.cloned());
        }
        let (core, key) = (self.core, self.key.clone());
        let found = self
            .call(|| core.store.find(&key, ledger.id, name.as_key()))
            .await?;
        let entry = found.map(|bytes| self.unseal(&bytes)).transpose()?;
        // A later entry is not this record's: a write on top of it will lose, and look again.
        Ok(entry.filter(|entry| entry.seq <= ledger.archived()))
    }

    /// Up to `limit` entries after a seq, with no gap.
    pub async fn entries(
        &mut self,
        ledger: &Ledger,
        after: Seq,
        limit: usize,
    ) -> Result<Vec<Entry>> {
        let (core, key) = (self.core, self.key.clone());
        let wanted = limit.min(ledger.archived().0.saturating_sub(after.0) as usize);
        let mut entries = Vec::new();
        if wanted > 0 {
            let page = self
                .call(|| core.store.page(&key, ledger.id, after, wanted))
                .await?;
            entries = page
                .iter()
                .map(|bytes| self.unseal(bytes))
                .collect::<Result<_>>()?;
            let gap = (after.0 + 1..)
                .take(wanted)
                .enumerate()
                .find(|(at, seq)| entries.get(*at).map(|it| it.seq.0) != Some(*seq));
            if let Some((_, seq)) = gap {
                return Err(self.failure(format!("entry {seq} is missing from the archive")));
            }
        }
        entries.extend(
            ledger
                .recent
                .iter()
                .filter(|entry| entry.seq > after)
                .take(limit - wanted)
                .cloned(),
        );
        Ok(entries)
    }

    pub async fn entry(&mut self, ledger: &Ledger, seq: Seq) -> Result<Option<Entry>> {
        if seq == Seq(0) {
            Ok(None)
        } else {
            Ok(self.entries(ledger, seq.previous(), 1).await?.pop())
        }
    }

    /// The entries of an owed list, which is in order. Neighbours are read together.
    pub async fn owed_entries(&mut self, ledger: &Ledger, owed: &[Owed]) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for run in owed.chunk_by(|earlier, later| earlier.seq == later.seq.previous()) {
            entries.extend(
                self.entries(ledger, run[0].seq.previous(), run.len())
                    .await?,
            );
        }
        Ok(entries)
    }

    /// Stores the record in place of the one read. False if the revision had moved, perhaps by this very write:
    /// read, and decide again.
    pub async fn write(&mut self, record: &mut Record) -> Result<bool> {
        let core = self.core;
        record.expires = record.expires.filter(|_| record.is_blank());
        let mut leaving = record.ledger.trim(core.recent, self.stored_length);
        let mut bytes = self.encode(record);
        if bytes.is_err() {
            // Large entries leave early rather than crowd out a grant.
            leaving.extend(record.ledger.trim(0, self.stored_length));
            bytes = self.encode(record);
        }
        let bytes = bytes?;
        self.archive(record.ledger.id, &leaving).await?;
        let news = (core.announces && record.ledger.length > self.stored_length)
            .then(|| Notice::of(record, self.stored_length));
        let count = self.revision.map_or(1, |revision| revision.count + 1);
        self.swap(
            count,
            bytes,
            record.expires,
            news.map(|notice| notice.to_string()),
        )
        .await
    }

    /// Makes "no" a final answer: while a write is in doubt, only moving the revision stops it from landing.
    pub async fn settle(&mut self, unchanged: &mut Record) -> Result<bool> {
        if self.doubt().is_some() {
            self.write(unchanged).await
        } else {
            Ok(true)
        }
    }

    /// Makes a refusal final, and leaves the trace of a receipt. False if the record has moved.
    pub async fn refuse(
        &mut self,
        unchanged: &mut Record,
        draft: &Entry,
        error: &Error,
    ) -> Result<bool> {
        if self.doubt().is_some() {
            unchanged.defer(draft, error);
            return self.write(unchanged).await;
        }
        // The refusal stands whether or not its trace can be stored.
        Ok(!unchanged.defer(draft, error) || self.write(unchanged).await.unwrap_or(true))
    }

    pub fn encode(&self, record: &Record) -> Result<Vec<u8>> {
        let bytes = self
            .core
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

    pub async fn archive(&mut self, ledger: Id, entries: &[Entry]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let archived = |entry: &Entry| Archived {
            seq: entry.seq,
            name: entry.name.as_key().into(),
            bytes: codec::seal(entry),
        };
        let (core, key, items) = (
            self.core,
            self.key.clone(),
            entries.iter().map(archived).collect::<Vec<_>>(),
        );
        self.call(|| core.store.archive(&key, ledger, &items)).await
    }

    pub async fn swap(
        &mut self,
        count: u64,
        bytes: Vec<u8>,
        expires: Option<u64>,
        notice: Option<String>,
    ) -> Result<bool> {
        let (core, key) = (self.core, self.key.clone());
        let revision = Revision {
            count,
            nonce: core.new_id(),
        };
        let write = Write {
            expected: self.revision,
            record: Stored { revision, bytes },
            expires,
            notice,
        };
        let mut tries = 0;
        loop {
            // Doubt comes first, since this future may be dropped while the write is on its way.
            let (doubt, sent) = (self.doubt(), std::mem::replace(&mut self.sent, true));
            self.set_doubt(Some(Doubt(self.revision)));
            let cause = match self.timed(core.store.write(&key, &write)).await? {
                Written::Stored => break,
                Written::Conflict if tries > 0 && self.landed(revision).await? => break,
                Written::Conflict => {
                    self.losses += 1;
                    // Attempts slow down as rivals multiply, so their length is the measure of how far to spread out.
                    // Mere doubling is too slow for dozens of rivals: their wasted attempts choke the store.
                    let attempt = core
                        .runtime
                        .now()
                        .saturating_sub(self.read_at)
                        .clamp(1, 1_000);
                    return self
                        .back_off(attempt, 8u64.saturating_pow(self.losses))
                        .await
                        .map(|()| false);
                }
                Written::Unknown(cause) => cause,
                Written::Rejected(cause) => {
                    self.sent = sent;
                    self.set_doubt(doubt);
                    cause
                }
            };
            tries += 1;
            self.wait_to_retry(tries, cause).await?;
        }
        self.set_doubt(None);
        self.revision = Some(revision);
        Ok(true)
    }

    async fn landed(&mut self, revision: Revision) -> Result<bool> {
        let (core, key) = (self.core, self.key.clone());
        Ok(self
            .call(|| core.store.read(&key))
            .await?
            .is_some_and(|stored| stored.revision == revision))
    }

    /// Makes a storage call that is safe to repeat.
    pub async fn call<'f, T>(
        &mut self,
        call: impl Fn() -> BoxFuture<'f, StoreResult<T>>,
    ) -> Result<T> {
        let mut tries = 0;
        loop {
            tries += 1;
            match self.timed(call()).await? {
                Ok(value) => return Ok(value),
                Err(cause) => self.wait_to_retry(tries, cause).await?,
            }
        }
    }

    /// Fails with the cause after the last try.
    async fn wait_to_retry(&mut self, tries: u32, cause: StoreError) -> Result<()> {
        if tries == TRIES {
            return Err(self.failure(format!("storage failed: {cause}")));
        }
        self.back_off(4, 2 << tries).await
    }

    /// Waits a random time, up to `unit` milliseconds by `factor`. Near the deadline that ceiling falls, so that
    /// whoever has waited longest gets the most tries.
    async fn back_off(&mut self, unit: u64, factor: u64) -> Result<()> {
        let runtime = &self.core.runtime;
        let ceiling = unit
            .saturating_mul(factor)
            .min(self.due_at.saturating_sub(runtime.now()) / 2)
            .max(unit);
        self.timed(runtime.sleep(Duration::from_millis(runtime.random() % ceiling)))
            .await
    }

    async fn timed<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        if let Some(deadline) = &mut self.deadline
            && let Either::Left((value, _)) = select(pin!(work), deadline).await
        {
            return Ok(value);
        }
        self.deadline = None;
        let cause = if self.losses > 0 {
            "other writers kept changing the record"
        } else {
            "storage did not answer"
        };
        Err(self.failure(format!("{cause} for {} ms", self.core.patience.as_millis())))
    }

    fn doubt(&mut self) -> Option<Doubt> {
        self.turn.as_mut().and_then(|turn| *turn.doubt())
    }

    fn set_doubt(&mut self, doubt: Option<Doubt>) {
        if let Some(turn) = &mut self.turn {
            *turn.doubt() = doubt;
        }
    }

    fn unseal(&mut self, bytes: &[u8]) -> Result<Entry> {
        codec::unseal(bytes).map_err(|why| self.unreadable("archive", &why))
    }

    fn unreadable(&mut self, what: &str, why: &str) -> Error {
        self.failure(format!(
            "the {what} of {} cannot be read, and is left as it is: {why}",
            self.key
        ))
    }

    fn failure(&mut self, message: impl ToString) -> Error {
        (if self.sent || self.doubt().is_some() {
            Reason::Unresolved
        } else {
            Reason::Unavailable
        })
        .because(message)
    }
}
