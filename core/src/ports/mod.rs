//! What the core needs from the world. An adapter knows storage and nothing of purchases.

mod runtime;
mod sink;
mod snapshots;
mod store;

pub use runtime::Runtime;
pub use sink::{Sent, Sink};
pub use snapshots::{Put, Snapshots, Version};
pub use store::{
    Archived, Claim, Listing, Numbered, Outbox, Store, StoreError, StoreResult, Stored, Write,
    Written,
};
