//! The library, as a Rust user calls it. A test that starts with `row_N` proves that row of the
//! behaviour table in `docs/guarantees.md`.

mod backup;
mod catch_up;
mod defaults;
mod delivery;
mod erasure;
mod follower;
mod gifts;
mod ledger;
mod order;
mod properties;
mod receipts;
mod refunds;
mod remote_sessions;
mod sessions;
mod setup;
mod shop;
mod slow;
mod undoing;
