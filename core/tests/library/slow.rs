//! A store whose calls each take a few seeded milliseconds.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use crate::shop::*;

pub struct Slow {
    store: Arc<MemoryStore>,
    dice: Mutex<fastrand::Rng>,
}

impl Slow {
    pub fn new(store: Arc<MemoryStore>, seed: u64) -> Self {
        Self {
            store,
            dice: fastrand::Rng::with_seed(seed).into(),
        }
    }

    async fn reach(&self) -> &MemoryStore {
        let millis = self.dice.lock().unwrap().u64(..40);
        wait(millis).await;
        &self.store
    }
}

#[async_trait]
impl Store for Slow {
    async fn read(&self, key: &str) -> StoreResult<Option<Stored>> {
        self.reach().await.read(key).await
    }

    async fn write(&self, key: &str, write: &Write) -> Written {
        self.reach().await.write(key, write).await
    }

    async fn list(&self, prefix: &str, from: Option<String>) -> StoreResult<Listing> {
        self.reach().await.list(prefix, from).await
    }

    async fn archive(&self, key: &str, ledger: Id, entries: &[Archived]) -> StoreResult<()> {
        self.reach().await.archive(key, ledger, entries).await
    }

    async fn find(&self, key: &str, ledger: Id, name: &str) -> StoreResult<Option<Vec<u8>>> {
        self.reach().await.find(key, ledger, name).await
    }

    async fn page(
        &self,
        key: &str,
        ledger: Id,
        after: Seq,
        limit: usize,
    ) -> StoreResult<Vec<Vec<u8>>> {
        self.reach().await.page(key, ledger, after, limit).await
    }

    async fn sweep(&self, key: &str, ledger: Id) -> StoreResult<()> {
        self.reach().await.sweep(key, ledger).await
    }

    async fn shelve(&self, shelf: &str, id: &str, bytes: Option<Vec<u8>>) -> StoreResult<()> {
        self.reach().await.shelve(shelf, id, bytes).await
    }

    async fn browse(
        &self,
        shelf: &str,
        from: &str,
        limit: usize,
    ) -> StoreResult<Vec<(String, Vec<u8>)>> {
        self.reach().await.browse(shelf, from, limit).await
    }
}
