//! Questions asked of JSON values.

use serde::Serialize;
use serde_json::Value;

use crate::limits;

/// serde_json reads a table that starts with such a key as something else.
pub(super) const RESERVED: &str = "$serde_json::private::";

/// The value as an integer. From 2^53 on, a float may have been rounded, so it names no integer.
pub(crate) fn whole(value: &Value) -> Option<i64> {
    let exact = |float: &f64| float.fract() == 0.0 && float.abs() < (1u64 << 53) as f64;
    value
        .as_i64()
        .or_else(|| value.as_f64().filter(exact).map(|float| float as i64))
}

/// Spells `5.0` as `5` throughout, so that equal terms compare equal.
pub(crate) fn canonical(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(canonical).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| (key, canonical(value)))
            .collect(),
        scalar => whole(&scalar).map_or(scalar, Value::from),
    }
}

/// Roblox encodes an empty table as `[]`, whatever it stands for.
pub(crate) fn is_empty_table(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(|fields| fields.is_empty())
}

/// Fails for a value that would be written and could then not be read.
pub(crate) fn check_readable(what: &str, value: &Value) -> Result<(), String> {
    fn flaw(value: &Value, levels: usize) -> Option<String> {
        match value {
            Value::Array(_) | Value::Object(_) if levels == 0 => {
                Some(format!("nests more than {} deep", limits::DEPTH))
            }
            Value::Array(items) => items.iter().find_map(|item| flaw(item, levels - 1)),
            Value::Object(fields) => fields.iter().find_map(|(key, field)| {
                key.starts_with(RESERVED)
                    .then(|| format!("has the reserved key {key}"))
                    .or_else(|| flaw(field, levels - 1))
            }),
            _ => None,
        }
    }
    flaw(value, limits::DEPTH).map_or(Ok(()), |flaw| Err(format!("{what} {flaw}")))
}

pub(crate) fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the crate's own types are valid JSON")
}

pub(crate) fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a table",
    }
}

pub(crate) fn join(path: &str, key: &str) -> String {
    if path.is_empty() {
        key.to_owned()
    } else {
        format!("{path}.{key}")
    }
}

/// The dotted path of the first place where two values differ.
pub(crate) fn difference(path: &str, left: &Value, right: &Value) -> Option<String> {
    match (left, right) {
        _ if left == right => None,
        (Value::Object(left), Value::Object(right)) => {
            left.keys()
                .chain(right.keys())
                .find_map(|key| match (left.get(key), right.get(key)) {
                    (Some(left), Some(right)) => difference(&join(path, key), left, right),
                    _ => Some(join(path, key)),
                })
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            (left.iter().zip(right).enumerate()).find_map(|(index, (left, right))| {
                difference(&join(path, &index.to_string()), left, right)
            })
        }
        _ => Some(path.to_owned()),
    }
}

/// For `skip_serializing_if`: every write pays for the whole record.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
