//! Grants each paid game purchase exactly once.
//!
//! A player has one [`Record`], changed only by compare-and-swap. A grant and the [`Entry`] that
//! proves it go into the same write, and no entry is ever forgotten.
//!
//! ```
//! use std::sync::Arc;
//!
//! use grantonce_adapters::{MemoryStore, system};
//! use grantonce_core::{Game, Receipt};
//!
//! #[derive(Default, serde::Serialize, serde::Deserialize)]
//! struct Wallet {
//!     coins: i64,
//! }
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> grantonce_core::Result<()> {
//! let game = Game::<Wallet>::builder("obby", Arc::new(MemoryStore::default()), system())
//!     .product(12345, |wallet, _receipt| wallet.coins += 100)
//!     .build()?;
//!
//! let receipt = Receipt::new(7, 12345, "a-purchase-id");
//! assert_eq!(game.process_receipt(&receipt).await.name(), "PurchaseGranted");
//! assert_eq!(game.process_receipt(&receipt).await.name(), "PurchaseGranted");
//! assert_eq!(game.data(7).await?.coins, 100);
//! # Ok(()) }
//! ```
//!
//! | To | See |
//! |---|---|
//! | set up a game | [`Builder`] |
//! | grant, spend, refund and read | [`Game`] |
//! | hold a player's data in memory | [`Game::open`], [`Session`] |
//! | finish gifts and erasures, and send events | [`Follower`], [`Sink`] |
//! | write an adapter | [`Store`], [`Snapshots`] |

mod copies;
mod decide;
mod driver;
pub mod format;
mod game;
mod model;
mod ports;
mod rules;
mod work;

pub use copies::{
    catch_up::Position,
    delivery::{Ask, Feed, Start},
    session::{Applied, Session, Timings, Unclosed, remote::Held},
};
pub use decide::{deferred::Settlement, lease::AfterSave};
pub use driver::{
    Deadline, PATIENCE,
    storage::{Item, Shelf, Storage},
};
pub use format::{
    FORMAT, Versioned,
    codec::{Codec, Encoding},
};
pub use game::{
    Game, Page,
    audit::Finding,
    backup::{Exported, IMPORTED_WORK_WAITS, Import, Roster},
    builder::{Builder, check_game_name},
    old_ids::old_purchase_ids,
};
pub use model::{
    deferred::Deferred,
    entry::{Entry, Kind, Order},
    error::{Error, Reason, Result},
    event::Event,
    ids::{Id, OnceName, PlayerId, ProductId, Revision, Seq},
    ledger::Ledger,
    limits,
    link::Link,
    mark::{Cursor, Mark, Owed, Report},
    op::{By, Decision, Granted, Op, Outcome},
    receipt::{Details, Receipt},
    record::{Intent, Lease, Record},
    refund::{Awaits, Choice, Target, Waiting},
    text::Json,
};
pub use ports::{
    Archived, Claim, Listing, Numbered, Outbox, Put, Runtime, Sent, Sink, Snapshots, Store,
    StoreError, StoreResult, Stored, Version, Write, Written,
};
pub use rules::{
    Grant, Product,
    effect::{Change, Effect, RefundPolicy},
    typed::{Data, Verdict},
};
pub use work::{
    erasure::SWEEP_AGAIN_AFTER,
    follower::Follower,
    gifts::Received,
    lane::Lane,
    parked::{Backlog, Job, Parking},
    refunds::{Foreseen, Goods},
    worker::{Progress, Setback, SetbackHook, Tally, Worker},
};
