//! Storage as one machine sees it: slow, and sometimes refusing, losing, repeating or delaying a
//! call.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use grantonce_adapters::MemoryStore;
use grantonce_core::{
    Archived, Claim, Event, Id, Listing, Numbered, Outbox, Put, Sent, Seq, Sink, Snapshots, Store,
    StoreError, StoreResult, Stored, Version, Write, Written,
};

use crate::{auditor::Notes, machine::Machine, world::World};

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
        let world = self.world.clone();
        let call = call(self.world.clone());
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

#[derive(Clone, Copy)]
pub enum Which {
    Live,
    Mirror,
}

impl Which {
    fn of(self, world: &World) -> &MemoryStore {
        match self {
            Self::Live => &world.store,
            Self::Mirror => &world.mirror,
        }
    }

    async fn land(self, world: &World, key: &str, write: &Write) -> Written {
        let written = self.of(world).write(key, write).await;
        let bytes = &write.record.bytes;
        match (&written, self) {
            (Written::Stored, Self::Live) => {
                let now = world.millis();
                world.state().notes.stored(key, &write.record, now);
            }
            (Written::Stored, Self::Mirror) => {
                let ledger = Notes::ledger_of(bytes).parse().unwrap();
                let archived = world.mirror.page(key, ledger, Seq(0), usize::MAX).await;
                world.state().notes.mirrored(&archived.unwrap(), bytes);
            }
            _ => {}
        }
        written
    }
}

/// One machine's way to one store.
pub struct Connection {
    pub machine: Arc<Machine>,
    pub which: Which,
}

impl Connection {
    fn store(&self) -> &MemoryStore {
        self.which.of(&self.machine.world)
    }
}

#[async_trait]
impl Store for Connection {
    async fn read(&self, key: &str) -> StoreResult<Option<Stored>> {
        self.machine.call(self.store().read(key)).await
    }

    async fn write(&self, key: &str, write: &Write) -> Written {
        let Self { machine, which } = self;
        machine.travel().await;
        let world = &machine.world;
        let written = match world.strikes(1.5).then(|| world.below(6)) {
            None => which.land(world, key, write).await,
            Some(0) => Written::Rejected(fault()),
            Some(1) => Written::Unknown(fault()),
            Some(2) => {
                let _lost = which.land(world, key, write).await;
                Written::Unknown(fault())
            }
            // An SDK's own retry, after a lost reply.
            Some(3) => {
                let _lost = which.land(world, key, write).await;
                machine.travel().await;
                which.land(world, key, write).await
            }
            Some(late) => {
                let which = *which;
                let key = key.to_owned();
                let write = write.clone();
                machine.later(async move |world| which.land(&world, &key, &write).await);
                if late == 5 && world.below(4) == 0 {
                    std::future::pending::<()>().await;
                }
                Written::Unknown(fault())
            }
        };
        machine.travel().await;
        written
    }

    async fn list(&self, prefix: &str, from: Option<String>) -> StoreResult<Listing> {
        self.machine.call(self.store().list(prefix, from)).await
    }

    async fn archive(&self, key: &str, ledger: Id, entries: &[Archived]) -> StoreResult<()> {
        for entry in entries {
            let notes = &mut self.machine.world.state().notes;
            notes.archiving(key, &ledger.to_string(), &entry.bytes);
        }
        if self.machine.world.strikes(0.5) {
            let which = self.which;
            let key = key.to_owned();
            let entries = entries.to_vec();
            self.machine
                .later(async move |world| which.of(&world).archive(&key, ledger, &entries).await);
            return Err(fault());
        }
        self.machine
            .call(self.store().archive(key, ledger, entries))
            .await
    }

    async fn find(&self, key: &str, ledger: Id, name: &str) -> StoreResult<Option<Vec<u8>>> {
        self.machine
            .call(self.store().find(key, ledger, name))
            .await
    }

    async fn page(
        &self,
        key: &str,
        ledger: Id,
        after: Seq,
        limit: usize,
    ) -> StoreResult<Vec<Vec<u8>>> {
        self.machine
            .call(self.store().page(key, ledger, after, limit))
            .await
    }

    async fn sweep(&self, key: &str, ledger: Id) -> StoreResult<()> {
        self.machine.call(self.store().sweep(key, ledger)).await
    }

    async fn shelve(&self, shelf: &str, id: &str, bytes: Option<Vec<u8>>) -> StoreResult<()> {
        if let Some(bytes) = &bytes {
            self.machine.world.state().notes.shelved(shelf, id, bytes);
        }
        self.machine
            .call(self.store().shelve(shelf, id, bytes))
            .await
    }

    async fn browse(
        &self,
        shelf: &str,
        from: &str,
        limit: usize,
    ) -> StoreResult<Vec<(String, Vec<u8>)>> {
        self.machine
            .call(self.store().browse(shelf, from, limit))
            .await
    }

    fn outbox(&self) -> Option<&dyn Outbox> {
        Some(self)
    }
}

#[async_trait]
impl Outbox for Connection {
    async fn pending(&self, game: &str, after: u64, limit: usize) -> StoreResult<Vec<Numbered>> {
        self.machine
            .call(self.store().pending(game, after, limit))
            .await
    }

    async fn claim(&self, game: &str, claim: Claim) -> StoreResult<Vec<Numbered>> {
        self.machine.call(self.store().claim(game, claim)).await
    }

    async fn acknowledge(&self, numbers: &[u64]) -> StoreResult<()> {
        self.machine.call(self.store().acknowledge(numbers)).await
    }
}

/// A sink that fails now and then, or for as long as there are any faults.
pub struct Listener {
    pub machine: Arc<Machine>,
    pub name: &'static str,
}

pub const SINKS: [&str; 2] = ["flaky", "down"];

#[async_trait]
impl Sink for Listener {
    fn name(&self) -> &str {
        self.name
    }

    fn batch(&self) -> usize {
        3
    }

    async fn send(&self, events: &[Event]) -> Vec<Sent> {
        let world = &self.machine.world;
        self.machine.travel().await;
        let is_down = self.name == "down" && world.state().fault_rate > 0.0;
        let take = |event: &Event| {
            if is_down || world.strikes(2.0) {
                return Err("injected".into());
            }
            let notes = &mut world.state().notes;
            notes.heard(self.name, event.player.0, &event.id, event.entry.seq.0);
            Ok(())
        };
        events.iter().map(take).collect()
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
            let key = key.to_owned();
            let bytes = bytes.to_vec();
            self.later(async move |world| world.snapshots.put(&key, version, &bytes, life).await);
            return Err(fault());
        }
        self.call(self.world.snapshots.put(key, version, bytes, life))
            .await
    }

    async fn get(&self, key: &str) -> StoreResult<Option<Vec<u8>>> {
        self.call(self.world.snapshots.get(key)).await
    }

    async fn nudge(&self, key: &str, news: u64) -> StoreResult<()> {
        self.call(self.world.snapshots.nudge(key, news)).await
    }
}
