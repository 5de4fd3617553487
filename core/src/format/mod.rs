//! What is stored, as bytes.
//!
//! Everything stored carries a format number. This version reads every number up to its own, and
//! refuses what is newer or cannot be read whole, so that it is never overwritten.

pub(crate) mod codec;
pub(crate) mod entry;
pub(crate) mod probe;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::model::json;

/// The format of records and exports.
pub const FORMAT: u32 = 2;

/// Something that is stored outside a record, as `{format, value}`.
pub trait Versioned: Serialize + DeserializeOwned {
    /// Each type counts for itself, so that a change to one leaves the others readable. Raise it
    /// when an earlier version would misread the type, which must go on reading its older shapes.
    const FORMAT: u32 = 1;

    fn to_bytes(&self) -> Vec<u8> {
        json::to_bytes(&Envelope {
            format: Self::FORMAT,
            value: self,
        })
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        let envelope: Envelope<Self> = parse(bytes, Self::FORMAT)?;
        check(envelope.format, Self::FORMAT)?;
        Ok(envelope.value)
    }
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: u32,
    value: T,
}

/// Fails unless a format is one of those up to `newest`.
pub fn check(format: u32, newest: u32) -> Result<(), String> {
    if (1..=newest).contains(&format) {
        return Ok(());
    }
    Err(format!(
        "it has format {format}, and this version reads up to format {newest}"
    ))
}

/// The format number of something stored as JSON, whatever else it holds.
pub(crate) fn of(bytes: &[u8]) -> Option<u32> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let header: Header = serde_json::from_slice(bytes).ok()?;
    Some(header.format)
}

/// Where parsing fails, a newer format is the likelier and more useful cause to name.
fn parse<T: DeserializeOwned>(bytes: &[u8], newest: u32) -> Result<T, String> {
    serde_json::from_slice(bytes).or_else(|error| {
        check(of(bytes).unwrap_or(newest), newest)?;
        Err(error.to_string())
    })
}
