//! A lane carries one kind of work. What fails there is parked, and tried again for as long as it
//! takes; it holds back neither the rest of its lane nor any other.
//!
//! New work gets its first try in [`Lane::try_new`]. Parked work is tried in rounds, each of which
//! takes the next few jobs that are due, and goes on where the last one stopped.

use std::{convert::Infallible, sync::Mutex, time::Duration};

use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};

use super::{
    breaker::{Breaker, FIRST_TRY},
    parked::{Job, LONGEST_WAIT, Parked, Parking, WAITING},
};
use crate::{
    Progress, Result, Runtime, Setback, SetbackHook, Tally, Worker,
    driver::{lock, storage::after},
    limits,
};

/// Calls to a worker that run side by side.
const AT_ONCE: usize = 32;
/// Parked jobs in one round. A dead sink sees no more than this between pauses.
const ROUND: usize = 32;
/// After a round with nothing to do.
const IDLE: Duration = Duration::from_secs(1);
/// After a round in which everything failed, doubling.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Lane<J> {
    name: String,
    parking: Parking<J>,
    on_setback: SetbackHook,
    /// Where the next round starts; `None` at the first job.
    position: Mutex<Option<String>>,
    breaker: Mutex<Breaker>,
}

impl<J: Job> Lane<J> {
    pub fn new(name: &str, parking: Parking<J>, on_setback: SetbackHook) -> Self {
        Self {
            name: name.to_owned(),
            parking,
            on_setback,
            position: Mutex::default(),
            breaker: Mutex::default(),
        }
    }

    /// Tries new jobs, and parks what is not done. An error means that some job is neither.
    pub(crate) async fn try_new(&self, worker: &impl Worker<Job = J>, jobs: &[J]) -> Result<Tally> {
        let started = self.now();
        let took = || Duration::from_millis(self.now().abs_diff(started));
        let is_open = lock(&self.breaker).is_open(started);
        let progress = work(worker, jobs, || !is_open && took() < FIRST_TRY).await;
        let tally = self.report(&progress);
        if !is_open && !jobs.is_empty() {
            lock(&self.breaker).judge(took(), self.now());
        }
        let parks = jobs
            .iter()
            .zip(&progress)
            .filter_map(|(job, progress)| match progress {
                Progress::Done => None,
                Progress::Later(wait) => Some(self.parking.park(job.clone(), *wait, WAITING)),
                Progress::Failed(cause) => {
                    Some(self.parking.park(job.clone(), Duration::ZERO, cause))
                }
            });
        let parks = stream::iter(parks.collect::<Vec<_>>()).buffer_unordered(limits::PAGE);
        parks.try_collect::<()>().await?;
        Ok(tally)
    }

    /// Tries parked jobs as they fall due, for ever. It begins with them all, since a restart often
    /// comes with the cure.
    pub async fn retry_for_ever(&self, worker: &impl Worker<Job = J>) -> Infallible {
        let mut due_within = Duration::MAX;
        let mut pause = FIRST_PAUSE;
        loop {
            let tally = self.round(worker, due_within).await;
            if self.is_at_start() {
                due_within = Duration::ZERO;
            }
            if tally.done + tally.failed == 0 {
                self.runtime().sleep(IDLE).await;
            } else {
                self.pause_if_all_failed(tally, &mut pause).await;
            }
        }
    }

    /// Tries the parked jobs that are due. Those that fail get more tries for as long as others get
    /// done, which suits a sink that takes only so many at a time.
    pub async fn retry_due(&self, worker: &impl Worker<Job = J>) -> Tally {
        let mut last = self.rounds_to_the_end(worker, Duration::ZERO).await;
        let mut done = last.done;
        while last.done > 0 && last.failed > 0 {
            self.runtime().sleep(IDLE).await;
            last = self.rounds_to_the_end(worker, LONGEST_WAIT).await;
            done += last.done;
        }
        Tally { done, ..last }
    }

    async fn rounds_to_the_end(
        &self,
        worker: &impl Worker<Job = J>,
        due_within: Duration,
    ) -> Tally {
        let mut tallies = Vec::new();
        let mut pause = FIRST_PAUSE;
        loop {
            let tally = self.round(worker, due_within).await;
            tallies.push(tally);
            if self.is_at_start() {
                return tallies.into_iter().sum();
            }
            self.pause_if_all_failed(tally, &mut pause).await;
        }
    }

    async fn round(&self, worker: &impl Worker<Job = J>, due_within: Duration) -> Tally {
        let progress = self.retry_next(worker, due_within).await;
        self.report(&progress.unwrap_or_else(|error| vec![Progress::Failed(error.message)]))
    }

    async fn retry_next(
        &self,
        worker: &impl Worker<Job = J>,
        due_within: Duration,
    ) -> Result<Vec<Progress>> {
        let mut due = Vec::new();
        let mut unreadable = Vec::new();
        for parked in self.next_jobs(due_within).await? {
            match parked {
                Ok(parked) => due.push(parked),
                Err(error) => unreadable.push(Progress::Failed(error.message)),
            }
        }
        let jobs: Vec<_> = due.iter().map(|parked| parked.job.clone()).collect();
        let progress = work(worker, &jobs, || true).await;
        let notes = due.into_iter().zip(&progress);
        try_join_all(notes.map(|(parked, progress)| self.note(parked, progress))).await?;
        Ok([progress, unreadable].concat())
    }

    /// Moves on through the parking, so that jobs which keep failing take no other's turn.
    async fn next_jobs(&self, due_within: Duration) -> Result<Vec<Result<Parked<J>>>> {
        let from = lock(&self.position).clone();
        let page = self.parking.page(from.as_deref()).await?;
        let now = self.now();
        let mut next = page.get(limits::PAGE - 1).map(|last| after(&last.id));
        let mut jobs = Vec::new();
        for item in page {
            if jobs.len() == ROUND {
                next = Some(item.id);
                break;
            }
            let is_early = |parked: &Parked<J>| parked.due_in(now) > due_within;
            if !item.value.as_ref().is_ok_and(is_early) {
                jobs.push(item.value);
            }
        }
        *lock(&self.position) = next;
        Ok(jobs)
    }

    async fn note(&self, parked: Parked<J>, progress: &Progress) -> Result<()> {
        match progress {
            Progress::Done => self.parking.remove(&parked.job).await,
            Progress::Later(wait) => self.parking.put_off(parked, *wait, WAITING).await,
            Progress::Failed(cause) => {
                let wait = parked.back_off(self.now());
                self.parking.put_off(parked, wait, cause).await
            }
        }
    }

    async fn pause_if_all_failed(&self, tally: Tally, pause: &mut Duration) {
        if tally.done == 0 && tally.failed > 0 {
            self.runtime().sleep(*pause).await;
            *pause = LONGEST_PAUSE.min(*pause * 2);
        } else {
            *pause = FIRST_PAUSE;
        }
    }

    /// Tells the hook of the first failure, and counts all.
    fn report(&self, progress: &[Progress]) -> Tally {
        let first_failure = progress.iter().find_map(|progress| match progress {
            Progress::Failed(cause) => Some(cause),
            _ => None,
        });
        if let Some(cause) = first_failure {
            (self.on_setback)(Setback {
                lane: &self.name,
                cause,
            });
        }
        Tally::of(progress)
    }

    fn is_at_start(&self) -> bool {
        lock(&self.position).is_none()
    }

    fn now(&self) -> u64 {
        self.runtime().now()
    }

    fn runtime(&self) -> &dyn Runtime {
        self.parking.storage().runtime()
    }
}

/// Gives a worker its jobs, a few calls at a time. Those that may not begin are left for later.
async fn work<W: Worker>(
    worker: &W,
    jobs: &[W::Job],
    may_begin: impl Fn() -> bool,
) -> Vec<Progress> {
    let may_begin = &may_begin;
    let calls = jobs.chunks(worker.batch()).map(|jobs| async move {
        if may_begin() {
            worker.work(jobs).await
        } else {
            vec![Progress::Later(Duration::ZERO); jobs.len()]
        }
    });
    stream::iter(calls.collect::<Vec<_>>())
        .buffered(AT_ONCE)
        .concat()
        .await
}
