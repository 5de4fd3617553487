//! What a game's data may look like.

use serde_json::{Map, Value};

use super::outline::Outline;
use crate::{Effect, Json, limits, model::json};

pub(crate) type Validator = Box<dyn Fn(&Value) -> Result<(), String> + Send + Sync>;

type Table = Map<String, Value>;

pub(crate) struct Schema {
    /// A new player's stored data.
    pub initial: Json,
    /// Values that stand in for missing ones, and whose types the data must keep. A value is stored
    /// only once something changes it, so until then it follows its default.
    pub defaults: Table,
    pub validators: Vec<Validator>,
}

impl Schema {
    /// The data as callers see it.
    pub fn filled(&self, data: &Json) -> Value {
        self.fill(data.to_value())
    }

    /// The same, as text.
    pub fn filled_text(&self, data: &Json) -> Json {
        if self.defaults.is_empty() {
            return data.clone();
        }
        let mut outline = Outline::of(data, &self.defaults);
        outline.parsed = self.fill(outline.parsed);
        outline.into_text()
    }

    pub fn fill(&self, mut data: Value) -> Value {
        for (key, default) in &self.defaults {
            fill(&mut data, key, default);
        }
        data
    }

    /// Fills in the one value that an effect is about to change.
    pub fn fill_path(&self, data: &mut Value, path: &str) {
        fill_path(data, path, &self.defaults);
    }

    /// Data that was filled in, without the defaults that it still has and that `stored` lacks.
    pub fn unfilled(&self, data: Json, stored: &Json) -> Json {
        if self.defaults.is_empty() {
            return data;
        }
        let mut outline = Outline::of(&data, &self.defaults);
        let stored = Outline::of(stored, &self.defaults);
        unfill(&mut outline.parsed, &stored.parsed, &self.defaults);
        outline.into_text()
    }

    /// The data as text, if it may be stored in place of `before`.
    pub fn check(&self, data: &Value, before: &Json) -> Result<Json, String> {
        if !data.is_object() {
            return Err(format!(
                "the data must be a table, not {}",
                json::kind(data)
            ));
        }
        json::check_readable("the data", data)?;
        keeps_types("", data, &Value::Null, &self.defaults)
            .or_else(|_| keeps_types("", data, &before.to_value(), &self.defaults))?;
        let text = Json::from(data);
        text.check_length("the data", limits::DATA_BYTES)?;
        for validator in &self.validators {
            validator(data)?;
        }
        Ok(text)
    }

    /// The same for text from outside, which it fills in. Most data needs only its outline parsed.
    pub fn check_text(&self, data: &Json, before: &Json) -> Result<Json, String> {
        data.check_length("the data", limits::DATA_BYTES)?;
        if self.validators.is_empty() && data.as_str().starts_with('{') && data.is_plain() {
            let mut outline = Outline::of(data, &self.defaults);
            outline.parsed = self.fill(outline.parsed);
            let before = Outline::of(before, &self.defaults);
            keeps_types("", &outline.parsed, &before.parsed, &self.defaults)?;
            let text = outline.into_text();
            text.check_length("the data", limits::DATA_BYTES)?;
            return Ok(text);
        }
        let data = data.read("the data", limits::DATA_BYTES)?;
        self.check(&self.fill(data), before)
    }
}

impl Effect {
    /// Fails if the effect could never apply to data with these defaults, whatever its amounts.
    pub fn suits(&self, defaults: &Table) -> Result<(), String> {
        let mut data = Table::new().into();
        fill_path(&mut data, &self.path, defaults);
        self.force(&mut data)?;
        keeps_types("", &data, &Value::Null, defaults)
    }
}

fn as_table(value: &mut Value) -> Option<&mut Table> {
    if json::is_empty_table(value) {
        *value = Table::new().into();
    }
    value.as_object_mut()
}

fn fill(parent: &mut Value, key: &str, default: &Value) {
    let Some(table) = as_table(parent) else {
        return;
    };
    match (table.get_mut(key), default) {
        (None, _) => {
            table.insert(key.to_owned(), default.clone());
        }
        (Some(value), Value::Object(_)) if json::is_empty_table(value) => *value = default.clone(),
        (Some(value), Value::Object(defaults)) => {
            for (key, default) in defaults {
                fill(value, key, default);
            }
        }
        (Some(_), _) => {}
    }
}

fn fill_path(data: &mut Value, path: &str, defaults: &Table) {
    let (key, rest) = path.split_once('.').unwrap_or((path, ""));
    match defaults.get(key) {
        Some(Value::Object(inner)) if !rest.is_empty() => {
            if let Some(table) = as_table(data) {
                fill_path(table.entry(key).or_insert(Table::new().into()), rest, inner);
            }
        }
        Some(default) => fill(data, key, default),
        None => {}
    }
}

fn unfill(data: &mut Value, stored: &Value, defaults: &Table) {
    let Some(table) = data.as_object_mut() else {
        return;
    };
    for (key, default) in defaults {
        match (table.get_mut(key), default) {
            (Some(value), _) if value == default && stored.get(key).is_none() => {
                table.remove(key);
            }
            (Some(value), Value::Object(inner)) => unfill(value, &stored[key], inner),
            _ => {}
        }
    }
}

/// A value that had another type `before`, under an earlier default, may keep that type.
fn keeps_types(path: &str, data: &Value, before: &Value, defaults: &Table) -> Result<(), String> {
    for (key, default) in defaults {
        let Some(value) = data.get(key) else { continue };
        let path = json::join(path, key);
        if let Value::Object(inner) = default
            && value.is_object()
        {
            keeps_types(&path, value, &before[key], inner)?;
        } else if let Some(flaw) = type_flaw(value, default)
            && before
                .get(key)
                .and_then(|was| type_flaw(was, default))
                .as_ref()
                != Some(&flaw)
        {
            return Err(format!("{path} {flaw}"));
        }
    }
    Ok(())
}

fn type_flaw(value: &Value, default: &Value) -> Option<String> {
    let wrong = |expected, found| format!("must be {expected}, as its default is, not {found}");
    if default.is_null() {
        None
    } else if json::kind(default) != json::kind(value) {
        Some(wrong(json::kind(default), json::kind(value)))
    } else if default.is_i64() && json::whole(value).is_none() {
        Some(wrong("a whole number", "a fraction"))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn value() -> impl Strategy<Value = Value> {
        let deep = (0..limits::DEPTH - 2).fold(json!(1), |inner, _| json!([inner]));
        let leaves = vec![
            json!(1),
            json!(1.5),
            json!("\\\"[{"),
            json!([]),
            json!({}),
            deep,
        ];
        prop::sample::select(leaves).prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                table(inner).prop_map(Value::from)
            ]
        })
    }

    fn table(inner: impl Strategy<Value = Value>) -> impl Strategy<Value = Table> {
        prop::collection::btree_map("[a-c]", inner, 0..3).prop_map(Table::from_iter)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn an_outline_gives_what_the_whole_data_would(
            defaults in table(value()),
            data in table(value()).prop_map(Value::from),
            before in table(value()).prop_map(Value::from),
        ) {
            let schema = Schema { initial: Json::default(), defaults, validators: Vec::new() };
            let filled = schema.fill(data.clone());
            prop_assert_eq!(schema.filled_text(&Json::from(&data)).to_value(), filled.clone());
            if json::check_readable("", &schema.defaults.clone().into()).is_ok() {
                let before = Json::from(&before);
                let whole = schema.check(&filled, &before);
                prop_assert_eq!(schema.check_text(&data.into(), &before), whole);
            }
            let mut unfilled = filled.clone();
            unfill(&mut unfilled, &before, &schema.defaults);
            prop_assert_eq!(schema.unfilled(filled.into(), &before.into()).to_value(), unfilled);
        }
    }
}
