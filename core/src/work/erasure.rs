//! Erasure, the one end of "for ever".

use std::{pin::pin, time::Duration};

use async_trait::async_trait;
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::parked::{self, Parked};
use crate::{
    Id, Job, Parking, PlayerId, Progress, Result, Worker,
    decide::erase::{self, TOMBSTONE_LIFE},
    game::Context,
};

/// How long an erasure leaves for archive writes that were in flight to land.
pub const SWEEP_AGAIN_AFTER: Duration = Duration::from_secs(15 * 60);

/// How long the follower leaves an erasure to its caller.
const HEAD_START: Duration = Duration::from_secs(5);

/// Parked before an erasure starts, so that no crash leaves part of a ledger behind.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Erasure {
    player: PlayerId,
    ledger: Id,
    next: Id,
    at: u64,
}

impl Job for Erasure {
    fn id(&self) -> String {
        self.ledger.to_string()
    }
}

impl Erasure {
    fn age(&self, context: &Context) -> Duration {
        Duration::from_millis(context.driver().now().abs_diff(self.at))
    }
}

pub(crate) fn parking(context: &Context) -> Parking<Erasure> {
    let driver = context.driver();
    Parking::new(
        driver.storage(),
        format!("erasures:{}", driver.game()),
        String::new(),
    )
}

pub(crate) async fn erase(context: &Context, player: PlayerId, request: Id) -> Result<()> {
    let driver = context.driver();
    let doomed = driver.transact_mid_import(player, |facts| erase::doomed_ledger(facts, request));
    let Some(ledger) = doomed.await? else {
        return Ok(());
    };
    let erasure = Erasure {
        player,
        ledger,
        next: request,
        at: driver.now(),
    };
    parking(context).park(erasure, HEAD_START, "").await?;
    steps(context, &erasure).await
}

async fn steps(context: &Context, erasure: &Erasure) -> Result<()> {
    let driver = context.driver();
    let Erasure {
        player,
        ledger,
        next,
        ..
    } = *erasure;
    cut_links(context, erasure).await?;
    let buried = driver.transact_mid_import(player, |facts| {
        erase::bury(context.rules(), facts, ledger, next)
    });
    let version = buried.await?;
    // Only now is the id dead, and its archive no longer proof of anything.
    driver.sweep(player, ledger).await?;
    parked::forget(driver.storage(), driver.game(), player, ledger).await?;
    match version {
        Some(version) => driver.beats(player).erase(version, TOMBSTONE_LIFE).await,
        None => Ok(()),
    }
}

/// The ledger is checked after the links are listed, so that a late repeat cuts none of the next
/// ledger's.
async fn cut_links(context: &Context, erasure: &Erasure) -> Result<()> {
    let driver = context.driver();
    let links = driver.links(erasure.player);
    loop {
        let listed = links.all().await?;
        let ledger = driver.query_mid_import(erasure.player, |facts| Ok(facts.ledger().id()));
        if listed.is_empty() || ledger.await? != erasure.ledger {
            return Ok(());
        }
        for link in listed {
            links.cut(link).await?;
        }
    }
}

/// Goes on past an erasure that fails, and reports that failure at the end.
pub(crate) async fn finish_older_than(context: &Context, age: Duration) -> Result<usize> {
    let parking = parking(context);
    let mut all = pin!(parking.all());
    let mut finished = 0;
    let mut failure = None;
    while let Some(item) = all.try_next().await? {
        let Parked { job: erasure, .. } = item.value?;
        if erasure.age(context) < age {
            continue;
        }
        match context.reported(erasure.player, steps(context, &erasure).await) {
            Ok(()) => {
                parking.remove(&erasure).await?;
                finished += 1;
            }
            Err(error) => failure = Some(error),
        }
    }
    failure.map_or(Ok(finished), Err)
}

/// The follower's part: it finishes each erasure, and later sweeps again.
pub(crate) struct Erasures<'a>(pub &'a Context);

#[async_trait]
impl Worker for Erasures<'_> {
    type Job = Erasure;

    async fn work(&self, erasures: &[Erasure]) -> Vec<Progress> {
        let erasure = &erasures[0];
        let wait = SWEEP_AGAIN_AFTER.saturating_sub(erasure.age(self.0));
        vec![match steps(self.0, erasure).await {
            Ok(()) if !wait.is_zero() => Progress::Later(wait),
            result => result.into(),
        }]
    }
}
