//! Walking whole games for what is wrong or unfinished.

use std::pin::pin;

use futures_util::TryStreamExt;
use grantonce_core::{Backlog, Entry, Exported, Finding, Game, Result};
use serde::Serialize;

use crate::{view::EntryView, walk::walk};

const AT_ONCE: usize = 32;

/// Picks the entries that one key has made since a time, in milliseconds since 1970.
pub struct MadeBy {
    pub key: String,
    pub since: u64,
}

#[derive(Default, Serialize)]
pub struct Audit {
    pub players: u64,
    pub findings: Vec<Found>,
    pub made_by_key: Vec<Made>,
}

#[derive(Serialize)]
pub struct Found {
    /// A storage key, or the game's name for what is no one player's.
    pub player: String,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Serialize)]
pub struct Made {
    pub player: String,
    pub entry: EntryView,
}

impl Audit {
    /// Adds a game's players, and calls `on_player` for each.
    pub async fn add(
        &mut self,
        game: &Game,
        made_by: Option<&MadeBy>,
        on_player: impl Fn(),
    ) -> Result<()> {
        let audits = walk(game)
            .map_ok(async |(key, exported)| Ok(of_player(game, key, exported, made_by).await));
        let mut audits = pin!(audits.try_buffered(AT_ONCE));
        while let Some(audit) = audits.try_next().await? {
            self.players += audit.players;
            self.findings.extend(audit.findings);
            self.made_by_key.extend(audit.made_by_key);
            on_player();
        }
        for Backlog { lane, cause } in game.backlogs().await? {
            // Such work stays parked for a while after its caller or its holder has finished it.
            let is_unfinished = |found: &Found| ["gift", "refund"].contains(&found.finding.kind);
            if lane == "unfinished" && !self.findings.iter().any(is_unfinished) {
                continue;
            }
            let finding = Finding {
                kind: "parked",
                detail: format!("work waits in the lane `{lane}`: {cause}"),
            };
            self.findings.push(Found {
                player: game.name().to_owned(),
                finding,
            });
        }
        Ok(())
    }
}

async fn of_player(
    game: &Game,
    key: String,
    exported: Result<Exported>,
    made_by: Option<&MadeBy>,
) -> Audit {
    let mut made_by_key = Vec::new();
    let note = |entry: &Entry| {
        if made_by.is_some_and(|by| entry.key.as_ref() == Some(&by.key) && entry.at >= by.since) {
            made_by_key.push(Made {
                player: key.clone(),
                entry: entry.clone().into(),
            });
        }
    };
    let findings = async {
        let record = exported?.record;
        let findings = game.audit(&record, note).await?;
        // An erasure sweeps a history away from under its reader.
        if !findings.is_empty() && game.erased_since(&record).await?.is_some() {
            return Ok(Vec::new());
        }
        Result::<_>::Ok(findings)
    }
    .await;
    let findings = findings.unwrap_or_else(|error| {
        vec![Finding {
            kind: "unreadable",
            detail: error.message,
        }]
    });
    let found = |finding| Found {
        player: key.clone(),
        finding,
    };
    Audit {
        players: 1,
        findings: findings.into_iter().map(found).collect(),
        made_by_key,
    }
}
