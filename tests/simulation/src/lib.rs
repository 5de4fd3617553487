//! The real core on simulated servers. One seed drives time, scheduling and every fault, so a run
//! replays exactly.

mod auditor;
mod calm;
mod delivery;
mod desk;
mod faulty;
mod holders;
mod machine;
mod mirror;
pub mod sessions;
mod shop;
mod storm;
mod support;
mod world;

pub use storm::{Summary, simulate};

/// One thread, and a clock that moves only when every task waits.
fn in_virtual_time<T>(run: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(run)
}
