//! One player's place in the snapshot store.

use std::time::Duration;

use super::Deadline;
use crate::{Put, Result, Snapshots, Storage, StoreResult, Version, decide::LastBeat};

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
            Some(Some(bytes)) => LastBeat::Bytes(bytes),
            Some(None) => LastBeat::Nothing,
            None => LastBeat::Unreachable,
        }
    }

    pub async fn put(&self, version: Version, bytes: &[u8], life: Duration) -> Option<Put> {
        self.briefly(self.snapshots?.put(&self.key, version, bytes, life))
            .await
    }

    /// Tells the holder that there is news in the record.
    pub async fn nudge(&self) {
        if let Some(snapshots) = self.snapshots {
            self.briefly(snapshots.nudge(&self.key)).await;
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

    async fn briefly<T>(&self, call: impl Future<Output = StoreResult<T>>) -> Option<T> {
        let deadline = Deadline::new(self.storage.runtime(), BRIEFLY);
        deadline.within(call).await.ok()?.ok()
    }
}
