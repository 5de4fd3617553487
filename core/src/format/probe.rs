//! Finds a codec or a data type that loses something, before it can lose a purchase.

use std::fmt::Debug;

use serde_json::{Value, json};

use crate::{Codec, Data, FORMAT, Record, model::json::difference, rules::typed};

const TEXT: &str = "ünï 剣 🗡";

/// A record with every field set, and with data that differs from the defaults everywhere.
fn sample(defaults: &Value) -> Value {
    let id = "fedcba9876543211";
    let big = i64::MAX - 1;
    let did = json!([
        {"add": "coins", "amount": big, "max": big, "was": 0},
        {"set": "a.b", "value": TEXT, "was": null},
    ]);
    let cursor = json!({"seq": 9, "ledger": id, "id": id, "at": 1});
    let owed = json!([{"seq": 2, "error": TEXT}]);
    let gift = json!({
        "seq": 3, "id": id, "name": TEXT, "at": 1_800_000_000_000u64,
        "terms": {"product": {"id": "1", "args": {"n": big}}},
        "key": "live", "note": TEXT, "did": did, "coded": true, "in_game": true,
        "gives": "2", "gift": {"sent": id},
        "receipt": {
            "place": big, "spent": 49, "currency": "Robux", "channel": "InExperience",
            "odd": {"CurrencySpent": "0.5"},
        },
    });
    let refund = json!({
        "seq": 4, "id": id, "name": "\u{1}refund:1", "at": 1, "terms": {"refund": "\u{1}gift:1"},
        "target": {
            "seq": 1, "name": "\u{1}gift:1", "product": "1", "args": [0.1], "did": did,
            "policy": "debt", "named": true, "gift": true, "cancels": true,
        },
    });
    let waiting = json!({
        "seq": 5, "id": id, "name": "\u{1}refund:2", "at": 1, "terms": {"refund": "2"},
        "choice": {"named": "debt"}, "awaits": "data",
    });
    json!({
        "format": FORMAT, "player": -big, "data": unlike(defaults), "owed": owed, "played": true,
        "ledger": {
            "id": id, "length": 5, "recent": [gift, refund, waiting],
            "delivered": {
                "seq": 2, "owed": owed, "profile": TEXT, "foreign": cursor, "repair": cursor,
            },
        },
        "lease": {
            "id": id, "epoch": big, "holder": TEXT, "count": 7, "saved_at": 1, "silence": 2,
            "autosave": 3, "asked_at": 4,
        },
        "deferred": [{
            "name": TEXT, "product": "1", "reason": "refused", "message": TEXT, "at": 1,
            "key": "live", "receipt": {"spent": 49}, "gives": "2", "in_game": true,
        }],
        "shelved_deferred": true, "last_overwrite": 3,
        "intents": [{"link": id, "product": "1"}], "early_refunds": [TEXT], "unfinished": [3],
        "erased": [id], "expires": 1, "importing": true,
    })
}

fn unlike(default: &Value) -> Value {
    match default {
        Value::Null => Value::Null,
        Value::Bool(flag) => json!(!flag),
        Value::Number(number) if number.is_f64() => json!(0.1 + 0.2),
        Value::Number(_) => json!(i64::MAX - 1),
        Value::String(text) => json!(format!("{text}{TEXT}")),
        Value::Array(items) => items.iter().map(unlike).chain([json!(TEXT)]).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| (key.clone(), unlike(value)))
            .collect(),
    }
}

pub(crate) fn codec(codec: &dyn Codec, defaults: &Value) -> Result<(), String> {
    let sample = sample(defaults);
    let record: Record = typed::read(&sample)?;
    let back = codec.encode(&record).and_then(|bytes| codec.decode(&bytes));
    let back = back.map_err(|why| format!("the codec cannot read back a sample record: {why}"))?;
    difference("", &sample, &typed::write(&back)?)
        .map_or(Ok(()), |field| Err(format!("the codec loses `{field}`")))
}

/// JSON cannot show a field that serde skips, so the type's own `Debug` is what names it.
pub(crate) fn data<D: Data + Debug + PartialEq>(sample: &D) -> Result<(), String> {
    let back: D = typed::read(&typed::write(sample)?)?;
    if back == *sample {
        return Ok(());
    }
    let sample = format!("{sample:#?}");
    let back = format!("{back:#?}");
    let lost = sample
        .lines()
        .zip(back.lines())
        .find(|(sample, back)| sample != back)
        .map_or("", |(line, _)| line);
    Err(format!(
        "the data type loses `{}` when it is stored",
        lost.trim().trim_end_matches(',')
    ))
}
