//! Callers in one process take turns at a record, so that they do not defeat each other's writes.
//! Safety never rests on this: the compare-and-swap alone decides between processes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::OwnedMutexGuard;

use crate::Revision;

/// Doubts outlive their calls, so a long outage must not let them grow without end.
const REMEMBERED: usize = 100_000;

/// A write that may yet land for as long as the record is at this revision.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Doubt(pub Option<Revision>);

type Slot = Arc<tokio::sync::Mutex<Option<Doubt>>>;

#[derive(Default)]
pub(crate) struct Turns(Mutex<BTreeMap<String, Slot>>);

/// A place in the queue for one key.
pub(crate) struct Turn<'a> {
    turns: &'a Turns,
    key: String,
    held: Option<OwnedMutexGuard<Option<Doubt>>>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Turns {
    pub async fn take(&self, key: &str) -> Turn<'_> {
        let mut turn = Turn {
            turns: self,
            key: key.to_owned(),
            held: None,
        };
        let slot = lock(&self.0).entry(key.to_owned()).or_default().clone();
        turn.held = Some(slot.lock_owned().await);
        turn
    }
}

impl Turn<'_> {
    pub fn doubt(&mut self) -> &mut Option<Doubt> {
        self.held
            .as_mut()
            .expect("a turn is handed out only once it is held")
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.held = None;
        let mut slots = lock(&self.turns.0);
        let crowded = slots.len() > REMEMBERED;
        let idle = |slot: &Slot| {
            Arc::strong_count(slot) == 1
                && (crowded || slot.try_lock().is_ok_and(|doubt| doubt.is_none()))
        };
        if slots.get(&self.key).is_some_and(idle) {
            slots.remove(&self.key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_key_is_remembered_only_while_it_is_in_use_or_in_doubt() {
        let turns = Turns::default();
        *turns.take("doubted").await.doubt() = Some(Doubt(None));
        let held = turns.take("settled").await;
        assert_eq!(lock(&turns.0).len(), 2);
        drop(held);
        assert_eq!(lock(&turns.0).keys().collect::<Vec<_>>(), ["doubted"]);
    }
}
