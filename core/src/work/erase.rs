//! Erasure, the one end of "for ever".

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Data, Game, Id, PlayerId, Reason, Record, Result, Version,
    driver::Visit,
    format::codec::{seal, unseal},
    game::Core,
    limits,
};

/// Longer than any write can be in flight.
const TOMBSTONE_LIFE: Duration = Duration::from_secs(30 * 86_400);

/// How long [`Game::finish_erasures`] leaves for archive writes that were in flight to land.
pub const SWEEP_AGAIN_AFTER: Duration = Duration::from_secs(15 * 60);

/// Shelved before an erasure starts, so that no crash leaves part of a ledger behind.
#[derive(Serialize, Deserialize)]
struct Erasure {
    player: PlayerId,
    ledger: Id,
    next: Id,
    at: u64,
}

impl<D: Data> Game<D> {
    /// Erases a player's data, history, snapshot and gift links. Their old names can then apply again.
    pub async fn erase(&self, player: impl Into<PlayerId>) -> Result<()> {
        self.erase_once(player.into(), self.core.new_id()).await
    }

    /// Erases under the id of a request, which becomes the next ledger's. Repeating it spares what has come since.
    pub async fn erase_once(&self, player: PlayerId, request: Id) -> Result<()> {
        let core = &self.core;
        let erase = async {
            let mut visit = core.visit(player).await?;
            let mut record = visit.read_even_if_importing().await?;
            // A blank record gets stored first, so that a first purchase still in flight cannot land afterwards.
            while visit.revision.is_none() && !visit.write(&mut record).await? {
                record = visit.read_even_if_importing().await?;
            }
            let ledgers = [&[record.ledger.id][..], &record.erased].concat();
            let doomed = ledgers
                .iter()
                .position(|id| *id == request)
                .map_or(0, |done| done + 1);
            let Some(&ledger) = ledgers.get(doomed) else {
                return Ok(());
            };
            let erasure = Erasure {
                player,
                ledger,
                next: request,
                at: core.runtime.now(),
            };
            core.shelve_erasure(&mut visit, ledger, Some(seal(&erasure)))
                .await?;
            visit.erase(&erasure).await
        };
        core.reported(player, erase.await)
    }

    /// Completes and sweeps again each erasure at least `age` old, and returns how many. Call it now and then.
    pub async fn finish_erasures(&self, age: Duration) -> Result<usize> {
        let (core, mut from, mut finished, mut failure) = (&self.core, String::new(), 0, None);
        loop {
            let page = core
                .store
                .browse(&core.erasures(), &from, limits::PAGE)
                .await?;
            let Some((last, _)) = page.last() else {
                return failure.map_or(Ok(finished), Err);
            };
            from = format!("{last}+");
            for (_, bytes) in &page {
                let erasure: Erasure =
                    unseal(bytes).map_err(|why| Reason::Unavailable.because(why))?;
                if core.runtime.now().abs_diff(erasure.at) >= age.as_millis() as u64 {
                    match core.reported(erasure.player, core.finish(&erasure).await) {
                        Ok(()) => finished += 1,
                        Err(error) => failure = Some(error),
                    }
                }
            }
        }
    }
}

impl Core {
    fn erasures(&self) -> String {
        format!("erasures:{}", self.name)
    }

    async fn shelve_erasure(
        &self,
        visit: &mut Visit<'_>,
        ledger: Id,
        bytes: Option<Vec<u8>>,
    ) -> Result<()> {
        let (shelf, id) = (self.erasures(), ledger.to_string());
        visit
            .call(|| self.store.shelve(&shelf, &id, bytes.clone()))
            .await
    }

    async fn finish(&self, erasure: &Erasure) -> Result<()> {
        let mut visit = self.visit(erasure.player).await?;
        visit.erase(erasure).await?;
        self.shelve_erasure(&mut visit, erasure.ledger, None).await
    }
}

impl Visit<'_> {
    async fn erase(&mut self, &Erasure { ledger, next, .. }: &Erasure) -> Result<()> {
        let (core, key) = (self.core, self.key.clone());
        let mut record = self.read_even_if_importing().await?;
        while record.ledger.id == ledger {
            while let Some((link, _)) = self.links(Id(0), 1).await?.pop() {
                self.unlink(link).await?;
            }
            let mut tombstone = Record::new(self.player, next, core.rules.schema.initial.clone());
            tombstone.erased = [ledger].into_iter().chain(record.erased).take(4).collect();
            tombstone.expires = Some(core.runtime.now() + TOMBSTONE_LIFE.as_millis() as u64);
            record = if self.write(&mut tombstone).await? {
                tombstone
            } else {
                self.read_even_if_importing().await?
            };
        }
        // Only now is the id dead, and its archive no longer proof of anything.
        self.call(|| core.store.sweep(&key, ledger)).await?;
        if let (Some(snapshots), None, Some(revision)) =
            (&core.snapshots, &record.lease, self.revision)
        {
            // An empty snapshot of a later version also stops the old holder from writing a new one.
            let version = Version {
                epoch: revision.count,
                count: 0,
            };
            self.call(|| snapshots.put(&key, version, &[], TOMBSTONE_LIFE))
                .await?;
        }
        Ok(())
    }
}
