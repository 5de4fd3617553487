//! The life of a Rust session: live, ending, ended. The session and its background task share it.

use std::sync::{Arc, Mutex};

use super::{
    copy::Copy,
    holder::{Saved, ended},
};
use crate::{
    Entry, Granted, Ledger, Op, Outcome, PlayerId, Reason, Result, Seq, decide,
    driver::turns::lock, game::Core, limits, model::json,
};

pub(super) struct Shared {
    pub core: Arc<Core>,
    pub player: PlayerId,
    /// Held across storage calls that move the position or rely on it. Play goes on meanwhile.
    pub ledger: tokio::sync::Mutex<Ledger>,
    state: Mutex<State>,
}

enum State {
    Live(Copy),
    Ending(Copy),
    Ended { saved: bool },
}

impl Shared {
    pub fn new(core: Arc<Core>, player: PlayerId, ledger: Ledger, copy: Copy) -> Self {
        Self {
            core,
            player,
            ledger: ledger.into(),
            state: State::Live(copy).into(),
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(*lock(&self.state), State::Ended { .. })
    }

    pub fn reported<T>(&self, result: Result<T>) -> Result<T> {
        self.core.reported(self.player, result)
    }

    pub fn live<T>(&self, work: impl FnOnce(&mut Copy) -> Result<T>) -> Result<T> {
        if let State::Live(copy) = &mut *lock(&self.state) {
            work(copy)
        } else {
            Err(ended())
        }
    }

    /// The copy as it stands, under a new count, and whether the session is ending.
    fn freeze(&self) -> Result<(Copy, bool)> {
        let mut state = lock(&self.state);
        let ending = matches!(*state, State::Ending(_));
        let (State::Live(copy) | State::Ending(copy)) = &mut *state else {
            return Err(ended());
        };
        copy.position.count += 1;
        Ok((copy.clone(), ending))
    }

    /// `ledger` ends where the copy does, so any later twin of the name will be met when catching up.
    pub async fn apply(&self, ledger: &Ledger, draft: &Entry) -> Result<Granted> {
        if draft.gives.is_some() {
            return Err(
                Reason::Invalid.because("a gift changes two players: use `Game::process_receipt`")
            );
        }
        let unsaved = self.live(|copy| {
            Ok(copy
                .unsaved
                .iter()
                .find(|entry| entry.name == draft.name)
                .cloned())
        })?;
        let known = if unsaved.is_some() {
            unsaved
        } else {
            self.core
                .look(self.player)
                .find(ledger, &draft.name)
                .await?
        };
        if let Some(entry) = known {
            return decide::replay(entry, draft);
        }
        self.live(|copy| {
            let mut entry = draft.clone();
            let changed = self.core.rules.grant(self.player, &copy.data, &mut entry)?;
            if json::to_bytes(&(&copy.unsaved, &entry)).len() > limits::UNSAVED_BYTES {
                return Err(Reason::Refused.because("too many ops are unsaved: flush first"));
            }
            copy.accept(changed);
            copy.unsaved.push(entry.clone());
            Ok(Granted {
                outcome: Outcome::Applied,
                entry,
            })
        })
    }

    pub async fn commit(&self, op: Op) -> Result<Granted> {
        let draft = self.core.draft(op)?;
        let mut ledger = self.ledger.lock().await;
        let applied = match self.apply(&ledger, &draft).await {
            Ok(granted) if granted.entry.seq > Seq(0) => return Ok(granted),
            Ok(granted) => granted.entry,
            Err(error) => return self.core.refusal(self.player, &draft, error).await,
        };
        let stored = self
            .save(&mut ledger)
            .await?
            .entries
            .into_iter()
            .find(|entry| entry.name == applied.name);
        let granted = decide::replay(stored.ok_or_else(ended)?, &draft)?;
        Ok(Granted {
            outcome: if granted.entry.id == applied.id {
                Outcome::Applied
            } else {
                Outcome::Replayed
            },
            ..granted
        })
    }

    pub async fn save(&self, ledger: &mut Ledger) -> Result<Saved> {
        let (frozen, ending) = self.freeze()?;
        let saved = self.core.save(self.player, &frozen, ending).await;
        let mut state = lock(&self.state);
        let (State::Live(copy) | State::Ending(copy)) = &mut *state else {
            return Err(ended());
        };
        let saved = match saved {
            Err(error) if error.reason == Reason::Ended => {
                *state = State::Ended { saved: false };
                return Err(error);
            }
            saved => saved?,
        };
        // Play has gone on during the save, so the live copy is caught up in its own right.
        let twins = copy.catch_up(&self.core.rules, self.player, &saved.entries);
        copy.position.saved_at = self.core.runtime.now();
        ledger.clone_from(&saved.record.ledger);
        if ending {
            *state = State::Ended { saved: true };
        }
        drop(state);
        self.core.announce(&saved.record, &twins.stored);
        twins
            .lost
            .into_iter()
            .for_each(|error| drop(self.reported::<()>(Err(error))));
        Ok(saved)
    }

    pub async fn beat(&self) -> Result<()> {
        let (frozen, ending) = self.freeze()?;
        if !ending {
            if self.core.snapshot(self.player, frozen).await {
                return Ok(());
            }
            if !self.save(&mut *self.ledger.lock().await).await?.is_asked() {
                return Ok(());
            }
        }
        self.let_go().await
    }

    pub async fn let_go(&self) -> Result<()> {
        {
            let mut state = lock(&self.state);
            if let State::Live(copy) = &*state {
                *state = State::Ending(copy.clone());
            }
        }
        let mut ledger = self.ledger.lock().await;
        if matches!(*lock(&self.state), State::Ended { saved: true }) {
            return Ok(());
        }
        let saved = self.save(&mut ledger).await;
        if let (Err(_), Ok((frozen, _))) = (&saved, self.freeze()) {
            self.core.snapshot(self.player, frozen).await;
        }
        saved.map(drop)
    }
}
