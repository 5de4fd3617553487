//! Exports, as JSON Lines: a `start` line; for each player a `record` line, and its `entries` and `deferred` lines;
//! `erased` and `shelved` lines; an `end` line. No line grows with the number of players, nor with a history.

mod export;
mod import;

use grantonce_core::{Deferred, Entry, Exported, Id, Link, PlayerId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{
    export::export,
    import::{Imported, Importer},
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Line {
    Start {
        format: u32,
    },
    Record {
        game: String,
        exported: Box<Exported>,
        gifts: Vec<GiftLink>,
    },
    /// Archived entries of the record before.
    Entries(Vec<Entry>),
    /// Deferred receipts that have left the record before.
    Deferred(Vec<Deferred>),
    /// The player of the record before was erased while it was being written. The next record
    /// takes its place.
    Abandoned {},
    /// Digests of a game's erased ledgers.
    Erased {
        game: String,
        ledgers: Vec<Id>,
    },
    /// An item of the studio of this game, as it is stored.
    Shelved {
        game: String,
        shelf: Shelf,
        id: String,
        item: Value,
    },
    End {
        players: u64,
    },
}

/// A link's id, the other player, and the id of their end, which in format 1 is the same.
#[derive(Serialize, Deserialize)]
struct GiftLink(Id, PlayerId, #[serde(default)] Option<Id>);

impl From<Link> for GiftLink {
    fn from(link: Link) -> Self {
        Self(link.id, link.other, Some(link.far))
    }
}

impl From<GiftLink> for Link {
    fn from(GiftLink(id, other, far): GiftLink) -> Self {
        Self {
            id,
            other,
            far: far.unwrap_or(id),
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Shelf {
    KeptWebhooks,
    DoneWebhooks,
}
