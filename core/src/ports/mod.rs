//! What the core needs from the world. An adapter knows storage and nothing of purchases.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use crate::{Id, Revision, Seq};

/// A call that failed. The core retries it, so an adapter need not.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(pub String);

pub type StoreResult<T> = Result<T, StoreError>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub revision: Revision,
    pub bytes: Vec<u8>,
}

/// A compare-and-swap of one record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    /// The revision that must be current; `None` if there must be no record.
    pub expected: Option<Revision>,
    pub record: Stored,
    /// When the store may delete the record, in milliseconds since 1970. It replaces any earlier expiry.
    pub expires: Option<u64>,
    /// Announces new entries. It goes to the store's outbox or change stream if and only if the record is stored.
    pub notice: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Written {
    /// Durably.
    Stored,
    /// The current revision is not the expected one. That may be this write's own doing, on an earlier attempt.
    Conflict,
    /// It may have landed, or may yet land. The right answer whenever in doubt.
    Unknown(StoreError),
    /// It was turned away, and can never land.
    Rejected(StoreError),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Archived {
    pub seq: Seq,
    pub name: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub records: Vec<(String, Stored)>,
    /// Where the next page starts. A page may be empty and still have a next.
    pub next: Option<String>,
}

/// Durable storage. Every read must see all writes that finished before it began.
#[async_trait]
pub trait Store: Send + Sync {
    async fn read(&self, key: &str) -> StoreResult<Option<Stored>>;

    async fn write(&self, key: &str, write: &Write) -> Written;

    /// A page of the records whose keys start with `prefix`, in any order.
    async fn list(&self, prefix: &str, from: Option<String>) -> StoreResult<Listing>;

    /// Stores consecutive entries. Any of them may have been stored before, with the same bytes.
    async fn archive(&self, key: &str, ledger: Id, entries: &[Archived]) -> StoreResult<()>;

    async fn find(&self, key: &str, ledger: Id, name: &str) -> StoreResult<Option<Vec<u8>>>;

    /// The first `limit` archived entries after a seq, in order.
    async fn page(
        &self,
        key: &str,
        ledger: Id,
        after: Seq,
        limit: usize,
    ) -> StoreResult<Vec<Vec<u8>>>;

    /// Deletes a ledger's archive. A call that is cut short keeps the progress that it made.
    async fn sweep(&self, key: &str, ledger: Id) -> StoreResult<()>;

    /// Puts an item on a shelf, or with `None` takes it off. A shelf is a sorted map for what erasure must be able
    /// to delete piece by piece: gift links, kept webhooks, unfinished erasures.
    async fn shelve(&self, shelf: &str, id: &str, bytes: Option<Vec<u8>>) -> StoreResult<()>;

    /// The first `limit` items whose ids are `from` or later, in byte order.
    async fn browse(
        &self,
        shelf: &str,
        from: &str,
        limit: usize,
    ) -> StoreResult<Vec<(String, Vec<u8>)>>;

    /// `None` for a store whose notices travel by a change stream.
    fn outbox(&self) -> Option<&dyn Outbox> {
        None
    }
}

/// The notices of stored writes, numbered in the order that they were stored.
#[async_trait]
pub trait Outbox: Send + Sync {
    /// The first `limit` notices after a number, of keys that start with `prefix`.
    async fn pending(
        &self,
        prefix: &str,
        after: u64,
        limit: usize,
    ) -> StoreResult<Vec<(u64, String)>>;

    async fn clear(&self, prefix: &str, through: u64) -> StoreResult<()>;
}

/// Orders the snapshots of one key: by lease, then by that lease's counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub epoch: u64,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Put {
    Kept,
    /// Kept, and someone has nudged the key since the last put.
    Nudged,
    /// A snapshot of a later version stays.
    Superseded,
    TooLarge,
}

/// Cheap storage that expires and may vanish. No promise rests on it.
#[async_trait]
pub trait Snapshots: Send + Sync {
    async fn put(
        &self,
        key: &str,
        version: Version,
        bytes: &[u8],
        life: Duration,
    ) -> StoreResult<Put>;

    async fn get(&self, key: &str) -> StoreResult<Option<Vec<u8>>>;

    /// Tells the key's holder, at its next put, to look at the record.
    async fn nudge(&self, key: &str) -> StoreResult<()>;
}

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
