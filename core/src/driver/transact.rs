//! Every change to a record: read, decide, write; and again if the write lost.

use super::{
    Driver, Reader,
    queue::{Doubt, Place},
};
use crate::{
    Entry, Error, PlayerId, Reason, Record, Result, Revision, Seq, Stored, Write, Written,
    decide::{Decided, Facts, Plan, Stop},
};

/// Whether the record was still the one that the decision saw.
#[derive(Clone, Copy, PartialEq)]
enum Race {
    Won,
    /// The revision had moved, perhaps by this very write.
    Lost,
}

pub(super) struct Transaction<'a> {
    driver: &'a Driver,
    reader: Reader<'a>,
    place: Place<'a>,
    /// Whether a write of this transaction may have landed.
    has_sent: bool,
    losses: u32,
    read_at: u64,
}

impl<'a> Transaction<'a> {
    pub async fn begin(driver: &'a Driver, player: PlayerId) -> Result<Self> {
        let reader = driver.reader(player);
        let place = reader
            .deadline()
            .within(driver.queue().join(reader.key()))
            .await?;
        Ok(Self {
            driver,
            reader,
            place,
            has_sent: false,
            losses: 0,
            read_at: 0,
        })
    }

    pub async fn run<T>(mut self, decide: impl FnMut(&Facts) -> Decided<T>) -> Result<T> {
        let result = self.attempts(decide).await;
        result.map_err(|error| self.explain(error))
    }

    /// For a decision that usually commits. Only a commit is taken on a guess: any other plan, and
    /// any error, may come from the guess being stale.
    pub async fn run_on_a_guess<T>(
        mut self,
        mut decide: impl FnMut(&Facts) -> Decided<T>,
    ) -> Result<T> {
        self.read_at = self.driver.now();
        if self.place.doubt().is_none()
            && let Some(mut facts) = self.driver.streaks().guess(self.reader.key(), self.read_at)
            && let Ok(Ok(Plan::Commit(record, answer))) =
                self.reader.resolve(&mut facts, &mut decide).await
        {
            match self.commit(&facts, record).await {
                Ok(Race::Won) => return Ok(answer),
                Err(error) if error.reason == Reason::Unavailable => {
                    return Err(self.explain(error));
                }
                _ => {}
            }
        }
        self.run(decide).await
    }

    async fn attempts<T>(&mut self, mut decide: impl FnMut(&Facts) -> Decided<T>) -> Result<T> {
        loop {
            let mut facts = self.read().await?;
            let (race, answer) = match self.reader.resolve(&mut facts, &mut decide).await? {
                Ok(Plan::Answer(answer)) => return Ok(answer),
                Ok(Plan::Commit(record, answer)) => {
                    (self.commit(&facts, record).await?, Ok(answer))
                }
                Ok(Plan::Prepare(record)) => {
                    self.commit(&facts, record).await?;
                    continue;
                }
                Ok(Plan::Restore(record, count, answer)) => {
                    (self.restore(&facts, &record, count).await?, Ok(answer))
                }
                Ok(Plan::Deny(answer)) => (self.fence(&facts).await?, Ok(answer)),
                Ok(Plan::Defer(record, error)) => {
                    (self.leave_trace(&facts, record).await?, Err(error))
                }
                // "Could not tell" is not a "no", so nothing has to make it final.
                Err(error) if error.reason == Reason::Unavailable => return Err(error),
                Err(error) => (self.fence(&facts).await?, Err(error)),
            };
            if race == Race::Won {
                return answer;
            }
        }
    }

    /// A write in doubt is settled once the revision has moved.
    async fn read(&mut self) -> Result<Facts> {
        self.read_at = self.driver.now();
        let mut facts = self.reader.facts().await?;
        if let Some(doubt) = self.place.doubt()
            && doubt.revision() != facts.revision()
        {
            let landed = self
                .reader
                .resolve(&mut facts, |facts| landed(facts, doubt));
            let landed = landed.await??;
            self.driver.announce(facts.record(), &landed);
            self.place.set_doubt(None);
        }
        Ok(facts)
    }

    /// Older entries reach the archive, and deferred receipts the shelf, before they leave the record.
    async fn commit(&mut self, facts: &Facts, mut record: Record) -> Result<Race> {
        let stored = facts.ledger().length();
        record.keep_if_in_use();
        let traces = record.trim_deferred();
        if !traces.is_empty() {
            let shelf = self.driver.deferrals(record.player(), record.ledger().id());
            self.reader.deadline().within(shelf.put(&traces)).await??;
        }
        let (bytes, leaving) = self.encode(&mut record, stored)?;
        let archived = self
            .driver
            .archive(record.player(), record.ledger().id(), &leaving);
        self.reader.deadline().within(archived).await??;

        let added = record.ledger().recent_after(stored);
        let mut write = self.write_of(facts, &record, facts.next_count(), bytes);
        write.notice = self.driver.notice(&record, stored);
        let race = self.swap(&write, added).await?;
        if race == Race::Won {
            self.driver.announce(&record, added);
            let streaks = self.driver.streaks();
            streaks.extend(self.reader.key(), &write, record, self.driver.now());
        }
        Ok(race)
    }

    /// The record's bytes, and the entries that have left it for the archive.
    fn encode(&self, record: &mut Record, stored: Seq) -> Result<(Vec<u8>, Vec<Entry>)> {
        let mut leaving = record.trim(self.driver.recent(), stored);
        if let Ok(bytes) = self.driver.encode(record) {
            return Ok((bytes, leaving));
        }
        // Large entries leave early rather than crowd out a grant.
        leaving.extend(record.trim(0, stored));
        Ok((self.driver.encode(record)?, leaving))
    }

    async fn restore(&mut self, facts: &Facts, record: &Record, count: u64) -> Result<Race> {
        let write = self.write_of(facts, record, count, self.driver.encode(record)?);
        self.driver.streaks().end(self.reader.key());
        self.swap(&write, &[]).await
    }

    /// Makes "no" a final answer: only moving the revision stops a write in doubt from landing.
    async fn fence(&mut self, facts: &Facts) -> Result<Race> {
        if self.place.doubt().is_none() {
            return Ok(Race::Won);
        }
        self.commit(facts, facts.record().clone()).await
    }

    /// A refusal stands even if its trace cannot be stored, unless that write is also its fence.
    async fn leave_trace(&mut self, facts: &Facts, record: Record) -> Result<Race> {
        let is_fence = self.place.doubt().is_some();
        match self.commit(facts, record).await {
            Err(_) if !is_fence => Ok(Race::Won),
            result => result,
        }
    }

    fn write_of(&self, facts: &Facts, record: &Record, count: u64, bytes: Vec<u8>) -> Write {
        let revision = Revision {
            count,
            nonce: self.driver.new_id(),
        };
        Write {
            expected: facts.revision(),
            record: Stored { revision, bytes },
            expires: record.expires(),
            notice: None,
        }
    }

    async fn swap(&mut self, write: &Write, added: &[Entry]) -> Result<Race> {
        let mut tries = 0;
        loop {
            let cause = match self.send(write, added).await? {
                Written::Stored => break,
                Written::Conflict => {
                    if tries > 0 && self.is_current(write).await? {
                        break;
                    }
                    self.give_way().await?;
                    return Ok(Race::Lost);
                }
                Written::Unknown(cause) | Written::Rejected(cause) => cause,
            };
            tries += 1;
            self.reader.deadline().wait_to_retry(tries, cause).await?;
        }
        self.place.set_doubt(None);
        Ok(Race::Won)
    }

    /// Doubt comes first, since this future may be dropped while the write is on its way.
    async fn send(&mut self, write: &Write, added: &[Entry]) -> Result<Written> {
        let had_sent = std::mem::replace(&mut self.has_sent, true);
        let earlier = self.place.doubt().cloned();
        let doubt = Doubt::new(write.expected, earlier.as_ref(), added);
        self.place.set_doubt(Some(doubt));
        let sent = self
            .driver
            .storage()
            .store()
            .write(self.reader.key(), write);
        let written = self.reader.deadline().within(sent).await?;
        if let Written::Rejected(_) = written {
            self.has_sent = had_sent;
            self.place.set_doubt(earlier);
        }
        Ok(written)
    }

    async fn is_current(&self, write: &Write) -> Result<bool> {
        let stored = self.reader.stored().await?;
        Ok(stored.is_some_and(|stored| stored.revision == write.record.revision))
    }

    /// Attempts slow down as rivals multiply, so their length is the measure of how far to spread
    /// out. Mere doubling is too slow for dozens of rivals: their wasted attempts choke the store.
    async fn give_way(&mut self) -> Result<()> {
        self.losses += 1;
        let attempt = self.driver.now().saturating_sub(self.read_at);
        let factor = 8u64.saturating_pow(self.losses);
        self.reader
            .deadline()
            .back_off(attempt.clamp(1, 1_000), factor)
            .await
    }

    /// Once a write may have landed, a failure must not read as "nothing happened".
    fn explain(&self, mut error: Error) -> Error {
        if error.reason != Reason::Unavailable {
            return error;
        }
        let deadline = self.reader.deadline();
        if self.losses > 0 && deadline.has_passed() {
            error = deadline.expired("other writers kept changing the record");
        }
        if self.has_sent || self.place.doubt().is_some() {
            error.reason = Reason::Unresolved;
        }
        error
    }
}

/// Those of a doubted write's entries that are in the ledger.
fn landed(facts: &Facts, doubt: &Doubt) -> Result<Vec<Entry>, Stop> {
    facts.prefetch(doubt.entries().iter().map(|entry| &entry.name))?;
    let mut landed = Vec::new();
    for doubted in doubt.entries() {
        let stored = facts.find(&doubted.name)?;
        landed.extend(stored.filter(|entry| entry.id == doubted.id).cloned());
    }
    Ok(landed)
}
