//! Game servers that hold a player's data: in a Rust session, or over the calls behind HTTP.

use grantonce_core::{AfterSave, Game, Op, PlayerId, Reason, Runtime};
use serde_json::Value;

use crate::{
    machine::Machine,
    shop::{GIFT, add},
    storm::{Holding, Run},
};

/// Play spends nothing, and notes each coin that it adds, so that the auditor can tell them apart.
fn earn(data: &mut Value) {
    add(data, "coins", 1);
    add(data, "earned", 1);
}

pub async fn play(run: &Run, machine: &Machine, game: &Game) {
    let world = &run.world;
    let player = run.any_player();
    let opened = world.millis();
    let Ok(session) = game.open(player, "server").await else {
        return;
    };
    machine.spawn(Box::pin(session.keep_alive()));
    let holding = Holding { session, opened };
    let session = &holding.session;
    while session.is_live() && world.below(60) > 0 {
        let sell = || run.sell(run.next_receipt(player), game, Some(&holding));
        match world.below(12) {
            0..=3 => sell().await,
            4 => {
                tokio::join!(sell(), sell());
            }
            5..=7 => {
                let purchase = run.next_receipt(player);
                if purchase.product != GIFT {
                    let _may_fail = session.apply(purchase.receipt().op()).await;
                }
            }
            8 => {
                let (name, product) = run.ticket();
                let _may_fail = session.apply(Op::product(product).once(&name)).await;
            }
            9 => {
                let _may_fail = session.change(|data| data["bag"] = world.below(3).into());
            }
            _ => {
                let _may_fail = session.change(earn);
            }
        }
        world.wait_up_to(200).await;
    }
    if world.strikes(5.0) {
        machine.crash();
    }
    let _may_fail = holding.session.close().await;
}

pub async fn play_remotely(run: &Run, game: &Game) {
    let world = &run.world;
    let player = PlayerId(run.any_player());
    world.wait_up_to(4_000).await;
    let Ok(held) = game.open_remote(player, "remote").await else {
        return;
    };
    let mut position = held.position;
    let mut data = held.data.unwrap().to_value();
    let mut is_leaving = false;
    loop {
        earn(&mut data);
        data["bag"] = world.below(3).into();
        position.count += 1;
        let at = position.clone();
        let copy = data.clone();
        let answer = match world.below(4) {
            _ if is_leaving => game.save_remote(player, at, copy, AfterSave::LetGo).await,
            0 => game.save_remote(player, at, copy, AfterSave::Hold).await,
            _ => game.beat_remote(player, at, copy).await,
        };
        match answer {
            Err(error) if error.reason == Reason::Ended => return,
            Ok(_) if is_leaving => return,
            // Otherwise the reply is lost between the service and the game.
            Ok(held) if !world.strikes(2.0) => {
                position = held.position;
                data = held.data.map_or(data, |data| data.to_value());
                is_leaving = held.asked || world.below(10) == 0;
            }
            _ => {}
        }
        world.wait_up_to(1_000).await;
    }
}
