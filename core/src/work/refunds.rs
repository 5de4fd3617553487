//! The steps of a refund, and the same steps foreseen.

use crate::{
    By, Choice, Entry, Granted, OnceName, Op, Outcome, PlayerId, Reason, Received, Result, Seq,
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
    /// `Replayed` if all of it has been done before.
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
        if granted.outcome == Outcome::Replayed {
            ask_again(context, player, request, &granted.entry).await?;
        }
    }
    if granted.entry.awaits_data() {
        // The refund is stored, and the follower sees to it if this fails.
        let _left_for_later = finish(context, player, granted.entry.seq).await;
    }
    Ok(granted)
}

/// A gift's refund that was dismissed at its far end is made again when someone asks, though never
/// by the follower.
async fn ask_again(
    context: &Context,
    buyer: PlayerId,
    request: &Request,
    refund: &Entry,
) -> Result<()> {
    let Some(Far::Holds(player, far)) = far_end(context, buyer, &request.name, refund).await?
    else {
        return Ok(());
    };
    let far = Request {
        by: request.by.clone(),
        ..*far
    };
    match context
        .transact(player, |facts| refund::refund(context.rules(), facts, &far))
        .await
    {
        Err(error) if error.reason != Reason::Mismatch => Err(error),
        _ => Ok(()),
    }
}

/// What the refund of a gift asks, and of whom.
enum Far {
    Holds(PlayerId, Box<Request>),
    Nobody,
}

/// `None` if the name is not that of a gift.
async fn far_end(
    context: &Context,
    buyer: PlayerId,
    name: &OnceName,
    refund: &Entry,
) -> Result<Option<Far>> {
    let driver = context.driver();
    let gift = driver.query(buyer, |facts| match facts.find(name)? {
        Some(target) if target.is_gift_sent() => gift::read(facts, target.seq),
        _ => Ok(None),
    });
    let Some(gift) = gift.await? else {
        return Ok(None);
    };
    Ok(Some(match gifts::received(context, buyer, &gift).await? {
        Some(Received { record, entry }) => {
            let request = gift.far_refund(
                context.rules(),
                entry.name,
                refund,
                driver.new_id(),
                driver.now(),
            );
            Far::Holds(record.player(), request.into())
        }
        None => Far::Nobody,
    }))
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
    let (Granted { mut outcome, entry }, own) = foresee_one(context, player, request).await?;
    let goods = match far_end(context, player, &request.name, &entry).await? {
        None => own,
        Some(Far::Nobody) => Goods::Nowhere,
        Some(Far::Holds(holder, request)) => {
            let (far, goods) = foresee_one(context, holder, &request).await?;
            if far.outcome == Outcome::Applied {
                outcome = Outcome::Applied;
            }
            goods
        }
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
