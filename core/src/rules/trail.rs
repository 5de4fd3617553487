//! Taking one entry out of a history of changes, as if it had never been made.
//!
//! A change that overwrites a value keeps what it replaced. So a refund acts on the value beneath
//! the next such change that still stands, and on the data itself only if there is none. What it
//! has done beneath shows if that change is refunded in its turn.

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
pub(crate) struct Trail(Vec<Step>);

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
                    let _inexact = trail.unwind(undone, policy, None);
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
        let steps = self.0.iter().filter(|step| step.seq == seq);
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

    /// Without the data, it follows a refund of the past.
    fn unwind(
        &mut self,
        seq: Seq,
        policy: RefundPolicy,
        mut data: Option<&mut Value>,
    ) -> Result<Vec<Change>, String> {
        let mut did = Vec::new();
        let mut end = self.0.len();
        while let Some(index) = self.0[..end].iter().rposition(|step| step.seq == seq) {
            let change = &self.0[index].change;
            let last = self.0.len();
            let cover = (index + 1..last).find(|later| self.0[*later].change.covers(change));
            let overwrites = change.overwrites();
            match (cover, &mut data) {
                (Some(cover), _) => {
                    let mut beneath = self.0[cover].change.before();
                    let undone = self.undo(index, cover, policy, &mut beneath)?;
                    self.0[cover].change.rebase(&beneath);
                    self.offset(cover, undone.filter(|_| !overwrites));
                }
                (None, Some(data)) => {
                    let undone = self.undo(index, last, policy, data)?;
                    did.extend(undone.clone());
                    self.offset(last, undone.filter(|_| !overwrites));
                }
                (None, None) if overwrites => {
                    self.replay_without(index, last, policy);
                }
                (None, None) => {}
            }
            if overwrites {
                self.0.remove(index);
            }
            end = index;
        }
        Ok(did)
    }

    /// Takes a step back from `data`, which has taken the steps before `until`.
    fn undo(
        &mut self,
        index: usize,
        until: usize,
        policy: RefundPolicy,
        data: &mut Value,
    ) -> Result<Option<Change>, String> {
        let change = self.0[index].change.clone();
        let opposite = if change.overwrites() {
            let Replayed { with, without } = self.replay_without(index, until, policy);
            Change::between(&change.effect.path, &with, &without)
        } else {
            change.opposite()
        };
        opposite.map_or(Ok(None), |opposite| opposite.fit_into(data, policy))
    }

    /// Later steps may have built on a value that a step has set.
    fn replay_without(&mut self, index: usize, until: usize, policy: RefundPolicy) -> Replayed {
        let change = self.0[index].change.clone();
        let mut without = change.before();
        let mut with = without.clone();
        // A step that cannot apply to one of the two is no part of it.
        let _ = change.effect.force(&mut with);
        for Step { change: later, .. } in &mut self.0[index + 1..until] {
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
            self.0.insert(
                at,
                Step {
                    seq: Seq(0),
                    change,
                },
            );
        }
    }

    fn push(&mut self, seq: Seq, did: Vec<Change>) {
        self.0
            .extend(did.into_iter().map(|change| Step { seq, change }));
    }

    fn forget(&mut self, seq: Seq) {
        self.0.retain(|step| step.seq != seq);
    }
}

/// Data that holds one value, as the steps leave it with one of them and without.
struct Replayed {
    with: Value,
    without: Value,
}
