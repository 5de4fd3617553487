use std::{
    collections::BTreeMap,
    io::{BufWriter, Write, stdout},
    pin::pin,
};

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use grantonce_core::{Exported, FORMAT, Game, Id, PlayerId, Seq, limits, unseal};
use grantonce_service::roblox::Kept;

use super::{Line, Shelf};
use crate::{Context, output, walk::walk};

fn write(out: &mut impl Write, line: &Line) -> Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    Ok(out.write_all(b"\n")?)
}

pub async fn export(context: &Context, studio: Option<&str>) -> Result<()> {
    let service = &context.service;
    let mut games = context.games();
    games.retain(|game| studio.is_none_or(|studio| service.studio_of(game) == studio));
    ensure!(!games.is_empty(), "no game of the config is chosen");
    context.ensure_stored(&games)?;
    let (mut out, progress) = (
        BufWriter::new(stdout().lock()),
        output::progress("players", None),
    );
    write(&mut out, &Line::Start { format: FORMAT })?;
    for name in &games {
        let game = service.game(name).await?;
        let mut players = pin!(
            walk(game)
                .map_ok(|(_, exported)| with_gifts(game, exported))
                .try_buffered(32)
        );
        while let Some((exported, gifts)) = players.try_next().await? {
            let (record, mut after) = (exported.record.clone(), Seq(0));
            write(
                &mut out,
                &Line::Record {
                    game: name.to_string(),
                    exported: Box::new(exported),
                    gifts,
                },
            )?;
            while let left @ 1.. = record.ledger.archived().0 - after.0 {
                let entries = game.history(&record, after, left as usize).await?;
                after.0 += entries.len() as u64;
                write(&mut out, &Line::Entries(entries))?;
            }
            progress.inc(1);
        }
    }
    for (studio, game) in games
        .iter()
        .map(|game| (service.studio_of(game), *game))
        .collect::<BTreeMap<_, _>>()
    {
        for shelf in [Shelf::KeptWebhooks, Shelf::DoneWebhooks] {
            let mut from = Some(String::new());
            while let Some(start) = from {
                let page = service
                    .store(studio)
                    .await
                    .browse(&shelf.of(studio), &start, limits::PAGE)
                    .await?;
                from = page.last().map(|(id, _)| format!("{id}\u{1}"));
                let is_chosen = |kept: Kept| {
                    context
                        .options
                        .game
                        .as_deref()
                        .is_none_or(|game| kept.concerns(game))
                };
                for (id, bytes) in page
                    .into_iter()
                    .filter(|(_, bytes)| unseal(bytes).ok().is_none_or(is_chosen))
                {
                    write(
                        &mut out,
                        &Line::Shelved {
                            game: game.into(),
                            shelf,
                            id,
                            item: serde_json::from_slice(&bytes)?,
                        },
                    )?;
                }
            }
        }
    }
    write(
        &mut out,
        &Line::End {
            players: progress.position(),
        },
    )?;
    Ok(out.flush()?)
}

async fn with_gifts(
    game: &Game,
    exported: grantonce_core::Result<Exported>,
) -> Result<(Exported, Vec<(Id, PlayerId)>)> {
    let exported = exported?;
    let gifts = game.gift_links(exported.record.player).await?;
    Ok((exported, gifts))
}
