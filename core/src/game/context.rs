//! A game without its data type: its rules, its driver, and the steps that every feature shares.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{
    Entry, Error, Granted, OnceName, Op, Outcome, PlayerId, Reason, Result, Timings,
    decide::{Decided, Facts, Plan, grant},
    driver::Driver,
    rules::Rules,
    work::gifts,
};

type ErrorHook = Box<dyn Fn(PlayerId, &Error) + Send + Sync>;
type FallbackHook = Box<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Hooks {
    pub on_error: Option<ErrorHook>,
    pub on_fallback: Option<FallbackHook>,
}

pub(crate) struct Context {
    rules: Rules,
    driver: Driver,
    timings: Timings,
    hooks: Hooks,
}

impl Context {
    pub fn new(rules: Rules, driver: Driver, timings: Timings, hooks: Hooks) -> Self {
        Self {
            rules,
            driver,
            timings,
            hooks,
        }
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn driver(&self) -> &Driver {
        &self.driver
    }

    pub fn timings(&self) -> Timings {
        self.timings
    }

    /// The entry that an op asks for.
    pub fn request(&self, op: Op) -> Result<Entry> {
        let mut request = op.into_request(self.driver.new_id(), self.driver.now())?;
        self.rules.complete(&mut request);
        Ok(request)
    }

    /// Stores an op, and for a gift its other end too.
    pub async fn grant(&self, player: PlayerId, request: &Entry) -> Result<Granted> {
        let granted = self
            .transact(player, |facts| grant::grant(&self.rules, facts, request))
            .await?;
        if granted.entry.is_gift_sent() {
            gifts::finish(self, player, granted.entry.seq).await?;
        }
        Ok(granted)
    }

    pub async fn preview(&self, player: PlayerId, request: &Entry) -> Result<Outcome> {
        let plan = self
            .driver
            .query(player, |facts| grant::grant(&self.rules, facts, request));
        match plan.await? {
            Plan::Commit(_, granted) | Plan::Answer(granted) => Ok(granted.outcome),
            Plan::Defer(_, error) => Err(error),
            _ => Err(Reason::InUse.because("a silent server still holds this player's data")),
        }
    }

    pub async fn look_up(&self, player: PlayerId, name: &OnceName) -> Result<Option<Entry>> {
        self.driver
            .transact(player, |facts| grant::look_up(facts, name))
            .await
    }

    /// Carries out a decision from outside any session, and tells the holder of its write.
    pub async fn transact<T>(
        &self,
        player: PlayerId,
        mut decide: impl FnMut(&Facts) -> Decided<T>,
    ) -> Result<T> {
        let mut news = None;
        let answer = self.driver.transact_eagerly(player, |facts| {
            let plan = decide(facts)?;
            if facts.record().lease().is_some() {
                news = match &plan {
                    Plan::Commit(..) | Plan::Prepare(_) => Some(facts.next_count()),
                    // A replay may be of a write whose own nudge was lost.
                    Plan::Answer(_) => Some(facts.count()),
                    _ => news,
                };
            }
            Ok(plan)
        });
        let answer = answer.await;
        if let Some(count) = news {
            self.nudge(player, count).await;
        }
        answer
    }

    /// If this fails, the holder hears when it next looks at the record.
    pub async fn nudge(&self, player: PlayerId, count: u64) {
        if let Err(error) = self.driver.beats(player).nudge(count).await {
            self.report_fallback(&error.message);
        }
    }

    /// Says why the snapshot store has had to be done without.
    pub fn report_fallback(&self, cause: &str) {
        if let Some(hook) = &self.hooks.on_fallback {
            hook(cause);
        }
    }

    pub fn reported<T>(&self, player: PlayerId, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| self.report(player, error))
    }

    /// Tells the error hook. A hook that panics must not change an answer.
    pub fn report(&self, player: PlayerId, error: &Error) {
        if let Some(hook) = &self.hooks.on_error {
            let _ = catch_unwind(AssertUnwindSafe(|| hook(player, error)));
        }
    }
}
