//! Taking one entry out of a history of changes, as if it had never been made.
//!
//! A change that overwrites a value keeps what it replaced. So a refund acts on the value beneath
//! the next such change that still stands, and on the data itself only if there is none. What it
//! has done beneath shows if that change is refunded in its turn.
//!
//! A refund under `clamp` may find that the coins have been spent. If that spend is refunded later,
//! it first makes up the shortfall, which there would not have been without it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{Change, Entry, Kind, RefundPolicy, Seq};

/// The entries, and the top-level fields, that bear on one entry's refund.
#[derive(Clone, PartialEq)]
pub(crate) struct Scope {
    pub from: Seq,
    pub through: Seq,
    subject: Seq,
    fields: BTreeSet<String>,
}

/// As much of an entry as a trail needs.
#[derive(Clone)]
pub(crate) struct Deed {
    seq: Seq,
    did: Vec<Change>,
    kind: DeedKind,
}

#[derive(Clone, Copy)]
enum DeedKind {
    Plain,
    /// It says what this earlier entry really did, in a holder's copy.
    Lands(Seq),
    Undoes(Seq, RefundPolicy),
    /// This earlier entry never reached the data.
    Cancels(Seq),
}

impl Scope {
    pub fn of(entry: &Entry, through: Seq) -> Self {
        let fields = entry
            .did
            .iter()
            .map(|change| change.effect.field().to_owned());
        Self {
            from: entry.seq,
            through,
            subject: entry.seq,
            fields: fields.collect(),
        }
    }

    pub fn deed(&self, entry: &Entry) -> Option<Deed> {
        if !(self.from..=self.through).contains(&entry.seq) {
            return None;
        }
        let bears = |change: &Change| self.fields.contains(change.effect.field());
        let mut did = entry.did.clone();
        if entry.kind != Kind::Landing(self.subject) {
            did.retain(bears);
        }
        let kind = match &entry.kind {
            Kind::Landing(seq) => DeedKind::Lands(*seq),
            Kind::Dismissal(seq) => DeedKind::Cancels(*seq),
            Kind::Refund(target) if target.cancels => DeedKind::Cancels(target.seq),
            Kind::Refund(target) if target.did.iter().any(bears) => {
                DeedKind::Undoes(target.seq, target.policy)
            }
            _ if did.is_empty() => return None,
            _ => DeedKind::Plain,
        };
        Some(Deed {
            seq: entry.seq,
            did,
            kind,
        })
    }
}

impl Deed {
    pub fn undone(&self) -> Option<Seq> {
        match self.kind {
            DeedKind::Undoes(seq, _) => Some(seq),
            _ => None,
        }
    }
}

/// The changes that stand, in the order in which the data took them.
#[derive(Default)]
pub(crate) struct Trail {
    steps: Vec<Step>,
    shortfalls: Vec<Shortfall>,
}

/// What the refund with this seq could not take from a number.
struct Shortfall {
    seq: Seq,
    path: String,
    amount: i64,
}

struct Step {
    seq: Seq,
    change: Change,
}

impl Trail {
    pub fn of(seq: Seq, did: &[Change]) -> Self {
        let mut trail = Self::default();
        trail.push(seq, did.to_vec());
        trail
    }

    pub fn after(deeds: Vec<Deed>, is_owed: impl Fn(Seq) -> bool) -> Self {
        let mut trail = Self::default();
        let mut refunds = BTreeSet::new();
        for Deed { seq, mut did, kind } in deeds {
            let subject = match kind {
                DeedKind::Plain => seq,
                DeedKind::Lands(landed) => {
                    trail.forget(landed);
                    landed
                }
                DeedKind::Cancels(cancelled) => {
                    trail.forget(cancelled);
                    seq
                }
                DeedKind::Undoes(undone, policy) => {
                    // That refund was made, so a trail that cannot repeat it is only less exact.
                    let reached = trail.unwind(undone, policy, None).unwrap_or_default();
                    trail.note_shortfalls(seq, &reached, &did);
                    refunds.insert(seq);
                    seq
                }
            };
            if refunds.contains(&subject) {
                // A value that a refund has put back is the earlier change's, and hides nothing.
                did.retain(|change| !change.overwrites());
            }
            if !is_owed(subject) {
                trail.push(subject, did);
            }
        }
        trail
    }

    pub fn changes_of(&self, seq: Seq) -> Vec<Change> {
        let steps = self.steps.iter().filter(|step| step.seq == seq);
        steps.map(|step| step.change.clone()).collect()
    }

    /// Takes an entry's changes back, and returns what that did to the data.
    pub fn take_back(
        mut self,
        seq: Seq,
        policy: RefundPolicy,
        data: &mut Value,
    ) -> Result<Vec<Change>, String> {
        self.unwind(seq, policy, Some(data))
    }

    /// Without the data, it follows a refund of the past, and returns the changes that nothing hid from it.
    fn unwind(
        &mut self,
        seq: Seq,
        policy: RefundPolicy,
        mut data: Option<&mut Value>,
    ) -> Result<Vec<Change>, String> {
        let mut did = Vec::new();
        let mut end = self.steps.len();
        while let Some(index) = self.steps[..end].iter().rposition(|step| step.seq == seq) {
            let change = self.steps[index].change.clone();
            let last = self.steps.len();
            let cover = (index + 1..last).find(|later| self.steps[*later].change.covers(&change));
            let overwrites = change.overwrites();
            match (cover, &mut data) {
                (Some(cover), _) => {
                    let mut beneath = self.steps[cover].change.before();
                    let undone = self.undo(&change, index, cover, policy, &mut beneath)?;
                    self.steps[cover].change.rebase(&beneath);
                    self.offset(cover, undone.filter(|_| !overwrites));
                }
                (None, Some(data)) => {
                    let undone = match self.after_shortfalls(index) {
                        Some(change) => self.undo(&change, index, last, policy, data)?,
                        None => None,
                    };
                    did.extend(undone.clone());
                    self.offset(last, undone.filter(|_| !overwrites));
                }
                (None, None) if overwrites => {
                    self.replay_without(index, last, policy);
                }
                (None, None) => did.extend(self.after_shortfalls(index)),
            }
            if overwrites {
                self.steps.remove(index);
            }
            end = index;
        }
        Ok(did)
    }

    /// Takes a step back from `data`, which has taken the steps before `until`.
    fn undo(
        &mut self,
        change: &Change,
        index: usize,
        until: usize,
        policy: RefundPolicy,
        data: &mut Value,
    ) -> Result<Option<Change>, String> {
        let opposite = if change.overwrites() {
            let Replayed { with, without } = self.replay_without(index, until, policy);
            Change::between(&change.effect.path, &with, &without)
        } else {
            change.opposite()
        };
        opposite.map_or(Ok(None), |opposite| opposite.fit_into(data, policy))
    }

    fn note_shortfalls(&mut self, seq: Seq, reached: &[Change], did: &[Change]) {
        let left = Change::not_undone(reached, did);
        let shortfall = |gain: &Change| Shortfall {
            seq,
            path: gain.effect.path.clone(),
            amount: gain.amount(),
        };
        self.shortfalls
            .extend(left.iter().filter(|change| change.is_gain()).map(shortfall));
    }

    /// What there is to undo of a step. A spend first makes up the shortfalls that came after it.
    fn after_shortfalls(&mut self, index: usize) -> Option<Change> {
        let Step { seq, change } = &self.steps[index];
        let mut rest = change.clone();
        if change.is_gain() || change.amount() == 0 {
            return Some(rest);
        }
        for shortfall in &mut self.shortfalls {
            if shortfall.seq > *seq && shortfall.path == change.effect.path {
                let made_up = shortfall.amount.min(rest.amount());
                shortfall.amount -= made_up;
                rest = rest.less(made_up)?;
            }
        }
        Some(rest)
    }

    /// Later steps may have built on a value that a step has set.
    fn replay_without(&mut self, index: usize, until: usize, policy: RefundPolicy) -> Replayed {
        let change = self.steps[index].change.clone();
        let mut without = change.before();
        let mut with = without.clone();
        // A step that cannot apply to one of the two is no part of it.
        let _ = change.effect.force(&mut with);
        for Step { change: later, .. } in &mut self.steps[index + 1..until] {
            if !change.covers(later) {
                continue;
            }
            let _ = later.effect.force(&mut with);
            if later.overwrites() {
                later.rebase(&without);
            }
            let _ = later.fit_into(&mut without, policy);
        }
        Replayed { with, without }
    }

    /// A step that adds or takes away stays in the trail, with what was done against it.
    fn offset(&mut self, at: usize, undone: Option<Change>) {
        if let Some(change) = undone {
            self.steps.insert(
                at,
                Step {
                    seq: Seq(0),
                    change,
                },
            );
        }
    }

    fn push(&mut self, seq: Seq, did: Vec<Change>) {
        self.steps
            .extend(did.into_iter().map(|change| Step { seq, change }));
    }

    fn forget(&mut self, seq: Seq) {
        self.steps.retain(|step| step.seq != seq);
    }
}

/// Data that holds one value, as the steps leave it with one of them and without.
struct Replayed {
    with: Value,
    without: Value,
}
