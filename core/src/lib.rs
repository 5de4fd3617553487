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

mod copies;
mod decide;
mod driver;
mod format;
mod game;
mod model;
mod ports;
mod rules;
mod work;

pub use copies::delivery::{Ask, Feed, Report, Start};
pub use copies::session::{Applied, Held, Position, Session, Timings, Unclosed};
pub use format::codec::{Codec, Encoding, seal, unseal};
pub use game::audit::Finding;
pub use game::backup::{Exported, Import, Roster};
pub use game::builder::{Builder, check_game_name};
pub use game::old_ids::old_purchase_ids;
pub use game::{Game, Page};
pub use model::entry::{Entry, Gift, Target, Terms};
pub use model::error::{Error, Reason, Result};
pub use model::ids::{Id, OnceName, PlayerId, ProductId, Revision, Seq};
pub use model::limits;
pub use model::op::{By, Decision, Granted, Op, Outcome};
pub use model::receipt::{Details, Receipt};
pub use model::record::{Cursor, Deferred, FORMAT, Intent, Lease, Ledger, Mark, Owed, Record};
pub use ports::{
    Archived, Listing, Outbox, Put, Runtime, Snapshots, Store, StoreError, StoreResult, Stored,
    Version, Write, Written,
};
pub use rules::effect::{Change, Effect, RefundPolicy};
pub use rules::typed::{Data, Verdict};
pub use rules::{Grant, Product};
pub use work::erase::SWEEP_AGAIN_AFTER;
pub use work::events::{Event, Notice};
