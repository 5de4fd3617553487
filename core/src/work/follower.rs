//! The follower turns each write's notice into work, and sees all work to its end.

use std::{convert::Infallible, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::future::{BoxFuture, join_all, select_all, try_join_all};
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher;

use super::{
    erasure::{self, Erasure, Erasures},
    events::Sending,
    unfinished::Unfinished,
};
use crate::{
    Claim, Id, Job, Lane, Outbox, Parking, Progress, Result, Setback, SetbackHook, Sink, Storage,
    Tally, Worker,
    game::Context,
    model::event::{Address, Notice},
};

/// Notices in one claim.
const CLAIMED: usize = 100;
/// Longer than following a claim takes. A follower that crashes delays its notices by this long.
const HOLD: Duration = Duration::from_secs(10);
/// After a claim that got nothing done.
const IDLE: Duration = Duration::from_millis(200);
/// After the outbox has failed.
const PAUSE: Duration = Duration::from_secs(2);

/// Finishes a game's gifts, refunds and erasures, and sends its events. Any number may
/// run at once, in any processes.
pub struct Follower {
    context: Arc<Context>,
    unfinished: Lane<Address>,
    erasures: Lane<Erasure>,
    notices: Lane<Unfollowed>,
    outlets: Vec<Outlet>,
    on_setback: SetbackHook,
}

struct Outlet {
    sink: Arc<dyn Sink>,
    lane: Lane<Address>,
}

/// A notice that came to a process which could not follow it.
#[derive(Clone, Serialize, Deserialize)]
struct Unfollowed {
    notice: String,
}

impl Unfollowed {
    const LANE: &str = "notices";
}

impl Job for Unfollowed {
    fn id(&self) -> String {
        let digest = Id(SipHasher::new().hash(self.notice.as_bytes()));
        match self.notice.parse::<Notice>() {
            Ok(notice) => format!("{}/{}/{digest}", notice.player(), notice.ledger()),
            Err(_) => digest.to_string(),
        }
    }
}

impl Follower {
    /// The lanes that are no sink's.
    pub(crate) const LANES: [&str; 3] = [Unfinished::LANE, Erasures::LANE, Unfollowed::LANE];

    pub(crate) fn new(
        context: Arc<Context>,
        sinks: Vec<Arc<dyn Sink>>,
        on_setback: SetbackHook,
    ) -> Self {
        let outlet = |sink: Arc<dyn Sink>| Outlet {
            lane: lane(&context, sink.name(), &on_setback),
            sink,
        };
        Self {
            unfinished: lane(&context, Unfinished::LANE, &on_setback),
            erasures: Lane::new(
                Erasures::LANE,
                erasure::parking(&context),
                on_setback.clone(),
            ),
            notices: lane(&context, Unfollowed::LANE, &on_setback),
            outlets: sinks.into_iter().map(outlet).collect(),
            on_setback,
            context,
        }
    }

    /// Follows the store's outbox, if it has one, and retries parked work, for ever.
    pub async fn run(&self) -> Infallible {
        let finisher = Unfinished(&self.context);
        let erasures = Erasures(&self.context);
        let notices = Notices(self);
        let senders = self.senders();
        let mut tasks: Vec<BoxFuture<Infallible>> = vec![
            Box::pin(self.unfinished.retry_for_ever(&finisher)),
            Box::pin(self.erasures.retry_for_ever(&erasures)),
            Box::pin(self.notices.retry_for_ever(&notices)),
        ];
        for (lane, sender) in &senders {
            tasks.push(Box::pin(lane.retry_for_ever(sender)));
        }
        if let Some(outbox) = self.outbox() {
            tasks.push(Box::pin(self.follow_outbox(outbox)));
        }
        select_all(tasks).await.0
    }

    /// Retries the parked work that is due, for a process that cannot [`run`](Self::run) for ever.
    pub async fn retry_parked(&self) -> Tally {
        let finisher = Unfinished(&self.context);
        let erasures = Erasures(&self.context);
        let notices = Notices(self);
        let senders = self.senders();
        let mut tasks: Vec<BoxFuture<Tally>> = vec![
            Box::pin(self.unfinished.retry_due(&finisher)),
            Box::pin(self.erasures.retry_due(&erasures)),
            Box::pin(self.notices.retry_due(&notices)),
        ];
        for (lane, sender) in &senders {
            tasks.push(Box::pin(lane.retry_due(sender)));
        }
        join_all(tasks).await.into_iter().sum()
    }

    /// Follows notices from a change stream. `Ok` means that all their work is done or parked.
    pub async fn follow(&self, notices: &[String]) -> Result<Tally> {
        let mut readable = Vec::new();
        let mut unreadable = Vec::new();
        for notice in notices {
            match notice.parse() {
                Ok(notice) => readable.push(notice),
                Err(_) => unreadable.push(Unfollowed {
                    notice: notice.clone(),
                }),
            }
        }
        let tallies = [
            self.notices.try_new(&Notices(self), &unreadable).await?,
            self.spread(&readable).await?,
        ];
        Ok(tallies.into_iter().sum())
    }

    /// Parks the notice of a game that this process does not know, for a follower that does.
    pub async fn hand_on(storage: &Storage, game: &str, notice: &str) -> Result<()> {
        let job = Unfollowed {
            notice: notice.to_owned(),
        };
        let parking = Parking::of_game(storage, game, Unfollowed::LANE);
        let cause = "it came to a follower that does not have this game";
        parking.park(job, Duration::ZERO, cause).await
    }

    /// Gives each lane its share of some notices.
    async fn spread(&self, notices: &[Notice]) -> Result<Tally> {
        let added: Vec<_> = notices.iter().flat_map(Notice::added).collect();
        let mut unfinished: Vec<_> = notices.iter().flat_map(Notice::unfinished).collect();
        unfinished.sort();
        unfinished.dedup();
        let finisher = Unfinished(&self.context);
        let senders = self.senders();
        let mut tasks: Vec<BoxFuture<Result<Tally>>> =
            vec![Box::pin(self.unfinished.try_new(&finisher, &unfinished))];
        for (lane, sender) in &senders {
            tasks.push(Box::pin(lane.try_new(sender, &added)));
        }
        try_join_all(
            notices
                .iter()
                .map(|notice| self.park_for_missing_sinks(notice)),
        )
        .await?;
        Ok(try_join_all(tasks).await?.into_iter().sum())
    }

    async fn park_for_missing_sinks(&self, notice: &Notice) -> Result<()> {
        let driver = self.context.driver();
        for name in notice.sinks() {
            if self.outlets.iter().any(|outlet| outlet.sink.name() == name) {
                continue;
            }
            let parking = Parking::of_game(driver.storage(), driver.game(), name);
            let cause = "it came to a follower that does not have this sink";
            for event in notice.added() {
                parking.park(event, Duration::ZERO, cause).await?;
            }
        }
        Ok(())
    }

    async fn follow_outbox(&self, outbox: &dyn Outbox) -> Infallible {
        loop {
            let pause = self.follow_claim(outbox).await.unwrap_or_else(|error| {
                (self.on_setback)(Setback {
                    lane: "outbox",
                    cause: &error.message,
                });
                Some(PAUSE)
            });
            if let Some(pause) = pause {
                self.context.driver().runtime().sleep(pause).await;
            }
        }
    }

    /// Returns how long to wait before the next claim. A backlog that can only be parked is taken
    /// slowly, so that it leaves the store to purchases.
    async fn follow_claim(&self, outbox: &dyn Outbox) -> Result<Option<Duration>> {
        let driver = self.context.driver();
        let storage = driver.storage();
        let now = driver.now();
        let claim = Claim {
            limit: CLAIMED,
            now,
            until: now + HOLD.as_millis() as u64,
        };
        let claimed = storage.retry(|| outbox.claim(driver.game(), claim)).await?;
        if claimed.is_empty() {
            return Ok(Some(IDLE));
        }
        let (numbers, notices): (Vec<_>, Vec<_>) = claimed
            .into_iter()
            .map(|item| (item.number, item.notice))
            .unzip();
        let tally = self.follow(&notices).await?;
        storage.retry(|| outbox.acknowledge(&numbers)).await?;
        let has_more = numbers.len() == CLAIMED && !tally.is_stuck();
        Ok((!has_more).then_some(IDLE))
    }

    /// A program that stores events and gives the follower no sink reads the outbox itself.
    fn outbox(&self) -> Option<&dyn Outbox> {
        let driver = self.context.driver();
        let is_the_programs = driver.has_durable_events() && self.outlets.is_empty();
        driver.storage().outbox().filter(|_| !is_the_programs)
    }

    fn senders(&self) -> Vec<(&Lane<Address>, Sending<'_>)> {
        let context = &*self.context;
        let senders = self.outlets.iter().map(|Outlet { sink, lane }| {
            (
                lane,
                Sending {
                    context,
                    sink: &**sink,
                },
            )
        });
        senders.collect()
    }
}

fn lane<J: Job>(context: &Context, name: &str, on_setback: &SetbackHook) -> Lane<J> {
    let driver = context.driver();
    let parking = Parking::of_game(driver.storage(), driver.game(), name);
    Lane::new(name, parking, on_setback.clone())
}

/// Follows the notices that were parked whole.
struct Notices<'a>(&'a Follower);

#[async_trait]
impl Worker for Notices<'_> {
    type Job = Unfollowed;

    async fn work(&self, jobs: &[Unfollowed]) -> Vec<Progress> {
        let followed = async {
            self.0.spread(&[jobs[0].notice.parse()?]).await?;
            Ok(())
        };
        vec![followed.await.into()]
    }
}
