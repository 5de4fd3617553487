//! Cheap storage for sessions' working copies.

use std::time::Duration;

use async_trait::async_trait;

use crate::StoreResult;

/// Orders the snapshots of one key: by lease, then by that lease's counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub epoch: u64,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Put {
    /// With the greatest news that the key has been nudged with, unless the store has none.
    Kept {
        news: Option<u64>,
    },
    /// A snapshot of a later version stays.
    Superseded,
    TooLarge,
}

/// Cheap storage that expires and may vanish. No promise rests on it.
#[async_trait]
pub trait Snapshots: Send + Sync {
    async fn put(
        &self,
        key: &str,
        version: Version,
        bytes: &[u8],
        life: Duration,
    ) -> StoreResult<Put>;

    async fn get(&self, key: &str) -> StoreResult<Option<Vec<u8>>>;

    /// Tells the key's holder how many times its record has been written. Every later put hears the
    /// greatest such number, for as long as the snapshot lives, or for a minute if there is none.
    async fn nudge(&self, key: &str, news: u64) -> StoreResult<()>;
}
