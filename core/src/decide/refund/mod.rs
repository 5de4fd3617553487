//! A refund is an entry that reverses one named entry, once.
//!
//! It waits, as an entry of its own, for a grant that has not come, and for the holder of a
//! session, whose copy of the data is the one that counts. The reversal follows when it can, and
//! says what it really took.

mod chain;
mod reversal;
mod trail;
mod waiting;

pub(crate) use self::{
    chain::Refunds,
    waiting::{Finish, cancel, finish, make_due, wait},
};
use self::{
    reversal::{Attempt, attempt, changes_data},
    waiting::resume,
};
use super::{Decided, Facts, Plan, Stop};
use crate::{
    Choice, Entry, Granted, Kind, OnceName, Reason, Record, RefundPolicy, Target, Waiting,
    rules::Rules,
};

/// A refund that is asked for: which name, by what policy, and who asks.
#[derive(Clone)]
pub(crate) struct Request {
    pub name: OnceName,
    pub choice: Choice,
    /// Lends its id, time, key and note to the entry that is made.
    pub by: Entry,
}

impl Request {
    /// What a waiting refund asks for, once it can be met.
    fn resuming(entry: &Entry, waiting: &Waiting, now: u64) -> Self {
        Self {
            name: waiting.name.clone(),
            choice: waiting.choice,
            by: Entry {
                id: entry.id.companion(),
                at: now,
                ..entry.clone()
            },
        }
    }

    fn entry(&self, refunds: &Refunds, kind: Kind) -> Entry {
        Entry {
            key: self.by.key.clone(),
            note: self.by.note.clone(),
            ..Entry::new(self.by.id, refunds.next_name(), kind, self.by.at)
        }
    }
}

pub(crate) fn refund(rules: &Rules, facts: &Facts, request: &Request) -> Decided<Granted> {
    let mut record = facts.record().clone();
    let granted = enter(rules, facts, &mut record, request)?;
    Ok(Plan::commit_if_longer(facts, record, granted))
}

/// Makes the refund in a record, unless it has been made.
pub(super) fn enter(
    rules: &Rules,
    facts: &Facts,
    record: &mut Record,
    request: &Request,
) -> Result<Granted, Stop> {
    facts.prefetch([&request.name, &request.name.refund()])?;
    let refunds = Refunds::read(facts, record, &request.name)?;
    if let Some(own) = refunds.made_by(request.by.id) {
        return Ok(Granted::applied(own.clone()));
    }
    if let Some(reversal) = refunds.reversal()
        && refunds.has_revoked()
        && facts
            .find_in(record, &request.name)?
            .is_some_and(|target| !changes_data(&target))
    {
        // The game's handler is all that there is to take back, whatever the policy.
        return Ok(Granted::answering(reversal.clone(), &request.by));
    }
    let Some(standing) = refunds.standing().filter(|it| !is_followed(it, request)) else {
        let entry = match attempt(rules, facts, record, request)? {
            Attempt::Made(entry) => *entry,
            Attempt::Waits(awaits) => wait(facts, record, request, awaits)?,
        };
        return Ok(Granted::applied(entry));
    };
    check_same_policy(standing, request)?;
    Ok(match resume(rules, facts, record, standing)? {
        Some(reversal) => Granted::applied(reversal),
        None => Granted::answering(standing.clone(), &request.by),
    })
}

/// One that only recorded can be followed by one that names a policy which takes back. A mere
/// repeat, such as a store's webhook, must not undo support's choice to leave the goods.
fn is_followed(standing: &Entry, request: &Request) -> bool {
    let only_recorded = standing.reverses().is_some_and(Target::only_records);
    only_recorded && request.choice.named().is_some_and(RefundPolicy::takes_back)
}

fn check_same_policy(standing: &Entry, request: &Request) -> Result<(), Stop> {
    let Some(named) = request.choice.named() else {
        return Ok(());
    };
    let name = &request.name;
    let why = match &standing.kind {
        Kind::Refund(target) if !target.cancels && target.policy != named => {
            format!(
                "{name} has been refunded already, under the policy `{}`",
                target.policy
            )
        }
        Kind::WaitingRefund(waiting) if waiting.choice != request.choice => format!(
            "a refund of {name} waits under another policy; dismiss entry {} first",
            standing.seq
        ),
        _ => return Ok(()),
    };
    Err(Reason::Mismatch.because(why).into())
}

/// What a refund would come to, or has come to.
pub(crate) struct Outlook {
    pub granted: Granted,
    /// For one that waits for a holder, the reversal that the stored data would give.
    pub estimate: Option<Entry>,
}

pub(crate) fn foresee(rules: &Rules, facts: &Facts, request: &Request) -> Result<Outlook, Stop> {
    let mut record = facts.record().clone();
    let granted = enter(rules, facts, &mut record, request)?;
    record.set_lease(None);
    let estimate = resume(rules, facts, &mut record, &granted.entry)?;
    Ok(Outlook { granted, estimate })
}
