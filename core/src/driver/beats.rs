//! One player's place in the snapshot store.

use std::time::Duration;

use super::Deadline;
use crate::{Put, Reason, Result, Snapshots, Storage, StoreResult, Version, decide::LastBeat};

/// A holder can always save instead, so the snapshot store gets one short try.
const BRIEFLY: Duration = Duration::from_millis(500);

pub(crate) struct Beats<'a> {
    storage: &'a Storage,
    snapshots: Option<&'a dyn Snapshots>,
    key: String,
}

impl<'a> Beats<'a> {
    pub(super) fn new(
        storage: &'a Storage,
        snapshots: Option<&'a dyn Snapshots>,
        key: String,
    ) -> Self {
        Self {
            storage,
            snapshots,
            key,
        }
    }

    /// `None` if the game has no snapshot store.
    pub fn if_stored(self) -> Option<Self> {
        self.snapshots.is_some().then_some(self)
    }

    pub async fn last(&self) -> LastBeat {
        let Some(snapshots) = self.snapshots else {
            return LastBeat::NoStore;
        };
        match self.briefly(snapshots.get(&self.key)).await {
            Ok(Some(bytes)) => LastBeat::Bytes(bytes),
            Ok(None) => LastBeat::Nothing,
            Err(_) => LastBeat::Unreachable,
        }
    }

    pub async fn put(&self, version: Version, bytes: &[u8], life: Duration) -> Result<Put> {
        let snapshots = self
            .snapshots
            .ok_or_else(|| Reason::Unavailable.because("there is no snapshot store"))?;
        self.briefly(snapshots.put(&self.key, version, bytes, life))
            .await
    }

    /// Tells the holder the record's revision count.
    pub async fn nudge(&self, count: u64) -> Result<()> {
        match self.snapshots {
            Some(snapshots) => self.briefly(snapshots.nudge(&self.key, count)).await,
            None => Ok(()),
        }
    }

    /// An empty snapshot of a later version also stops the old holder from writing a new one.
    pub async fn erase(&self, version: Version, life: Duration) -> Result<()> {
        if let Some(snapshots) = self.snapshots {
            self.storage
                .retry(|| snapshots.put(&self.key, version, &[], life))
                .await?;
        }
        Ok(())
    }

    async fn briefly<T>(&self, call: impl Future<Output = StoreResult<T>>) -> Result<T> {
        let deadline = Deadline::new(self.storage.runtime(), BRIEFLY);
        Ok(deadline.within(call).await??)
    }
}
