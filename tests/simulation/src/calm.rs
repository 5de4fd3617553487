//! After the storm: no more faults, and all must come right.

use std::time::Duration;

use grantonce_core::{Game, Outbox, Result, SWEEP_AGAIN_AFTER, Seq, Store};
use tokio::time::{sleep, timeout};

use crate::{
    delivery, desk,
    faulty::{LATEST, SINKS},
    machine::Machine,
    mirror,
    storm::{Holding, PLAYERS, Run, follow},
};

pub async fn settle(run: &Run) -> Result<()> {
    let world = &run.world;
    world.state().fault_rate = 0.0;
    sleep(LATEST * 2).await;

    // Nobody calls, so whatever ends here is the follower's doing.
    follow_for(run, Duration::from_secs(30)).await;
    // An erasure that a fast clock has dated waits so much longer for its second sweep.
    sleep(SWEEP_AGAIN_AFTER + Duration::from_millis(run.skew)).await;
    follow_for(run, Duration::from_secs(5)).await;
    inspect_work(run).await;

    let machine = Machine::start(world, 0);
    let game = run.game(&machine);
    let settled = async {
        // Otherwise the players come back first, and what they are owed must arrive by itself.
        if world.below(2) == 0 {
            desk::clear_up(run, &game).await?;
        }
        repeat_receipts_and_deliver(run, &game).await
    };
    let settled = settled.await;
    mirror::import_all(&machine, &game).await;
    machine.crash();
    inspect_storage(run).await;
    settled
}

async fn follow_for(run: &Run, time: Duration) {
    let machine = Machine::start(&run.world, 0);
    let _never_ends = timeout(time, follow(&machine, &run.game(&machine))).await;
    machine.crash();
}

async fn repeat_receipts_and_deliver(run: &Run, game: &Game) -> Result<()> {
    for player in 0..PLAYERS {
        let opened = run.world.millis();
        let session = game.open(player, "calm").await?;
        session.change(|data| data["bag"] = (-1_000_000).into())?;
        let holding = Holding { session, opened };
        let mut waiting = run.purchases.lock().unwrap().clone();
        waiting.retain(|purchase| purchase.player == player && !purchase.acknowledged);
        for purchase in waiting {
            run.sell(purchase, game, Some(&holding)).await;
        }
        holding.session.close().await?;
    }
    for player in 0..PLAYERS {
        delivery::catch_up(run, game, player).await?;
        run.world.state().notes.check_delivered(player);
    }
    Ok(())
}

async fn inspect_work(run: &Run) {
    let world = &run.world;
    for (_, record) in world.store.list("sim/", None).await.unwrap().records {
        world.state().notes.check_finished(&record.bytes, &SINKS);
    }
    let mut left = Vec::new();
    for shelf in ["parked:sim", "erasures:sim"] {
        let parked = world.store.browse(shelf, "", 1).await.unwrap();
        left.extend(parked.iter().map(|(id, _)| format!("{id} is still parked")));
    }
    let notices = world.store.pending("sim", 0, 1).await.unwrap();
    left.extend(
        notices
            .iter()
            .map(|item| format!("{} is still in the outbox", item.notice)),
    );
    world.state().notes.other.extend(left);
}

async fn inspect_storage(run: &Run) {
    let world = &run.world;
    let ledgers = world.state().notes.ledgers();
    // Clocks that are further apart than its wait bring the second sweep too soon.
    let sweeps_in_time = Duration::from_millis(run.skew) < SWEEP_AGAIN_AFTER;
    for (ledger, player, length) in ledgers {
        let key = format!("sim/{player}");
        let archived = world
            .store
            .page(&key, ledger.parse().unwrap(), Seq(0), usize::MAX);
        let archived = archived.await.unwrap();
        let record = world.store.read(&key).await.unwrap().unwrap();
        let mirrored = world.mirror.read(&key).await.unwrap();
        let notes = &mut world.state().notes;
        if length.is_some() {
            notes.check_kept(&archived, &record.bytes);
            notes.check_mirror(player, mirrored.as_ref().map(|stored| &stored.bytes[..]));
        } else if sweeps_in_time && !archived.is_empty() {
            notes
                .other
                .push(format!("{key}: an erased ledger's archive is still there"));
        }
    }
}
