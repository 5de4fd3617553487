//! A player's data held in memory under a lease.

mod copy;
mod holder;
mod lease;
mod remote;
mod state;

use std::{marker::PhantomData, sync::Arc, time::Duration};

pub use copy::Position;
pub use remote::Held;

use self::{copy::Copy, lease::Watch, state::Shared};
use crate::{
    Data, Decision, Error, Game, Granted, OnceName, Op, PlayerId, Reason, Receipt, Result,
    rules::typed::{self, Edit},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timings {
    /// Between beats: the most play that a crash can lose.
    pub beat: Duration,
    /// How long a holder may be silent before another server takes over.
    pub silence: Duration,
    /// Between durable saves, while beats go to the snapshot store.
    pub autosave: Duration,
}

impl Timings {
    pub const WITH_SNAPSHOTS: Self = Self {
        beat: Duration::from_millis(1_500),
        silence: Duration::from_secs(4),
        autosave: Duration::from_secs(360),
    };
    /// With no snapshot store every beat is a durable write.
    pub const DURABLE: Self = Self {
        beat: Duration::from_secs(15),
        silence: Duration::from_secs(40),
        autosave: Duration::from_secs(15),
    };
}

/// How often a waiting `open` looks again.
const POLL: Duration = Duration::from_millis(200);

/// Where a name stands in a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applied {
    No,
    /// In the working copy only. It must not be acknowledged.
    Unsaved,
    Stored,
}

/// The one holder of a player's data. [`close`](Self::close) consumes it; if the lease is lost first,
/// every method fails with [`Reason::Ended`].
pub struct Session<D> {
    shared: Arc<Shared>,
    data: PhantomData<fn() -> D>,
}

/// A session whose last save failed. It can change nothing more, but can be closed again.
#[derive(thiserror::Error)]
#[error("{error}")]
pub struct Unclosed<D> {
    pub session: Session<D>,
    pub error: Error,
}

impl<D> std::fmt::Debug for Unclosed<D> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.error.fmt(f)
    }
}

impl<D> From<Unclosed<D>> for Error {
    fn from(unclosed: Unclosed<D>) -> Self {
        unclosed.error
    }
}

impl<D: Data> Game<D> {
    /// Takes a player's data. It waits for a live holder to hand over, and takes over from a silent one.
    /// `holder` names this server, for people to read.
    pub async fn open(&self, player: impl Into<PlayerId>, holder: &str) -> Result<Session<D>> {
        let (core, player) = (self.core.clone(), player.into());
        let (mut watch, mut waited) = (Watch::wary(), Duration::ZERO);
        let (record, copy) = loop {
            match core.try_open(player, holder, &mut watch).await {
                Err(error)
                    if error.reason == Reason::InUse
                        && waited < core.timings().silence * 2 + lease::BLIND => {}
                result => break core.reported(player, result)?,
            }
            core.runtime.sleep(POLL).await;
            waited += POLL;
        };
        Ok(Session {
            shared: Arc::new(Shared::new(core, player, record.ledger, copy)),
            data: PhantomData,
        })
    }
}

impl<D: Data> Session<D> {
    pub fn is_live(&self) -> bool {
        self.shared.live(|_| Ok(())).is_ok()
    }

    /// The working copy.
    pub fn data(&self) -> Result<D> {
        let schema = &self.shared.core.rules.schema;
        let read = |copy: &mut Copy| {
            typed::read(&schema.filled(copy.data.clone()))
                .map_err(|why| Reason::Unavailable.because(why))
        };
        self.shared.reported(self.shared.live(read))
    }

    /// Changes the working copy, all or nothing. The closure must not call the session.
    pub fn change<T>(&self, change: impl FnOnce(&mut D) -> T) -> Result<T> {
        let rules = &self.shared.core.rules;
        self.shared.reported(self.shared.live(|copy| {
            let edited = rules.checked(|| {
                let stored = rules.schema.filled(copy.data.clone());
                Edit::run(&stored, |data| Ok(change(data)))
                    .map(|(edit, result)| (edit.onto::<D>(&stored), result))
            });
            let (changed, result) = edited.map_err(|why| Reason::Refused.because(why))?;
            copy.accept(changed);
            Ok(result)
        }))
    }

    /// Grants an op into the working copy. Nothing is stored, so nothing may be acknowledged, until a flush.
    pub async fn apply(&self, op: Op) -> Result<Granted> {
        let ledger = self.shared.ledger.lock().await;
        self.shared.reported(
            async {
                self.shared
                    .apply(&ledger, &self.shared.core.draft(op)?)
                    .await
            }
            .await,
        )
    }

    /// Stores the working copy and its unsaved entries, and brings in what was granted from outside.
    pub async fn flush(&self) -> Result<()> {
        self.shared.reported(
            self.shared
                .save(&mut *self.shared.ledger.lock().await)
                .await
                .map(drop),
        )
    }

    /// `apply` and `flush`. `Ok` means that the op is stored.
    pub async fn commit(&self, op: Op) -> Result<Granted> {
        self.shared.reported(self.shared.commit(op).await)
    }

    /// Decides a receipt of this session's player.
    pub async fn process_receipt(&self, receipt: &Receipt) -> Decision {
        if receipt.player_id != self.shared.player {
            let why = format!(
                "the receipt is of player {}, and the session of {}",
                receipt.player_id, self.shared.player
            );
            return self
                .shared
                .reported(Err(Reason::Invalid.because(why)))
                .into();
        }
        self.commit(receipt.op()).await.into()
    }

    pub async fn did_apply(&self, name: &str) -> Result<Applied> {
        let shared = &self.shared;
        let ask = async {
            let name = OnceName::new(name)?;
            let unsaved =
                shared.live(|copy| Ok(copy.unsaved.iter().any(|entry| entry.name == name)))?;
            Ok(match shared.core.entry_named(shared.player, &name).await? {
                Some(_) => Applied::Stored,
                None if unsaved => Applied::Unsaved,
                None => Applied::No,
            })
        };
        shared.reported(ask.await)
    }

    /// Writes a snapshot, and saves when one is due. If another server has asked for the player, it lets go.
    pub async fn beat(&self) -> Result<()> {
        self.shared.reported(self.shared.beat().await)
    }

    /// A task to spawn, which beats until the session ends or is dropped. Errors go to the error hook.
    pub fn keep_alive(&self) -> impl Future<Output = ()> + Send + use<D> {
        let (shared, core) = (Arc::downgrade(&self.shared), self.shared.core.clone());
        async move {
            while let Some(shared) = shared.upgrade().filter(|shared| !shared.has_ended()) {
                let next = core.runtime.sleep(core.timings().beat);
                drop(shared.reported(shared.beat().await));
                drop(shared);
                next.await;
            }
        }
    }

    /// Saves and lets go.
    pub async fn close(self) -> Result<(), Unclosed<D>> {
        match self.shared.reported(self.shared.let_go().await) {
            Ok(()) => Ok(()),
            Err(error) => Err(Unclosed {
                session: self,
                error,
            }),
        }
    }
}
