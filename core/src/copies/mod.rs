//! Copies of the data that lag behind the ledger.

pub mod delivery;
pub mod session;
