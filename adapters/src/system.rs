//! The real clock, the system's randomness and tokio's tasks.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::future::BoxFuture;
use grantonce_core::Runtime;

struct System;

/// The runtime for a program on tokio.
pub fn system() -> Arc<dyn Runtime> {
    Arc::new(System)
}

impl Runtime for System {
    fn now(&self) -> u64 {
        SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_millis() as u64
    }

    fn random(&self) -> u64 {
        getrandom::u64().expect("the system has a source of randomness")
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(duration))
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        tokio::spawn(task);
    }
}
