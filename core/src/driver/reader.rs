//! Reading one player's record and archive, under one deadline.

use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};

use super::{Deadline, Driver};
use crate::{
    Entry, Error, Ledger, OnceName, PlayerId, Reason, Record, Result, Seq, Stored, Versioned,
    decide::{Facts, Fetched, Need, Stop},
    limits,
    rules::trail::{Deed, Scope},
};

/// Pages of the archive that are read side by side.
const PAGES_AT_ONCE: usize = 4;

pub(crate) struct Reader<'a> {
    driver: &'a Driver,
    player: PlayerId,
    key: String,
    deadline: Deadline<'a>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(driver: &'a Driver, player: PlayerId) -> Self {
        Self {
            driver,
            player,
            key: driver.key(player),
            deadline: driver.storage().deadline(),
        }
    }

    pub(super) fn key(&self) -> &str {
        &self.key
    }

    pub(super) fn deadline(&self) -> &Deadline<'a> {
        &self.deadline
    }

    pub(super) async fn stored(&self) -> Result<Option<Stored>> {
        let store = self.driver.storage().store();
        self.deadline.retry(|| store.read(&self.key)).await
    }

    pub(super) async fn facts(&self) -> Result<Facts> {
        let stored = self.stored().await?;
        let record = match &stored {
            Some(stored) => self.decode(stored)?,
            None => self.driver.blank(self.player),
        };
        let revision = stored.map(|stored| stored.revision);
        Ok(Facts::new(record, revision, self.driver.now()))
    }

    /// Runs a decision until it has all that it needs. The inner error is the decision's refusal.
    pub(super) async fn resolve<T>(
        &self,
        facts: &mut Facts,
        mut decide: impl FnMut(&Facts) -> Result<T, Stop>,
    ) -> Result<Result<T>> {
        loop {
            let need = match decide(facts) {
                Ok(value) => return Ok(Ok(value)),
                Err(Stop::Refuse(error)) => return Ok(Err(error)),
                Err(Stop::Need(need)) => need,
            };
            let fetched = self.fetch(facts.ledger(), need).await?;
            facts.learn(fetched, self.driver.now());
        }
    }

    async fn fetch(&self, ledger: &Ledger, need: Need) -> Result<Fetched> {
        Ok(match need {
            Need::Names(names) => {
                let found = try_join_all(names.iter().map(|name| self.find(ledger, name))).await?;
                Fetched::Names(names.into_iter().zip(found).collect())
            }
            Need::Entries(seqs) => {
                let mut entries = Vec::new();
                for run in seqs.chunk_by(|earlier, later| *earlier == later.previous()) {
                    entries.extend(self.entries(ledger, run[0].previous(), run.len()).await?);
                }
                Fetched::Entries(entries)
            }
            Need::Deeds(scope) => {
                let deeds = self.deeds(ledger, &scope).await?;
                Fetched::Deeds(scope, deeds)
            }
            Need::Deferred(name) => {
                let shelf = self.driver.deferrals(self.player, ledger.id());
                let trace = self.deadline.within(shelf.get(&name)).await??;
                Fetched::Deferred(name, trace.map(Box::new))
            }
            Need::Link(id) => {
                let links = self.driver.links(self.player);
                Fetched::Link(id, self.deadline.within(links.get(id)).await??)
            }
            Need::Erased(id) => {
                let erased = self.driver.erased_ledgers();
                Fetched::Erased(id, self.deadline.within(erased.has(id)).await??)
            }
            Need::AllLinks => {
                let links = self.driver.links(self.player);
                Fetched::AllLinks(self.deadline.within(links.all()).await??)
            }
            Need::Snapshot => Fetched::Snapshot(self.driver.beats(self.player).last().await),
        })
    }

    /// Only the deeds are kept, so a long stretch of the archive takes little memory.
    async fn deeds(&self, ledger: &Ledger, scope: &Scope) -> Result<Vec<Deed>> {
        let last = scope.through.min(ledger.archived()).0;
        let page = |after: u64| async move {
            let limit = limits::PAGE.min((last - after) as usize);
            let entries = self.entries(ledger, Seq(after), limit).await?;
            Ok(entries
                .iter()
                .filter_map(|entry| scope.deed(entry))
                .collect::<Vec<_>>())
        };
        let pages = (scope.from.previous().0..last)
            .step_by(limits::PAGE)
            .map(page);
        stream::iter(pages.collect::<Vec<_>>())
            .buffered(PAGES_AT_ONCE)
            .try_concat()
            .await
    }

    /// The entry of a name. The archive is read after the record, so it has all that has left the
    /// record.
    pub async fn find(&self, ledger: &Ledger, name: &OnceName) -> Result<Option<Entry>> {
        let recent = ledger.recent_named(name);
        if recent.is_some() || ledger.archived() == Seq(0) {
            return Ok(recent.cloned());
        }
        let store = self.driver.storage().store();
        let find = || store.find(&self.key, ledger.id(), name.as_key());
        let found = self.deadline.retry(find).await?;
        let entry = found.map(|bytes| self.archived(&bytes)).transpose()?;
        // A later entry is not this record's: a write on top of it will lose, and look again.
        Ok(entry.filter(|entry| entry.seq <= ledger.archived()))
    }

    /// Up to `limit` entries after a seq, with no gap.
    pub async fn entries(&self, ledger: &Ledger, after: Seq, limit: usize) -> Result<Vec<Entry>> {
        let archived = limit.min(ledger.archived().0.saturating_sub(after.0) as usize);
        let mut entries = Vec::new();
        if archived > 0 {
            let store = self.driver.storage().store();
            let page = || store.page(&self.key, ledger.id(), after, archived);
            let mut page = self.deadline.retry(page).await?.into_iter();
            for seq in after.until(ledger.archived()).take(archived) {
                let entry = page.next().map(|bytes| self.archived(&bytes)).transpose()?;
                let missing = || {
                    Reason::Unavailable.because(format!("entry {seq} is missing from the archive"))
                };
                entries.push(entry.filter(|entry| entry.seq == seq).ok_or_else(missing)?);
            }
        }
        let recent = ledger.recent_after(after).iter();
        entries.extend(recent.take(limit - archived).cloned());
        Ok(entries)
    }

    fn decode(&self, stored: &Stored) -> Result<Record> {
        self.driver
            .decode(&stored.bytes)
            .map_err(|why| self.unreadable("record", &why))
    }

    fn archived(&self, bytes: &[u8]) -> Result<Entry> {
        Entry::from_bytes(bytes).map_err(|why| self.unreadable("archive", &why))
    }

    fn unreadable(&self, what: &str, why: &str) -> Error {
        Reason::Unavailable.because(format!(
            "the {what} of {} cannot be read, and is left as it is: {why}",
            self.key
        ))
    }
}
