//! Data that is parsed only where a default could apply. A long list is most of a large player's
//! data, and no default reaches into one.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json, value::RawValue};

use crate::Json;

pub(super) struct Outline<'a> {
    /// A table, with a value of the same type in place of each field that was left as text.
    pub parsed: Value,
    unparsed: BTreeMap<String, &'a RawValue>,
}

impl<'a> Outline<'a> {
    pub fn of(data: &'a Json, defaults: &Map<String, Value>) -> Self {
        let mut unparsed: BTreeMap<String, &RawValue> =
            serde_json::from_str(data.as_str()).unwrap_or_default();
        let mut parsed = Map::new();
        unparsed.retain(|key, text| {
            let stand_in = stand_in(text.get(), defaults.get(key));
            let is_left = stand_in.is_some();
            let value = stand_in.or_else(|| serde_json::from_str(text.get()).ok());
            parsed.insert(key.clone(), value.unwrap_or_default());
            is_left
        });
        Self {
            parsed: parsed.into(),
            unparsed,
        }
    }

    pub fn into_text(self) -> Json {
        #[derive(serde::Serialize)]
        #[serde(untagged)]
        enum Field<'a> {
            Parsed(&'a Value),
            Text(&'a RawValue),
        }
        let parsed = self.parsed.as_object().into_iter().flatten();
        let parsed = parsed.map(|(key, value)| (key, Field::Parsed(value)));
        let unparsed = self
            .unparsed
            .iter()
            .map(|(key, text)| (key, Field::Text(text)));
        let mut fields: BTreeMap<_, _> = parsed.collect();
        fields.extend(unparsed);
        Json::of(&fields)
    }
}

/// `None` for a field that must be parsed.
fn stand_in(text: &str, default: Option<&Value>) -> Option<Value> {
    let Some(default) = default else {
        return Some(Value::Null);
    };
    let has_fields = default.as_object().is_some_and(|fields| !fields.is_empty());
    let could_be_default = text.len() <= Json::from(default).as_str().len();
    match text.as_bytes()[0] {
        _ if has_fields || could_be_default => None,
        b'[' => Some(json!([null])),
        b'{' => Some(json!({"": null})),
        _ => None,
    }
}
