//! Moving players between stores.

use serde::{Deserialize, Serialize};

use crate::{
    Data, Entry, Game, Id, PlayerId, Reason, Record, Result, Revision, Seq, format::codec,
    game::Core, limits,
};

/// A record as it is stored. Its archived entries and gift links travel after it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exported {
    pub revision: u64,
    pub record: Record,
}

/// A page of a game's players, each by storage key. A record that cannot be read is an error in its place.
pub struct Roster {
    pub players: Vec<(String, Result<Exported>)>,
    pub next: Option<String>,
}

/// One player on the way in. Once archived entries have been taken, the player's ops are deferred until
/// [`finish`](Self::finish).
pub struct Import<'a> {
    core: &'a Core,
    incoming: Exported,
    /// The stored record, if it is of the same ledger, and the revision to replace.
    present: Option<Record>,
    expected: Option<Revision>,
    next: Seq,
}

impl<D: Data> Game<D> {
    pub async fn roster(&self, from: Option<String>) -> Result<Roster> {
        let (core, prefix) = (&self.core, self.core.prefix());
        let listing = core
            .look(PlayerId(0))
            .call(|| core.store.list(&prefix, from.clone()))
            .await?;
        let players = listing.records.into_iter().map(|(key, stored)| {
            let record = core.decode(&stored.bytes).map_err(|why| {
                Reason::Unavailable.because(format!("the record of {key} cannot be read: {why}"))
            });
            (
                key,
                record.map(|record| Exported {
                    revision: stored.revision.count,
                    record,
                }),
            )
        });
        Ok(Roster {
            players: players.collect(),
            next: listing.next,
        })
    }

    /// A page of the history of a record from the [`roster`](Self::roster), however the player has moved on since.
    pub async fn history(&self, record: &Record, after: Seq, limit: usize) -> Result<Vec<Entry>> {
        self.core
            .look(record.player)
            .entries(&record.ledger, after, limit.min(limits::PAGE))
            .await
    }

    /// A player's gift links, each with the other player.
    pub async fn gift_links(&self, player: PlayerId) -> Result<Vec<(Id, PlayerId)>> {
        self.core.look(player).links(Id(0), usize::MAX).await
    }

    /// Starts to import a record. `None` if the store has it already, or a newer one.
    pub async fn import(&self, incoming: Exported) -> Result<Option<Import<'_>>> {
        let Exported { record, revision } = &incoming;
        codec::check_format(record.format)
            .map_err(|why| Reason::Invalid.because(format!("the record cannot be read: {why}")))?;
        if !record.ledger.is_whole() || record.importing {
            return Err(Reason::Invalid.because("the record is incomplete"));
        }
        let mut visit = self.core.look(record.player);
        let present = visit.read_even_if_importing().await?;
        let (same_ledger, expected) = (present.ledger.id == record.ledger.id, visit.revision);
        let (length, stored_length) = (record.ledger.length, present.ledger.length);
        match expected {
            None => {}
            Some(_) if present.erased.contains(&record.ledger.id) => return Ok(None),
            Some(stored)
                if same_ledger
                    && stored_length <= length
                    && (stored.count < *revision
                        || (stored.count == *revision && present.importing)) => {}
            Some(_) if same_ledger => {
                let last = visit.entry(&present.ledger, length).await?;
                return if last.as_ref() == record.ledger.recent.last() {
                    Ok(None)
                } else {
                    Err(forked())
                };
            }
            Some(_) if record.erased.contains(&present.ledger.id) => {
                self.erase(record.player).await?;
                visit.read().await?;
            }
            // A record with no history holds nothing that the import could destroy.
            Some(_)
                if stored_length == Seq(0)
                    && !present.played
                    && present.lease.is_none()
                    && present.erased.iter().all(|id| record.erased.contains(id)) => {}
            Some(_) => return Err(forked()),
        }
        Ok(Some(Import {
            core: &self.core,
            incoming,
            present: same_ledger.then_some(present),
            expected: visit.revision,
            next: Seq(1),
        }))
    }
}

fn forked() -> crate::Error {
    Reason::Mismatch
        .because("the store has a different history for this player, and it is left as it is")
}

impl Import<'_> {
    /// Takes the next archived entries, in order.
    pub async fn archive(&mut self, entries: &[Entry]) -> Result<()> {
        let Record { player, ledger, .. } = &self.incoming.record;
        for entry in entries {
            if entry.seq != self.next || entry.seq > ledger.archived() {
                return Err(Reason::Invalid.because(format!("entry {} is out of place", entry.seq)));
            }
            self.next.0 += 1;
        }
        self.check_against_present(entries)?;
        let (player, id) = (*player, ledger.id);
        // An entry must not reach the archive of a record that lacks it, and could go on to make another in its place.
        if entries.last().is_some_and(|last| {
            self.present
                .as_ref()
                .is_none_or(|present| last.seq > present.ledger.length)
        }) {
            self.store(true).await?;
        }
        let is_filling = self
            .present
            .as_ref()
            .is_some_and(|present| present.importing);
        if is_filling {
            self.core.look(player).archive(id, entries).await
        } else {
            Ok(())
        }
    }

    pub async fn link(&mut self, link: Id, other: PlayerId) -> Result<()> {
        self.core
            .look(self.incoming.record.player)
            .link(link, other)
            .await
    }

    pub async fn finish(mut self) -> Result<()> {
        let ledger = &self.incoming.record.ledger;
        if self.next.previous() != ledger.archived() {
            return Err(Reason::Invalid.because(format!("entry {} is missing", self.next)));
        }
        self.check_against_present(&ledger.recent)?;
        self.store(false).await
    }

    /// Replaces the stored record. While `importing`, it refuses every op, since its archive is not whole.
    async fn store(&mut self, importing: bool) -> Result<()> {
        let record = Record {
            importing,
            ..self.incoming.record.clone()
        };
        let mut visit = self.core.look(record.player);
        let leaving = self
            .present
            .iter()
            .flat_map(|present| &present.ledger.recent)
            .filter(|entry| entry.seq <= record.ledger.archived());
        visit
            .archive(record.ledger.id, &leaving.cloned().collect::<Vec<_>>())
            .await?;
        visit.revision = self.expected;
        if !visit
            .swap(
                self.incoming.revision,
                visit.encode(&record)?,
                record.expires,
                None,
            )
            .await?
        {
            return Err(changed_meanwhile());
        }
        (self.expected, self.present) = (visit.revision, Some(record));
        Ok(())
    }

    fn check_against_present(&self, entries: &[Entry]) -> Result<()> {
        let last = self
            .present
            .as_ref()
            .and_then(|present| present.ledger.recent.last());
        let differs =
            |entry: &Entry| last.is_some_and(|last| last.seq == entry.seq && last != entry);
        if entries.iter().any(differs) {
            Err(forked())
        } else {
            Ok(())
        }
    }
}

fn changed_meanwhile() -> crate::Error {
    Reason::Unavailable.because("the record changed during the import; run it again")
}
