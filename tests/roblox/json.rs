//! `HttpService`'s JSON, with its quirks.

use mlua::{Error, Lua, Result, Value};
use serde_json::{Value as Json, json};

/// An empty table is `[]`, an enum item is `null`, NaN is an object, and bad UTF-8 or a cycle
/// throws.
pub fn encode(value: &Value, depth: usize) -> Result<Json> {
    Ok(match value {
        _ if depth > 100 => return Err(Error::runtime("tables cannot be cyclic")),
        Value::Boolean(flag) => json!(flag),
        Value::Integer(number) => json!(number),
        Value::Number(number) if !number.is_finite() => {
            json!({"m": null, "t": "numeric", "v": "nan"})
        }
        Value::Number(number) => json!(number),
        Value::String(text) => json!(*text.to_str()?),
        Value::Table(table) if table.raw_len() > 0 || table.is_empty() => table
            .sequence_values()
            .map(|item| encode(&item?, depth + 1))
            .collect::<Result<_>>()?,
        Value::Table(table) => {
            let fields = table
                .pairs::<String, Value>()
                .map(|pair| pair.and_then(|(key, value)| Ok((key, encode(&value, depth + 1)?))));
            Json::Object(fields.collect::<Result<_>>()?)
        }
        _ => Json::Null,
    })
}

/// `null` is nil, and every number is a double.
pub fn decode(lua: &Lua, json: &Json) -> Result<Value> {
    Ok(match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => Value::Boolean(*flag),
        Json::Number(number) => Value::Number(number.as_f64().unwrap()),
        Json::String(text) => Value::String(lua.create_string(text)?),
        Json::Array(items) => Value::Table(
            lua.create_sequence_from(
                items
                    .iter()
                    .map(|item| decode(lua, item))
                    .collect::<Result<Vec<_>>>()?,
            )?,
        ),
        Json::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(key, value)| Ok((key.as_str(), decode(lua, value)?)));
            Value::Table(lua.create_table_from(fields.collect::<Result<Vec<_>>>()?)?)
        }
    })
}
