//! What a game's data may look like.

use serde_json::{Map, Value};

use crate::{Effect, Json, limits, model::json};

pub(crate) type Validator = Box<dyn Fn(&Value) -> Result<(), String> + Send + Sync>;

pub(crate) struct Schema {
    /// A new player's stored data.
    pub initial: Json,
    /// Values that stand in for missing ones, and whose types the data must keep. A field is stored
    /// only once something changes it, so the history explains all that is stored.
    pub defaults: Map<String, Value>,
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
        self.filled(data).into()
    }

    pub fn fill(&self, mut data: Value) -> Value {
        for field in self.defaults.keys() {
            self.fill_field(&mut data, field);
        }
        data
    }

    pub fn fill_field(&self, data: &mut Value, field: &str) {
        if let Some(default) = self.defaults.get(field) {
            fill(data, field, default);
        }
    }

    /// The data as text, if it may be stored.
    pub fn check(&self, data: &Value) -> Result<Json, String> {
        if !data.is_object() {
            return Err(format!(
                "the data must be a table, not {}",
                json::kind(data)
            ));
        }
        json::check_readable("the data", data)?;
        keeps_types("", data, &self.defaults)?;
        let text = Json::from(data);
        text.check_length("the data", limits::DATA_BYTES)?;
        for validator in &self.validators {
            validator(data)?;
        }
        Ok(text)
    }
}

impl Effect {
    /// Fails if the effect could never apply to data with these defaults, whatever its amounts.
    pub fn suits(&self, defaults: &Map<String, Value>) -> Result<(), String> {
        let mut data = Map::new().into();
        if let Some(default) = defaults.get(self.field()) {
            fill(&mut data, self.field(), default);
        }
        self.force(&mut data)
            .and_then(|_| keeps_types("", &data, defaults))
    }
}

fn fill(parent: &mut Value, key: &str, default: &Value) {
    if json::is_empty_table(parent) {
        *parent = Map::new().into();
    }
    let Some(table) = parent.as_object_mut() else {
        return;
    };
    match (table.get_mut(key), default) {
        (None, _) => {
            table.insert(key.to_owned(), default.clone());
        }
        (Some(value), Value::Object(_)) if json::is_empty_table(value) => *value = default.clone(),
        (Some(value), Value::Object(defaults)) => defaults
            .iter()
            .for_each(|(key, default)| fill(value, key, default)),
        (Some(_), _) => {}
    }
}

fn keeps_types(path: &str, data: &Value, defaults: &Map<String, Value>) -> Result<(), String> {
    for (key, default) in defaults {
        let Some(value) = data.get(key) else { continue };
        let wrong = |expected, found| {
            Err(format!(
                "{} must be {expected}, as its default is, not {found}",
                json::join(path, key)
            ))
        };
        match (default, value) {
            (Value::Null, _) => {}
            (Value::Object(defaults), Value::Object(_)) => {
                keeps_types(&json::join(path, key), value, defaults)?
            }
            _ if json::kind(default) != json::kind(value) => {
                return wrong(json::kind(default), json::kind(value));
            }
            _ if default.is_i64() && json::whole(value).is_none() => {
                return wrong("a whole number", "a fraction");
            }
            _ => {}
        }
    }
    Ok(())
}
