//! Moving players between stores.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Context;
use crate::{
    Deferred, Entry, Link, Parking, PlayerId, Reason, Record, Result, Revision, Seq, Stored,
    decide::import::{self, Verdict, forked},
    model::event::Address,
    work::{
        erasure::{self, Origin},
        unfinished::Unfinished,
    },
};

/// How long imported work waits, unless a follower starts sooner. The other store may still be
/// taking writes, and doing the work here as well would fork the players.
pub const IMPORTED_WORK_WAITS: Duration = Duration::from_secs(86_400);

/// A record as it is stored. Its archived entries, deferred receipts and gift links travel after it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exported {
    pub revision: u64,
    pub record: Record,
}

/// A page of a game's players, each by storage key. A record that cannot be read is an error in its
/// place.
pub struct Roster {
    pub players: Vec<(String, Result<Exported>)>,
    pub next: Option<String>,
}

pub(super) async fn roster(context: &Context, from: Option<String>) -> Result<Roster> {
    let driver = context.driver();
    let storage = driver.storage();
    let prefix = format!("{}/", driver.game());
    let listing = storage
        .retry(|| storage.store().list(&prefix, from.clone()))
        .await?;
    let read = |(key, stored): (String, Stored)| {
        let exported =
            match driver.decode(&stored.bytes) {
                Ok(record) => Ok(Exported {
                    revision: stored.revision.count,
                    record,
                }),
                Err(why) => Err(Reason::Unavailable
                    .because(format!("the record of {key} cannot be read: {why}"))),
            };
        (key, exported)
    };
    Ok(Roster {
        players: listing.records.into_iter().map(read).collect(),
        next: listing.next,
    })
}

pub(super) async fn erased_since(context: &Context, record: &Record) -> Result<Option<Exported>> {
    let present = context.driver().query_mid_import(record.player(), |facts| {
        let was_erased = facts.record().erased().contains(&record.ledger().id());
        Ok(was_erased.then(|| Exported {
            revision: facts.count(),
            record: facts.record().clone(),
        }))
    });
    present.await
}

/// One player on the way in. Once archived entries have been taken, the player's ops are deferred
/// until [`finish`](Self::finish).
pub struct Import<'a> {
    context: &'a Context,
    incoming: Exported,
    /// The revision that the import may replace.
    judged: Option<Revision>,
    /// The stored record, if it is of the same ledger.
    present: Option<Record>,
    next: Seq,
}

impl<'a> Import<'a> {
    pub(super) async fn begin(context: &'a Context, incoming: Exported) -> Result<Option<Self>> {
        let unreadable = |why| Reason::Invalid.because(format!("the record cannot be read: {why}"));
        let incoming = Exported {
            record: incoming.record.opened().map_err(unreadable)?,
            ..incoming
        };
        if incoming.record.is_importing() {
            return Err(Reason::Invalid.because("the record is incomplete"));
        }
        let driver = context.driver();
        let player = incoming.record.player();
        loop {
            let judged = driver.query_mid_import(player, |facts| {
                Ok((
                    import::judge(facts, &incoming)?,
                    facts.revision(),
                    facts.record().clone(),
                ))
            });
            let (verdict, judged, present) = judged.await?;
            let present = match verdict {
                Verdict::Skip => return Ok(None),
                Verdict::Extend => Some(present),
                Verdict::Replace => {
                    if present.erased().first() != incoming.record.erased().first() {
                        cut_links(context, player).await?;
                    }
                    None
                }
                Verdict::EraseFirst => {
                    erasure::erase(context, player, driver.new_id(), Origin::Import).await?;
                    continue;
                }
            };
            return Ok(Some(Self {
                context,
                incoming,
                judged,
                present,
                next: Seq(1),
            }));
        }
    }

    /// Takes the next archived entries, in order.
    pub async fn archive(&mut self, entries: &[Entry]) -> Result<()> {
        for entry in entries {
            if entry.seq != self.next || entry.seq > self.incoming.record.ledger().archived() {
                return Err(Reason::Invalid.because(format!("entry {} is out of place", entry.seq)));
            }
            self.next.0 += 1;
        }
        self.check_against_present(entries)?;
        // An entry must not reach the archive of a record that lacks it, and could go on to make
        // another in its place.
        let counted = self
            .present
            .as_ref()
            .map_or(Seq(0), |present| present.ledger().length());
        if entries.last().is_some_and(|last| last.seq > counted) {
            self.store(self.incoming.record.clone().while_importing())
                .await?;
        }
        if self.present.as_ref().is_some_and(Record::is_importing) {
            self.put_in_archive(entries).await?;
        }
        Ok(())
    }

    /// Takes deferred receipts, as [`Game::deferred`](crate::Game::deferred) lists them.
    pub async fn defer(&mut self, traces: &[Deferred]) -> Result<()> {
        let record = &self.incoming.record;
        let shelf = self
            .context
            .driver()
            .deferrals(record.player(), record.ledger().id());
        shelf.put(traces).await
    }

    pub async fn link(&mut self, link: Link) -> Result<()> {
        let links = self.context.driver().links(self.incoming.record.player());
        links.tie(link).await
    }

    pub async fn finish(mut self) -> Result<()> {
        let ledger = self.incoming.record.ledger();
        if self.next.previous() != ledger.archived() {
            return Err(Reason::Invalid.because(format!("entry {} is missing", self.next)));
        }
        self.check_against_present(ledger.recent())?;
        self.park_unfinished().await?;
        self.store(self.incoming.record.clone()).await
    }

    async fn store(&mut self, record: Record) -> Result<()> {
        if let Some(present) = &self.present {
            let recent = present.ledger().recent();
            let leaving = recent.partition_point(|entry| entry.seq <= record.ledger().archived());
            self.put_in_archive(&recent[..leaving]).await?;
        }
        let driver = self.context.driver();
        let restored = driver.transact_mid_import(record.player(), |facts| {
            import::restore(facts, self.judged, &record, self.incoming.revision)
        });
        restored.await?;
        self.present = Some(record);
        Ok(())
    }

    /// An import stores no notice, so the follower must hear of unfinished work another way.
    async fn park_unfinished(&self) -> Result<()> {
        let driver = self.context.driver();
        let record = &self.incoming.record;
        let parking = Parking::of_game(driver.storage(), driver.game(), Unfinished::LANE);
        for &seq in record.unfinished() {
            let entry = Address {
                player: record.player(),
                ledger: record.ledger().id(),
                seq,
            };
            let cause = "it was unfinished when it was imported";
            parking.park(entry, IMPORTED_WORK_WAITS, cause).await?;
        }
        Ok(())
    }

    async fn put_in_archive(&self, entries: &[Entry]) -> Result<()> {
        let record = &self.incoming.record;
        self.context
            .driver()
            .archive(record.player(), record.ledger().id(), entries)
            .await
    }

    fn check_against_present(&self, entries: &[Entry]) -> Result<()> {
        let present = self.present.as_ref();
        let Some(last) = present.and_then(|present| present.ledger().recent().last()) else {
            return Ok(());
        };
        if entries
            .iter()
            .any(|entry| entry.seq == last.seq && entry != last)
        {
            return Err(forked());
        }
        Ok(())
    }
}

/// A player who was erased in the other store may have links here, and no record to erase.
async fn cut_links(context: &Context, player: PlayerId) -> Result<()> {
    let links = context.driver().links(player);
    for link in links.all().await? {
        links.cut(link).await?;
    }
    Ok(())
}
