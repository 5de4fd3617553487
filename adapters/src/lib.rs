//! Storage for [`grantonce_core`], a cargo feature each.
//!
//! | Feature | Gives | For |
//! |---|---|---|
//! | `memory` | `MemoryStore`, `MemorySnapshots` | tests: they fail, lose replies and land writes late on request |
//! | `sqlite` | `SqliteStore` | one machine |
//! | `dynamodb` | `DynamoStore` | AWS |
//! | `redis` | `RedisSnapshots` | sessions' snapshots, in Redis or Valkey |
//! | `conformance` | `conformance` | testing an adapter of your own |

#[cfg(feature = "dynamodb")]
pub mod aws;
#[cfg(feature = "conformance")]
pub mod conformance;
#[cfg(feature = "dynamodb")]
mod dynamodb;
#[cfg(any(feature = "dynamodb", feature = "sqlite"))]
mod failure;
#[cfg(feature = "memory")]
mod memory;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;
mod system;

#[cfg(feature = "dynamodb")]
pub use dynamodb::{Checkpoint, DynamoStore, DynamoStream, KeyedNotice, StreamPage, Table};
#[cfg(feature = "memory")]
pub use memory::{Fault, MemorySnapshots, MemoryStore};
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
pub use system::system;

#[cfg(feature = "redis")]
pub use crate::redis::RedisSnapshots;
