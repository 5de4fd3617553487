//! Taking in the id lists of other libraries.

use serde_json::Value;

use crate::{Data, Game, OnceName, Op, PlayerId, Reason, Result, Terms, decide};

impl<D: Data> Game<D> {
    /// Marks purchases as granted by another library, so that their receipts are replays. Returns how many were new.
    pub async fn import_purchase_ids(
        &self,
        player: PlayerId,
        purchase_ids: &[String],
    ) -> Result<usize> {
        let core = &self.core;
        let draft =
            |id: &String| core.draft(Op::new(Terms::Imported).named(OnceName::receipt(id)?));
        let (drafts, mut added) = (
            purchase_ids.iter().map(draft).collect::<Result<Vec<_>>>()?,
            0,
        );
        for drafts in drafts.chunks(25) {
            let mut visit = core.visit(player).await?;
            loop {
                let mut record = visit.read().await?;
                let mut new = 0;
                for draft in drafts {
                    if visit.find(&record.ledger, &draft.name).await?.is_none() {
                        decide::enter(&core.rules, &mut record, draft.clone());
                        new += 1;
                    }
                }
                if new == 0 || visit.write(&mut record).await? {
                    added += new;
                    break;
                }
            }
        }
        Ok(added)
    }
}

/// The PurchaseIds in another library's list: a plain array, `{Ids, Order}`, KeepBlox's `receipts`, or Ledger's
/// `_Received`. The list may be given alone or inside the table that holds it.
pub fn old_purchase_ids(list: &Value) -> Result<Vec<String>> {
    let invalid = || {
        Reason::Invalid.because(
            "expected a list of PurchaseIds, `{Ids, Order}`, `{receipts}` or `{_Received}`",
        )
    };
    let names = |list: &Value| -> Result<Vec<String>> {
        match list {
            Value::Array(ids) => ids
                .iter()
                .map(|id| id.as_str().map(str::to_owned).ok_or_else(invalid))
                .collect(),
            Value::Object(ids) => Ok(ids.keys().cloned().collect()),
            _ => Err(invalid()),
        }
    };
    // A game on Ledger chooses its own Once names: `receipt:ID`, `order:ID` and the id alone are all in its manual.
    let tagged = |names: Vec<String>| {
        let once = names.iter().filter_map(|name| name.strip_prefix("o:"));
        once.filter_map(|name| name.rsplit(':').next())
            .filter(|id| !id.is_empty())
            .map(str::to_owned)
            .collect()
    };
    if let Some(inner) = ["MetaData", "KeepBlox", "receipts"]
        .iter()
        .find_map(|field| list.get(field))
    {
        old_purchase_ids(inner)
    } else if let Some(received) = list.get("_Received") {
        names(received).map(tagged)
    } else if list.get("Ids").or(list.get("Order")).is_some() {
        let parts = ["Order", "Ids"]
            .iter()
            .filter_map(|field| list.get(field))
            .map(names);
        parts
            .collect::<Result<Vec<_>>>()
            .map(|parts| parts.concat())
    } else {
        match names(list)? {
            names if names.iter().any(|name| name.starts_with("o:")) => Ok(tagged(names)),
            names if list.is_array() || names.is_empty() => Ok(names),
            _ => Err(invalid()),
        }
    }
}
