//! The life of a Rust session: live, ending, ended. The session and its background task share it.

use std::sync::{Arc, Mutex};

use super::holder::{self, Beat};
use crate::{
    AfterSave, Entry, Granted, Ledger, Op, PlayerId, Reason, Result, Seq,
    copies::catch_up::WorkingCopy,
    decide::{
        grant,
        lease::{Saved, ended},
    },
    driver::lock,
    game::Context,
};

pub(super) struct Shared {
    context: Arc<Context>,
    player: PlayerId,
    /// Held across storage calls that move the position or rely on it. Play goes on meanwhile.
    ledger: tokio::sync::Mutex<Ledger>,
    state: Mutex<State>,
}

enum State {
    Live(WorkingCopy),
    Ending(WorkingCopy),
    /// Its last save is stored.
    Closed,
    /// Another server has taken the lease.
    Lost,
}

impl State {
    fn copy(&mut self) -> Result<&mut WorkingCopy> {
        match self {
            Self::Live(copy) | Self::Ending(copy) => Ok(copy),
            Self::Closed | Self::Lost => Err(ended()),
        }
    }
}

impl Shared {
    pub fn new(context: Arc<Context>, opened: Saved) -> Self {
        let record = opened.record;
        let copy = WorkingCopy::new(opened.position, record.data_text().clone());
        Self {
            context,
            player: record.player(),
            ledger: record.ledger().clone().into(),
            state: State::Live(copy).into(),
        }
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub fn player(&self) -> PlayerId {
        self.player
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.state).copy().is_err()
    }

    pub fn reported<T>(&self, result: Result<T>) -> Result<T> {
        self.context.reported(self.player, result)
    }

    pub fn live<T>(&self, work: impl FnOnce(&mut WorkingCopy) -> Result<T>) -> Result<T> {
        match &mut *lock(&self.state) {
            State::Live(copy) => work(copy),
            _ => Err(ended()),
        }
    }

    pub async fn apply(&self, op: Op) -> Result<Granted> {
        let request = self.context.request(op)?;
        let ledger = self.ledger.lock().await;
        self.apply_with(&ledger, &request).await
    }

    pub async fn flush(&self) -> Result<Saved> {
        let mut ledger = self.ledger.lock().await;
        self.save(&mut ledger).await
    }

    pub async fn commit(&self, op: Op) -> Result<Granted> {
        let request = self.context.request(op)?;
        let mut ledger = self.ledger.lock().await;
        let pending = match self.apply_with(&ledger, &request).await {
            Ok(granted) if granted.entry.seq > Seq(0) => return Ok(granted),
            Ok(granted) => granted.entry,
            Err(error) if matches!(error.reason, Reason::Refused | Reason::UnknownProduct) => {
                let rules = self.context.rules();
                let confirmed = self.context.driver().transact(self.player, |facts| {
                    grant::confirm_refusal(rules, facts, &request, &error)
                });
                return confirmed.await;
            }
            Err(error) => return Err(error),
        };
        // The op stays in the working copy, so a failed save must not read as "nothing happened".
        let saved = self
            .save(&mut ledger)
            .await
            .map_err(|error| match error.reason {
                Reason::Ended => error,
                _ => Reason::Unresolved.because(error.message),
            });
        let mut entries = saved?.entries.into_iter();
        let stored = entries
            .find(|entry| entry.name == pending.name)
            .ok_or_else(ended)?;
        Granted::found(stored, &pending)
    }

    pub async fn beat(&self) -> Result<()> {
        let (copy, after) = self.freeze()?;
        if after == AfterSave::LetGo {
            return self.let_go().await;
        }
        if let Beat::Enough { at } = holder::beat(&self.context, self.player, copy).await {
            if let Ok(copy) = lock(&self.state).copy() {
                copy.mark_beaten(at);
            }
        } else if self.flush().await?.is_asked() {
            return self.let_go().await;
        }
        Ok(())
    }

    pub async fn let_go(&self) -> Result<()> {
        self.begin_ending();
        let mut ledger = self.ledger.lock().await;
        if matches!(*lock(&self.state), State::Closed) {
            return Ok(());
        }
        let Err(error) = self.save(&mut ledger).await else {
            return Ok(());
        };
        if let Ok((copy, _)) = self.freeze() {
            holder::beat(&self.context, self.player, copy).await;
        }
        Err(error)
    }

    fn begin_ending(&self) {
        let mut state = lock(&self.state);
        if let State::Live(copy) = &*state {
            *state = State::Ending(copy.clone());
        }
    }

    /// The copy as it stands, and what a save of it must do with the lease.
    fn freeze(&self) -> Result<(WorkingCopy, AfterSave)> {
        match &mut *lock(&self.state) {
            State::Live(copy) => Ok((copy.next_version(), AfterSave::Hold)),
            State::Ending(copy) => Ok((copy.next_version(), AfterSave::LetGo)),
            State::Closed | State::Lost => Err(ended()),
        }
    }

    /// `ledger` ends where the copy does, so any later twin of the name is met when catching up.
    async fn apply_with(&self, ledger: &Ledger, request: &Entry) -> Result<Granted> {
        if request.order().is_some_and(|order| order.gives.is_some()) {
            let why = "a gift changes two players: use `Game::process_receipt`";
            return Err(Reason::Invalid.because(why));
        }
        let mut known = self.live(|copy| Ok(copy.pending_named(&request.name).cloned()))?;
        if known.is_none() {
            let reader = self.context.driver().reader(self.player);
            known = reader.find(ledger, &request.name).await?;
        }
        if let Some(entry) = known {
            return Granted::found(entry, request);
        }
        let entry =
            self.live(|copy| copy.grant(self.context.rules(), self.player, request.clone()))?;
        Ok(Granted::applied(entry))
    }

    async fn save(&self, ledger: &mut Ledger) -> Result<Saved> {
        let (frozen, after) = self.freeze()?;
        let saved = holder::save(&self.context, self.player, &frozen, after).await;
        let mut state = lock(&self.state);
        if saved
            .as_ref()
            .is_err_and(|error| error.reason == Reason::Ended)
        {
            *state = State::Lost;
        }
        let saved = saved?;
        // Play has gone on during the save, so the live copy is caught up in its own right.
        let copy = state.copy()?;
        let entries: Vec<_> = saved.entries.iter().collect();
        let lost = copy.catch_up(
            self.context.rules(),
            self.player,
            &entries,
            self.context.driver().now(),
        );
        copy.mark_saved(&saved.position);
        ledger.clone_from(saved.record.ledger());
        if after == AfterSave::LetGo {
            *state = State::Closed;
        }
        drop(state);
        for error in &lost {
            self.context.report(self.player, error);
        }
        Ok(saved)
    }
}
