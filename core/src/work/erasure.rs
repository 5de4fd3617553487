//! Erasure, the one end of "for ever".

use std::{pin::pin, time::Duration};

use async_trait::async_trait;
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::{
    gifts,
    parked::{self, Parked, WAITING},
};
use crate::{
    Backlog, Id, Job, Link, Parking, PlayerId, Progress, Result, Worker,
    decide::{
        Facts,
        erase::{self, Burial, TOMBSTONE_LIFE},
    },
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
    #[serde(default)]
    origin: Origin,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    #[default]
    Here,
    /// Another store has made the erasure, and settled the player's gifts.
    Import,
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

pub(crate) async fn erase(
    context: &Context,
    player: PlayerId,
    request: Id,
    origin: Origin,
) -> Result<()> {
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
        origin,
    };
    parking(context).park(erasure, HEAD_START, WAITING).await?;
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
    if erasure.origin == Origin::Here {
        let settled = gifts::settle_before_erasure(context, player, ledger).await;
        // Another player's record may hold an erasure up for a while, and not for ever.
        if erasure.age(context) < SWEEP_AGAIN_AFTER {
            settled?;
        }
    }
    let bury = |facts: &Facts| erase::bury(context.rules(), facts, ledger, next);
    let version = loop {
        match driver.transact_mid_import(player, bury).await? {
            Burial::LinksAreLeft(links) => cut(context, erasure, links).await?,
            Burial::Done(version) => break version,
        }
    };
    // Only now is the id dead, and its archive no longer proof of anything.
    driver.sweep(player, ledger).await?;
    driver.erased_ledgers().add(ledger).await?;
    driver.deferrals(player, ledger).clear().await?;
    parked::forget(driver.storage(), driver.game(), player, ledger).await?;
    match version {
        Some(version) => driver.beats(player).erase(version, TOMBSTONE_LIFE).await,
        None => Ok(()),
    }
}

/// The ledger is checked again after the links were listed, so that a late repeat cuts none of the
/// next ledger's.
async fn cut(context: &Context, erasure: &Erasure, listed: Vec<Link>) -> Result<()> {
    let driver = context.driver();
    let ledger = driver.query_mid_import(erasure.player, |facts| Ok(facts.ledger().id()));
    if ledger.await? == erasure.ledger {
        let links = driver.links(erasure.player);
        for link in listed {
            links.cut(link).await?;
        }
    }
    Ok(())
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

/// The first erasure that is failing, if any. Those that only wait for their second sweep are not.
pub(crate) async fn backlog(context: &Context) -> Result<Option<Backlog>> {
    let parking = parking(context);
    let mut all = pin!(parking.all());
    while let Some(item) = all.try_next().await? {
        if let Some(cause) = item.value?.failure() {
            return Ok(Some(Backlog {
                lane: Erasures::LANE.into(),
                cause: cause.into(),
            }));
        }
    }
    Ok(None)
}

/// The follower's part: it finishes each erasure, and later sweeps again.
pub(crate) struct Erasures<'a>(pub &'a Context);

impl Erasures<'_> {
    pub const LANE: &'static str = "erasures";
}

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
