//! Where events go.

use async_trait::async_trait;

use crate::Event;

/// That one event arrived, or why it did not.
pub type Sent = Result<(), String>;

/// Takes events from the [`Follower`](crate::Follower), each at least once and in any order.
#[async_trait]
pub trait Sink: Send + Sync {
    /// One word, which must not change: events that wait for this sink are stored under it.
    fn name(&self) -> &str;

    /// The most events that one call can take.
    fn batch(&self) -> usize {
        1
    }

    /// Answers for each event, in order. It must give up by itself after a few seconds.
    async fn send(&self, events: &[Event]) -> Vec<Sent>;
}
