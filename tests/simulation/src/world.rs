//! What outlives any one server: the storage, the dice, and the notes that the auditor will read.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use grantonce_adapters::{MemorySnapshots, MemoryStore};
use tokio::time::{Instant, sleep};

use crate::auditor::Notes;

pub struct World {
    pub store: MemoryStore,
    /// A second store, which the first is imported into again and again.
    pub mirror: MemoryStore,
    pub snapshots: MemorySnapshots,
    pub start: Instant,
    state: Mutex<State>,
}

pub struct State {
    pub dice: fastrand::Rng,
    /// The share of storage calls that go wrong.
    pub fault_rate: f64,
    pub faults: u64,
    pub beats: u64,
    pub notes: Notes,
}

impl World {
    pub fn new(seed: u64) -> Arc<Self> {
        let state = State {
            dice: fastrand::Rng::with_seed(seed),
            fault_rate: 0.0,
            faults: 0,
            beats: 0,
            notes: Notes::default(),
        };
        Arc::new(Self {
            store: MemoryStore::default(),
            mirror: MemoryStore::default(),
            snapshots: MemorySnapshots::default(),
            start: Instant::now(),
            state: state.into(),
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn below(&self, limit: u64) -> u64 {
        self.state().dice.u64(..limit)
    }

    /// Whether a fault strikes that is `weight` times as likely as a storage fault.
    pub fn strikes(&self, weight: f64) -> bool {
        let mut state = self.state();
        let strikes = state.dice.f64() < state.fault_rate * weight;
        state.faults += u64::from(strikes);
        strikes
    }

    pub fn millis(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }

    pub async fn wait_up_to(&self, millis: u64) {
        sleep(Duration::from_millis(self.below(millis + 1))).await;
    }

    /// The time that a call takes to reach storage, or to come back. Now and then it is long enough
    /// for much to happen.
    pub async fn travel(&self) {
        self.wait_up_to(if self.strikes(0.3) { 1_500 } else { 8 })
            .await;
    }
}
