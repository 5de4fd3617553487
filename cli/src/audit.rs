//! `grantonce audit`.

use anyhow::{Result, ensure};
use clap::Args;
use grantonce_service::support::audit::{self, Found, Made, MadeBy};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde_json::json;

use crate::{Context, output};

#[derive(Args)]
pub struct Audit {
    /// Also list what this key did
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
    /// From this time on, such as 2027-01-31 or 2027-01-31T14:00 (UTC unless it has an offset)
    #[arg(long, value_name = "TIME", requires = "key", value_parser = time)]
    since: Option<Timestamp>,
}

fn time(text: &str) -> Result<Timestamp, jiff::Error> {
    text.parse()
        .or_else(|_| TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?))
}

impl Audit {
    pub async fn run(self, context: &Context) -> Result<()> {
        let since = self
            .since
            .map_or(0, |since| since.as_millisecond().max(0) as u64);
        let made_by = self.key.map(|key| MadeBy { key, since });
        context.require_stores(&context.games()).await?;
        let mut audit = audit::Audit::default();
        let progress = output::progress("players", None);
        for name in context.games() {
            let game = context.service.game(name).await?;
            audit
                .add(game, made_by.as_ref(), || progress.inc(1))
                .await?;
        }
        drop(progress);
        if context.options.json {
            output::json(&audit)?;
        } else {
            print(&audit, made_by)?;
        }
        ensure!(audit.findings.is_empty(), "the audit has findings");
        Ok(())
    }
}

fn print(audit: &audit::Audit, made_by: Option<MadeBy>) -> Result<()> {
    if let Some(MadeBy { key, .. }) = made_by {
        let count = audit.made_by_key.len();
        output::line(format!("Entries made by a key named {key:?}: {count}."))?;
    }
    let made = audit.made_by_key.iter().map(|Made { player, entry }| {
        let what = match &entry.product {
            Some(product) => product.to_string(),
            None => json!(entry.did).to_string(),
        };
        [
            player.clone(),
            entry.seq.to_string(),
            entry.time.clone(),
            entry.name.clone(),
            what,
        ]
    });
    output::table(["PLAYER", "SEQ", "TIME", "NAME", "WHAT"], made)?;
    let findings = audit.findings.iter().map(|Found { player, finding }| {
        [player.clone(), finding.kind.into(), finding.detail.clone()]
    });
    output::table(["PLAYER", "FINDING", "DETAIL"], findings)?;
    output::line(format!(
        "Players audited: {}. Findings: {}.",
        audit.players,
        audit.findings.len()
    ))
}
