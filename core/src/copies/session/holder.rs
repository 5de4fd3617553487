//! What a holder does under its lease: beat and save. Rust sessions and remote holders share it.

use std::{pin::pin, time::Duration};

use futures_util::future::{Either, select};
use serde::{Deserialize, Serialize};

use super::{
    Timings,
    copy::{Copy, Position},
};
use crate::{
    Entry, PlayerId, Put, Reason, Record, Result, Seq, StoreResult, Version, driver::Visit,
    game::Core, seal,
};

/// A crashed holder's player may not come back for weeks.
const SNAPSHOT_LIFE: Duration = Duration::from_secs(30 * 86_400);

#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub at: u64,
    pub copy: Copy,
}

pub(super) struct Saved {
    pub record: Record,
    /// All that the saved copy lacked, with its own entries as they were stored.
    pub entries: Vec<Entry>,
}

impl Saved {
    pub fn is_asked(&self) -> bool {
        self.record
            .lease
            .as_ref()
            .is_some_and(|lease| lease.asked_at.is_some())
    }
}

pub(super) fn ended() -> crate::Error {
    Reason::Ended.because("the session has ended")
}

impl Position {
    fn version(&self) -> Version {
        Version {
            epoch: self.epoch,
            count: self.count,
        }
    }
}

impl Copy {
    pub(super) fn fits(&self, record: &Record) -> bool {
        let Position { seq, owed, .. } = &self.position;
        *seq <= record.ledger.length
            && owed.is_sorted_by(|a, b| a.seq < b.seq)
            && owed.iter().all(|owed| (Seq(1)..=*seq).contains(&owed.seq))
    }
}

impl Core {
    pub fn timings(&self) -> Timings {
        self.timings.unwrap_or(if self.snapshots.is_some() {
            Timings::WITH_SNAPSHOTS
        } else {
            Timings::DURABLE
        })
    }

    /// Writes a snapshot. False if the holder must save instead: a save is due, the snapshot was not kept, or
    /// there is news in the record.
    pub(super) async fn snapshot(&self, player: PlayerId, copy: Copy) -> bool {
        let Some(snapshots) = &self.snapshots else {
            return false;
        };
        let (at, version) = (self.runtime.now(), copy.position.version());
        let due = at.abs_diff(copy.position.saved_at) >= self.timings().autosave.as_millis() as u64;
        let put = self
            .briefly(snapshots.put(
                &self.key(player),
                version,
                &seal(&Snapshot { at, copy }),
                SNAPSHOT_LIFE,
            ))
            .await;
        put == Some(Put::Kept) && !due
    }

    /// Catches the copy up and stores it, if the lease is still its own.
    pub(super) async fn save(&self, player: PlayerId, copy: &Copy, let_go: bool) -> Result<Saved> {
        let mut visit = self.visit(player).await?;
        loop {
            let mut record = visit.read().await?;
            let mut lease = record
                .lease
                .take()
                .filter(|lease| lease.id == copy.position.lease)
                .ok_or_else(ended)?;
            if copy.position.count < lease.count {
                return Err(Reason::Refused.because(format!(
                    "a later save, with count {}, is already stored",
                    lease.count
                )));
            }
            if !copy.fits(&record) {
                return Err(Reason::Invalid.because("the position is not one of this ledger"));
            }
            let mut entries = visit.missing_from(&copy.position, &record).await?;
            let mut caught_up = copy.clone();
            caught_up.catch_up(&self.rules, player, &entries);
            entries.extend(caught_up.store_in(&self.rules, &mut record));
            (lease.count, lease.saved_at) = (copy.position.count, self.runtime.now());
            record.lease = (!let_go).then_some(lease);
            if !visit.write(&mut record).await? {
                continue;
            }
            if let (true, Some(snapshots)) = (let_go, &self.snapshots) {
                let last = Version {
                    count: u64::from(u32::MAX),
                    ..copy.position.version()
                }
                .max(copy.position.version());
                self.briefly(snapshots.put(&visit.key, last, &[], Duration::from_secs(60)))
                    .await;
            }
            return Ok(Saved { record, entries });
        }
    }

    pub async fn nudge(&self, player: PlayerId) {
        if let Some(snapshots) = &self.snapshots {
            self.briefly(snapshots.nudge(&self.key(player))).await;
        }
    }

    /// The snapshot store is a convenience, so it gets one short try.
    pub(super) async fn briefly<T>(&self, call: impl Future<Output = StoreResult<T>>) -> Option<T> {
        match select(pin!(call), self.runtime.sleep(Duration::from_millis(500))).await {
            Either::Left((result, _)) => result.ok(),
            Either::Right(_) => None,
        }
    }
}

impl Visit<'_> {
    pub(super) async fn missing_from(
        &mut self,
        position: &Position,
        record: &Record,
    ) -> Result<Vec<Entry>> {
        let mut entries = self.owed_entries(&record.ledger, &position.owed).await?;
        entries.extend(
            self.entries(&record.ledger, position.seq, usize::MAX)
                .await?,
        );
        Ok(entries)
    }
}
