//! A player's data held in memory under a lease.

mod holder;
pub mod remote;
mod state;

use std::{marker::PhantomData, sync::Arc, time::Duration};

use self::state::Shared;
use crate::{
    Data, Decision, Error, Granted, OnceName, Op, PlayerId, Reason, Receipt, Result,
    decide::lease::{BLIND, Watch},
    game::Context,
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

/// The one holder of a player's data. [`close`](Self::close) consumes it; if the lease is lost
/// first, every method fails with [`Reason::Ended`].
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

impl<D: Data> Session<D> {
    pub(crate) async fn open(
        context: &Arc<Context>,
        player: PlayerId,
        holder: &str,
    ) -> Result<Self> {
        let longest_wait = context.timings().silence * 2 + BLIND;
        let mut waited = Duration::ZERO;
        let mut watch = Watch::wary();
        let opened = loop {
            match holder::open(context, player, holder, &mut watch, |_| Ok(())).await {
                Err(error) if error.reason == Reason::InUse && waited < longest_wait => {}
                result => break result?,
            }
            context.driver().runtime().sleep(POLL).await;
            waited += POLL;
        };
        Ok(Self {
            shared: Arc::new(Shared::new(context.clone(), opened)),
            data: PhantomData,
        })
    }

    pub fn is_live(&self) -> bool {
        self.shared.live(|_| Ok(())).is_ok()
    }

    /// The working copy.
    pub fn data(&self) -> Result<D> {
        let schema = self.shared.context().rules().schema();
        let data = self.shared.live(|copy| {
            let data = schema.filled(copy.data());
            typed::read(&data).map_err(|why| Reason::Unavailable.because(why))
        });
        self.shared.reported(data)
    }

    /// Changes the working copy, all or nothing. The closure must not call the session.
    pub fn change<T>(&self, change: impl FnOnce(&mut D) -> T) -> Result<T> {
        let rules = self.shared.context().rules();
        let changed = self.shared.live(|copy| {
            let edited = rules.checked(copy.data(), || {
                let stored = rules.schema().filled(copy.data());
                let (edit, result) = Edit::run(&stored, |data| Ok(change(data)))?;
                Ok((edit.onto::<D>(&stored), result))
            });
            let (data, result) = edited.map_err(|why| Reason::Refused.because(why))?;
            copy.accept(Some(data));
            Ok(result)
        });
        self.shared.reported(changed)
    }

    /// Grants an op into the working copy. Nothing is stored, so nothing may be acknowledged, until
    /// a flush.
    pub async fn apply(&self, op: Op) -> Result<Granted> {
        self.shared.reported(self.shared.apply(op).await)
    }

    /// Stores the working copy and its pending entries, and brings in what was granted from
    /// outside.
    pub async fn flush(&self) -> Result<()> {
        self.shared.reported(self.shared.flush().await)?;
        Ok(())
    }

    /// `apply` and `flush`. `Ok` means that the op is stored. After `Unresolved` it is still in the working copy, and a later save stores it.
    pub async fn commit(&self, op: Op) -> Result<Granted> {
        self.shared.reported(self.shared.commit(op).await)
    }

    /// Decides a receipt of this session's player.
    pub async fn process_receipt(&self, receipt: &Receipt) -> Decision {
        let player = self.shared.player();
        if receipt.player_id != player {
            let why = format!(
                "the receipt is of player {}, and the session of {player}",
                receipt.player_id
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
        let applied = async {
            let name = OnceName::new(name)?;
            let is_pending = shared.live(|copy| Ok(copy.pending_named(&name).is_some()))?;
            Ok(
                match shared.context().look_up(shared.player(), &name).await? {
                    Some(_) => Applied::Stored,
                    None if is_pending => Applied::Unsaved,
                    None => Applied::No,
                },
            )
        };
        shared.reported(applied.await)
    }

    /// Writes a snapshot, and saves when one is due. If another server has asked for the player, it
    /// lets go.
    pub async fn beat(&self) -> Result<()> {
        self.shared.reported(self.shared.beat().await)
    }

    /// A task to spawn, which beats until the session ends or is dropped. Errors go to the error
    /// hook.
    pub fn keep_alive(&self) -> impl Future<Output = ()> + Send + use<D> {
        let session = Arc::downgrade(&self.shared);
        let context = self.shared.context().clone();
        async move {
            while let Some(shared) = session.upgrade().filter(|shared| !shared.has_ended()) {
                let next = context.driver().runtime().sleep(context.timings().beat);
                if let Err(error) = shared.beat().await {
                    context.report(shared.player(), &error);
                }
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
