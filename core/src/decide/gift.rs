//! A gift's other end.
//!
//! The buyer's entry is marked unfinished, and so is its refund's. Three steps, each safe to repeat,
//! then finish either: [`read`] the buyer's end, bring the [`far_end`] in line, and [`close`] the
//! buyer's.

use super::{
    Decided, Facts, Plan, Stop, grant,
    refund::{self, Refunds, Request},
};
use crate::{
    Awaits, Choice, Entry, Id, Kind, Link, OnceName, Order, PlayerId, Reason, Record, Seq,
    rules::Rules,
};

/// A gift as its buyer's record shows it.
pub(crate) struct Gift {
    ledger: Id,
    bought: Entry,
    /// What it holds.
    goods: Order,
    /// The id of the buyer's end of the link.
    near: Id,
    /// `None` once either player has been erased, or the buyer has been given the goods.
    link: Option<Link>,
    refund: Option<Entry>,
    /// Its entries that are unfinished. A refund that comes later is not among them, so closing the
    /// gift leaves that to steps of its own.
    unfinished: Vec<Seq>,
}

pub(crate) enum FarEnd {
    InLine,
    /// There is no recipient any more.
    Gone,
}

impl Gift {
    pub fn link(&self) -> Option<Link> {
        self.link
    }

    pub fn is_unfinished(&self) -> bool {
        !self.unfinished.is_empty()
    }

    pub fn is_refunded(&self) -> bool {
        self.refund.is_some()
    }

    /// Who has the goods if anyone does, and under which name.
    pub fn resting_place(&self, buyer: PlayerId) -> (PlayerId, OnceName) {
        match self.link {
            Some(link) => (link.other, OnceName::gift(link.far)),
            None => (buyer, OnceName::returned_gift(self.near)),
        }
    }

    /// What the buyer's refund asks of the ledger that has the goods under `name`.
    pub fn far_refund(
        &self,
        rules: &Rules,
        name: OnceName,
        refund: &Entry,
        id: Id,
        at: u64,
    ) -> Request {
        let choice = match refund.reverses() {
            Some(target) if target.named => Choice::Named(target.policy),
            _ => Choice::Implied(rules.refund_policy(&self.bought)),
        };
        let by = Entry {
            id,
            at,
            ..refund.clone()
        };
        Request { name, choice, by }
    }
}

/// The gift that an entry sent or refunds, if any.
pub(crate) fn read(facts: &Facts, seq: Seq) -> Result<Option<Gift>, Stop> {
    let subject = |entry: &Entry| entry.reverses().map_or(entry.seq, |target| target.seq);
    let Some(seq) = facts.entry(seq)?.map(subject) else {
        return Ok(None);
    };
    let Some(
        bought @ Entry {
            kind: Kind::GiftSent { order, link: near },
            ..
        },
    ) = facts.entry(seq)?
    else {
        return Ok(None);
    };
    let returned = OnceName::returned_gift(*near);
    facts.prefetch([&returned, &bought.name.refund()])?;
    let link = match facts.find(&returned)? {
        Some(_) => None,
        None => facts.link(*near)?,
    };
    let mut unfinished = facts.entries(facts.record().unfinished().iter().copied())?;
    unfinished.retain(|entry| subject(entry) == seq);
    Ok(Some(Gift {
        ledger: facts.ledger().id(),
        bought: bought.clone(),
        goods: Order::new(order.goods().clone()),
        near: *near,
        link,
        refund: Refunds::read(facts, facts.record(), &bought.name)?
            .reversal()
            .cloned(),
        unfinished: unfinished.iter().map(|entry| entry.seq).collect(),
    }))
}

/// The entry that gives a player the goods of a gift.
pub(crate) fn received(bought: &Entry, goods: Order, link: Id, id: Id, at: u64) -> Entry {
    let kind = Kind::GiftReceived { order: goods, link };
    Entry {
        key: bought.key.clone(),
        in_game: bought.in_game,
        ..Entry::new(id, OnceName::gift(link), kind, at)
    }
}

/// On the recipient's record: grants the gift, takes it back, or cancels it. `far` is the id of the
/// recipient's end of the link, and `id` that of any new entry.
pub(crate) fn far_end(
    rules: &Rules,
    facts: &Facts,
    gift: &Gift,
    far: Id,
    id: Id,
) -> Decided<FarEnd> {
    let name = OnceName::gift(far);
    match (facts.find(&name)?, &gift.refund) {
        (Some(_), None) => Ok(Plan::Answer(FarEnd::InLine)),
        (Some(entry), Some(refund)) => {
            let mut record = facts.record().clone();
            let request = gift.far_refund(rules, name, refund, id, facts.now());
            take_back(rules, facts, &mut record, entry, &request)?;
            Ok(Plan::commit_if_longer(facts, record, FarEnd::InLine))
        }
        // An erasure cuts links before it writes its tombstone, and this link is read after this
        // record. So a gift lands before the tombstone, or not at all.
        (None, _) if facts.link(far)?.is_none() => Ok(Plan::Deny(FarEnd::Gone)),
        (None, None) => {
            let request = received(&gift.bought, gift.goods.clone(), far, id, facts.now());
            Ok(grant::grant(rules, facts, &request)?.map(|_| FarEnd::InLine))
        }
        (None, Some(_)) => {
            // It takes the gift's name, so that a delivery still in flight cannot land.
            let kind = Kind::Fact("Commerce.GiftCancelled".into());
            let mut record = facts.record().clone();
            record.append(Entry::new(id, name, kind, facts.now()));
            Ok(Plan::Commit(record, FarEnd::InLine))
        }
    }
}

/// The buyer's refund is stored already, so one that the data cannot take waits here, where support
/// can dismiss it.
fn take_back(
    rules: &Rules,
    facts: &Facts,
    record: &mut Record,
    received: &Entry,
    request: &Request,
) -> Result<(), Stop> {
    let was_cancelled = received.grants().is_none();
    let refunds = Refunds::read(facts, record, &request.name)?;
    let is_in_hand = refunds.last().is_some_and(|last| last.reverses().is_none());
    if was_cancelled || is_in_hand {
        return Ok(());
    }
    match refund::enter(rules, facts, record, request) {
        // The buyer's refund has been followed by another, which has come here first.
        Err(Stop::Refuse(error)) if error.reason == Reason::Mismatch => {}
        Err(Stop::Refuse(error)) if error.reason == Reason::Refused => {
            refund::wait(facts, record, request, Awaits::Data)?;
        }
        result => {
            result?;
        }
    }
    Ok(())
}

/// On the buyer's record: marks the gift finished. With no recipient any more, the buyer gets it.
pub(crate) fn close(
    rules: &Rules,
    facts: &Facts,
    gift: &Gift,
    far_end: &FarEnd,
    id: Id,
) -> Decided<()> {
    let is_marked = |seq| facts.record().unfinished().contains(seq);
    if facts.ledger().id() != gift.ledger || !gift.unfinished.iter().any(is_marked) {
        return Ok(Plan::Answer(()));
    }
    let name = OnceName::returned_gift(gift.near);
    let mut record = facts.record().clone();
    match (facts.find(&name)?, &gift.refund, far_end) {
        (Some(returned), Some(refund), _) => {
            let request = gift.far_refund(rules, name, refund, id, facts.now());
            take_back(rules, facts, &mut record, returned, &request)?;
        }
        (None, None, FarEnd::Gone) => {
            let goods = gift.goods.clone();
            let request = Entry {
                name,
                ..received(&gift.bought, goods, gift.near, id, facts.now())
            };
            if let Err(error) = grant::apply(rules, &mut record, request.clone()) {
                return grant::refuse(rules, facts, &request, error);
            }
        }
        _ => {}
    }
    for seq in &gift.unfinished {
        record.mark_finished(*seq);
    }
    Ok(Plan::Commit(record, ()))
}

/// Marks a gift unfinished that was stored in format 1, which has no such mark.
pub(crate) fn reopen(facts: &Facts, gift: &Gift) -> Decided<()> {
    let seq = gift.bought.seq;
    if facts.ledger().id() != gift.ledger || facts.record().unfinished().contains(&seq) {
        return Ok(Plan::Answer(()));
    }
    let mut record = facts.record().clone();
    record.mark_unfinished(seq);
    Ok(Plan::Commit(record, ()))
}

/// The entry that sent a gift over a link, among some of a ledger's.
pub(crate) fn sent_over(
    facts: &Facts,
    link: Id,
    among: impl IntoIterator<Item = Seq>,
) -> Result<Option<Seq>, Stop> {
    let entries = facts.entries(among)?;
    let sent = entries
        .iter()
        .find(|entry| entry.is_gift_sent() && entry.link() == Some(link));
    Ok(sent.map(|entry| entry.seq))
}
