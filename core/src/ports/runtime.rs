//! Time, randomness and background tasks.

use std::time::Duration;

use futures_util::future::BoxFuture;

/// Time, randomness and background tasks.
pub trait Runtime: Send + Sync {
    /// Milliseconds since 1970. It may be wrong, and may jump.
    fn now(&self) -> u64;

    /// Must not repeat across processes.
    fn random(&self) -> u64;

    /// Counts from this call, not from the first poll.
    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;

    fn spawn(&self, task: BoxFuture<'static, ()>);
}
