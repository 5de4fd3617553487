//! Data that is parsed only where a default could apply. A long list is most of a large player's
//! data, and no default reaches into one.

use std::collections::BTreeMap;

use serde_json::{Map, Value, value::RawValue};

use crate::{Json, model::json};

pub(super) struct Outline<'a> {
    /// A table, with null in place of each field that was left as text.
    pub parsed: Value,
    unparsed: BTreeMap<String, &'a RawValue>,
}

impl<'a> Outline<'a> {
    pub fn of(data: &'a Json, defaults: &Map<String, Value>) -> Self {
        let mut unparsed: BTreeMap<String, &RawValue> =
            serde_json::from_str(data.as_str()).unwrap_or_default();
        let mut parsed = Map::new();
        unparsed.retain(|key, text| {
            let is_needed = defaults.get(key).is_some_and(|default| {
                let has_fields = default.as_object().is_some_and(|fields| !fields.is_empty());
                has_fields || text.get().len() <= json::to_bytes(default).len()
            });
            let value = is_needed
                .then(|| serde_json::from_str(text.get()).ok())
                .flatten();
            let is_left = value.is_none();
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
