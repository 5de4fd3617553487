//! What is stored about a player, and what callers ask for.

pub mod deferred;
pub mod entry;
pub mod error;
pub mod event;
pub mod ids;
pub mod json;
pub mod ledger;
pub mod limits;
pub mod link;
pub mod mark;
pub mod op;
pub mod receipt;
pub mod record;
pub mod refund;
pub mod text;
