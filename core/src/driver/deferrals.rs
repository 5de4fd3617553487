//! One ledger's shelf of deferred receipts, for those that have left its record.

use futures_util::{
    Stream, TryStreamExt,
    future::{ready, try_join_all},
};

use super::Driver;
use crate::{Deferred, Id, Item, OnceName, PlayerId, Result, Shelf};

pub(crate) struct Deferrals(Shelf<Deferred>);

impl Deferrals {
    pub(super) fn new(driver: &Driver, player: PlayerId, ledger: Id) -> Self {
        let name = format!("deferred:{}#{ledger}", driver.key(player));
        Self(driver.storage().shelf(name))
    }

    pub async fn get(&self, name: &OnceName) -> Result<Option<Deferred>> {
        self.0.get(name.as_key()).await
    }

    pub async fn put(&self, traces: &[Deferred]) -> Result<()> {
        let puts = traces
            .iter()
            .map(|trace| self.0.put(trace.name.as_key(), trace));
        try_join_all(puts).await?;
        Ok(())
    }

    pub async fn remove(&self, name: &OnceName) -> Result<()> {
        self.0.remove(name.as_key()).await
    }

    /// Some may have been settled since they were put here.
    pub fn all(&self) -> impl Stream<Item = Result<Deferred>> + '_ {
        self.0.starting_with("").and_then(|item| ready(item.value))
    }

    pub async fn clear(&self) -> Result<()> {
        let remove = |item: Item<_>| async move { self.0.remove(&item.id).await };
        self.0
            .starting_with("")
            .try_for_each_concurrent(16, remove)
            .await
    }
}
