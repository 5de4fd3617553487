//! Snapshots for one process, and for tests.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use async_trait::async_trait;
use grantonce_core::{Put, Snapshots, StoreError, StoreResult, Version, limits};
use tokio::time::Instant;

use super::lock;

pub struct MemorySnapshots {
    cap: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    slots: BTreeMap<String, Slot>,
    /// The number of slots at which expired ones are next cleared out.
    clear_at: usize,
    down: bool,
}

struct Slot {
    snapshot: Option<(Version, Vec<u8>)>,
    news: Option<u64>,
    expires: Instant,
}

impl Default for MemorySnapshots {
    fn default() -> Self {
        Self::with_cap(limits::RECORD_BYTES)
    }
}

impl MemorySnapshots {
    /// Refuses snapshots of more than `cap` bytes.
    pub fn with_cap(cap: usize) -> Self {
        Self {
            cap,
            state: Mutex::default(),
        }
    }

    /// Forgets everything, as a restarted cache does.
    pub fn vanish(&self) {
        lock(&self.state).slots.clear();
    }

    /// While down, every call fails.
    pub fn set_down(&self, down: bool) {
        lock(&self.state).down = down;
    }

    fn up(&self) -> StoreResult<MutexGuard<'_, State>> {
        Some(lock(&self.state))
            .filter(|state| !state.down)
            .ok_or_else(|| StoreError("the snapshot store is down".into()))
    }
}

impl State {
    fn slot(&mut self, key: &str) -> &mut Slot {
        let now = Instant::now();
        if self.slots.len() >= self.clear_at {
            self.slots.retain(|_, slot| slot.expires > now);
            self.clear_at = self.slots.len() * 2 + 64;
        }
        let empty = || Slot {
            snapshot: None,
            news: None,
            expires: now + Duration::from_secs(60),
        };
        let slot = self.slots.entry(key.to_owned()).or_insert_with(empty);
        if slot.expires <= now {
            *slot = empty();
        }
        slot
    }
}

#[async_trait]
impl Snapshots for MemorySnapshots {
    async fn put(
        &self,
        key: &str,
        version: Version,
        bytes: &[u8],
        life: Duration,
    ) -> StoreResult<Put> {
        let mut state = self.up()?;
        let slot = state.slot(key);
        if bytes.len() > self.cap {
            return Ok(Put::TooLarge);
        }
        if slot
            .snapshot
            .as_ref()
            .is_some_and(|(kept, _)| *kept > version)
        {
            return Ok(Put::Superseded);
        }
        (slot.snapshot, slot.expires) = (Some((version, bytes.to_vec())), Instant::now() + life);
        Ok(Put::Kept { news: slot.news })
    }

    async fn get(&self, key: &str) -> StoreResult<Option<Vec<u8>>> {
        Ok(self
            .up()?
            .slot(key)
            .snapshot
            .clone()
            .map(|(_, bytes)| bytes))
    }

    async fn nudge(&self, key: &str, news: u64) -> StoreResult<()> {
        let mut state = self.up()?;
        let slot = state.slot(key);
        slot.news = slot.news.max(Some(news));
        Ok(())
    }
}
