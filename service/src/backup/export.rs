use std::{collections::BTreeMap, io::Write, pin::pin};

use anyhow::Result;
use futures_util::TryStreamExt;
use grantonce_core::{Exported, FORMAT, Game, Seq, Versioned, limits};

use super::{GiftLink, Line, Shelf};
use crate::{Service, config::Role, inert, walk::walk};

const AT_ONCE: usize = 32;

/// Writes the players of some games, and their studios' notifications. Calls `on_player` for each
/// player.
pub async fn export(
    service: &Service,
    games: &[&str],
    out: &mut impl Write,
    on_player: impl Fn(),
) -> Result<()> {
    write(out, &Line::Start { format: FORMAT })?;
    let mut players = 0;
    let mut by_studio = BTreeMap::<_, Vec<_>>::new();
    for &name in games {
        let game = service.game(name).await?;
        let all = walk(game).map_ok(|(_, exported)| with_gifts(game, exported));
        let mut all = pin!(all.try_buffered(AT_ONCE));
        while let Some((exported, gifts)) = all.try_next().await? {
            write_unless_erased(out, game, exported, gifts).await?;
            players += 1;
            on_player();
        }
        for ledgers in game.erased_ledgers().await?.chunks(limits::PAGE) {
            write(
                out,
                &Line::Erased {
                    game: name.to_owned(),
                    ledgers: ledgers.to_vec(),
                },
            )?;
        }
        by_studio
            .entry(service.studio_of(name))
            .or_default()
            .push(name);
    }
    for (studio, games) in by_studio {
        write_notifications(out, service, studio, &games).await?;
    }
    write(out, &Line::End { players })?;
    Ok(out.flush()?)
}

async fn with_gifts(
    game: &Game,
    exported: grantonce_core::Result<Exported>,
) -> grantonce_core::Result<(Exported, Vec<GiftLink>)> {
    let exported = exported?;
    let links = game.gift_links(exported.record.player()).await?;
    Ok((exported, links.into_iter().map(Into::into).collect()))
}

/// An erasure sweeps a history away from under its reader.
async fn write_unless_erased(
    out: &mut impl Write,
    game: &Game,
    exported: Exported,
    gifts: Vec<GiftLink>,
) -> Result<()> {
    let record = exported.record.clone();
    let Err(error) = write_player(out, game, exported, gifts).await else {
        return Ok(());
    };
    let successor = game.erased_since(&record).await?.ok_or(error)?;
    write(out, &Line::Abandoned {})?;
    let (successor, gifts) = with_gifts(game, Ok(successor)).await?;
    write_player(out, game, successor, gifts).await
}

async fn write_player(
    out: &mut impl Write,
    game: &Game,
    exported: Exported,
    gifts: Vec<GiftLink>,
) -> Result<()> {
    let record = exported.record.clone();
    write(
        out,
        &Line::Record {
            game: game.name().to_owned(),
            exported: Box::new(exported),
            gifts,
        },
    )?;
    let mut after = Seq(0);
    while let left @ 1.. = record.ledger().archived().0 - after.0 {
        let entries = game.history(&record, after, left as usize).await?;
        after.0 += entries.len() as u64;
        write(out, &Line::Entries(entries))?;
    }
    let mut deferred = game.deferred(&record, usize::MAX).await?;
    deferred.retain(|trace| !record.deferred().contains(trace));
    for traces in deferred.chunks(limits::PAGE) {
        write(out, &Line::Deferred(traces.to_vec()))?;
    }
    Ok(())
}

async fn write_notifications(
    out: &mut impl Write,
    service: &Service,
    studio: &str,
    games: &[&str],
) -> Result<()> {
    let inbox = service.inbox(studio).await;
    let mut shelved = |shelf, id: &str, bytes: Vec<u8>| {
        let line = Line::Shelved {
            game: games[0].to_owned(),
            shelf,
            id: id.to_owned(),
            item: serde_json::from_slice(&bytes)?,
        };
        write(out, &line)
    };
    let is_whole_studio = service.config.games_of(studio).count() == games.len();
    let mut all_kept = pin!(inbox.starting_with(""));
    while let Some(kept) = all_kept.try_next().await? {
        if is_whole_studio
            || games
                .iter()
                .any(|game| inbox.shows(&kept, game, Role::Admin))
        {
            shelved(Shelf::KeptWebhooks, &kept.id, kept.to_bytes())?;
        }
    }
    let mut all_done = pin!(inbox.all_done());
    while let Some(done) = all_done.try_next().await? {
        shelved(Shelf::DoneWebhooks, &done.id, done.value?.to_bytes())?;
    }
    Ok(())
}

fn write(out: &mut impl Write, line: &Line) -> Result<()> {
    Ok(writeln!(out, "{}", inert(&serde_json::to_string(line)?))?)
}
