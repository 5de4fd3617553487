//! Calls from outside any session.

use std::time::Duration;

use grantonce_core::{By, Effect, Game, Granted, Op, PlayerId, Reason, RefundPolicy};
use tokio::time::timeout;

use crate::{
    shop::GIFT,
    storm::{PLAYERS, Run},
};

/// A player whom only support touches. On a busy record a late write seldom finds its revision
/// still there.
const QUIET: i64 = PLAYERS;

pub async fn act(run: &Run, game: &Game) {
    let world = &run.world;
    let player = run.any_player();
    match world.below(40) {
        0..=26 => run.sell(run.next_receipt(player), game, None).await,
        27..=29 => grant_ticket(run, game, player).await,
        30..=33 => edit_once(run, game, player).await,
        34..=36 => refund(run, game, player).await,
        37..=38 => look_up(run, game, player).await,
        _ if run.erases && world.below(8) == 0 => {
            let _may_fail = game.erase(player).await;
        }
        _ => {}
    }
    world.wait_up_to(300).await;
}

async fn grant_ticket(run: &Run, game: &Game, player: i64) {
    let since = run.world.millis();
    let (name, product) = run.ticket();
    if game
        .edit(player, Op::product(product).once(&name))
        .await
        .is_ok()
    {
        run.world
            .state()
            .notes
            .acknowledged(player, &name, Some(product), since);
    }
}

/// Some callers give up part-way, and then ask what became of their op.
async fn edit_once(run: &Run, game: &Game, player: i64) {
    let world = &run.world;
    let since = world.millis();
    let name = format!("once:{}", world.below(u64::MAX));
    let effect = match world.below(2) {
        0 => Effect::subtract("coins", 150),
        _ => Effect::add("coins", 5),
    };
    let (player, patience) = match world.below(2) {
        0 => (QUIET, world.below(80)),
        _ => (player, 60_000),
    };
    let edit = game.edit(player, Op::effects([effect]).once(&name));
    let is_denied = match timeout(Duration::from_millis(patience), edit).await {
        Ok(Ok(_)) => return world.state().notes.acknowledged(player, &name, None, since),
        Ok(Err(error)) if error.reason != Reason::Unresolved => true,
        _ => game.did_apply(player, &name).await == Ok(false),
    };
    if is_denied {
        world.state().notes.denied(player, &name);
    }
}

/// Of a recent purchase, or of one that is about to be made.
async fn refund(run: &Run, game: &Game, player: i64) {
    let count = run.purchases.lock().unwrap().len();
    let number = (count + 3).saturating_sub(run.world.below(12) as usize);
    let purchase = run.purchases.lock().unwrap().get(number).cloned();
    let is_own = purchase
        .as_ref()
        .is_some_and(|purchase| purchase.product != GIFT);
    let buyer = PlayerId(purchase.map_or(player, |purchase| purchase.player));
    let policy = match run.world.below(4) {
        0 if is_own => Some(RefundPolicy::Record),
        1 => Some(RefundPolicy::Debt),
        _ => None,
    };
    let name = format!("receipt:{number}");
    let refunded = game.refund_with(buyer, &name, policy, By::default()).await;
    if let Ok(Granted { entry, .. }) = refunded
        && entry.waiting().is_some()
        && run.world.below(4) == 0
    {
        let _may_fail = game.dismiss(buyer, entry.seq, By::default()).await;
    }
}

async fn look_up(run: &Run, game: &Game, player: i64) {
    let world = &run.world;
    let count = run.purchases.lock().unwrap().len();
    let name = format!("receipt:{}", world.below(count as u64 + 1));
    let held = world.state().notes.holds(player, &name);
    if game.did_apply(player, &name).await == Ok(false) {
        world.state().notes.forgot(player, &name, held);
    }
}
