//! What is stored about a player, and what callers ask for.

pub mod entry;
pub mod error;
pub mod ids;
pub mod json;
pub mod limits;
pub mod op;
pub mod receipt;
pub mod record;
