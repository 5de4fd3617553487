//! Taking in the id lists of other libraries.

use serde_json::Value;

use super::Context;
use crate::{Kind, OnceName, Op, PlayerId, Reason, Result, decide::grant};

/// Ids in one write.
const AT_ONCE: usize = 25;

pub(super) async fn import(
    context: &Context,
    player: PlayerId,
    purchase_ids: &[String],
) -> Result<usize> {
    let request =
        |id: &String| context.request(Op::new(Kind::Imported).named(OnceName::receipt(id)?));
    let requests = purchase_ids
        .iter()
        .map(request)
        .collect::<Result<Vec<_>>>()?;
    let mut added = 0;
    for requests in requests.chunks(AT_ONCE) {
        let entered = context.transact(player, |facts| {
            grant::enter_new(context.rules(), facts, requests)
        });
        added += entered.await?;
    }
    Ok(added)
}

/// The PurchaseIds in another library's list: a plain array, `{Ids, Order}`, KeepBlox's `receipts`,
/// or Ledger's `_Received`. The list may be given alone or inside the table that holds it.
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
    // A game on Ledger chooses its own Once names: `receipt:ID`, `order:ID` and the id alone are
    // all in its manual.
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
