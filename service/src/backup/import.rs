use std::{collections::BTreeSet, pin::pin};

use anyhow::{Context as _, Error, Result, anyhow, bail};
use futures_util::TryStreamExt;
use grantonce_core::{
    Deferred, Entry, Exported, FORMAT, Game, IMPORTED_WORK_WAITS, PlayerId, Versioned, format,
    old_purchase_ids,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::{sync::mpsc, task::JoinSet};

use super::{GiftLink, Line, Shelf};
use crate::{
    Service,
    roblox::{Done, Kept},
};

/// Players on the way in at one time: enough for SQLite's writes to share their commits.
const AT_ONCE: usize = 128;

/// Another library's list of granted PurchaseIds.
#[derive(Deserialize)]
struct OldIds {
    player: PlayerId,
    ids: Value,
}

/// How many players came to each end.
#[derive(Default, Serialize)]
pub struct Imported {
    pub imported: u64,
    pub unchanged: u64,
    pub failed: u64,
    /// An export has started and not ended.
    #[serde(skip)]
    pub is_cut_short: bool,
}

enum Player {
    Imported,
    Unchanged,
    Abandoned,
}

/// What follows a record's line.
enum Part {
    Entries(Vec<Entry>),
    Deferred(Vec<Deferred>),
    Abandoned,
}

/// Takes the lines of an export, or of old ids, one at a time.
pub struct Importer<'a> {
    service: &'a Service,
    /// The one game to take, if not all.
    only: Option<&'a str>,
    /// Hears why a player was not imported. The others go on.
    on_failure: fn(Error),
    tasks: JoinSet<Result<Player>>,
    /// Takes the parts of the last record.
    parts: Option<mpsc::Sender<Part>>,
    /// Those whose notifications have come.
    studios: BTreeSet<&'a str>,
    tally: Imported,
}

impl<'a> Importer<'a> {
    pub fn new(service: &'a Service, only: Option<&'a str>, on_failure: fn(Error)) -> Self {
        Self {
            service,
            only,
            on_failure,
            tasks: JoinSet::new(),
            parts: None,
            studios: BTreeSet::new(),
            tally: Imported::default(),
        }
    }

    /// After an error, take no more lines, but still [`finish`](Self::finish).
    pub async fn take(&mut self, number: usize, text: &str) -> Result<()> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Ok(());
        }
        let line = serde_json::from_str(text);
        if !matches!(
            line,
            Ok(Line::Entries(_) | Line::Deferred(_) | Line::Abandoned {})
        ) {
            self.parts = None;
            self.wait_until(AT_ONCE).await?;
        }
        match line {
            Ok(Line::Start { format }) => {
                format::check(format, FORMAT)
                    .map_err(|why| anyhow!("the export cannot be read: {why}"))?;
                self.tally.is_cut_short = true;
            }
            Ok(Line::Record {
                game,
                exported,
                gifts,
            }) => self.take_record(number, &game, *exported, gifts).await?,
            Ok(Line::Entries(entries)) => self.take_part(Part::Entries(entries)).await?,
            Ok(Line::Deferred(traces)) => self.take_part(Part::Deferred(traces)).await?,
            Ok(Line::Abandoned {}) => {
                self.take_part(Part::Abandoned).await?;
                // The same player comes next.
                self.wait_until(0).await?;
            }
            Ok(Line::Erased { game, ledgers }) => {
                if self.takes(&game) {
                    let game = self.service.lasting_game(&game).await?;
                    game.import_erased_ledgers(&ledgers).await?;
                }
            }
            Ok(Line::Shelved {
                game,
                shelf,
                id,
                item,
            }) => self.take_shelved(&game, shelf, &id, &item).await?,
            Ok(Line::End { .. }) => self.tally.is_cut_short = false,
            Err(error) if self.tally.is_cut_short => bail!("{error}"),
            Err(_) => self.take_old_ids(number, text).await?,
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Imported> {
        self.parts = None;
        self.wait_until(0).await?;
        for studio in &self.studios {
            // The import may have shown some to be done with, such as those of an erased player.
            let inbox = self.service.inbox(studio).await;
            let mut all = pin!(inbox.starting_with(""));
            while let Some(kept) = all.try_next().await? {
                if inbox.is_done_with(&kept).await? {
                    inbox.dismiss(&kept).await?;
                }
            }
        }
        Ok(self.tally)
    }

    async fn take_record(
        &mut self,
        number: usize,
        game: &str,
        exported: Exported,
        gifts: Vec<GiftLink>,
    ) -> Result<()> {
        let (sender, parts) = mpsc::channel(2);
        self.parts = Some(sender);
        if !self.takes(game) {
            return Ok(());
        }
        let game = self.service.lasting_game(game).await?.clone();
        let player = exported.record.player();
        self.start(number, player, import(game, exported, gifts, parts));
        Ok(())
    }

    /// A game that the config lacks is taken, so that it fails by name.
    fn takes(&self, game: &str) -> bool {
        self.only.is_none_or(|only| only == game) || !self.service.config.games.contains_key(game)
    }

    async fn take_part(&self, part: Part) -> Result<()> {
        let player = self.parts.as_ref().context("it comes before any record")?;
        // A player who is already there, or has failed, takes no more.
        let _unwanted = player.send(part).await;
        Ok(())
    }

    async fn take_shelved(
        &mut self,
        game: &str,
        shelf: Shelf,
        id: &str,
        item: &Value,
    ) -> Result<()> {
        let service = self.service;
        let studio = service.studio_of(service.lasting_game(game).await?.name());
        self.studios.insert(studio);
        let inbox = service.inbox(studio).await;
        let bytes = serde_json::to_vec(item)?;
        match shelf {
            Shelf::KeptWebhooks => {
                let kept = Kept::from_bytes(&bytes).map_err(Error::msg)?;
                if !inbox.is_done_with(&kept).await? {
                    inbox.keep(&kept, IMPORTED_WORK_WAITS).await?;
                }
            }
            Shelf::DoneWebhooks => {
                let done = Done::from_bytes(&bytes).map_err(Error::msg)?;
                inbox.done().put(id, &done).await?;
            }
        }
        Ok(())
    }

    async fn take_old_ids(&mut self, number: usize, text: &str) -> Result<()> {
        let expected = r#"expected a line of an export, or {"player": ID, "ids": LIST}"#;
        let OldIds { player, ids } = serde_json::from_str(text).context(expected)?;
        let name = self.service.config.chosen_game(self.only)?;
        let game = self.service.lasting_game(name).await?.clone();
        let ids = old_purchase_ids(&ids)?;
        self.start(number, player, async move {
            Ok(match game.import_purchase_ids(player, &ids).await? {
                0 => Player::Unchanged,
                _ => Player::Imported,
            })
        });
        Ok(())
    }

    fn start(
        &mut self,
        number: usize,
        player: PlayerId,
        task: impl Future<Output = Result<Player>> + Send + 'static,
    ) {
        let place = move || format!("line {number}, player {player}");
        self.tasks
            .spawn(async move { task.await.with_context(place) });
    }

    async fn wait_until(&mut self, running: usize) -> Result<()> {
        while self.tasks.len() > running
            && let Some(task) = self.tasks.join_next().await
        {
            match task? {
                Ok(Player::Imported) => self.tally.imported += 1,
                Ok(Player::Unchanged) => self.tally.unchanged += 1,
                Ok(Player::Abandoned) => {}
                Err(error) => {
                    self.tally.failed += 1;
                    (self.on_failure)(error);
                }
            }
        }
        Ok(())
    }
}

async fn import(
    game: Game,
    exported: Exported,
    gifts: Vec<GiftLink>,
    mut parts: mpsc::Receiver<Part>,
) -> Result<Player> {
    let Some(mut import) = game.import(exported).await? else {
        return Ok(Player::Unchanged);
    };
    while let Some(part) = parts.recv().await {
        match part {
            Part::Entries(entries) => import.archive(&entries).await?,
            Part::Deferred(traces) => import.defer(&traces).await?,
            Part::Abandoned => return Ok(Player::Abandoned),
        }
    }
    for link in gifts {
        import.link(link.into()).await?;
    }
    import.finish().await?;
    Ok(Player::Imported)
}
