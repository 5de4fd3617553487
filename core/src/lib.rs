//! Grants each paid game purchase exactly once.
//!
//! A player has one [`Record`], changed only by compare-and-swap. A grant and the [`Entry`] that proves it go into
//! the same write, and no entry is ever forgotten.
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
//! | write an adapter | [`Store`], [`Snapshots`] |

mod audit;
mod builder;
mod codec;
mod decide;
mod delivery;
mod effect;
mod entry;
mod erase;
mod error;
mod events;
mod game;
mod gift;
mod ids;
mod json;
pub mod limits;
mod old_ids;
mod op;
mod ports;
mod probe;
mod receipt;
mod record;
mod refund;
mod rules;
mod schema;
mod session;
mod transfer;
mod turns;
mod typed;
mod visit;

pub use audit::Finding;
pub use builder::{Builder, check_game_name};
pub use codec::{Codec, Encoding, seal, unseal};
pub use delivery::{Ask, Feed, Report, Start};
pub use effect::{Change, Effect, RefundPolicy};
pub use entry::{Entry, Gift, Target, Terms};
pub use erase::SWEEP_AGAIN_AFTER;
pub use error::{Error, Reason, Result};
pub use events::{Event, Notice};
pub use game::{Game, Page};
pub use ids::{Id, OnceName, PlayerId, ProductId, Revision, Seq};
pub use old_ids::old_purchase_ids;
pub use op::{By, Decision, Granted, Op, Outcome};
pub use ports::{
    Archived, Listing, Outbox, Put, Runtime, Snapshots, Store, StoreError, StoreResult, Stored,
    Version, Write, Written,
};
pub use receipt::{Details, Receipt};
pub use record::{Cursor, Deferred, FORMAT, Intent, Lease, Ledger, Mark, Owed, Record};
pub use rules::{Grant, Product};
pub use session::{Applied, Held, Position, Session, Timings, Unclosed};
pub use transfer::{Exported, Import, Roster};
pub use typed::{Data, Verdict};
