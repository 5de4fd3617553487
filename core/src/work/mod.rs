//! Work that goes beyond one record.
//!
//! A write that leaves work to do says so in that same write. The caller tries the next step at
//! once, and the [`follower`] is the guarantee. Each step is safe to repeat.

mod breaker;
pub mod erasure;
pub mod events;
pub mod follower;
pub mod gifts;
pub mod holdup;
pub mod lane;
pub mod parked;
pub mod refunds;
pub mod unfinished;
pub mod worker;
