//! Listing a player's deferred receipts.

use std::{cmp::Reverse, pin::pin};

use futures_util::{TryStreamExt, future::join_all};

use super::Context;
use crate::{Deferred, Record, Result, decide::deferred::is_open};

/// Names that are looked up side by side.
const AT_ONCE: usize = 50;

/// Up to `limit` of them, newest first. Traces on the shelf that have been settled are cleared away.
pub(super) async fn list(
    context: &Context,
    record: &Record,
    limit: usize,
) -> Result<Vec<Deferred>> {
    let driver = context.driver();
    let mut open: Vec<_> = record.deferred().iter().rev().cloned().collect();
    if record.has_shelved_deferred() {
        let shelf = driver.deferrals(record.player(), record.ledger().id());
        let mut pages = pin!(shelf.all().try_chunks(AT_ONCE).map_err(|error| error.1));
        while open.len() < limit
            && let Some(mut page) = pages.try_next().await?
        {
            page.retain(|trace| {
                record
                    .deferred()
                    .iter()
                    .all(|newer| newer.name != trace.name)
            });

            let verdicts = driver.query_about(record, |facts| {
                facts.prefetch(page.iter().map(|trace| &trace.name))?;
                page.iter()
                    .map(|trace| is_open(facts, trace))
                    .collect::<Result<Vec<_>, _>>()
            });
            let mut settled = Vec::new();
            for (is_open, trace) in verdicts.await?.into_iter().zip(page) {
                if is_open {
                    open.push(trace);
                } else {
                    settled.push(trace.name);
                }
            }
            // One that stays is only passed over again.
            join_all(settled.iter().map(|name| shelf.remove(name))).await;
        }
    }
    open.sort_by_key(|trace| Reverse(trace.at));
    open.truncate(limit);
    Ok(open)
}
