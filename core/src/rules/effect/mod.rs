//! Changes to data, written as values so that a ledger can keep, repeat and reverse them.

mod change;
mod diff;
mod spelling;

pub use change::{Change, RefundPolicy};
pub(crate) use diff::diff;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Json, model::json};

/// One change to the value at a dotted path. Its JSON is the config's: `{"add": "coins", "amount":
/// 100}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "spelling::Spelled", into = "spelling::Spelled")]
pub struct Effect {
    pub(crate) path: String,
    pub(crate) action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Add { amount: i64, max: Option<i64> },
    Subtract(i64),
    Append { value: Json, max: Option<i64> },
    Set(Json),
    Unlock,
    // Only refunds and closures do these two.
    Remove(Json),
    Unset,
}

impl Effect {
    pub fn add(path: &str, amount: i64) -> Self {
        Self::new(path, Action::Add { amount, max: None })
    }

    pub fn subtract(path: &str, amount: i64) -> Self {
        Self::new(path, Action::Subtract(amount))
    }

    pub fn append(path: &str, value: impl Into<Value>) -> Self {
        Self::new(
            path,
            Action::Append {
                value: json::canonical(value.into()).into(),
                max: None,
            },
        )
    }

    pub fn set(path: &str, value: impl Into<Value>) -> Self {
        Self::new(path, Action::Set(json::canonical(value.into()).into()))
    }

    pub fn unlock(path: &str) -> Self {
        Self::new(path, Action::Unlock)
    }

    pub(crate) fn new(path: &str, action: Action) -> Self {
        Self {
            path: path.to_owned(),
            action,
        }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Whether it would pass its own `max` even for a player who has nothing.
    pub fn passes_its_max(&self) -> bool {
        match self.action {
            Action::Add {
                amount,
                max: Some(max),
            } => amount > max,
            Action::Append { max: Some(max), .. } => max < 1,
            _ => false,
        }
    }

    /// Whether it takes something from the player.
    pub fn is_spend(&self) -> bool {
        matches!(self.action, Action::Subtract(_) | Action::Remove(_))
    }

    /// The top-level field that it touches.
    pub(crate) fn field(&self) -> &str {
        self.path
            .split_once('.')
            .map_or(&self.path, |(field, _)| field)
    }

    /// Applies the effect if the data allows it. After an error the data is fit only to be dropped.
    pub(crate) fn apply(&self, data: &mut Value) -> Result<Change, String> {
        let path = &self.path;
        if self.action == Action::Unlock
            && get(data, path).is_some_and(|was| !was.is_null() && was != false)
        {
            return Err(format!("{path} is already unlocked"));
        }
        let change = self.force(data)?;
        let now = get(data, path).unwrap_or(&Value::Null);
        let passes = |max: i64| {
            now.as_i64()
                .map_or_else(|| now.as_f64() > Some(max as f64), |now| now > max)
        };
        match self.action {
            Action::Add { max: Some(max), .. } if passes(max) => {
                Err(format!("{path} would be {now}, past its max of {max}"))
            }
            Action::Append { max: Some(max), .. }
                if now.as_array().is_some_and(|list| list.len() as i64 > max) =>
            {
                Err(format!("{path} is full: its max is {max}"))
            }
            Action::Subtract(amount) if now.as_f64() < Some(0.0) => Err(format!(
                "{path} is {}, less than the {amount} to subtract",
                change.was.as_ref().map_or("0", Json::as_str)
            )),
            _ => Ok(change),
        }
    }

    /// Applies the effect without its conditions.
    pub(crate) fn force(&self, data: &mut Value) -> Result<Change, String> {
        let path = &self.path;
        let (table, key) = parent(data, path)?;
        let was = match &self.action {
            Action::Add { amount, .. } => {
                table.insert(key.into(), sum(path, table.get(key), *amount)?)
            }
            Action::Subtract(amount) => table.insert(
                key.into(),
                sum(path, table.get(key), amount.saturating_neg())?,
            ),
            Action::Set(value) => table.insert(key.into(), value.to_value()),
            Action::Unlock => table.insert(key.into(), true.into()),
            Action::Unset => table.remove(key),
            Action::Append { value, .. } => {
                list(path, table, key)?.push(value.to_value());
                None
            }
            Action::Remove(value) => {
                let list = list(path, table, key)?;
                let value = value.to_value();
                let index = list
                    .iter()
                    .rposition(|item| *item == value)
                    .ok_or_else(|| format!("{path} lacks {value}"))?;
                list.remove(index);
                None
            }
        };
        Ok(Change {
            effect: self.clone(),
            was: was.map(Json::from),
        })
    }
}

fn get<'a>(data: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(data, |value, key| value.get(key))
}

/// The table that holds the path's last key, made where it is missing.
fn parent<'a, 'p>(
    data: &'a mut Value,
    path: &'p str,
) -> Result<(&'a mut Map<String, Value>, &'p str), String> {
    let mut value = data;
    let mut rest = path;
    loop {
        if value.is_null() || json::is_empty_table(value) {
            *value = Map::new().into();
        }
        let found = json::kind(value);
        let table = value
            .as_object_mut()
            .ok_or_else(|| format!("{path} leads through {found}, not a table"))?;
        let Some((key, deeper)) = rest.split_once('.') else {
            return Ok((table, rest));
        };
        (value, rest) = (table.entry(key).or_insert(Value::Null), deeper);
    }
}

fn list<'a>(
    path: &str,
    table: &'a mut Map<String, Value>,
    key: &str,
) -> Result<&'a mut Vec<Value>, String> {
    match table.entry(key).or_insert(Value::Array(Vec::new())) {
        Value::Array(list) => Ok(list),
        other => Err(format!("{path} is {}, not a list", json::kind(other))),
    }
}

fn sum(path: &str, was: Option<&Value>, amount: i64) -> Result<Value, String> {
    match was {
        None => Ok(amount.into()),
        Some(Value::Number(was)) if was.is_f64() => {
            Ok(was.as_f64().map(|was| was + amount as f64).into())
        }
        Some(Value::Number(was)) => (was
            .as_i64()
            .and_then(|was| was.checked_add(amount))
            .map(Value::from))
        .ok_or_else(|| format!("{path} would overflow 64 bits")),
        Some(other) => Err(format!("{path} is {}, not a number", json::kind(other))),
    }
}
