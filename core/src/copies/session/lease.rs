//! Taking a lease: from nobody, from a holder that lets go, or from one that has fallen silent.

use std::time::Duration;

use super::{
    copy::{Copy, Position},
    holder::Snapshot,
};
use crate::{
    Id, Lease, PlayerId, Reason, Record, Result, driver::Visit, game::Core, model::ids::check_text,
};

/// Extra patience while the snapshot store cannot be read, since the holder may be beating there.
pub(super) const BLIND: Duration = Duration::from_secs(25);

/// Judges whether a holder is silent. A wrong verdict costs the holder a beat of play, never a purchase.
#[derive(Default)]
pub(crate) struct Watch {
    /// How far the holder's clock may be from ours, in milliseconds.
    skew: u64,
    /// The holder's last pulse, and when we first saw it.
    seen: Option<((Id, u64), u64)>,
}

impl Watch {
    /// For holders on other machines: our own waiting is trusted, their timestamps only beyond a minute.
    pub fn wary() -> Self {
        Self {
            skew: 60_000,
            seen: None,
        }
    }

    fn is_silent(&mut self, now: u64, lease: &Lease, beats: &Beats) -> bool {
        let (count, last_sign) = match beats {
            Beats::Last(snapshot) => (snapshot.copy.position.count, snapshot.at),
            Beats::Durable => (lease.count, lease.saved_at),
            // It may beat again at any moment, so silence counts only from when it owed us an answer or a save.
            Beats::Missing | Beats::Unreadable => (
                lease.count,
                lease
                    .asked_at
                    .unwrap_or(u64::MAX)
                    .min(lease.saved_at.saturating_add(lease.autosave)),
            ),
        };
        let pulse = (lease.id, count.max(lease.count));
        let since = self
            .seen
            .filter(|(seen, since)| *seen == pulse && *since <= now)
            .map_or(now, |(_, since)| since);
        self.seen = Some((pulse, since));
        let allowed = lease
            .silence
            .saturating_add(if matches!(beats, Beats::Unreadable) {
                BLIND.as_millis() as u64
            } else {
                0
            });
        now - since >= allowed
            || now.saturating_sub(last_sign.max(lease.saved_at))
                >= allowed.saturating_add(self.skew)
    }
}

enum Beats {
    Last(Box<Snapshot>),
    Missing,
    Unreadable,
    /// There is no snapshot store.
    Durable,
}

impl Core {
    /// One attempt. While the holder lives, it is asked to let go and the answer is `in_use`.
    pub(super) async fn try_open(
        &self,
        player: PlayerId,
        holder: &str,
        watch: &mut Watch,
    ) -> Result<(Record, Copy)> {
        check_text("a holder's name", holder)?;
        let (mut visit, mut attempted) = (self.visit(player).await?, None);
        loop {
            let mut record = visit.read().await?;
            let mut recovered = Vec::new();
            match record.lease.clone() {
                // An earlier attempt landed, and its reply was lost.
                Some(lease) if Some(lease.id) == attempted => {
                    return Ok((record.clone(), copy_of(&record, &lease)));
                }
                Some(lease) => match visit.take_over(&mut record, &lease, watch).await? {
                    Some(entries) => recovered = entries,
                    None if visit.ask(&mut record).await? => {
                        return Err(Reason::InUse.because(format!(
                            "{} holds this player, and has been asked to let go",
                            lease.holder
                        )));
                    }
                    None => continue,
                },
                None => {}
            }
            let (timings, millis) = (self.timings(), |duration: Duration| {
                duration.as_millis() as u64
            });
            let lease = Lease {
                id: *attempted.insert(self.new_id()),
                epoch: visit.revision.map_or(1, |revision| revision.count + 1),
                holder: holder.to_owned(),
                count: 0,
                saved_at: self.runtime.now(),
                silence: millis(timings.silence),
                autosave: millis(timings.autosave),
                asked_at: None,
            };
            let mut copy = copy_of(&record, &lease);
            copy.catch_up(
                &self.rules,
                player,
                &visit.owed_entries(&record.ledger, &record.owed).await?,
            );
            (record.data, record.owed, record.lease) =
                (copy.data.clone(), copy.position.owed.clone(), Some(lease));
            if visit.write(&mut record).await? {
                self.announce(&record, &recovered);
                return Ok((record, copy));
            }
        }
    }

    async fn beats(&self, player: PlayerId, lease: &Lease) -> Beats {
        let Some(snapshots) = &self.snapshots else {
            return Beats::Durable;
        };
        match self.briefly(snapshots.get(&self.key(player))).await {
            None => Beats::Unreadable,
            Some(bytes) => (bytes.and_then(|bytes| crate::unseal::<Box<Snapshot>>(&bytes).ok()))
                .filter(|snapshot| snapshot.copy.position.lease == lease.id)
                .map_or(Beats::Missing, Beats::Last),
        }
    }
}

fn copy_of(record: &Record, lease: &Lease) -> Copy {
    let Lease {
        id,
        epoch,
        count,
        saved_at,
        ..
    } = *lease;
    let position = Position {
        lease: id,
        epoch,
        count,
        saved_at,
        seq: record.ledger.length,
        owed: record.owed.clone(),
    };
    Copy {
        position,
        data: record.data.clone(),
        unsaved: Vec::new(),
    }
}

impl Visit<'_> {
    /// If the holder is silent, puts its last snapshot into the record and ends its lease.
    /// Returns the entries recovered from the snapshot.
    async fn take_over(
        &mut self,
        record: &mut Record,
        lease: &Lease,
        watch: &mut Watch,
    ) -> Result<Option<Vec<crate::Entry>>> {
        let core = self.core;
        let beats = core.beats(self.player, lease).await;
        if !watch.is_silent(core.runtime.now(), lease, &beats) {
            return Ok(None);
        }
        record.lease = None;
        match beats {
            Beats::Last(snapshot)
                if snapshot.copy.position.count > lease.count && snapshot.copy.fits(record) =>
            {
                let mut copy = snapshot.copy;
                copy.catch_up(
                    &core.rules,
                    self.player,
                    &self.missing_from(&copy.position, record).await?,
                );
                Ok(Some(copy.store_in(&core.rules, record)))
            }
            _ => Ok(Some(Vec::new())),
        }
    }

    /// False if the record has moved.
    async fn ask(&mut self, record: &mut Record) -> Result<bool> {
        if let Some(Lease {
            asked_at: unasked @ None,
            ..
        }) = &mut record.lease
        {
            *unasked = Some(self.core.runtime.now());
            if !self.write(record).await? {
                return Ok(false);
            }
        }
        self.core.nudge(self.player).await;
        Ok(true)
    }

    /// Clears a dead holder out of the way of an outside spend. False if the holder lives.
    pub async fn evict_silent_holder(&mut self, record: &mut Record) -> Result<bool> {
        let Some(lease) = record.lease.clone() else {
            return Ok(false);
        };
        let Some(recovered) = self.take_over(record, &lease, &mut Watch::wary()).await? else {
            return Ok(false);
        };
        if self.write(record).await? {
            self.core.announce(record, &recovered);
        }
        Ok(true)
    }
}
