//! A store whose calls are timed and retried, and its shelves.

use std::{marker::PhantomData, sync::Arc, time::Duration};

use futures_util::{Stream, TryStreamExt, future::ready, stream};

use super::Deadline;
use crate::{Error, Outbox, Reason, Result, Runtime, Store, StoreResult, Versioned, limits};

#[derive(Clone)]
pub struct Storage {
    store: Arc<dyn Store>,
    runtime: Arc<dyn Runtime>,
    patience: Duration,
}

impl Storage {
    pub fn new(store: Arc<dyn Store>, runtime: Arc<dyn Runtime>, patience: Duration) -> Self {
        Self {
            store,
            runtime,
            patience,
        }
    }

    pub fn store(&self) -> &dyn Store {
        &*self.store
    }

    pub fn runtime(&self) -> &dyn Runtime {
        &*self.runtime
    }

    pub fn shelf<T: Versioned>(&self, name: String) -> Shelf<T> {
        Shelf {
            storage: self.clone(),
            name,
            items: PhantomData,
        }
    }

    /// Makes a call that is safe to repeat, under a deadline of its own.
    pub async fn retry<T, F>(&self, call: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = StoreResult<T>>,
    {
        self.deadline().retry(call).await
    }

    pub(crate) fn outbox(&self) -> Option<&dyn Outbox> {
        self.store.outbox()
    }

    pub(super) fn deadline(&self) -> Deadline<'_> {
        Deadline::new(self.runtime(), self.patience)
    }
}

/// A sorted map in storage.
pub struct Shelf<T> {
    storage: Storage,
    name: String,
    items: PhantomData<fn() -> T>,
}

/// An item on a shelf. One that cannot be read is an error in its place, and hides no other.
pub struct Item<T> {
    pub id: String,
    pub value: Result<T>,
}

impl<T: Versioned> Shelf<T> {
    pub async fn put(&self, id: &str, value: &T) -> Result<()> {
        self.shelve(id, Some(value.to_bytes())).await
    }

    pub async fn remove(&self, id: &str) -> Result<()> {
        self.shelve(id, None).await
    }

    pub async fn get(&self, id: &str) -> Result<Option<T>> {
        let first = self.page(id, 1).await?.pop();
        first
            .filter(|item| item.id == id)
            .map(|item| item.value)
            .transpose()
    }

    /// The first `limit` items whose ids are `from` or later.
    pub async fn page(&self, from: &str, limit: usize) -> Result<Vec<Item<T>>> {
        let store = self.storage.store();
        let page = self
            .storage
            .retry(|| store.browse(&self.name, from, limit))
            .await?;
        Ok(page
            .into_iter()
            .map(|(id, bytes)| self.read(id, &bytes))
            .collect())
    }

    /// Every item whose id starts with `prefix`, read a page at a time.
    pub fn starting_with<'a>(
        &'a self,
        prefix: &'a str,
    ) -> impl Stream<Item = Result<Item<T>>> + 'a {
        let pages = stream::try_unfold(Some(prefix.to_owned()), move |from| async move {
            let Some(from) = from else {
                return Ok::<_, Error>(None);
            };
            let page = self.page(&from, limits::PAGE).await?;
            let next = page.get(limits::PAGE - 1).map(|last| after(&last.id));
            let items = page.into_iter().map(Ok);
            Ok(Some((stream::iter(items), next)))
        });
        pages
            .try_flatten()
            .try_take_while(move |item: &Item<T>| ready(Ok(item.id.starts_with(prefix))))
    }

    async fn shelve(&self, id: &str, bytes: Option<Vec<u8>>) -> Result<()> {
        let store = self.storage.store();
        self.storage
            .retry(|| store.shelve(&self.name, id, bytes.clone()))
            .await
    }

    fn read(&self, id: String, bytes: &[u8]) -> Item<T> {
        let unreadable = |why| {
            Reason::Unavailable.because(format!("{id} in {} cannot be read: {why}", self.name))
        };
        Item {
            value: T::from_bytes(bytes).map_err(unreadable),
            id,
        }
    }
}

/// Where a shelf goes on after an id. No id holds a character that sorts before a space.
pub(crate) fn after(id: &str) -> String {
    format!("{id} ")
}
