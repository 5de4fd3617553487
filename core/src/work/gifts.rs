//! The steps of a gift, each of which is one decision about one record.

use futures_util::future::join_all;

use crate::{
    Entry, Id, Link, OnceName, Op, Order, Outcome, PlayerId, Reason, Record, Result, Seq,
    decide::{
        gift::{self, FarEnd, Gift},
        intent::{self, Unused},
    },
    game::Context,
    limits,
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

/// The entry that gave a gift's goods, and the record that has it.
pub struct Received {
    pub record: Record,
    pub entry: Entry,
}

/// `None` if nobody has the goods.
pub(crate) async fn received(
    context: &Context,
    buyer: PlayerId,
    gift: &Gift,
) -> Result<Option<Received>> {
    let (holder, name) = gift.resting_place(buyer);
    let found = context.driver().query(holder, |facts| {
        let entry = facts.find(&name)?.filter(|entry| entry.grants().is_some());
        Ok(entry.map(|entry| Received {
            record: facts.record().clone(),
            entry: entry.clone(),
        }))
    });
    found.await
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
    let Some(gift) = driver.query(buyer, |facts| gift::read(facts, seq)).await? else {
        return Ok(());
    };
    let far_end = match bring_in_line(context, &gift).await {
        Ok(far_end) => far_end,
        Err(error) => {
            // A temporary failure does not show that the gift has not arrived.
            if !gift.is_unfinished() && !error.reason.is_temporary() {
                driver
                    .transact(buyer, |facts| gift::reopen(facts, &gift))
                    .await?;
            }
            return Err(error);
        }
    };
    let id = driver.new_id();
    context
        .transact(buyer, |facts| {
            gift::close(context.rules(), facts, &gift, &far_end, id)
        })
        .await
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

/// Cutting a player's links ends all dealings with them, so this first finishes the gifts that they
/// bought, and has each of their givers' records say truly whether its gift has arrived.
/// It fails only where another try may do better.
pub(crate) async fn settle_before_erasure(
    context: &Context,
    player: PlayerId,
    doomed: Id,
) -> Result<()> {
    let driver = context.driver();
    let closed = driver.transact_mid_import(player, |facts| intent::drop_all(facts, doomed));
    let Some(unfinished) = closed.await? else {
        return Ok(());
    };
    let mut results = Vec::new();
    for seq in unfinished {
        results.push(finish(context, player, seq).await);
    }
    let links = driver.links(player).all().await?;
    let givers = links
        .iter()
        .map(|link| settle_giver(context, player, *link));
    results.extend(join_all(givers).await);
    let mut errors = results.into_iter().filter_map(Result::err);
    errors
        .find(|error| error.reason.is_temporary())
        .map_or(Ok(()), Err)
}

async fn settle_giver(context: &Context, player: PlayerId, link: Link) -> Result<()> {
    let driver = context.driver();
    let name = OnceName::gift(link.id);
    let has_arrived = driver.query(player, |facts| Ok(facts.find(&name)?.is_some()));
    if has_arrived.await? {
        let marked = driver.query(link.other, |facts| {
            gift::sent_over(facts, link.far, facts.record().unfinished().iter().copied())
        });
        if let Some(seq) = marked.await? {
            finish(context, link.other, seq).await?;
        }
    } else if link.is_of_format_1()
        && let Some(gift) = search(context, link.other, link.far).await?
    {
        driver
            .transact(link.other, |facts| gift::reopen(facts, &gift))
            .await?;
    }
    Ok(())
}

/// Looks through a whole history for the gift that was sent over a link.
async fn search(context: &Context, buyer: PlayerId, link: Id) -> Result<Option<Gift>> {
    let driver = context.driver();
    let length = driver
        .query(buyer, |facts| Ok(facts.ledger().length()))
        .await?;
    for after in (0..length.0).step_by(limits::PAGE) {
        let found = driver.query(buyer, |facts| {
            match gift::sent_over(facts, link, Seq(after).until(length).take(limits::PAGE))? {
                Some(seq) => gift::read(facts, seq),
                None => Ok(None),
            }
        });
        if let Some(gift) = found.await? {
            return Ok(Some(gift));
        }
    }
    Ok(None)
}
