//! The follower's work on a studio's notifications.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::TryStreamExt;
use grantonce_core::{Job, Lane, Progress, Result, Setback, Tally, Worker};
use serde::{Deserialize, Serialize};

use super::{Done, Inbox, Kept};

const TIDY_EVERY: Duration = Duration::from_secs(86_400);
/// Far longer than Roblox goes on repeating a notification.
const REMEMBER_DONE: Duration = Duration::from_secs(30 * 86_400);
/// Between tries at storing the first chore, while storage is down.
const PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "chore", rename_all = "snake_case")]
pub(crate) enum Chore {
    /// Runs a notification that was kept for a cause that may have passed.
    Retry {
        kept: String,
    },
    Tidy,
}

impl Chore {
    pub fn retry(kept: &Kept) -> Self {
        Self::Retry {
            kept: kept.id.clone(),
        }
    }
}

impl Job for Chore {
    fn id(&self) -> String {
        match self {
            Self::Retry { kept } => kept.clone(),
            Self::Tidy => "tidy".into(),
        }
    }
}

pub(crate) struct Chores<'a> {
    inbox: Inbox<'a>,
}

impl<'a> Chores<'a> {
    pub fn new(inbox: Inbox<'a>) -> Self {
        Self { inbox }
    }

    pub fn lane(&self) -> Lane<Chore> {
        let studio = self.inbox.studio().to_owned();
        // Keeping a notification has raised its own alarm.
        let log = move |Setback { cause, .. }: Setback| {
            tracing::warn!(studio, cause, "a notification is still kept")
        };
        Lane::new("notifications", self.inbox.chores(), Arc::new(log))
    }

    pub async fn retry_for_ever(&self, lane: &Lane<Chore>) -> Infallible {
        while self.inbox.chores().ensure(Chore::Tidy).await.is_err() {
            tokio::time::sleep(PAUSE).await;
        }
        lane.retry_for_ever(self).await
    }

    pub async fn retry_due(&self, lane: &Lane<Chore>) -> Tally {
        if self.inbox.chores().ensure(Chore::Tidy).await.is_err() {
            return Tally::ONE_FAILURE;
        }
        lane.retry_due(self).await
    }

    async fn run_again(&self, id: &str) -> Result<Progress> {
        let Some(kept) = self.inbox.get(id).await?.filter(|kept| kept.is_retried) else {
            return Ok(Progress::Done);
        };
        Ok(match self.inbox.run(&kept).await? {
            Some(kept) if kept.is_retried => Progress::Failed(kept.why),
            _ => Progress::Done,
        })
    }

    async fn tidy(&self) -> Result<Progress> {
        self.file_kept().await?;
        self.forget_done().await?;
        Ok(Progress::Later(TIDY_EVERY))
    }

    /// Format 1 keeps samples without bound, and has no chores.
    async fn file_kept(&self) -> Result<()> {
        let inbox = &self.inbox;
        let mut all = pin!(inbox.starting_with(""));
        while let Some(kept) = all.try_next().await? {
            if !kept.is_sample() && inbox.read(&kept.body).is_only_a_sample() {
                inbox.keep_as_sample(kept.clone()).await?;
                inbox.remove(&kept).await?;
            } else if kept.is_retried {
                inbox.chores().ensure(Chore::retry(&kept)).await?;
            }
        }
        Ok(())
    }

    async fn forget_done(&self) -> Result<()> {
        let done = self.inbox.done();
        let now = self.inbox.now();
        let mut all = pin!(self.inbox.all_done());
        while let Some(item) = all.try_next().await? {
            match item.value? {
                Done(None) => done.put(&item.id, &Done(Some(now))).await?,
                Done(Some(at)) if now.saturating_sub(at) > REMEMBER_DONE.as_millis() as u64 => {
                    done.remove(&item.id).await?
                }
                Done(Some(_)) => {}
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Worker for Chores<'_> {
    type Job = Chore;

    async fn work(&self, chores: &[Chore]) -> Vec<Progress> {
        let progress = match &chores[0] {
            Chore::Retry { kept } => self.run_again(kept).await,
            Chore::Tidy => self.tidy().await,
        };
        vec![progress.unwrap_or_else(|error| Progress::Failed(error.message))]
    }
}
