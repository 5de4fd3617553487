//! A digest of each ledger id that a game has erased. It leads back to no player and no event. A
//! game's cursor outlives any tombstone, and only these tell it from a cursor that was never issued.

use futures_util::{Stream, TryStreamExt, future::ready};
use serde::{Deserialize, Serialize};

use super::Driver;
use crate::{Id, Result, Shelf, Versioned};

pub(crate) struct ErasedLedgers(Shelf<Erased>);

#[derive(Serialize, Deserialize)]
struct Erased {}

impl Versioned for Erased {}

fn digest(ledger: Id) -> Id {
    ledger.offshoot(0)
}

impl ErasedLedgers {
    pub(super) fn new(driver: &Driver) -> Self {
        Self(driver.storage().shelf(format!("erased:{}", driver.game())))
    }

    pub async fn add(&self, ledger: Id) -> Result<()> {
        self.add_digest(digest(ledger)).await
    }

    pub async fn add_digest(&self, digest: Id) -> Result<()> {
        self.0.put(&digest.to_string(), &Erased {}).await
    }

    pub async fn has(&self, ledger: Id) -> Result<bool> {
        Ok(self.0.get(&digest(ledger).to_string()).await?.is_some())
    }

    pub fn digests(&self) -> impl Stream<Item = Result<Id>> + '_ {
        self.0
            .starting_with("")
            .and_then(|item| ready(item.id.parse()))
    }
}
