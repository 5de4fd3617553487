//! Following a DynamoDB table's stream from `serve`.
//!
//! A shard bears few readers, so the processes on one table take turns by a lease. Nothing rests on
//! it: two readers at once only repeat some work.

use std::{convert::Infallible, time::Duration};

use grantonce_adapters::{Checkpoint, DynamoStream, StreamPage};
use grantonce_core::{
    Id, Reason, Result, Revision, Setback, Storage, Stored, Versioned, Write, Written,
};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{Followers, report};

/// No game's key lacks a `/`, so this is none of theirs.
const KEY: &str = "follower";
/// How often the reader stores its checkpoint, which also shows that it lives.
const RENEW: Duration = Duration::from_secs(2);
/// How long a reader may be silent before another takes over.
const SILENCE: Duration = Duration::from_secs(10);
/// DynamoDB allows five reads of a shard a second.
const IDLE: Duration = Duration::from_millis(250);
/// After a failure.
const PAUSE: Duration = Duration::from_secs(5);

/// How long DynamoDB keeps a record in its stream.
const KEPT: Duration = Duration::from_secs(86_400);

#[derive(Default, Serialize, Deserialize)]
struct Lease {
    checkpoint: Checkpoint,
    /// When it was stored, in milliseconds since 1970.
    at: Option<u64>,
}

impl Versioned for Lease {}

struct Reader<'a> {
    followers: &'a Followers,
    studio: &'a str,
    storage: Storage,
    stream: DynamoStream,
    /// The revision that this process last wrote.
    own: Option<Revision>,
}

pub(super) async fn follow(
    followers: &Followers,
    studio: &str,
    stream: DynamoStream,
) -> Infallible {
    let storage = followers.service.storage(studio).await;
    let mut reader = Reader {
        followers,
        studio,
        storage,
        stream,
        own: None,
    };
    loop {
        if let Err(error) = reader.take_a_turn().await {
            report(
                studio,
                Setback {
                    lane: "stream",
                    cause: &error.message,
                },
            );
            sleep(PAUSE).await;
        }
    }
}

impl Reader<'_> {
    /// Returns once another process has taken the lease.
    async fn take_a_turn(&mut self) -> Result<()> {
        let stored = self.wait_for_silence().await?;
        let mut lease = match &stored {
            Some(stored) => Lease::from_bytes(&stored.bytes).map_err(|why| {
                Reason::Unavailable
                    .because(format!("the stream's checkpoint cannot be read: {why}"))
            })?,
            None => Lease::default(),
        };
        // A process that cannot read the stream must not keep the lease from one that can.
        self.page(&lease.checkpoint).await?;
        let silent = lease.at.map_or(0, |at| self.now().saturating_sub(at));
        if Duration::from_millis(silent) > KEPT {
            tracing::error!(
                studio = self.studio,
                "nobody has followed the table for over a day, so older events are not sent; \
                 `grantonce audit` lists any gift that was left unfinished"
            );
        }
        lease.at = Some(self.now());
        let mut expected = stored.map(|stored| stored.revision);
        while let Some(revision) = self.store(expected, &lease).await? {
            expected = Some(revision);
            let renewal = Instant::now() + RENEW;
            while Instant::now() < renewal {
                lease.checkpoint = self.advance(&lease.checkpoint).await?;
            }
            lease.at = Some(self.now());
        }
        Ok(())
    }

    /// The stored lease, once it is nobody's, our own, or has not been renewed for too long.
    async fn wait_for_silence(&self) -> Result<Option<Stored>> {
        let mut seen = None;
        let mut since = Instant::now();
        loop {
            let stored = self.read().await?;
            let revision = stored.as_ref().map(|stored| stored.revision);
            if revision != seen {
                seen = revision;
                since = Instant::now();
            }
            if revision.is_none() || revision == self.own || since.elapsed() >= SILENCE {
                return Ok(stored);
            }
            sleep(RENEW).await;
        }
    }

    async fn advance(&self, from: &Checkpoint) -> Result<Checkpoint> {
        let page = self.page(from).await?;
        self.followers.follow(self.studio, page.notices).await?;
        if !page.more {
            sleep(IDLE).await;
        }
        Ok(page.reached)
    }

    async fn page(&self, from: &Checkpoint) -> Result<StreamPage> {
        let page = self.storage.retry(|| self.stream.read(from)).await;
        page.map_err(|error| {
            error
                .reason
                .because(format!("the table's stream cannot be read: {error}"))
        })
    }

    fn now(&self) -> u64 {
        self.storage.runtime().now()
    }

    async fn read(&self) -> Result<Option<Stored>> {
        self.storage.retry(|| self.storage.store().read(KEY)).await
    }

    /// The lease's new revision, or `None` if another process has written it.
    async fn store(
        &mut self,
        expected: Option<Revision>,
        lease: &Lease,
    ) -> Result<Option<Revision>> {
        let revision = Revision {
            count: expected.map_or(1, |last| last.count + 1),
            nonce: Id(self.storage.runtime().random()),
        };
        let write = Write {
            expected,
            record: Stored {
                revision,
                bytes: lease.to_bytes(),
            },
            expires: None,
            notice: None,
        };
        // A conflict may be this write's own doing, which the next read then shows.
        self.own = Some(revision);
        let swap = || async {
            match self.storage.store().write(KEY, &write).await {
                Written::Stored => Ok(Some(revision)),
                Written::Conflict => Ok(None),
                Written::Unknown(cause) | Written::Rejected(cause) => Err(cause),
            }
        };
        self.storage.retry(swap).await
    }
}
