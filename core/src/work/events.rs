//! One event per stored entry, read from the ledger when it is sent.

use async_trait::async_trait;
use futures_util::future::{join_all, try_join_all};

use crate::{
    Event, Follower, Outbox, Progress, Reason, Result, Sink, Worker,
    game::Context,
    limits,
    model::event::{Address, Notice},
};

/// Notices in one page of pending events.
const NOTICES: usize = 50;

/// `None` if the entry's ledger has been erased.
async fn read(context: &Context, address: Address) -> Result<Option<Event>> {
    let driver = context.driver();
    let event = driver.query_mid_import(address.player, |facts| {
        if facts.ledger().id() != address.ledger {
            return Ok(None);
        }
        let entry = facts.entry(address.seq)?.cloned();
        Ok(entry.map(|entry| Event::new(driver.game(), facts.record(), entry)))
    });
    event.await
}

/// The follower's part: it sends events to one sink.
pub(crate) struct Sending<'a> {
    pub context: &'a Context,
    pub sink: &'a dyn Sink,
}

#[async_trait]
impl Worker for Sending<'_> {
    type Job = Address;

    fn batch(&self) -> usize {
        self.sink.batch()
    }

    async fn work(&self, addresses: &[Address]) -> Vec<Progress> {
        let reads = join_all(addresses.iter().map(|address| read(self.context, *address))).await;
        let events: Vec<Event> = reads.iter().flatten().flatten().cloned().collect();
        let answers = if events.is_empty() {
            Vec::new()
        } else {
            self.sink.send(&events).await
        };
        let mut answers = answers.into_iter();
        let progress = reads.into_iter().map(|read| match read {
            Ok(None) => Progress::Done,
            Ok(Some(_)) => match answers.next() {
                Some(Ok(())) => Progress::Done,
                Some(Err(cause)) => Progress::Failed(cause),
                None => Progress::Failed("the sink gave no answer".into()),
            },
            Err(error) => Progress::Failed(error.message),
        });
        progress.collect()
    }
}

/// For a program that reads the outbox itself. The notices' other work is done or parked first,
/// since the program goes on to remove them.
pub(crate) async fn pending(
    context: &Context,
    follower: &Follower,
    after: u64,
) -> Result<(Vec<Event>, u64)> {
    let driver = context.driver();
    let outbox = outbox(context)?;
    let page = driver
        .storage()
        .retry(|| outbox.pending(driver.game(), after, NOTICES))
        .await?;
    let reached = page.last().map_or(after, |last| last.number);
    let notices: Vec<_> = page.into_iter().map(|item| item.notice).collect();
    follower.follow(&notices).await?;
    let mut events = Vec::new();
    for notice in notices {
        let notice: Notice = notice.parse()?;
        let reads = try_join_all(notice.added().map(|address| read(context, address)));
        events.extend(reads.await?.into_iter().flatten());
    }
    Ok((events, reached))
}

pub(crate) async fn acknowledge(context: &Context, through: u64) -> Result<()> {
    let driver = context.driver();
    let storage = driver.storage();
    let outbox = outbox(context)?;
    loop {
        let page = storage
            .retry(|| outbox.pending(driver.game(), 0, limits::PAGE))
            .await?;
        let numbers = page.iter().map(|item| item.number);
        let sent: Vec<_> = numbers.filter(|number| *number <= through).collect();
        if sent.is_empty() {
            return Ok(());
        }
        storage.retry(|| outbox.acknowledge(&sent)).await?;
    }
}

fn outbox(context: &Context) -> Result<&dyn Outbox> {
    let outbox = context.driver().storage().outbox();
    outbox
        .ok_or_else(|| Reason::Invalid.because("this store has no outbox: read its change stream"))
}
