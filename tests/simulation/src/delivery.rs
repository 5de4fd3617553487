//! A game that keeps its own data, and takes the ledger as a feed.

use grantonce_core::{Ask, Cursor, Game, PlayerId, Reason, Report, Result};

use crate::storm::Run;

#[derive(Clone, Default)]
pub struct Profile {
    cursor: Cursor,
    /// The ids of the entries that it has taken from its present ledger.
    entries: Vec<String>,
}

/// One visit. What is not saved by its end is lost, as in a crash.
pub async fn play(run: &Run, game: &Game) {
    let player = run.any_player();
    let mut live = saved(run, player);
    while run.world.below(8) > 0 {
        let _may_fail = poll(run, game, player, &mut live).await;
        if run.world.below(2) == 0 {
            save(run, player, &live);
        }
        run.world.wait_up_to(1_500).await;
    }
}

/// Fetches, saves and reports until there is nothing more.
pub async fn catch_up(run: &Run, game: &Game, player: i64) -> Result<()> {
    let mut live = saved(run, player);
    loop {
        let before = live.cursor;
        poll(run, game, player, &mut live).await?;
        save(run, player, &live);
        if live.cursor == before {
            return Ok(());
        }
    }
}

async fn poll(run: &Run, game: &Game, player: i64, live: &mut Profile) -> Result<()> {
    let report = Report {
        cursor: saved(run, player).cursor,
        owed: Vec::new(),
    };
    let ask = Ask {
        profile: None,
        cursor: Some(live.cursor),
        saved: Some(report),
    };
    let feed = match game.feed(PlayerId(player), &ask).await {
        // A record remembers only its last few erasures.
        Err(error) if error.reason == Reason::ForeignCursor && run.erases => {
            *live = Profile::default();
            return Ok(());
        }
        feed => feed?,
    };
    if let Some(cursor) = feed.repair {
        *live = Profile {
            cursor,
            entries: Vec::new(),
        };
    }
    for (entry, cursor) in feed.entries {
        live.entries.push(entry.id.to_string());
        live.cursor = cursor;
    }
    Ok(())
}

fn saved(run: &Run, player: i64) -> Profile {
    run.profiles.lock().unwrap()[player as usize].clone()
}

fn save(run: &Run, player: i64, live: &Profile) {
    if let Some(ledger) = live.cursor.ledger {
        run.world
            .state()
            .notes
            .profile_saved(&ledger.to_string(), &live.entries);
    }
    run.profiles.lock().unwrap()[player as usize] = live.clone();
}
