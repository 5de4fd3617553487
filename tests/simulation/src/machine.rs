//! One process, with a clock of its own. It can die at any await.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::BoxFuture;
use grantonce_core::Runtime;
use tokio::{sync::Notify, task::AbortHandle};

use crate::world::World;

pub struct Machine {
    pub world: Arc<World>,
    /// Its clock at the start of the run.
    epoch: u64,
    tasks: Mutex<Option<Vec<AbortHandle>>>,
    pub died: Notify,
}

impl Machine {
    /// Its clock is off by up to `skew` milliseconds.
    pub fn start(world: &Arc<World>, skew: u64) -> Arc<Self> {
        let epoch = 1_800_000_000_000 - skew + world.below(2 * skew + 1);
        Arc::new(Self {
            world: world.clone(),
            epoch,
            tasks: Mutex::new(Some(Vec::new())),
            died: Notify::new(),
        })
    }

    pub fn crash(&self) {
        let tasks = self.tasks.lock().unwrap().take();
        tasks.into_iter().flatten().for_each(|task| task.abort());
        self.died.notify_one();
    }

    /// Half of a storage call: the way there, or the way back.
    pub async fn travel(&self) {
        if self.world.strikes(0.02) {
            self.crash();
            std::future::pending::<()>().await;
        }
        self.world.travel().await;
    }
}

impl Runtime for Machine {
    fn now(&self) -> u64 {
        self.epoch + self.world.millis()
    }

    fn random(&self) -> u64 {
        self.world.state().dice.u64(..)
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(duration))
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        if let Some(tasks) = &mut *self.tasks.lock().unwrap() {
            tasks.retain(|task| !task.is_finished());
            tasks.push(tokio::spawn(task).abort_handle());
        }
    }
}
