//! Work that goes beyond one record.

pub mod erase;
pub mod events;
pub mod gift;
pub mod refund;
