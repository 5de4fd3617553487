//! Checks a record against its own history.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use serde::Serialize;
use serde_json::Value;

use crate::{
    Change, Data, Effect, Entry, Game, Record, Result, Seq, model::json, rules::effect::Action,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// `gap`, `twice`, `data`, `deferred`, `owed`, `gift`, `cursor` or `import`.
    pub kind: &'static str,
    pub detail: String,
}

impl<D: Data> Game<D> {
    /// Audits a record from the [`roster`](Self::roster), and shows each entry to `each` on the way.
    pub async fn audit(
        &self,
        record: &Record,
        mut each: impl FnMut(&Entry) + Send,
    ) -> Result<Vec<Finding>> {
        let (core, schema, ledger) = (&self.core, &self.core.rules.schema, &record.ledger);
        let mut findings = loose_ends(record);
        let mut find = |kind, detail| findings.push(Finding { kind, detail });
        let (mut data, mut seeded, mut after) = (schema.initial.clone(), BTreeSet::new(), Seq(0));
        let mut names = BTreeSet::new();
        // Play and closures change data in ways that entries do not spell out.
        let mut explained = !record.played;
        while after < ledger.length {
            let entries = match self.history(record, after, usize::MAX).await {
                Ok(entries) => entries,
                Err(error) => {
                    find("gap", error.message);
                    return Ok(findings);
                }
            };
            let by_name = entries
                .iter()
                .map(|entry| async { core.look(record.player).find(ledger, &entry.name).await });
            for (entry, by_name) in entries.iter().zip(try_join_all(by_name).await?) {
                each(entry);
                if !names.insert(entry.name.clone()) {
                    find(
                        "twice",
                        format!("{} is in the ledger more than once", entry.name),
                    );
                } else if by_name.is_none() {
                    find(
                        "gap",
                        format!(
                            "entry {} cannot be found by its name, {}",
                            entry.seq, entry.name
                        ),
                    );
                }
                if let Some(why) = self.gift_holdup(record.player, entry).await?
                    && !self.is_refunded(record, entry).await?
                {
                    find(
                        "gift",
                        format!("the gift {} has not arrived: {why}", entry.name),
                    );
                }
                explained &= !entry.coded;
                for change in &entry.did {
                    schema.fill_field(&mut data, change.effect.field());
                    if explained && let Err(why) = replay(change, &mut data, &mut seeded) {
                        find(
                            "data",
                            format!("entry {} cannot be replayed: {why}", entry.seq),
                        );
                    }
                }
                after = entry.seq;
            }
        }
        let (expected, found) = (schema.filled(data), schema.filled(record.data.clone()));
        if let Some(path) = json::difference("", &expected, &found).filter(|_| explained) {
            find("data", format!("`{path}` is not what the history gives"));
        }
        Ok(findings)
    }
}

/// A path's first change says what it started from, which is right even if the defaults have changed since.
fn replay(change: &Change, data: &mut Value, seeded: &mut BTreeSet<String>) -> Result<(), String> {
    let path = &change.effect.path;
    let is_first = !seeded
        .iter()
        .any(|earlier| format!("{path}.").starts_with(&format!("{earlier}.")));
    if is_first
        && seeded.insert(path.clone())
        && let Some(was) = &change.was
    {
        Effect::new(path, Action::Set(was.clone())).force(data)?;
    }
    change.effect.force(data).map(drop)
}

fn loose_ends(record: &Record) -> Vec<Finding> {
    let mark = &record.ledger.delivered;
    let deferred = record.deferred.iter().map(|it| {
        (
            "deferred",
            format!("{} is {}: {}", it.name, it.reason, it.message),
        )
    });
    let owed = record
        .owed
        .iter()
        .chain(&mark.owed)
        .map(|owed| ("owed", format!("entry {}: {}", owed.seq, owed.error)));
    let foreign = mark
        .needs_repair()
        .then(|| ("cursor", "the game's cursor needs a repair".into()));
    let importing = record
        .importing
        .then(|| ("import", "an import has not finished".into()));
    deferred
        .chain(owed)
        .chain(foreign)
        .chain(importing)
        .map(|(kind, detail)| Finding { kind, detail })
        .collect()
}
