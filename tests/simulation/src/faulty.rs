//! Storage as one machine sees it: slow, and sometimes refusing, losing, repeating or delaying a call.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use grantonce_core::{
    Archived, Id, Listing, Outbox, Put, Seq, Snapshots, Store, StoreError, StoreResult, Stored,
    Version, Write, Written,
};

use crate::{machine::Machine, world::World};

/// The longest that a call can be in flight.
pub const LATEST: Duration = Duration::from_secs(20);

fn fault() -> StoreError {
    StoreError("injected".into())
}

impl Machine {
    async fn call<T>(&self, call: impl Future<Output = StoreResult<T>>) -> StoreResult<T> {
        self.travel().await;
        if self.world.strikes(0.5) {
            return Err(fault());
        }
        let result = call.await;
        self.travel().await;
        if self.world.strikes(0.5) {
            Err(fault())
        } else {
            result
        }
    }

    /// Lands a call later, whatever becomes of this machine.
    fn later<F: Future<Output: Send> + Send + 'static>(&self, call: impl FnOnce(Arc<World>) -> F) {
        let (world, call) = (self.world.clone(), call(self.world.clone()));
        let delay = if world.below(2) == 0 {
            200
        } else {
            LATEST.as_millis() as u64
        };
        tokio::spawn(async move {
            world.wait_up_to(delay).await;
            call.await;
        });
    }
}

async fn land(world: &World, key: &str, write: &Write) -> Written {
    let written = world.store.write(key, write).await;
    if written == Written::Stored {
        let now = world.millis();
        world.state().notes.stored(key, &write.record, now);
    }
    written
}

#[async_trait]
impl Store for Machine {
    async fn read(&self, key: &str) -> StoreResult<Option<Stored>> {
        self.call(self.world.store.read(key)).await
    }

    async fn write(&self, key: &str, write: &Write) -> Written {
        self.travel().await;
        let world = &self.world;
        let written = match world.strikes(1.5).then(|| world.below(6)) {
            None => land(world, key, write).await,
            Some(0) => Written::Rejected(fault()),
            Some(1) => Written::Unknown(fault()),
            Some(2) => {
                drop(land(world, key, write).await);
                Written::Unknown(fault())
            }
            // An SDK's own retry, after a lost reply.
            Some(3) => {
                drop(land(world, key, write).await);
                self.travel().await;
                land(world, key, write).await
            }
            Some(late) => {
                let (key, write) = (key.to_owned(), write.clone());
                self.later(async move |world| land(&world, &key, &write).await);
                if late == 5 && world.below(4) == 0 {
                    std::future::pending::<()>().await;
                }
                Written::Unknown(fault())
            }
        };
        self.travel().await;
        written
    }

    async fn list(&self, prefix: &str, from: Option<String>) -> StoreResult<Listing> {
        self.call(self.world.store.list(prefix, from)).await
    }

    async fn archive(&self, key: &str, ledger: Id, entries: &[Archived]) -> StoreResult<()> {
        if self.world.strikes(0.5) {
            let (key, entries) = (key.to_owned(), entries.to_vec());
            self.later(async move |world| world.store.archive(&key, ledger, &entries).await);
            return Err(fault());
        }
        self.call(self.world.store.archive(key, ledger, entries))
            .await
    }

    async fn find(&self, key: &str, ledger: Id, name: &str) -> StoreResult<Option<Vec<u8>>> {
        self.call(self.world.store.find(key, ledger, name)).await
    }

    async fn page(
        &self,
        key: &str,
        ledger: Id,
        after: Seq,
        limit: usize,
    ) -> StoreResult<Vec<Vec<u8>>> {
        self.call(self.world.store.page(key, ledger, after, limit))
            .await
    }

    async fn sweep(&self, key: &str, ledger: Id) -> StoreResult<()> {
        self.call(self.world.store.sweep(key, ledger)).await
    }

    async fn shelve(&self, shelf: &str, id: &str, bytes: Option<Vec<u8>>) -> StoreResult<()> {
        self.call(self.world.store.shelve(shelf, id, bytes)).await
    }

    async fn browse(
        &self,
        shelf: &str,
        from: &str,
        limit: usize,
    ) -> StoreResult<Vec<(String, Vec<u8>)>> {
        self.call(self.world.store.browse(shelf, from, limit)).await
    }

    fn outbox(&self) -> Option<&dyn Outbox> {
        self.world.store.outbox()
    }
}

#[async_trait]
impl Snapshots for Machine {
    async fn put(
        &self,
        key: &str,
        version: Version,
        bytes: &[u8],
        life: Duration,
    ) -> StoreResult<Put> {
        self.world.state().beats += 1;
        if self.world.strikes(0.2) {
            self.world.snapshots.vanish();
        }
        if self.world.strikes(0.5) {
            let (key, bytes) = (key.to_owned(), bytes.to_vec());
            self.later(async move |world| world.snapshots.put(&key, version, &bytes, life).await);
            return Err(fault());
        }
        self.call(self.world.snapshots.put(key, version, bytes, life))
            .await
    }

    async fn get(&self, key: &str) -> StoreResult<Option<Vec<u8>>> {
        self.call(self.world.snapshots.get(key)).await
    }

    async fn nudge(&self, key: &str) -> StoreResult<()> {
        self.call(self.world.snapshots.nudge(key)).await
    }
}
