//! The library, as a Rust user calls it. A test that starts with `row_N` proves that row of the behaviour table
//! in `docs/guarantees.md`.

mod delivery;
mod erasure;
mod gifts;
mod ledger;
mod order;
mod properties;
mod receipts;
mod refunds;
mod sessions;
mod setup;
mod shop;
mod transfer;
