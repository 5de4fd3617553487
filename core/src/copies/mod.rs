//! Copies of the data that lag behind the ledger: a session's, and the game's own.

pub mod catch_up;
pub mod delivery;
mod landing;
pub mod session;
