//! The kept notifications from Roblox.

use anyhow::{Result, ensure};
use clap::Args;
use futures_util::TryStreamExt;

use crate::{Context, output};

#[derive(Args)]
pub struct Webhooks {
    /// Act again on the notification with this id, or on `all`
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    run: Option<String>,
}

impl Webhooks {
    pub async fn run(self, context: &Context) -> Result<()> {
        let service = &context.service;
        let game = context.game().await?.name();
        let inbox = service.inbox(service.studio_of(game)).await;
        let prefix = self
            .run
            .as_deref()
            .filter(|id| *id != "all")
            .unwrap_or_default();
        let chosen = async || {
            let mut kept: Vec<_> = inbox.starting_with(prefix).try_collect().await?;
            kept.retain(|kept| kept.concerns(game) && (prefix.is_empty() || kept.id == prefix));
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
