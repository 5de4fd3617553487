//! Records and archived entries as bytes. What cannot be read whole is refused, and so never overwritten.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{FORMAT, Record, model::json};

/// Turns a record into bytes and back. [`Builder::build`](crate::Builder::build) probes it for losses.
pub trait Codec: Send + Sync {
    fn encode(&self, record: &Record) -> Result<Vec<u8>, String>;
    fn decode(&self, bytes: &[u8]) -> Result<Record, String>;
}

/// The built-in codecs. Each reads what the other wrote, so a game can switch at any time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    #[default]
    Json,
    Zstd,
}

/// Far above any real record; it stops a damaged one from filling memory.
const INFLATED_BYTES: u64 = 32 << 20;

impl Codec for Encoding {
    fn encode(&self, record: &Record) -> Result<Vec<u8>, String> {
        let plain = json::to_bytes(record);
        match self {
            Self::Json => Ok(plain),
            Self::Zstd => zstd::bulk::compress(&plain, 1).map_err(|error| error.to_string()),
        }
    }

    fn decode(&self, bytes: &[u8]) -> Result<Record, String> {
        let Ok(Some(size)) = zstd::zstd_safe::get_frame_content_size(bytes) else {
            return parse(bytes);
        };
        parse(
            &zstd::bulk::decompress(bytes, size.min(INFLATED_BYTES) as usize)
                .map_err(|error| error.to_string())?,
        )
    }
}

pub(crate) fn check_format(format: u32) -> Result<(), String> {
    if format == FORMAT {
        Ok(())
    } else {
        Err(format!(
            "it has format {format}, and this version reads format {FORMAT}"
        ))
    }
}

/// Where parsing fails, a newer format is the likelier and more useful cause to name.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    serde_json::from_slice(bytes).or_else(|error| {
        serde_json::from_slice::<Header>(bytes)
            .map_or(Ok(()), |header| check_format(header.format))?;
        Err(error.to_string())
    })
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    value: T,
}

/// Encodes anything that is stored outside a record.
pub fn seal(value: &impl Serialize) -> Vec<u8> {
    json::to_bytes(&Versioned {
        format: FORMAT,
        value,
    })
}

pub fn unseal<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let Versioned { format, value } = parse(bytes)?;
    check_format(format).map(|()| value)
}
