//! A refund is an entry that reverses one named entry, once.
//!
//! It waits, as an entry of its own, for a grant that has not come, and for the holder of a
//! session, whose copy of the data is the one that counts. The reversal follows when it can, and
//! says what it really took.

use super::{Decided, Facts, Plan, Stop, grant, lease, trail};
use crate::{
    Awaits, Choice, Entry, Granted, Id, Kind, OnceName, Reason, Record, RefundPolicy, Seq, Target,
    Waiting, limits,
    model::{json, mark::owes},
    rules::Rules,
};

/// The entries about one name's refund, oldest first. Each has the next in a row of derived names.
pub(crate) struct Refunds {
    name: OnceName,
    entries: Vec<Entry>,
}

impl Refunds {
    /// `record` is that of the facts, or one that is being made from it.
    pub fn read(facts: &Facts, record: &Record, name: &OnceName) -> Result<Self, Stop> {
        let mut refunds = Self {
            name: name.clone(),
            entries: Vec::new(),
        };
        while let Some(entry) = facts.find_in(record, &refunds.next_name())? {
            refunds.entries.push(entry);
        }
        Ok(refunds)
    }

    pub fn next_name(&self) -> OnceName {
        self.name.refund_step(self.entries.len() + 1)
    }

    pub fn last(&self) -> Option<&Entry> {
        self.entries.last()
    }

    pub fn reversal(&self) -> Option<&Entry> {
        self.entries
            .iter()
            .rfind(|entry| entry.reverses().is_some())
    }

    /// The refund that waits, or else the last that was made.
    pub fn standing(&self) -> Option<&Entry> {
        self.last()
            .filter(|last| last.waiting().is_some())
            .or(self.reversal())
    }

    pub fn into_entries(self) -> Vec<Entry> {
        self.entries
    }

    /// The entry that came after one of these.
    pub fn after(&self, seq: Seq) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.seq > seq)
    }

    fn made_by(&self, request: Id) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.id == request)
    }

    fn has_revoked(&self) -> bool {
        let mut targets = self.entries.iter().filter_map(Entry::reverses);
        targets.any(|target| target.product.is_some())
    }
}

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

enum Attempt {
    Made(Box<Entry>),
    Waits(Awaits),
}

fn attempt(
    rules: &Rules,
    facts: &Facts,
    record: &mut Record,
    request: &Request,
) -> Result<Attempt, Stop> {
    let name = &request.name;
    let Some(target) = facts.find_in(record, name)? else {
        let Some(deferred) = facts.deferred(name)? else {
            return Ok(Attempt::Waits(Awaits::Grant));
        };
        let id = request.by.id.offshoot(0);
        let purchase = Entry {
            key: deferred.key.clone(),
            ..Entry::new(
                id,
                name.clone(),
                Kind::Settled(deferred.order()),
                request.by.at,
            )
        };
        let purchase = grant::enter(record, purchase);
        let reversal = reverse(rules, facts, record, &purchase, request, Goods::NeverGiven)?;
        return Ok(Attempt::Made(reversal.into()));
    };
    let takes_back = request
        .choice
        .policy(|| rules.refund_policy(&target))
        .takes_back();
    let goods = if owes(record.owed(), target.seq) {
        Goods::NeverGiven
    } else {
        Goods::Given
    };
    let needs_data = goods == Goods::Given && takes_back && changes_data(&target);
    if needs_data && record.lease().is_some() {
        return Ok(Attempt::Waits(Awaits::Data));
    }
    let reversal = reverse(rules, facts, record, &target, request, goods)?;
    Ok(Attempt::Made(reversal.into()))
}

/// A closure may do something in a holder's copy though it did nothing to the stored data.
fn changes_data(entry: &Entry) -> bool {
    !entry.did.is_empty() || entry.is_coded()
}

/// Whether the data that the service holds has ever had an entry.
#[derive(Clone, Copy, PartialEq)]
enum Goods {
    Given,
    NeverGiven,
}

/// Takes back what `entry` did and appends the proof, or does neither.
fn reverse(
    rules: &Rules,
    facts: &Facts,
    record: &mut Record,
    entry: &Entry,
    request: &Request,
    goods: Goods,
) -> Result<Entry, Stop> {
    let refunds = Refunds::read(facts, record, &request.name)?;
    let policy = request.choice.policy(|| rules.refund_policy(entry));
    let mut target = entry.as_target(policy);
    target.named = request.choice.named().is_some();
    target.cancels = goods == Goods::NeverGiven;
    let mut did = Vec::new();
    if target.cancels {
        target.did.clone_from(&entry.did);
        for earlier in &refunds.entries {
            record.forgive(earlier.seq);
        }
    }
    if policy.takes_back() && !target.cancels {
        let trail = trail::since(facts, record, entry)?;
        target.did = trail.changes_of(entry.seq);
        let changed = rules
            .reverse(record.data_text(), trail, entry.seq, policy)
            .map_err(|why| Reason::Refused.because(why))?;
        if json::to_bytes(&changed.did).len() > 2 * limits::ENTRY_BYTES {
            let why = "what it would put back is too large for one entry: refund it under the \
                       policy `record`, and mend the data with effects";
            return Err(Reason::Refused.because(why).into());
        }
        record.accept(changed.data);
        did = changed.did;
    }
    // The game runs its `revoke` handler for a refund that names a product.
    let is_owed_in_game = owes(&record.ledger().delivered().owed, entry.seq);
    let spares_game = target.named && target.only_records() && !is_owed_in_game;
    if spares_game || refunds.has_revoked() {
        target.product = None;
    }
    record.forgive(entry.seq);
    record.forget_deferred(&entry.name);
    record.stop_waiting(refunds.last());
    let reversal = record.append(Entry {
        did,
        in_game: entry.in_game,
        ..request.entry(&refunds, Kind::Refund(target))
    });
    if entry.is_gift_sent() {
        record.mark_unfinished(reversal.seq);
    }
    Ok(reversal)
}

pub(super) fn wait(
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
fn resume(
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
pub(super) fn cancel(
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
pub(super) fn make_due(rules: &Rules, facts: &Facts, record: &mut Record) -> Result<(), Stop> {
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
