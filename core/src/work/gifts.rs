//! The steps of a gift, each of which is one decision about one record.

use async_trait::async_trait;

use crate::{
    Entry, Error, Id, Link, Op, Order, Outcome, PlayerId, Progress, Reason, Result, Seq, Worker,
    decide::{
        Decided, Facts, Plan,
        gift::{self, Closed, FarEnd, Gift},
        intent::{self, Unused},
    },
    game::Context,
    model::event::Address,
};

pub(crate) async fn intend(
    context: &Context,
    buyer: PlayerId,
    recipient: PlayerId,
    id: Id,
    op: Op,
) -> Result<()> {
    let driver = context.driver();
    let request = context.request(op)?;
    let Some(Order {
        product,
        gives: Some(goods),
        ..
    }) = request.order()
    else {
        let why = "that product is not a gift: nothing says what it gives";
        return Err(Reason::UnknownProduct.because(why));
    };
    let before = driver.query(buyer, |facts| {
        let seen = facts.ledger().length();
        Ok((seen, facts.link(id)?, intent::is_known(facts, id, seen)?))
    });
    let (seen, stored, is_known) = before.await?;
    let link = stored.unwrap_or(Link::new(buyer, id, recipient));
    let used = || Reason::Mismatch.because("that gift id has been used for another gift");
    if link.other != recipient {
        return Err(used());
    }
    // Nobody should pay for what the recipient cannot take.
    let goods = Order::new(goods.clone());
    let received = gift::received(&request, goods, link.far, request.id, request.at);
    let has_arrived = context.preview(recipient, &received).await? == Outcome::Replayed;
    match (stored, has_arrived) {
        _ if is_known => return Ok(()),
        (Some(_), true) => return Ok(()),
        (None, true) => return Err(used()),
        (None, false) => driver.links(buyer).tie(link).await?,
        (Some(_), false) => {}
    }
    let unused = driver.transact(buyer, |facts| intent::store(facts, id, product, seen));
    cut(context, buyer, unused.await?).await
}

pub(crate) async fn cancel(context: &Context, buyer: PlayerId, id: Id) -> Result<()> {
    let unused = context
        .driver()
        .transact(buyer, |facts| intent::withdraw(facts, id));
    cut(context, buyer, unused.await?).await
}

async fn cut(context: &Context, buyer: PlayerId, Unused(id): Unused) -> Result<()> {
    let links = context.driver().links(buyer);
    if let Some(id) = id
        && let Some(link) = links.get(id).await?
    {
        links.cut(link).await?;
    }
    Ok(())
}

/// Brings the far end of a gift in line with its buyer's record. That record is stored by now, so a
/// failure must not read as "nothing happened".
pub(crate) async fn finish(context: &Context, buyer: PlayerId, seq: Seq) -> Result<()> {
    steps(context, buyer, seq)
        .await
        .map_err(|error| match error.reason {
            Reason::Unavailable => Reason::Unresolved.because(error.message),
            _ => error,
        })
}

async fn steps(context: &Context, buyer: PlayerId, seq: Seq) -> Result<()> {
    let driver = context.driver();
    while let Some(gift) = driver.query(buyer, |facts| gift::read(facts, seq)).await? {
        let far_end = match bring_in_line(context, &gift).await {
            Ok(far_end) => far_end,
            Err(error) => {
                if !gift.is_unfinished() {
                    driver
                        .transact(buyer, |facts| gift::reopen(facts, &gift))
                        .await?;
                }
                return Err(error);
            }
        };
        let id = driver.new_id();
        let closed = context.transact(buyer, |facts| {
            gift::close(context.rules(), facts, &gift, &far_end, id)
        });
        if let Closed::Finished = closed.await? {
            break;
        }
    }
    Ok(())
}

async fn bring_in_line(context: &Context, gift: &Gift) -> Result<FarEnd> {
    let Some(link) = gift.link() else {
        return Ok(FarEnd::Gone);
    };
    let id = context.driver().new_id();
    context
        .transact(link.other, |facts| {
            gift::far_end(context.rules(), facts, gift, link.far, id)
        })
        .await
}

/// What is still to be done about a gift, in words for support.
pub(crate) async fn holdup(
    context: &Context,
    buyer: PlayerId,
    bought: &Entry,
) -> Result<Option<String>> {
    if !bought.is_gift_sent() {
        return Ok(None);
    }
    let seq = bought.seq;
    let driver = context.driver();
    let rules = context.rules();
    let Some(gift) = driver.query(buyer, |facts| gift::read(facts, seq)).await? else {
        return Ok(None);
    };
    let id = driver.new_id();
    if let Some(link) = gift.link() {
        let far_end = |facts: &Facts| gift::far_end(rules, facts, &gift, link.far, id);
        let words = match (
            foresee(context, link.other, far_end).await?,
            gift.is_refunded(),
        ) {
            (Foreseen::Nothing(FarEnd::InLine), _) => return Ok(None),
            (Foreseen::Nothing(FarEnd::Gone), _) => None,
            (Foreseen::Write, false) => Some("it has not reached the recipient yet".into()),
            (Foreseen::Write, true) => Some("its refund has not reached the recipient yet".into()),
            (Foreseen::Refusal(why), false) => Some(format!("the recipient cannot take it: {why}")),
            (Foreseen::Refusal(why), true) => {
                Some(format!("it cannot be taken back from the recipient: {why}"))
            }
        };
        if words.is_some() {
            return Ok(words);
        }
    }
    let close = |facts: &Facts| gift::close(rules, facts, &gift, &FarEnd::Gone, id);
    Ok(match foresee(context, buyer, close).await? {
        Foreseen::Nothing(_) => None,
        Foreseen::Write => Some("its recipient is gone, and it is not settled yet".into()),
        Foreseen::Refusal(why) => Some(format!(
            "its recipient is gone, and the buyer cannot take it: {why}"
        )),
    })
}

enum Foreseen<T> {
    Nothing(T),
    Write,
    Refusal(Error),
}

async fn foresee<T>(
    context: &Context,
    player: PlayerId,
    decide: impl FnMut(&Facts) -> Decided<T>,
) -> Result<Foreseen<T>> {
    match context.driver().query(player, decide).await {
        Ok(Plan::Answer(answer) | Plan::Deny(answer)) => Ok(Foreseen::Nothing(answer)),
        Ok(Plan::Commit(..) | Plan::Prepare(_) | Plan::Restore(..)) => Ok(Foreseen::Write),
        Err(error) if error.reason == Reason::Unavailable => Err(error),
        Ok(Plan::Defer(_, error)) | Err(error) => Ok(Foreseen::Refusal(error)),
    }
}

/// The follower's part: it finishes the gifts that their callers did not.
pub(crate) struct Gifts<'a>(pub &'a Context);

impl Gifts<'_> {
    pub const LANE: &'static str = "gifts";

    async fn finish(&self, gift: &Address) -> Result<()> {
        let is_unfinished = self.0.driver().query(gift.player, |facts| {
            let is_marked = facts.record().unfinished().contains(&gift.seq);
            Ok(is_marked && facts.ledger().id() == gift.ledger)
        });
        if is_unfinished.await? {
            finish(self.0, gift.player, gift.seq).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Worker for Gifts<'_> {
    type Job = Address;

    async fn work(&self, gifts: &[Address]) -> Vec<Progress> {
        vec![self.finish(&gifts[0]).await.into()]
    }
}
