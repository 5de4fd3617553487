use std::{collections::BTreeSet, io::stdin};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use grantonce_core::{Entry, Exported, FORMAT, Game, Id, PlayerId, old_purchase_ids};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{sync::mpsc, task::JoinSet};

use super::Line;
use crate::{Context, output};

/// Players on the way in at one time: enough for SQLite's writes to share their commits.
const AT_ONCE: usize = 128;

/// Another library's list of granted PurchaseIds.
#[derive(Deserialize)]
struct OldIds {
    player: PlayerId,
    ids: Value,
}

#[derive(Default)]
struct Importer {
    /// Each says whether it changed the store.
    tasks: JoinSet<Result<bool>>,
    /// Takes the archived entries of the last record.
    entries: Option<mpsc::Sender<Vec<Entry>>>,
    /// An export has started and not ended.
    open: bool,
    /// Those whose notifications have come.
    studios: BTreeSet<String>,
    imported: u64,
    unchanged: u64,
    failed: u64,
}

pub async fn import(context: &Context) -> Result<()> {
    let (mut importer, progress) = (Importer::default(), output::progress("lines", None));
    let mut read = Ok(());
    for (number, text) in (1..).zip(stdin().lines()) {
        progress.inc(1);
        read = async {
            importer
                .take(context, number, text?.trim_start_matches('\u{feff}').trim())
                .await
        }
        .await
        .context(format!("line {number}"));
        if read.is_err() {
            break;
        }
    }
    importer.entries = None;
    importer.wait_until(0).await?;
    for studio in &importer.studios {
        context.service.drop_done(studio).await?;
    }
    drop(progress);
    let Importer {
        open,
        imported,
        unchanged,
        failed,
        ..
    } = importer;
    if context.options.json {
        output::json(&json!({"imported": imported, "unchanged": unchanged, "failed": failed}))?;
    } else {
        output::line(format!(
            "Players imported: {imported}. Already there: {unchanged}. Failed: {failed}."
        ))?;
    }
    read?;
    ensure!(
        !open,
        "the export is cut short; importing the whole of it is safe"
    );
    ensure!(
        failed == 0,
        "{failed} players were not imported; importing again is safe"
    );
    Ok(())
}

impl Importer {
    async fn take(&mut self, context: &Context, number: usize, text: &str) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        let line = match serde_json::from_str(text) {
            Ok(Line::Entries(entries)) => {
                // A player who is already there, or has failed, takes no more.
                drop(
                    self.entries
                        .as_ref()
                        .context("entries come before any record")?
                        .send(entries)
                        .await,
                );
                return Ok(());
            }
            other => other,
        };
        self.entries = None;
        self.wait_until(AT_ONCE).await?;
        match line {
            Ok(Line::Start { format }) if format != FORMAT => {
                bail!("the export has format {format}, and this version reads {FORMAT}")
            }
            Ok(Line::Start { .. }) => self.open = true,
            Ok(Line::End { .. } | Line::Entries(_)) => self.open = false,
            Ok(Line::Record {
                game,
                exported,
                gifts,
            }) => {
                let (sender, entries) = mpsc::channel(2);
                if context.options.game.as_ref().is_none_or(|only| {
                    *only == game || !context.service.config.games.contains_key(&game)
                }) {
                    let (game, player) = (
                        context.lasting(&game).await?.clone(),
                        exported.record.player,
                    );
                    self.start(number, player, async move {
                        record(&game, *exported, gifts, entries).await
                    });
                }
                self.entries = Some(sender);
            }
            Ok(Line::Shelved {
                game,
                shelf,
                id,
                item,
            }) => {
                let studio = context
                    .service
                    .studio_of(context.lasting(&game).await?.name());
                self.studios.insert(studio.to_owned());
                if !context.service.is_done(studio, &id).await? {
                    context
                        .service
                        .store(studio)
                        .await
                        .shelve(&shelf.of(studio), &id, Some(serde_json::to_vec(&item)?))
                        .await?;
                }
            }
            Err(error) if self.open => bail!("{error}"),
            Err(_) => {
                let expected = |error| {
                    anyhow!(
                        "expected a line of an export, or {{\"player\": ID, \"ids\": LIST}}: {error}"
                    )
                };
                let OldIds { player, ids } = serde_json::from_str(text).map_err(expected)?;
                let (game, ids) = (context.game().await?.clone(), old_purchase_ids(&ids)?);
                self.start(number, player, async move {
                    Ok(game.import_purchase_ids(player, &ids).await? > 0)
                });
            }
        }
        Ok(())
    }

    fn start(
        &mut self,
        number: usize,
        player: PlayerId,
        task: impl Future<Output = Result<bool>> + Send + 'static,
    ) {
        self.tasks.spawn(async move {
            task.await
                .with_context(|| format!("line {number}, player {player}"))
        });
    }

    async fn wait_until(&mut self, running: usize) -> Result<()> {
        while self.tasks.len() > running {
            match self
                .tasks
                .join_next()
                .await
                .context("no task is running")??
            {
                Ok(true) => self.imported += 1,
                Ok(false) => self.unchanged += 1,
                Err(error) => {
                    self.failed += 1;
                    eprintln!("{}", output::plain(&format!("{error:#}")));
                }
            }
        }
        Ok(())
    }
}

async fn record(
    game: &Game,
    exported: Exported,
    gifts: Vec<(Id, PlayerId)>,
    mut entries: mpsc::Receiver<Vec<Entry>>,
) -> Result<bool> {
    let Some(mut import) = game.import(exported).await? else {
        return Ok(false);
    };
    while let Some(entries) = entries.recv().await {
        import.archive(&entries).await?;
    }
    for (link, other) in gifts {
        import.link(link, other).await?;
    }
    import.finish().await?;
    Ok(true)
}
