//! Ending what would otherwise wait for ever: an owed entry, or a waiting refund.

use super::{
    Decided, Facts, Plan,
    refund::{self, Refunds, Request},
};
use crate::{
    Choice, Entry, Granted, Kind, OnceName, Reason, RefundPolicy, Seq, Target, Waiting,
    rules::Rules,
};

/// `request` is the dismissal of entry `seq`.
pub(crate) fn dismiss(rules: &Rules, facts: &Facts, seq: Seq, request: &Entry) -> Decided<Granted> {
    let Some(entry) = facts.entry(seq)? else {
        return Err(Reason::Refused
            .because(format!("there is no entry {seq}"))
            .into());
    };
    if let Some(waiting) = entry.waiting() {
        return withdraw(facts, entry, waiting, request);
    }
    if let Some(stored) = facts.find(&OnceName::dismissal(seq))? {
        return Ok(Plan::Answer(Granted::answering(stored.clone(), request)));
    }
    let mut record = facts.record().clone();
    let refunds = Refunds::read(facts, &record, &entry.name)?;
    let refund = |choice| {
        let request = Request {
            name: entry.name.clone(),
            choice,
            by: request.clone(),
        };
        refund::refund(rules, facts, &request)
    };
    let is_grant = matches!(
        entry.kind,
        Kind::Product(_) | Kind::GiftReceived { .. } | Kind::Effects(_)
    );
    let left_goods = |refund: &Entry| refund.reverses().is_none_or(Target::only_records);
    match (record.owed_for(seq), refunds.standing()) {
        (None, Some(refund)) => Ok(Plan::Answer(Granted::answering(refund.clone(), request))),
        (None, None) if entry.is_gift_sent() => Err(Reason::Refused
            .because(format!(
                "entry {seq} is a gift: to end it, refund {}",
                entry.name
            ))
            .into()),
        (None, None) => {
            let why = format!("entry {seq} is neither owed nor a waiting refund");
            Err(Reason::Refused.because(why).into())
        }
        // A grant is given up by refunding it, so that no later refund takes what never came.
        (Some(_), None) if is_grant => refund(Choice::Catalogue),
        // Goods that a refund has left to the player are given up too.
        (Some(_), Some(standing)) if left_goods(standing) => refund(match standing.waiting() {
            Some(waiting) => waiting.choice,
            None => Choice::Named(RefundPolicy::Clamp),
        }),
        (Some(_), _) => {
            record.forgive(seq);
            let dismissal = record.append(request.clone());
            Ok(Plan::Commit(record, Granted::applied(dismissal)))
        }
    }
}

fn withdraw(facts: &Facts, entry: &Entry, waiting: &Waiting, request: &Entry) -> Decided<Granted> {
    let mut record = facts.record().clone();
    let refunds = Refunds::read(facts, &record, &waiting.name)?;
    match refunds.after(entry.seq) {
        Some(next) if next.reverses().is_some() => {
            let why = format!("that refund has been made, as entry {}", next.seq);
            Err(Reason::Refused.because(why).into())
        }
        Some(next) => Ok(Plan::Answer(Granted::answering(next.clone(), request))),
        None => {
            record.stop_waiting(Some(entry));
            let dismissal = record.append(Entry {
                name: refunds.next_name(),
                ..request.clone()
            });
            Ok(Plan::Commit(record, Granted::applied(dismissal)))
        }
    }
}
