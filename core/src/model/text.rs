//! JSON that is kept as text.
//!
//! Parsed, JSON can take ninety times its length in memory. So whatever is held across a wait, such
//! as a player's data or an op's arguments, is text, and is parsed only for the moment of its use.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::Value;

use super::json;
use crate::limits;

/// Any JSON value, as compact text. Cheap to clone.
#[derive(Clone)]
pub struct Json(Arc<str>);

impl Json {
    pub(crate) fn of(value: &impl Serialize) -> Self {
        let text = serde_json::to_string(value).expect("the crate's own types are valid JSON");
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Null for text that [`read`](Self::read) would refuse as unreadable, which is never stored.
    pub fn to_value(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }

    /// Parses text from outside, unless it is longer than `limit` bytes or could not be stored.
    pub fn read(&self, what: &str, limit: usize) -> Result<Value, String> {
        self.check_length(what, limit)?;
        if self.0.contains(&format!("{{\"{}", json::RESERVED)) {
            return Err(format!("{what} has the reserved key {}", json::RESERVED));
        }
        let too_deep = |_| format!("{what} nests more than {} deep", limits::DEPTH);
        let value = serde_json::from_str(&self.0).map_err(too_deep)?;
        json::check_readable(what, &value)?;
        Ok(value)
    }

    /// Whether [`read`](Self::read) is sure to find it readable. This parses nothing.
    pub(crate) fn is_plain(&self) -> bool {
        let mut bytes = self.0.bytes();
        let mut in_string = false;
        let mut depth = 0;
        while let Some(byte) = bytes.next() {
            match byte {
                b'\\' => _ = bytes.next(),
                b'"' => in_string = !in_string,
                b'[' | b'{' if !in_string && depth == limits::DEPTH => return false,
                b'[' | b'{' if !in_string => depth += 1,
                b']' | b'}' if !in_string => depth -= 1,
                _ => {}
            }
        }
        !self.0.contains(json::RESERVED)
    }

    pub(crate) fn check_length(&self, what: &str, limit: usize) -> Result<(), String> {
        match self.0.len() {
            bytes if bytes > limit => Err(format!(
                "{what} would take {bytes} bytes, past the limit of {limit}"
            )),
            _ => Ok(()),
        }
    }

    /// The value where a number or a word is expected. A list or a table is left empty.
    pub(crate) fn to_scalar(&self) -> Value {
        match self.0.as_bytes()[0] {
            b'[' => Value::Array(Vec::new()),
            b'{' => Value::Object(serde_json::Map::new()),
            _ => self.to_value(),
        }
    }
}

impl Default for Json {
    fn default() -> Self {
        Value::Null.into()
    }
}

impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        Self::of(value)
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self::from(&value)
    }
}

/// A codec may change the order of a table's keys, which changes neither its value nor its length.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || (self.0.len() == other.0.len() && self.to_value() == other.to_value())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

// Transcoding, unlike serde_json's raw values, works with a codec of any format.
impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_transcode::transcode(&mut serde_json::Deserializer::from_str(&self.0), serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = serde_json::to_string(&serde_transcode::Transcoder::new(deserializer));
        Ok(Self(text.map_err(D::Error::custom)?.into()))
    }
}
