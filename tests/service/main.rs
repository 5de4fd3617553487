//! The built binaries, against real storage. A test that starts with `row_N` proves that row of the
//! behaviour table in `docs/guarantees.md`.

mod adapters;
mod backup;
mod bad_input;
mod commands;
mod config;
mod console;
mod dead_ends;
mod erasure;
mod events;
mod faults;
mod follower;
mod guards;
mod lambda;
mod manual;
mod refunds;
mod rows;
mod serve;
mod sessions;
mod sheets;
mod sizes;
mod webhooks;
