//! Records as bytes.

use std::cell::RefCell;

use serde::Deserialize;
use zstd::bulk::{Compressor, Decompressor};

use super::{FORMAT, parse};
use crate::{Record, model::json};

/// Turns a record into bytes and back. [`Builder::build`](crate::Builder::build) probes it for
/// losses.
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

thread_local! {
    // Making a context costs more than using it on a record.
    static COMPRESSOR: RefCell<Compressor<'static>> = Compressor::new(1).expect("1 is a level").into();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

impl Codec for Encoding {
    fn encode(&self, record: &Record) -> Result<Vec<u8>, String> {
        let plain = json::to_bytes(record);
        match self {
            Self::Json => Ok(plain),
            Self::Zstd => COMPRESSOR
                .with_borrow_mut(|zstd| zstd.compress(&plain))
                .map_err(|error| error.to_string()),
        }
    }

    fn decode(&self, bytes: &[u8]) -> Result<Record, String> {
        let Ok(Some(size)) = zstd::zstd_safe::get_frame_content_size(bytes) else {
            return parse(bytes, FORMAT);
        };
        let plain = DECOMPRESSOR
            .with_borrow_mut(|zstd| zstd.decompress(bytes, size.min(INFLATED_BYTES) as usize))
            .map_err(|error| error.to_string())?;
        parse(&plain, FORMAT)
    }
}
