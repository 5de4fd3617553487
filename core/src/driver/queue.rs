//! Callers in one process queue for a record, so that they do not defeat each other's writes.
//! Safety never rests on this: the compare-and-swap alone decides between processes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use tokio::sync::OwnedMutexGuard;

use super::lock;
use crate::{Entry, Id, OnceName, Revision};

/// Doubts outlive their calls, so a long outage must not let them grow without end.
const REMEMBERED: usize = 100_000;
/// More than one write ever adds.
const DOUBTED_ENTRIES: usize = 1_000;

/// Writes that may yet land for as long as the record is at one revision.
#[derive(Clone)]
pub(super) struct Doubt {
    revision: Option<Revision>,
    entries: Vec<Doubted>,
}

#[derive(Clone)]
pub(super) struct Doubted {
    pub name: OnceName,
    pub id: Id,
}

impl Doubt {
    /// One more write over `revision`, which adds these entries.
    pub fn new(revision: Option<Revision>, earlier: Option<&Self>, added: &[Entry]) -> Self {
        let mut entries = earlier.map_or_else(Vec::new, |doubt| doubt.entries.clone());
        entries.retain(|known| added.iter().all(|entry| entry.id != known.id));
        entries.extend(added.iter().map(|entry| Doubted {
            name: entry.name.clone(),
            id: entry.id,
        }));
        entries.drain(..entries.len().saturating_sub(DOUBTED_ENTRIES));
        Self { revision, entries }
    }

    pub fn revision(&self) -> Option<Revision> {
        self.revision
    }

    pub fn entries(&self) -> &[Doubted] {
        &self.entries
    }
}

type Slot = Arc<tokio::sync::Mutex<Option<Doubt>>>;

#[derive(Default)]
pub(super) struct Queue(Mutex<BTreeMap<String, Slot>>);

/// The front of the queue for one key.
pub(super) struct Place<'a> {
    // Fields drop in order, and the slot must be free before the ticket looks at it.
    held: OwnedMutexGuard<Option<Doubt>>,
    _ticket: Ticket<'a>,
}

/// Forgets a key that nobody else waits for, and that is not in doubt.
struct Ticket<'a> {
    queue: &'a Queue,
    key: String,
}

impl Queue {
    pub async fn join(&self, key: &str) -> Place<'_> {
        let ticket = Ticket {
            queue: self,
            key: key.to_owned(),
        };
        let slot = lock(&self.0).entry(key.to_owned()).or_default().clone();
        Place {
            held: slot.lock_owned().await,
            _ticket: ticket,
        }
    }
}

impl Place<'_> {
    pub fn doubt(&self) -> Option<&Doubt> {
        self.held.as_ref()
    }

    pub fn set_doubt(&mut self, doubt: Option<Doubt>) {
        *self.held = doubt;
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut slots = lock(&self.queue.0);
        let is_crowded = slots.len() > REMEMBERED;
        let is_settled = |slot: &Slot| slot.try_lock().is_ok_and(|doubt| doubt.is_none());
        let is_idle =
            |slot: &Slot| Arc::strong_count(slot) == 1 && (is_crowded || is_settled(slot));
        if slots.get(&self.key).is_some_and(is_idle) {
            slots.remove(&self.key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_key_is_remembered_only_while_it_is_in_use_or_in_doubt() {
        let queue = Queue::default();
        let doubt = Doubt::new(None, None, &[]);
        queue.join("doubted").await.set_doubt(Some(doubt));
        let held = queue.join("settled").await;
        assert_eq!(lock(&queue.0).len(), 2);
        drop(held);
        assert_eq!(lock(&queue.0).keys().collect::<Vec<_>>(), ["doubted"]);
    }
}
