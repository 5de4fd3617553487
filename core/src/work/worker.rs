//! Whoever does the jobs of a lane, and what comes of a try.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use crate::{Job, Result};

/// Any job may be given to it again, or to two processes at once.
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

/// What came of one try at a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// Nothing went wrong, and there is more to do after this long.
    Later(Duration),
    Failed(String),
}

impl From<Result<()>> for Progress {
    fn from(result: Result<()>) -> Self {
        result.map_or_else(|error| Self::Failed(error.message), |()| Self::Done)
    }
}

/// How many jobs came to each kind of [`Progress`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub done: usize,
    pub later: usize,
    pub failed: usize,
}

impl Tally {
    pub const ONE_FAILURE: Self = Self {
        done: 0,
        later: 0,
        failed: 1,
    };

    pub(super) fn of(progress: &[Progress]) -> Self {
        let mut tally = Self::default();
        for progress in progress {
            match progress {
                Progress::Done => tally.done += 1,
                Progress::Later(_) => tally.later += 1,
                Progress::Failed(_) => tally.failed += 1,
            }
        }
        tally
    }

    /// There was work, and none of it got done.
    pub(super) fn is_stuck(&self) -> bool {
        self.done == 0 && self.later + self.failed > 0
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |sum, tally| Self {
            done: sum.done + tally.done,
            later: sum.later + tally.later,
            failed: sum.failed + tally.failed,
        })
    }
}

/// Work that has failed, and will be tried again.
#[derive(Clone, Copy, Debug)]
pub struct Setback<'a> {
    pub lane: &'a str,
    pub cause: &'a str,
}

pub type SetbackHook = Arc<dyn Fn(Setback) + Send + Sync>;
