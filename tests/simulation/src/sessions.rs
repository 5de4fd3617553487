//! What sessions cost and lose, with a snapshot store and the default timings. Each storage call
//! takes up to 16 ms.

use std::{sync::Arc, time::Duration};

use grantonce_core::{Receipt, Runtime, Session};
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    in_virtual_time,
    machine::Machine,
    shop::{COINS, shop},
    world::World,
};

const TICK: Duration = Duration::from_millis(50);
const HOUR: u64 = 3_600_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Costs {
    pub lost_millis: u64,
    pub take_over_millis: u64,
    /// In an hour of ordinary play: a join, a purchase and a leave.
    pub durable_writes: u64,
    pub beats: u64,
}

/// Plays until the time is up, noting in the data how far play has come.
async fn play(world: &World, session: &Session<Value>, millis: u64) {
    let end = world.millis() + millis;
    while world.millis() < end {
        sleep(TICK).await;
        session
            .change(|data| data["loot"] = world.millis().into())
            .unwrap();
    }
}

async fn join(world: &Arc<World>, player: i64) -> (Arc<Machine>, Session<Value>) {
    let machine = Machine::start(world, 2_000);
    let session = shop(&machine)
        .build()
        .unwrap()
        .open(player, "server")
        .await
        .unwrap();
    machine.spawn(Box::pin(session.keep_alive()));
    (machine, session)
}

/// The worst of twenty crashes, and the cost of an hour.
pub fn measure(seed: u64) -> Costs {
    in_virtual_time(async {
        let world = World::new(seed);
        let mut costs = Costs::default();
        let (_, session) = join(&world, 0).await;
        let before = world.below(HOUR);
        sleep(Duration::from_millis(before)).await;
        session
            .process_receipt(&Receipt::new(0, COINS, "a"))
            .await
            .into_result()
            .unwrap();
        sleep(Duration::from_millis(HOUR - before)).await;
        session.close().await.unwrap();
        (costs.durable_writes, costs.beats) = (world.store.writes(), world.state().beats);

        let (mut machine, mut session) = join(&world, 1).await;
        for _ in 0..20 {
            let joined = world.millis();
            play(&world, &session, 1_000 + world.below(5_000)).await;
            machine.crash();
            let crashed = world.millis();
            (machine, session) = join(&world, 1).await;
            costs.take_over_millis = costs.take_over_millis.max(world.millis() - crashed);
            let kept = session.data().unwrap()["loot"].as_u64().unwrap();
            costs.lost_millis = costs.lost_millis.max(crashed - kept.max(joined));
        }
        costs
    })
}
