//! `grantonce audit`.

use std::pin::pin;

use anyhow::{Result, ensure};
use clap::Args;
use futures_util::TryStreamExt;
use grantonce_core::{Entry, Exported, Finding, Game};
use grantonce_service::view::EntryView;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde_json::json;

use crate::{Context, output, walk::walk};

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
        let (progress, mut findings, mut made) =
            (output::progress("players", None), Vec::new(), Vec::new());
        for name in context.games() {
            let game = context.service.game(name).await?;
            let audits = walk(game)
                .map_ok(|(key, exported)| async { Ok((key, self.one(game, exported).await)) });
            let mut audits = pin!(audits.try_buffered(32));
            while let Some((key, (found, entries))) = audits.try_next().await? {
                findings.extend(found.into_iter().map(|finding| (key.clone(), finding)));
                made.extend(
                    entries
                        .into_iter()
                        .map(|entry| (key.clone(), EntryView::from(entry))),
                );
                progress.inc(1);
            }
        }
        let players = progress.position();
        drop(progress);
        if context.options.json {
            let findings: Vec<_> = findings
                .iter()
                .map(|(key, it)| json!({"player": key, "kind": it.kind, "detail": it.detail}))
                .collect();
            let made: Vec<_> = made
                .iter()
                .map(|(key, entry)| json!({"player": key, "entry": entry}))
                .collect();
            output::json(&json!({"players": players, "findings": findings, "made_by_key": made}))?;
        } else {
            if let Some(key) = &self.key {
                output::line(format!(
                    "Entries made by a key named {key:?}: {}.",
                    made.len()
                ))?;
            }
            let made = made.into_iter().map(|(key, it)| {
                [
                    key,
                    it.seq.to_string(),
                    it.time,
                    it.name,
                    it.product
                        .map_or(json!(it.did).to_string(), |id| id.to_string()),
                ]
            });
            output::table(["PLAYER", "SEQ", "TIME", "NAME", "WHAT"], made)?;
            output::table(
                ["PLAYER", "FINDING", "DETAIL"],
                findings
                    .iter()
                    .map(|(key, it)| [key.clone(), it.kind.into(), it.detail.clone()]),
            )?;
            output::line(format!(
                "Players audited: {players}. Findings: {}.",
                findings.len()
            ))?;
        }
        ensure!(findings.is_empty(), "the audit has findings");
        Ok(())
    }

    async fn one(
        &self,
        game: &Game,
        exported: grantonce_core::Result<Exported>,
    ) -> (Vec<Finding>, Vec<Entry>) {
        let (since, mut made) = (
            self.since
                .map_or(0, |since| since.as_millisecond().max(0) as u64),
            Vec::new(),
        );
        let note = |entry: &Entry| {
            made.extend(
                (self.key.is_some() && entry.key == self.key && entry.at >= since)
                    .then(|| entry.clone()),
            )
        };
        let findings = async { game.audit(&exported?.record, note).await }.await;
        (
            findings.unwrap_or_else(|error| {
                vec![Finding {
                    kind: "unreadable",
                    detail: error.message,
                }]
            }),
            made,
        )
    }
}
