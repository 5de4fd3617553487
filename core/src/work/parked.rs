//! Work that waits in storage for its next try.

use std::time::Duration;

use futures_util::{Stream, TryStreamExt};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Id, Item, PlayerId, Result, Shelf, Storage, Versioned, limits, model::event::Address};

/// Between tries, a job waits for this share of the time that it has been failing.
const BACK_OFF: u64 = 4;
const SHORTEST_WAIT: Duration = Duration::from_millis(250);
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// No job is put off for longer, so a later date was written under a wrong clock.
const FURTHEST: Duration = Duration::from_secs(2 * 86_400);

/// The cause of a job that has not failed.
pub(super) const WAITING: &str = "it waits for its turn";

/// A piece of work, as a struct that says where to find it.
pub trait Job: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {
    /// The same for the same work, so that parking it twice leaves one job.
    fn id(&self) -> String;
}

/// An id starts with the player and the ledger, so that erasure can find it.
impl Job for Address {
    fn id(&self) -> String {
        format!("{}/{}/{}", self.player, self.ledger, self.seq)
    }
}

/// A job, and how its tries have gone. The times are milliseconds since 1970.
#[derive(Serialize, Deserialize)]
pub(crate) struct Parked<J> {
    #[serde(flatten)]
    pub job: J,
    #[serde(default)]
    since: u64,
    #[serde(default)]
    due: u64,
    #[serde(default)]
    cause: String,
}

impl<J: Serialize + DeserializeOwned> Versioned for Parked<J> {}

impl<J> Parked<J> {
    pub fn due_in(&self, now: u64) -> Duration {
        let wait = Duration::from_millis(self.due.saturating_sub(now));
        if wait > FURTHEST {
            Duration::ZERO
        } else {
            wait
        }
    }

    /// Why its last try failed, if it did.
    pub fn failure(&self) -> Option<&str> {
        Some(self.cause.as_str()).filter(|cause| !["", WAITING].contains(cause))
    }

    pub fn back_off(&self, now: u64) -> Duration {
        let failing = now.saturating_sub(self.since);
        Duration::from_millis(failing / BACK_OFF).clamp(SHORTEST_WAIT, LONGEST_WAIT)
    }
}

/// The parked jobs of one kind: those on a shelf whose ids start with a prefix.
pub struct Parking<J> {
    storage: Storage,
    shelf: Shelf<Parked<J>>,
    prefix: String,
}

impl<J: Job> Parking<J> {
    pub fn new(storage: &Storage, shelf: String, prefix: String) -> Self {
        Self {
            storage: storage.clone(),
            shelf: storage.shelf(shelf),
            prefix,
        }
    }

    /// One lane of a game's parked work.
    pub(crate) fn of_game(storage: &Storage, game: &str, lane: &str) -> Self {
        Self::new(storage, shelf_of(game), format!("{lane}/"))
    }

    pub async fn park(&self, job: J, wait: Duration, cause: &str) -> Result<()> {
        let parked = Parked {
            job,
            since: self.storage.runtime().now(),
            due: 0,
            cause: String::new(),
        };
        self.put_off(parked, wait, cause).await
    }

    /// Parks a job that comes round again and again, unless it is there already.
    pub async fn ensure(&self, job: J) -> Result<()> {
        if self.shelf.get(&self.id_of(&job)).await?.is_some() {
            return Ok(());
        }
        self.park(job, Duration::ZERO, "").await
    }

    pub async fn remove(&self, job: &J) -> Result<()> {
        self.shelf.remove(&self.id_of(job)).await
    }

    pub(crate) async fn put_off(
        &self,
        mut parked: Parked<J>,
        wait: Duration,
        cause: &str,
    ) -> Result<()> {
        parked.due = self.storage.runtime().now() + wait.as_millis() as u64;
        parked.cause = limits::clip(cause);
        self.shelf.put(&self.id_of(&parked.job), &parked).await
    }

    /// Up to a page of jobs from an id on, or from the first.
    pub(crate) async fn page(&self, from: Option<&str>) -> Result<Vec<Item<Parked<J>>>> {
        let mut page = self
            .shelf
            .page(from.unwrap_or(&self.prefix), limits::PAGE)
            .await?;
        page.retain(|item| item.id.starts_with(&self.prefix));
        Ok(page)
    }

    pub(crate) fn all(&self) -> impl Stream<Item = Result<Item<Parked<J>>>> + '_ {
        self.shelf.starting_with(&self.prefix)
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.storage
    }

    fn id_of(&self, job: &J) -> String {
        format!("{}{}", self.prefix, job.id())
    }
}

/// A lane of a game's follower in which work is parked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backlog {
    /// `unfinished`, `erasures`, `notices`, or the name of a sink.
    pub lane: String,
    /// Why its first job is parked.
    pub cause: String,
}

fn shelf_of(game: &str) -> String {
    format!("parked:{game}")
}

/// Lanes are found on the shelf, so those of sinks that the game no longer has are found too.
pub(crate) async fn backlogs(storage: &Storage, game: &str) -> Result<Vec<Backlog>> {
    let shelf: Shelf<Parked<Value>> = storage.shelf(shelf_of(game));
    let mut backlogs = Vec::new();
    let mut from = String::new();
    while let Some(first) = shelf.page(&from, 1).await?.pop() {
        let lane = first.id.split('/').next().unwrap_or_default().to_owned();
        // `0` is the character after `/`.
        from = format!("{lane}0");
        let cause = first
            .value
            .map_or_else(|error| error.message, |parked| parked.cause);
        backlogs.push(Backlog { lane, cause });
    }
    Ok(backlogs)
}

/// Removes the parked work of a ledger that has been erased.
pub(crate) async fn forget(
    storage: &Storage,
    game: &str,
    player: PlayerId,
    ledger: Id,
) -> Result<()> {
    for Backlog { lane, .. } in backlogs(storage, game).await? {
        clear(storage, game, &format!("{lane}/{player}/{ledger}/")).await?;
    }
    Ok(())
}

/// Removes the parked work whose ids start with a prefix, and returns how much there was.
pub(crate) async fn clear(storage: &Storage, game: &str, prefix: &str) -> Result<usize> {
    let shelf: &Shelf<Parked<Value>> = &storage.shelf(shelf_of(game));
    let remove = |item: Item<_>| async move { shelf.remove(&item.id).await };
    let removed = shelf
        .starting_with(prefix)
        .map_ok(remove)
        .try_buffer_unordered(16);
    removed
        .try_fold(0, |count, ()| std::future::ready(Ok(count + 1)))
        .await
}
