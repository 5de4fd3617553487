//! A refund that cannot be made yet, and the moments at which it is tried again.

use super::{
    Refunds, Request,
    reversal::{Attempt, Goods, attempt, reverse},
};
use crate::{
    Awaits, Choice, Entry, Kind, OnceName, Reason, Record, RefundPolicy, Seq, Waiting,
    decide::{Decided, Facts, Plan, Stop, grant, lease},
    limits,
    rules::Rules,
};

pub(crate) fn wait(
    facts: &Facts,
    record: &mut Record,
    request: &Request,
    awaits: Awaits,
) -> Result<Entry, Stop> {
    let name = &request.name;
    match awaits {
        Awaits::Grant => check_can_come(facts, name)?,
        Awaits::Data if record.unfinished().len() >= limits::WAITING_REFUNDS => {
            let why = "too many refunds wait for the server that holds this player's data";
            return Err(Reason::InUse.because(why).into());
        }
        Awaits::Data => {}
    }
    let waiting = Waiting {
        name: name.clone(),
        choice: request.choice,
        awaits,
    };
    let refunds = Refunds::read(facts, record, name)?;
    let entry = record.append(request.entry(&refunds, Kind::WaitingRefund(waiting)));
    match awaits {
        Awaits::Grant => record.add_early_refund(name.clone()),
        Awaits::Data => record.mark_unfinished(entry.seq),
    }
    Ok(entry)
}

/// Refuses a name that is a slip, rather than wait for it for ever.
fn check_can_come(facts: &Facts, name: &OnceName) -> Result<(), Stop> {
    let refused = |why: String| Err(Reason::Refused.because(why).into());
    if let Ok(receipt) = OnceName::receipt(name.as_key())
        && (facts.find(&receipt)?.is_some() || facts.deferred(&receipt)?.is_some())
    {
        return refused(format!(
            "nothing is named {name}; the purchase with that id is {receipt}"
        ));
    }
    if let Some(entry) = facts.find(&name.as_derived())? {
        return refused(match entry.kind {
            Kind::GiftReceived { .. } => format!(
                "{name} is a gift: refund its buyer's purchase, or take it back with effects"
            ),
            _ => format!("{name} is an entry that the service made, which cannot be refunded"),
        });
    }
    if facts.record().early_refunds().len() >= limits::WAITING_REFUNDS {
        return refused(format!(
            "{name} has not been granted, and {} refunds already wait for their grants",
            limits::WAITING_REFUNDS
        ));
    }
    Ok(())
}

/// Makes the reversal that an entry waits for, if it waits and can be met.
pub(super) fn resume(
    rules: &Rules,
    facts: &Facts,
    record: &mut Record,
    entry: &Entry,
) -> Result<Option<Entry>, Stop> {
    let Some(waiting) = entry.waiting() else {
        return Ok(None);
    };
    let mut request = Request::resuming(entry, waiting, facts.now());
    // A session has granted it with no word of the refund, which must still cancel it.
    if waiting.awaits == Awaits::Grant
        && let Some(target) = facts.find_in(record, &waiting.name)?
        && !request
            .choice
            .policy(|| rules.refund_policy(&target))
            .takes_back()
    {
        request.choice = Choice::Implied(RefundPolicy::Clamp);
    }
    Ok(match attempt(rules, facts, record, &request)? {
        Attempt::Made(reversal) => Some(*reversal),
        Attempt::Waits(_) => None,
    })
}

/// Enters an op whose refund has come first. The two cancel, and the data has neither.
pub(crate) fn cancel(
    rules: &Rules,
    facts: &Facts,
    record: &mut Record,
    op: Entry,
) -> Result<Entry, Stop> {
    let refunds = Refunds::read(facts, record, &op.name)?;
    let entry = grant::enter(record, op);
    if let Some(refund) = refunds.standing()
        && let Some(waiting) = refund.waiting()
    {
        let request = Request::resuming(refund, waiting, facts.now());
        reverse(rules, facts, record, &entry, &request, Goods::NeverGiven)?;
    }
    Ok(entry)
}

/// Makes the refunds that have waited for a holder's data, which the record now has with no lease
/// on it, and for the entries that came with it. One that the data cannot take goes on waiting.
pub(crate) fn make_due(rules: &Rules, facts: &Facts, record: &mut Record) -> Result<(), Stop> {
    let mut due: Vec<Entry> = Vec::new();
    for entry in record.ledger().recent_after(facts.ledger().length()) {
        if record.early_refunds().contains(&entry.name) {
            due.extend(Refunds::read(facts, record, &entry.name)?.last().cloned());
        }
    }
    due.extend(
        facts
            .entries(record.unfinished().iter().copied())?
            .into_iter()
            .cloned(),
    );
    due.sort_by_key(|entry| entry.seq);
    for entry in due {
        match resume(rules, facts, record, &entry) {
            Err(Stop::Refuse(_)) => {
                record.stop_waiting(Some(&entry));
                record.mark_unfinished(entry.seq);
            }
            Err(need) => return Err(need),
            Ok(_) => {}
        }
    }
    Ok(())
}

pub(crate) enum Finish {
    Done,
    /// The holder lives, and its next save will make the refund.
    Held,
}

/// The follower's step for a refund that waits for the data: its holder may never save again.
pub(crate) fn finish(rules: &Rules, facts: &Facts, seq: Seq) -> Decided<Finish> {
    let is_unfinished = facts.record().unfinished().contains(&seq);
    let Some(entry) = facts.entry(seq)?.filter(|_| is_unfinished) else {
        return Ok(Plan::Answer(Finish::Done));
    };
    if facts.record().lease().is_some() {
        let evicted = lease::evict(rules, facts, &mut lease::Watch::wary())?;
        return Ok(evicted.map_or(Plan::Answer(Finish::Held), Plan::Prepare));
    }
    let mut record = facts.record().clone();
    resume(rules, facts, &mut record, entry)?;
    Ok(Plan::commit_if_longer(facts, record, Finish::Done))
}
