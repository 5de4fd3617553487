//! The follower's part in the entries that a record marks unfinished.

use std::time::Duration;

use async_trait::async_trait;

use super::{gifts, refunds};
use crate::{
    Progress, Result, Worker, decide::refund::Finish, game::Context, model::event::Address,
};

/// Between looks at a holder whose save a refund waits for.
const WATCH_HOLDER: Duration = Duration::from_secs(10);

/// Finishes the gifts and the refunds that their callers did not.
pub(crate) struct Unfinished<'a>(pub &'a Context);

impl Unfinished<'_> {
    pub const LANE: &'static str = "unfinished";

    async fn finish(&self, address: &Address) -> Result<Progress> {
        let Address {
            player,
            ledger,
            seq,
        } = *address;
        let entry = self.0.driver().query(player, |facts| {
            if facts.ledger().id() != ledger || !facts.record().unfinished().contains(&seq) {
                return Ok(None);
            }
            Ok(facts.entry(seq)?.cloned())
        });
        match entry.await? {
            Some(entry) if entry.waiting().is_some() => {
                if let Finish::Held = refunds::finish(self.0, player, seq).await? {
                    return Ok(Progress::Later(WATCH_HOLDER));
                }
            }
            Some(_) => gifts::finish(self.0, player, seq).await?,
            None => {}
        }
        Ok(Progress::Done)
    }
}

#[async_trait]
impl Worker for Unfinished<'_> {
    type Job = Address;

    async fn work(&self, entries: &[Address]) -> Vec<Progress> {
        let progress = self.finish(&entries[0]).await;
        vec![progress.unwrap_or_else(|error| Progress::Failed(error.message))]
    }
}
