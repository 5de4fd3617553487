//! Durable storage.

use async_trait::async_trait;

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
    /// When the store may delete the record, in milliseconds since 1970. It replaces any earlier
    /// expiry.
    pub expires: Option<u64>,
    /// Announces new entries and unfinished work. It goes to the store's outbox or change stream if
    /// and only if the record is stored.
    pub notice: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Written {
    /// Durably.
    Stored,
    /// The current revision is not the expected one. That may be this write's own doing, on an
    /// earlier attempt.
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

    /// Deletes a ledger's archive, and its notices in the outbox. A call that is cut short keeps
    /// the progress that it made.
    async fn sweep(&self, key: &str, ledger: Id) -> StoreResult<()>;

    /// Puts an item on a shelf, or with `None` takes it off. A shelf is a sorted map for what
    /// erasure must be able to delete piece by piece: gift links, kept notifications, parked work.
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

/// A notice in the outbox. Numbers never repeat, and need not follow the order of the writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Numbered {
    pub number: u64,
    pub notice: String,
}

/// A follower's hold on some notices. Its times are milliseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    pub limit: usize,
    pub now: u64,
    pub until: u64,
}

impl Claim {
    /// When another claim must end for it to stand against this one. A claim that ends much later
    /// than this one was made under a wrong clock.
    pub fn standing(&self) -> std::ops::Range<u64> {
        let length = self.until - self.now;
        self.now + 1..self.until + length
    }
}

/// The notices of stored writes. `game` is the part of a key before its first `/`.
#[async_trait]
pub trait Outbox: Send + Sync {
    /// The first `limit` of a game's notices after a number, claimed or not.
    async fn pending(&self, game: &str, after: u64, limit: usize) -> StoreResult<Vec<Numbered>>;

    /// Takes the first of a game's notices that no standing claim holds. If they are not
    /// acknowledged in time, they can be claimed again.
    async fn claim(&self, game: &str, claim: Claim) -> StoreResult<Vec<Numbered>>;

    /// Removes notices, each of which may be gone already.
    async fn acknowledge(&self, numbers: &[u64]) -> StoreResult<()>;
}
