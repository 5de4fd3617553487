//! Fakes that keep everything in memory.

mod snapshots;
mod store;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use snapshots::MemorySnapshots;
pub use store::{Fault, MemoryStore};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
