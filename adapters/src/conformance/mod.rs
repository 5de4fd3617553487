//! What every adapter must do. Each check panics with what it found, and uses keys of its own.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! use std::sync::Arc;
//!
//! use grantonce_adapters::{MemoryStore, conformance};
//!
//! conformance::store(Arc::new(MemoryStore::default())).await;
//! # }
//! ```

mod outbox;
mod snapshots;
mod store;

pub use snapshots::snapshots;
pub use store::store;

fn fresh_key() -> String {
    format!("conformance-{:x}/", crate::system().random())
}
