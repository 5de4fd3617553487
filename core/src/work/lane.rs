//! A lane carries one kind of work. What fails there is parked, and tried again for as long as it
//! takes; it holds back neither the rest of its lane nor any other.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use futures_util::{StreamExt, future::try_join_all, stream};

use super::parked::{Job, Parked, Parking};
use crate::{
    Result, Runtime,
    driver::{lock, storage::after},
    limits,
};

/// Calls to a worker that run side by side.
const AT_ONCE: usize = 16;
/// Parked jobs in one round. A dead sink sees no more than this between pauses.
const ROUND: usize = 32;
/// After a round with nothing to do.
const IDLE: Duration = Duration::from_secs(1);
/// After a round in which everything failed, doubling.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// New work shares its time with the other lanes. What has not begun by then is parked.
const FIRST_TRY: Duration = Duration::from_secs(2);
/// This many failures, and no success, mean that the lane is down.
const DOWN: usize = 8;
/// How long a lane that is down or slow parks new work untried, doubling.
const LONGEST_REST: Duration = Duration::from_secs(60);

/// What came of one try at a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// It went well, and has another step after this long.
    Later(Duration),
    Failed(String),
}

impl From<Result<()>> for Progress {
    fn from(result: Result<()>) -> Self {
        result.map_or_else(|error| Self::Failed(error.message), |()| Self::Done)
    }
}

/// Does the jobs of a lane. Any job may be given to it again, or to two processes at once.
#[async_trait]
pub trait Worker: Sync {
    type Job: Job;

    /// The most jobs that one call takes.
    fn batch(&self) -> usize {
        1
    }

    /// Answers for each job, in order.
    async fn work(&self, jobs: &[Self::Job]) -> Vec<Progress>;
}

/// Work that has failed, and will be tried again.
#[derive(Clone, Copy, Debug)]
pub struct Setback<'a> {
    pub lane: &'a str,
    pub cause: &'a str,
}

pub type SetbackHook = Arc<dyn Fn(Setback) + Send + Sync>;

/// How some jobs went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub done: usize,
    pub parked: usize,
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |sum, tally| Self {
            done: sum.done + tally.done,
            parked: sum.parked + tally.parked,
        })
    }
}

impl Tally {
    /// There was work, and none of it got done.
    pub fn is_stuck(&self) -> bool {
        self.done == 0 && self.parked > 0
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Pick {
    Due,
    All,
}

/// A time in which new work is parked untried.
#[derive(Default)]
struct Rest {
    since: u64,
    length: Duration,
}

pub struct Lane<J> {
    name: String,
    parking: Parking<J>,
    on_setback: SetbackHook,
    /// Where the next round starts; `None` at the first job.
    position: Mutex<Option<String>>,
    rest: Mutex<Rest>,
}

impl<J: Job> Lane<J> {
    pub fn new(name: &str, parking: Parking<J>, on_setback: SetbackHook) -> Self {
        Self {
            name: name.to_owned(),
            parking,
            on_setback,
            position: Mutex::default(),
            rest: Mutex::default(),
        }
    }

    /// Tries parked jobs as they fall due, for ever. It begins with them all, since a restart
    /// often comes with the cure.
    pub async fn run(&self, worker: &impl Worker<Job = J>) -> Infallible {
        let mut pick = Pick::All;
        let mut pause = FIRST_PAUSE;
        loop {
            let tally = self.round(worker, pick).await;
            if self.is_at_start() {
                pick = Pick::Due;
            }
            if tally == Tally::default() {
                self.runtime().sleep(IDLE).await;
            } else {
                self.pause_if_stuck(tally, &mut pause).await;
            }
        }
    }

    /// Tries the parked jobs that are due, and those that fail again for as long as others get
    /// done.
    pub async fn drain(&self, worker: &impl Worker<Job = J>) -> Tally {
        let mut total = self.pass(worker, Pick::Due).await;
        let mut last = total;
        while last.done > 0 && last.parked > 0 {
            self.runtime().sleep(IDLE).await;
            last = self.pass(worker, Pick::All).await;
            total = Tally {
                done: total.done + last.done,
                parked: last.parked,
            };
        }
        total
    }

    /// Tries new jobs at once, and parks what is not done. An error means that some job is neither.
    pub(crate) async fn take(&self, worker: &impl Worker<Job = J>, jobs: &[J]) -> Result<Tally> {
        let started = self.runtime().now();
        let is_resting = self.is_resting(started);
        let may_begin = || !is_resting && self.elapsed(started) < FIRST_TRY;
        let progress = self.work(worker, jobs, may_begin).await;
        let tally = self.tally(&progress);
        if !is_resting && !jobs.is_empty() {
            self.rest_if_troubled(tally, started);
        }
        let parks = jobs
            .iter()
            .zip(&progress)
            .filter_map(|(job, progress)| match progress {
                Progress::Done => None,
                Progress::Later(wait) => Some(self.parking.park(job.clone(), *wait, "")),
                Progress::Failed(cause) => {
                    Some(self.parking.park(job.clone(), Duration::ZERO, cause))
                }
            });
        let mut parks = stream::iter(parks.collect::<Vec<_>>()).buffer_unordered(limits::PAGE);
        while let Some(parked) = parks.next().await {
            parked?;
        }
        Ok(tally)
    }

    async fn pass(&self, worker: &impl Worker<Job = J>, pick: Pick) -> Tally {
        let mut rounds = Vec::new();
        let mut pause = FIRST_PAUSE;
        loop {
            let tally = self.round(worker, pick).await;
            rounds.push(tally);
            if self.is_at_start() {
                return rounds.into_iter().sum();
            }
            self.pause_if_stuck(tally, &mut pause).await;
        }
    }

    async fn round(&self, worker: &impl Worker<Job = J>, pick: Pick) -> Tally {
        self.try_round(worker, pick).await.unwrap_or_else(|error| {
            self.report(&error.message);
            Tally { done: 0, parked: 1 }
        })
    }

    async fn try_round(&self, worker: &impl Worker<Job = J>, pick: Pick) -> Result<Tally> {
        let mut picked = Vec::new();
        let mut unreadable = Vec::new();
        for parked in self.next_jobs(pick).await? {
            match parked {
                Ok(parked) => picked.push(parked),
                Err(error) => unreadable.push(Progress::Failed(error.message)),
            }
        }
        let jobs: Vec<_> = picked.iter().map(|parked| parked.job.clone()).collect();
        let mut progress = self.work(worker, &jobs, || true).await;
        let notes = picked
            .into_iter()
            .zip(&progress)
            .map(|(parked, progress)| self.note(parked, progress));
        try_join_all(notes).await?;
        progress.extend(unreadable);
        Ok(self.tally(&progress))
    }

    /// Moves on through the parking, so that jobs which keep failing take no other's turn.
    async fn next_jobs(&self, pick: Pick) -> Result<Vec<Result<Parked<J>>>> {
        let from = lock(&self.position).clone();
        let page = self.parking.page(from.as_deref()).await?;
        let now = self.runtime().now();
        let mut next = page.get(limits::PAGE - 1).map(|last| after(&last.id));
        let mut jobs = Vec::new();
        for item in page {
            if jobs.len() == ROUND {
                next = Some(item.id);
                break;
            }
            let is_early = item.value.as_ref().is_ok_and(|parked| !parked.is_due(now));
            if pick == Pick::All || !is_early {
                jobs.push(item.value);
            }
        }
        *lock(&self.position) = next;
        Ok(jobs)
    }

    async fn work(
        &self,
        worker: &impl Worker<Job = J>,
        jobs: &[J],
        may_begin: impl Fn() -> bool,
    ) -> Vec<Progress> {
        let may_begin = &may_begin;
        let calls = jobs.chunks(worker.batch()).map(|jobs| async move {
            if may_begin() {
                return worker.work(jobs).await;
            }
            let cause = "it was not tried, since the work before it was failing or slow";
            vec![Progress::Failed(cause.into()); jobs.len()]
        });
        stream::iter(calls.collect::<Vec<_>>())
            .buffered(AT_ONCE)
            .concat()
            .await
    }

    async fn note(&self, parked: Parked<J>, progress: &Progress) -> Result<()> {
        match progress {
            Progress::Done => self.parking.remove(&parked.job).await,
            Progress::Later(wait) => self.parking.put_off(parked, *wait, "").await,
            Progress::Failed(cause) => {
                let wait = parked.back_off(self.runtime().now());
                self.parking.put_off(parked, wait, cause).await
            }
        }
    }

    /// Also reports the first failure.
    fn tally(&self, progress: &[Progress]) -> Tally {
        let causes: Vec<_> = progress
            .iter()
            .filter_map(|progress| match progress {
                Progress::Failed(cause) => Some(cause),
                _ => None,
            })
            .collect();
        if let Some(cause) = causes.first() {
            self.report(cause);
        }
        Tally {
            done: progress.len() - causes.len(),
            parked: causes.len(),
        }
    }

    async fn pause_if_stuck(&self, tally: Tally, pause: &mut Duration) {
        if tally.is_stuck() {
            self.runtime().sleep(*pause).await;
            *pause = LONGEST_PAUSE.min(*pause * 2);
        } else {
            *pause = FIRST_PAUSE;
        }
    }

    fn rest_if_troubled(&self, tally: Tally, started: u64) {
        let is_down = tally.done == 0 && tally.parked >= DOWN;
        let is_slow = self.elapsed(started) >= FIRST_TRY;
        let mut rest = lock(&self.rest);
        rest.since = self.runtime().now();
        rest.length = if is_down || is_slow {
            (rest.length * 2).clamp(FIRST_TRY, LONGEST_REST)
        } else {
            Duration::ZERO
        };
    }

    fn is_resting(&self, now: u64) -> bool {
        let rest = lock(&self.rest);
        Duration::from_millis(now.abs_diff(rest.since)) < rest.length
    }

    fn is_at_start(&self) -> bool {
        lock(&self.position).is_none()
    }

    fn elapsed(&self, since: u64) -> Duration {
        Duration::from_millis(self.runtime().now().abs_diff(since))
    }

    fn report(&self, cause: &str) {
        (self.on_setback)(Setback {
            lane: &self.name,
            cause,
        });
    }

    fn runtime(&self) -> &dyn Runtime {
        self.parking.storage().runtime()
    }
}
