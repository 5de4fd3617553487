//! Checks a record against its own history.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use serde::Serialize;
use serde_json::Value;

use super::{Context, deferred};
use crate::{
    Change, Effect, Entry, Record, Result, Seq, limits,
    model::json,
    rules::{effect::Action, schema::Schema},
    work::holdup::holdup,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// `gap`, `twice`, `data`, `deferred`, `owed`, `gift`, `refund`, `cursor` or `import`.
    pub kind: &'static str,
    pub detail: String,
}

impl Finding {
    fn new(kind: &'static str, detail: impl ToString) -> Self {
        Self {
            kind,
            detail: detail.to_string(),
        }
    }
}

pub(super) async fn audit(
    context: &Context,
    record: &Record,
    mut each: impl FnMut(&Entry) + Send,
) -> Result<Vec<Finding>> {
    let ledger = record.ledger();
    let mut findings = loose_ends(context, record).await?;
    let mut replay = Replay::new(context.rules().schema(), record);
    let mut names = BTreeSet::new();
    let mut after = Seq(0);
    while after < ledger.length() {
        let reader = || context.driver().reader(record.player());
        let entries = match reader().entries(ledger, after, limits::PAGE).await {
            Ok(entries) => entries,
            Err(error) => {
                findings.push(Finding::new("gap", error));
                return Ok(findings);
            }
        };
        let by_name = entries
            .iter()
            .map(|entry| async { reader().find(ledger, &entry.name).await });
        for (entry, by_name) in entries.iter().zip(try_join_all(by_name).await?) {
            let Entry { seq, name, .. } = entry;
            each(entry);
            if !names.insert(name.clone()) {
                findings.push(Finding::new(
                    "twice",
                    format!("{name} is in the ledger more than once"),
                ));
            } else if by_name.is_none() {
                findings.push(Finding::new(
                    "gap",
                    format!("entry {seq} cannot be found by its name, {name}"),
                ));
            }
            if let Some(why) = holdup(context, record.player(), entry).await? {
                findings.push(Finding::new(
                    "gift",
                    format!("the gift {name} is unfinished: {why}"),
                ));
            }
            if entry.waiting().is_some()
                && record.unfinished().contains(seq)
                && record.lease().is_none()
            {
                let detail = format!("entry {seq} is a refund that the data cannot take");
                findings.push(Finding::new("refund", detail));
            }
            if let Err(why) = replay.take(entry) {
                findings.push(Finding::new(
                    "data",
                    format!("entry {seq} cannot be replayed: {why}"),
                ));
            }
            after = *seq;
        }
    }
    if let Some(path) = replay.difference(record) {
        findings.push(Finding::new(
            "data",
            format!("`{path}` is not what the history gives"),
        ));
    }
    Ok(findings)
}

/// The data as a history gives it.
struct Replay<'a> {
    schema: &'a Schema,
    /// `None` once play or a closure has changed the data in ways that entries do not spell out.
    data: Option<Value>,
    seeded: BTreeSet<String>,
}

impl<'a> Replay<'a> {
    fn new(schema: &'a Schema, record: &Record) -> Self {
        let data = (!record.was_saved_by_session()).then(|| schema.initial.to_value());
        Self {
            schema,
            data,
            seeded: BTreeSet::new(),
        }
    }

    fn take(&mut self, entry: &Entry) -> Result<(), String> {
        if entry.is_coded() {
            self.data = None;
        }
        entry.did.iter().try_for_each(|change| self.change(change))
    }

    /// A path's first change says what it started from, which is right even if the defaults have
    /// changed since.
    fn change(&mut self, change: &Change) -> Result<(), String> {
        let Some(data) = &mut self.data else {
            return Ok(());
        };
        self.schema.fill_path(data, &change.effect.path);
        let path = &change.effect.path;
        let holds_path = |earlier: &String| format!("{path}.").starts_with(&format!("{earlier}."));
        if !self.seeded.iter().any(holds_path) {
            self.seeded.insert(path.clone());
            if let Some(was) = &change.was {
                Effect::new(path, Action::Set(was.clone())).force(data)?;
            }
        }
        change.effect.force(data)?;
        Ok(())
    }

    fn difference(self, record: &Record) -> Option<String> {
        let expected = self.schema.fill(self.data?);
        let found = self.schema.filled(record.data_text());
        json::difference("", &expected, &found)
    }
}

async fn loose_ends(context: &Context, record: &Record) -> Result<Vec<Finding>> {
    let mark = record.ledger().delivered();
    let mut findings = Vec::new();
    for deferred in deferred::list(context, record, usize::MAX).await? {
        let detail = format!(
            "{} is {}: {}",
            deferred.name, deferred.reason, deferred.message
        );
        findings.push(Finding::new("deferred", detail));
    }
    for owed in record.owed().iter().chain(&mark.owed) {
        findings.push(Finding::new(
            "owed",
            format!("entry {}: {}", owed.seq, owed.error),
        ));
    }
    if mark.needs_repair() {
        findings.push(Finding::new("cursor", "the game's cursor needs a repair"));
    }
    if record.is_importing() {
        findings.push(Finding::new("import", "an import has not finished"));
    }
    Ok(findings)
}
