//! Roblox's notifications. Roblox stops sending after five failures, so each verified one is stored first, and kept
//! for an operator if it cannot be acted on.

mod act;
pub mod signature;

use std::time::Duration;

use grantonce_core::{Reason, Result, seal, unseal};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use self::act::ERASURE;
use self::act::Notification;
use crate::{
    Service,
    logs::{self, Metric},
    sha256, view,
};

const PAGE: usize = 50;
/// Leaves time to answer Roblox. What is cut short is kept, and run again by [`Service::retry_kept`].
const ACTING: Duration = Duration::from_millis(2_500);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Kept {
    /// `<player>/<digest of the NotificationId>`, with `-` for an unknown player, so that erasure can find it.
    pub id: String,
    pub time: String,
    pub event_type: String,
    /// The game that it names, where that is known.
    pub game: Option<String>,
    pub why: String,
    /// The cause may pass, so it is run again unasked.
    pub passing: bool,
    pub body: String,
}

impl Kept {
    pub fn concerns(&self, game: &str) -> bool {
        self.game.as_deref().is_none_or(|named| named == game)
    }
}

fn digest_in(kept_id: &str) -> &str {
    kept_id.rsplit('/').next().unwrap_or_default()
}

pub fn kept_shelf(studio: &str) -> String {
    format!("webhooks:{studio}")
}

/// Digests of the notifications that are done with. A repeat of an erasure must not erase what came after it.
pub fn done_shelf(studio: &str) -> String {
    format!("webhooks-done:{studio}")
}

impl Service {
    /// Stores a verified notification and acts on it. Returns why it was kept, if it was.
    pub(crate) async fn receive(&self, studio: &str, body: &[u8]) -> Result<Option<String>> {
        let body = String::from_utf8_lossy(body).into_owned();
        let notification = Notification::read(&self.config, studio, &body);
        let digest = hex::encode(&sha256(notification.id().unwrap_or(&body).as_bytes())[..16]);
        if self.is_done(studio, &digest).await? {
            return Ok(None);
        }
        let kept = Kept {
            id: format!(
                "{}/{digest}",
                notification
                    .player()
                    .map_or_else(|| "-".into(), |player| player.to_string())
            ),
            time: view::time(jiff::Timestamp::now().as_millisecond() as u64),
            event_type: notification.event_type().to_owned(),
            game: notification.game().map(str::to_owned),
            why: "it has not been acted on yet".into(),
            passing: true,
            body,
        };
        self.keep(studio, &kept).await?;
        let why = match tokio::time::timeout(ACTING, self.run(studio, kept.clone())).await {
            Ok(Ok(why)) => why,
            _ => Some(kept.why),
        };
        logs::count(
            Metric::KeptWebhooks,
            usize::from(why.is_some() && !act::is_only_recorded(&kept.event_type)),
        );
        tracing::info!(
            event_type = kept.event_type,
            kept = why,
            "a notification from Roblox"
        );
        Ok(why)
    }

    /// Acts on a kept notification. Returns why it is still kept, if it is.
    pub async fn run(&self, studio: &str, kept: Kept) -> Result<Option<String>> {
        match Notification::read(&self.config, studio, &kept.body)
            .act(self)
            .await
        {
            Ok(()) => self.dismiss(studio, &kept).await.map(|()| None),
            Err(error) => {
                let kept = Kept {
                    why: error.message,
                    passing: error.reason.is_passing(),
                    ..kept
                };
                self.keep(studio, &kept).await.map(|()| Some(kept.why))
            }
        }
    }

    /// Whether a notification has been acted on or dropped, by its digest or its kept id.
    pub async fn is_done(&self, studio: &str, id: &str) -> Result<bool> {
        let found = self
            .store(studio)
            .await
            .browse(&done_shelf(studio), digest_in(id), 1)
            .await?;
        Ok(found.iter().any(|(done, _)| done == digest_in(id)))
    }

    async fn keep(&self, studio: &str, kept: &Kept) -> Result<()> {
        Ok(self
            .store(studio)
            .await
            .shelve(&kept_shelf(studio), &kept.id, Some(seal(kept)))
            .await?)
    }

    pub async fn dismiss(&self, studio: &str, kept: &Kept) -> Result<()> {
        let store = self.store(studio).await;
        store
            .shelve(&done_shelf(studio), digest_in(&kept.id), Some(seal(&())))
            .await?;
        Ok(store.shelve(&kept_shelf(studio), &kept.id, None).await?)
    }

    /// A page of kept notifications from an id on, and where the next page starts.
    pub async fn kept(&self, studio: &str, from: &str) -> Result<(Vec<Kept>, Option<String>)> {
        let mut page = self
            .store(studio)
            .await
            .browse(
                &kept_shelf(studio),
                &from[..from.floor_char_boundary(100)],
                PAGE + 1,
            )
            .await?;
        let next = page.split_off(PAGE.min(page.len())).pop().map(|(id, _)| id);
        let kept = page
            .iter()
            .map(|(_, bytes)| unseal(bytes).map_err(|why| Reason::Unavailable.because(why)));
        Ok((kept.collect::<Result<_>>()?, next))
    }

    /// The kept notifications whose ids start with `prefix` and that `wanted` picks.
    pub async fn kept_where(
        &self,
        studio: &str,
        prefix: &str,
        wanted: impl Fn(&Kept) -> bool,
    ) -> Result<Vec<Kept>> {
        let (mut found, mut from) = (Vec::new(), Some(prefix.to_owned()));
        while let Some(start) = from.filter(|from| from.starts_with(prefix)) {
            let (page, next) = self.kept(studio, &start).await?;
            found.extend(
                page.into_iter()
                    .filter(|kept| kept.id.starts_with(prefix) && wanted(kept)),
            );
            from = next;
        }
        Ok(found)
    }

    /// Runs again the notifications that were kept for a cause that may have passed.
    pub async fn retry_kept(&self, studio: &str) -> Result<()> {
        for kept in self.kept_where(studio, "", |kept| kept.passing).await? {
            self.run(studio, kept).await?;
        }
        Ok(())
    }

    /// Drops the kept notifications that an import has shown to be done with, such as those of an erased player.
    pub async fn drop_done(&self, studio: &str) -> Result<()> {
        for kept in self.kept_where(studio, "", |_| true).await? {
            if self.is_done(studio, &kept.id).await? {
                self.dismiss(studio, &kept).await?;
            }
        }
        Ok(())
    }
}
