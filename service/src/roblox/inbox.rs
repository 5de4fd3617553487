//! A studio's notifications. Roblox stops sending after five failures, so each verified one is
//! stored first, and kept for an operator if it cannot be acted on.

use std::time::Duration;

use futures_util::{Stream, TryStreamExt, future::ready};
use grantonce_core::{By, Item, Parking, Result, Shelf, Storage, Versioned};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    chores::Chore,
    notification::{ERASURE, Notification},
};
use crate::{
    Service,
    config::Role,
    logs::{self, Metric},
    sha256, view,
};

const PAGE: usize = 50;
/// A page ends with the notification that passes this.
const PAGE_BYTES: usize = 1 << 20;
/// Leaves time to answer Roblox. What is cut short is finished by the follower.
const ACTING: Duration = Duration::from_millis(2_500);
/// How long the follower leaves a notification to the request that brought it.
const HEAD_START: Duration = Duration::from_secs(5);
/// Starts the id of a notification that is kept only as a sample.
const SAMPLE: &str = "~/";
const NOT_ACTED_ON: &str = "it has not been acted on yet";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Kept {
    /// `<player>/<digest of the NotificationId>`, with `-` for an unknown player, so that erasure
    /// can find it. A sample has `~`, and only the start of its digest.
    pub id: String,
    pub time: String,
    pub event_type: String,
    /// The game that it names, where that is known.
    pub game: Option<String>,
    pub why: String,
    /// The cause may pass, so it is run again unasked.
    #[serde(rename = "passing")]
    pub is_retried: bool,
    pub body: String,
}

impl Versioned for Kept {}

impl Kept {
    pub fn is_erasure(&self) -> bool {
        self.event_type == ERASURE
    }

    fn digest(&self) -> &str {
        self.id.rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn is_sample(&self) -> bool {
        self.id.starts_with(SAMPLE)
    }
}

#[derive(Serialize, ToSchema)]
pub struct KeptPage {
    pub kept: Vec<Kept>,
    /// Where the next page starts.
    pub next: Option<String>,
}

/// When a notification was done with, in milliseconds since 1970. Format 1 does not say.
#[derive(Serialize, Deserialize)]
pub(crate) struct Done(pub Option<u64>);

impl Versioned for Done {}

pub struct Inbox<'a> {
    service: &'a Service,
    studio: &'a str,
    storage: Storage,
    kept: Shelf<Kept>,
    /// By digest: the erasures, whose repeat must not erase what came after them, and all that were
    /// once kept, which an import must not bring back. Any other is safe to act on twice.
    done: Shelf<Done>,
}

impl<'a> Inbox<'a> {
    pub(crate) fn new(service: &'a Service, studio: &'a str, storage: Storage) -> Self {
        Self {
            service,
            studio,
            kept: storage.shelf(format!("webhooks:{studio}")),
            done: storage.shelf(format!("webhooks-done:{studio}")),
            storage,
        }
    }

    /// Stores a verified notification and acts on it. Returns why it was kept, if it was.
    pub(crate) async fn receive(&self, body: &[u8]) -> Result<Option<String>> {
        let body = String::from_utf8_lossy(body).into_owned();
        let notification = self.read(&body);
        let digest = hex::encode(&sha256(notification.id().unwrap_or(&body).as_bytes())[..16]);
        if self.is_done(&digest).await? {
            return Ok(None);
        }
        let player = notification
            .player()
            .map_or("-".into(), |player| player.to_string());
        let kept = Kept {
            id: format!("{player}/{digest}"),
            time: view::time(self.now()),
            event_type: notification.event_type().to_owned(),
            game: notification.game().map(str::to_owned),
            why: NOT_ACTED_ON.into(),
            is_retried: true,
            body,
        };
        let why = if notification.is_only_a_sample() {
            Some(self.keep_as_sample(kept.clone()).await?)
        } else {
            self.first_try(&kept).await?
        };
        tracing::info!(
            event_type = kept.event_type,
            kept = why,
            "a notification from Roblox"
        );
        Ok(why)
    }

    async fn first_try(&self, kept: &Kept) -> Result<Option<String>> {
        self.keep(kept, HEAD_START).await?;
        let why = match tokio::time::timeout(ACTING, self.act(kept, Was::New)).await {
            Ok(Ok(still_kept)) => still_kept.map(|kept| kept.why),
            _ => Some(kept.why.clone()),
        };
        logs::count(Metric::KeptWebhooks, usize::from(why.is_some()));
        Ok(why)
    }

    /// Acts on a kept notification. Returns it, if it is still kept.
    pub async fn run(&self, kept: &Kept) -> Result<Option<Kept>> {
        self.act(kept, Was::Kept).await
    }

    async fn act(&self, kept: &Kept, was: Was) -> Result<Option<Kept>> {
        let Err(error) = self.read(&kept.body).act(self.service).await else {
            if was == Was::Kept || kept.is_erasure() {
                self.mark_done(kept).await?;
            }
            self.remove(kept).await?;
            return Ok(None);
        };
        let now_kept = Kept {
            why: error.message,
            is_retried: error.reason.is_temporary(),
            ..kept.clone()
        };
        // What has not changed is not stored again, so a retry seldom undoes a drop.
        if now_kept != *kept {
            self.kept.put(&kept.id, &now_kept).await?;
        }
        if now_kept.is_retried {
            self.chores().ensure(Chore::retry(kept)).await?;
        }
        Ok(Some(now_kept))
    }

    /// Such notifications come without end and can change nothing, so each takes one of 256 places.
    /// Returns why it is kept.
    pub(super) async fn keep_as_sample(&self, kept: Kept) -> Result<String> {
        let sample = Kept {
            id: format!("{SAMPLE}{}", kept.digest().get(..2).unwrap_or_default()),
            why: "recorded here; it names no game, and grants nothing".into(),
            is_retried: false,
            ..kept
        };
        self.kept.put(&sample.id, &sample).await?;
        Ok(sample.why)
    }

    /// Stores a notification, for the follower to run after `wait` if its cause may pass.
    pub(crate) async fn keep(&self, kept: &Kept, wait: Duration) -> Result<()> {
        self.kept.put(&kept.id, kept).await?;
        if kept.is_retried {
            self.chores()
                .park(Chore::retry(kept), wait, &kept.why)
                .await?;
        }
        Ok(())
    }

    /// Drops a kept notification, and any refund that it has left waiting.
    pub async fn withdraw(&self, kept: &Kept, by: &By) -> Result<()> {
        self.read(&kept.body).withdraw(self.service, by).await?;
        self.dismiss(kept).await
    }

    /// Forgets a kept notification without acting on it.
    pub(crate) async fn dismiss(&self, kept: &Kept) -> Result<()> {
        self.mark_done(kept).await?;
        self.remove(kept).await
    }

    pub async fn get(&self, id: &str) -> Result<Option<Kept>> {
        self.kept.get(bounded(id)).await
    }

    /// Whether a key of a game may see a kept notification, and so run or drop it. One that may be
    /// another game's is only for admins.
    pub fn shows(&self, kept: &Kept, game: &str, role: Role) -> bool {
        let games = match &kept.game {
            Some(named) => vec![named.as_str()],
            None => self.read(&kept.body).games(),
        };
        games == [game] || (role == Role::Admin && games.contains(&game))
    }

    /// A page of what a key of a game may see.
    pub async fn page(&self, from: &str, game: &str, role: Role) -> Result<KeptPage> {
        let mut page = KeptPage {
            kept: Vec::new(),
            next: None,
        };
        let mut bytes = 0;
        for (index, item) in self
            .kept
            .page(bounded(from), PAGE + 1)
            .await?
            .into_iter()
            .enumerate()
        {
            if index == PAGE || bytes > PAGE_BYTES {
                page.next = Some(item.id);
                break;
            }
            let kept = item.value?;
            if self.shows(&kept, game, role) {
                bytes += kept.to_bytes().len();
                page.kept.push(kept);
            }
        }
        Ok(page)
    }

    /// The kept notifications whose ids start with `prefix`.
    pub fn starting_with<'b>(&'b self, prefix: &'b str) -> impl Stream<Item = Result<Kept>> + 'b {
        self.kept
            .starting_with(bounded(prefix))
            .and_then(|item| ready(item.value))
    }

    /// Whether a kept notification has been acted on or dropped, here or in a store imported from.
    pub(crate) async fn is_done_with(&self, kept: &Kept) -> Result<bool> {
        self.is_done(kept.digest()).await
    }

    pub(crate) fn all_done(&self) -> impl Stream<Item = Result<Item<Done>>> + '_ {
        self.done.starting_with("")
    }

    pub(crate) fn done(&self) -> &Shelf<Done> {
        &self.done
    }

    pub(super) async fn remove(&self, kept: &Kept) -> Result<()> {
        self.kept.remove(&kept.id).await?;
        self.chores().remove(&Chore::retry(kept)).await
    }

    pub(super) fn chores(&self) -> Parking<Chore> {
        Parking::new(
            &self.storage,
            format!("webhooks-parked:{}", self.studio),
            String::new(),
        )
    }

    pub(super) fn read(&self, body: &str) -> Notification<'a> {
        Notification::read(&self.service.config, self.studio, body)
    }

    pub(super) fn studio(&self) -> &str {
        self.studio
    }

    pub(super) fn now(&self) -> u64 {
        self.storage.runtime().now()
    }

    async fn is_done(&self, digest: &str) -> Result<bool> {
        Ok(self.done.get(digest).await?.is_some())
    }

    async fn mark_done(&self, kept: &Kept) -> Result<()> {
        if kept.is_sample() {
            return Ok(());
        }
        self.done.put(kept.digest(), &Done(Some(self.now()))).await
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Was {
    New,
    Kept,
}

/// No id is longer than this, and a store may refuse a key that is.
fn bounded(id: &str) -> &str {
    &id[..id.floor_char_boundary(100)]
}
