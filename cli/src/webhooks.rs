//! The kept notifications from Roblox.

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use futures_util::TryStreamExt;
use grantonce_service::config::Role;

use crate::{Context, by_command, output};

#[derive(Args)]
pub struct Webhooks {
    /// Act again on the notification with this id, or on `all`
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    run: Option<String>,
    /// Drop the notification with this id, and any refund that it has left waiting
    #[arg(
        long,
        value_name = "ID",
        allow_hyphen_values = true,
        conflicts_with = "run"
    )]
    drop: Option<String>,
}

impl Webhooks {
    pub async fn run(self, context: &Context) -> Result<()> {
        let service = &context.service;
        let game = context.game().await?.name();
        let inbox = service.inbox(service.studio_of(game)).await;
        if let Some(id) = &self.drop {
            let kept = inbox
                .get(id)
                .await?
                .filter(|kept| inbox.shows(kept, game, Role::Admin));
            let kept = kept.with_context(|| format!("no notification {id} is kept"))?;
            inbox.withdraw(&kept, &by_command(None)).await?;
        }
        let prefix = self
            .run
            .as_deref()
            .filter(|id| *id != "all")
            .unwrap_or_default();
        let chosen = async || {
            let mut kept: Vec<_> = inbox.starting_with(prefix).try_collect().await?;
            kept.retain(|kept| {
                inbox.shows(kept, game, Role::Admin) && (prefix.is_empty() || kept.id == prefix)
            });
            anyhow::Ok(kept)
        };
        if self.run.is_some() {
            let kept = chosen().await?;
            ensure!(
                prefix.is_empty() || !kept.is_empty(),
                "no notification {prefix} is kept"
            );
            for kept in kept {
                inbox.run(&kept).await?;
            }
        }
        let kept = chosen().await?;
        if context.options.json {
            output::json(&kept)?;
        } else {
            output::table(
                ["ID", "TIME", "TYPE", "KEPT BECAUSE"],
                kept.iter()
                    .map(|it| [&it.id, &it.time, &it.event_type, &it.why].map(String::clone)),
            )?;
            output::line(format!("Notifications kept: {}", kept.len()))?;
        }
        ensure!(
            self.run.is_none() || kept.is_empty(),
            "not all could be acted on"
        );
        Ok(())
    }
}
