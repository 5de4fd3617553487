//! The one way in which a call to storage is timed and tried again.

use std::{pin::pin, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Either, Shared, select},
};

use crate::{Error, Reason, Result, Runtime, StoreError, StoreResult};

/// How often a failing call is made before giving up.
const TRIES: u32 = 5;

/// How long a call waits for storage, retries included, unless its game says otherwise.
pub const PATIENCE: Duration = Duration::from_secs(3);

/// A time limit that several calls share.
pub struct Deadline<'a> {
    runtime: &'a dyn Runtime,
    length: Duration,
    due_at: u64,
    timer: Shared<BoxFuture<'static, ()>>,
}

impl<'a> Deadline<'a> {
    pub fn new(runtime: &'a dyn Runtime, length: Duration) -> Self {
        Self {
            runtime,
            length,
            due_at: runtime.now() + length.as_millis() as u64,
            timer: runtime.sleep(length).shared(),
        }
    }

    /// Makes a call that is safe to repeat, until it succeeds or the tries or the time run out.
    pub async fn retry<T, F>(&self, call: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = StoreResult<T>>,
    {
        let mut tries = 0;
        loop {
            tries += 1;
            match self.within(call()).await? {
                Ok(value) => return Ok(value),
                Err(cause) => self.wait_to_retry(tries, cause).await?,
            }
        }
    }

    pub(crate) async fn within<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        match select(pin!(work), self.timer.clone()).await {
            Either::Left((value, _)) => Ok(value),
            Either::Right(_) => Err(self.expired("storage did not answer")),
        }
    }

    /// Fails with the cause after the last try.
    pub(super) async fn wait_to_retry(&self, tries: u32, cause: StoreError) -> Result<()> {
        if tries == TRIES {
            return Err(cause.into());
        }
        self.back_off(4, 2 << tries).await
    }

    /// Waits a random time, up to `unit` milliseconds by `factor`. Near the deadline that ceiling
    /// falls, so that whoever has waited longest gets the most tries.
    pub(super) async fn back_off(&self, unit: u64, factor: u64) -> Result<()> {
        let left = self.due_at.saturating_sub(self.runtime.now());
        let ceiling = unit.saturating_mul(factor).min(left / 2).max(unit);
        let pause = Duration::from_millis(self.runtime.random() % ceiling);
        // The timer is asked first, so that pauses of no length cannot outrun it.
        match select(self.timer.clone(), self.runtime.sleep(pause)).await {
            Either::Left(_) => Err(self.expired("storage did not answer")),
            Either::Right(_) => Ok(()),
        }
    }

    pub(super) fn has_passed(&self) -> bool {
        self.timer.peek().is_some()
    }

    pub(super) fn expired(&self, cause: &str) -> Error {
        Reason::Unavailable.because(format!("{cause} for {} ms", self.length.as_millis()))
    }
}
