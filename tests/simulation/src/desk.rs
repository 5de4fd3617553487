//! Support alone clears up after the storm, by what the manual says to do. No player comes back,
//! and Roblox repeats no receipt.

use grantonce_core::{By, Game, Record, Result, Settlement};

use crate::{shop::COINS, storm::Run};

/// Acts on all that is deferred or owed, and notes whatever `audit` still finds.
pub async fn clear_up(run: &Run, game: &Game) -> Result<()> {
    // Acting on a dead holder's player stores its last beat, which may turn out to be owed more.
    for _round in 0..2 {
        for (_, exported) in game.roster(None).await?.players {
            let record = exported?.record;
            end_deferred(run, game, &record).await?;
            for owed in record.owed() {
                game.dismiss(record.player(), owed.seq, By::default())
                    .await?;
            }
        }
    }
    for (key, exported) in game.roster(None).await?.players {
        for finding in game.audit(&exported?.record, |_| ()).await? {
            let left = format!("{key}: support cannot end this: {}", finding.detail);
            run.world.state().notes.other.push(left);
        }
    }
    for backlog in game.backlogs().await? {
        let left = format!("support cannot end what is parked: {}", backlog.cause);
        run.world.state().notes.other.push(left);
    }
    Ok(())
}

async fn end_deferred(run: &Run, game: &Game, record: &Record) -> Result<()> {
    let player = record.player();
    for deferred in game.deferred(record, usize::MAX).await? {
        let name = deferred.name.as_key();
        let settle = async |gives| {
            let settlement = Settlement {
                gives,
                ..Settlement::default()
            };
            game.settle(player, name, &settlement, By::default()).await
        };
        match run.world.below(3) {
            0 => game.refund(player, name, By::default()).await?,
            1 if settle(None).await.is_ok() => continue,
            _ => settle(Some(COINS.into())).await?,
        };
    }
    Ok(())
}
