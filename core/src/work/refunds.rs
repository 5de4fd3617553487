//! The steps of a refund, and the same steps foreseen.

use crate::{
    By, Choice, Entry, Granted, OnceName, Op, Outcome, PlayerId, Result, Seq,
    decide::{
        gift,
        refund::{self, Finish, Outlook, Request},
    },
    game::Context,
    work::gifts,
};

/// What a refund would do, or has done.
#[derive(Clone, Debug, PartialEq)]
pub struct Foreseen {
    /// `Replayed` if it has been asked for before.
    pub outcome: Outcome,
    /// The refund on the ledger of the player who paid.
    pub entry: Entry,
    pub goods: Goods,
}

/// Whose data a refund reaches.
#[derive(Clone, Debug, PartialEq)]
pub enum Goods {
    /// The refund on the ledger of the player who has them.
    With {
        player: PlayerId,
        refund: Box<Entry>,
        /// A session holds that data, and the refund waits for it. `refund` is what the stored data
        /// would give.
        is_estimate: bool,
    },
    /// A gift that has reached nobody, or whose recipient has been erased.
    Nowhere,
}

pub(crate) fn request(
    context: &Context,
    name: OnceName,
    choice: Choice,
    by: By,
) -> Result<Request> {
    let by = context.request(Op::blank().by(by))?;
    Ok(Request { name, choice, by })
}

/// Stores a refund, and tries the steps that it leaves.
pub(crate) async fn refund(
    context: &Context,
    player: PlayerId,
    request: &Request,
) -> Result<Granted> {
    let refunded = context.transact(player, |facts| {
        let plan = refund::refund(context.rules(), facts, request)?;
        let gift = facts
            .find(&request.name)?
            .filter(|target| target.is_gift_sent());
        Ok(plan.map(|granted| (granted, gift.map(|gift| gift.seq))))
    });
    let (granted, gift) = refunded.await?;
    if let Some(seq) = gift {
        gifts::finish(context, player, seq).await?;
    }
    if granted.entry.awaits_data() {
        // The refund is stored, and the follower sees to it if this fails.
        let _left_for_later = finish(context, player, granted.entry.seq).await;
    }
    Ok(granted)
}

/// Makes a refund that waits for the data, unless a living holder is about to.
pub(crate) async fn finish(context: &Context, player: PlayerId, seq: Seq) -> Result<Finish> {
    context
        .transact(player, |facts| refund::finish(context.rules(), facts, seq))
        .await
}

pub(crate) async fn foresee(
    context: &Context,
    player: PlayerId,
    request: &Request,
) -> Result<Foreseen> {
    let (Granted { outcome, entry }, own) = foresee_one(context, player, request).await?;
    let driver = context.driver();
    let gift = driver.query(player, |facts| match facts.find(&request.name)? {
        Some(target) => gift::read(facts, target.seq),
        None => Ok(None),
    });
    let Some(gift) = gift.await? else {
        return Ok(Foreseen {
            outcome,
            entry,
            goods: own,
        });
    };
    let (holder, name) = gift.resting_place(player);
    let has_arrived = driver.query(holder, |facts| {
        Ok(facts.find(&name)?.and_then(Entry::grants).is_some())
    });
    let goods = if has_arrived.await? {
        let request = gift.far_refund(context.rules(), name, &entry, driver.new_id(), driver.now());
        foresee_one(context, holder, &request).await?.1
    } else {
        Goods::Nowhere
    };
    Ok(Foreseen {
        outcome,
        entry,
        goods,
    })
}

async fn foresee_one(
    context: &Context,
    player: PlayerId,
    request: &Request,
) -> Result<(Granted, Goods)> {
    let outlook = context.driver().query(player, |facts| {
        refund::foresee(context.rules(), facts, request)
    });
    let Outlook { granted, estimate } = outlook.await?;
    let goods = Goods::With {
        player,
        is_estimate: estimate.is_some(),
        refund: estimate.unwrap_or_else(|| granted.entry.clone()).into(),
    };
    Ok((granted, goods))
}
