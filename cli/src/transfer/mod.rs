//! `export` and `import`, as JSON Lines: a `start` line; for each player a `record` line and its `entries` lines;
//! `shelved` lines; an `end` line. No line grows with the number of players, nor with a history.

mod export;
mod import;

pub use export::export;
use grantonce_core::{Entry, Exported, Id, PlayerId};
pub use import::import;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Line {
    Start {
        format: u32,
    },
    Record {
        game: String,
        exported: Box<Exported>,
        gifts: Vec<(Id, PlayerId)>,
    },
    /// Archived entries of the record before.
    Entries(Vec<Entry>),
    /// An item of the studio of this game.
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

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Shelf {
    KeptWebhooks,
    DoneWebhooks,
}

impl Shelf {
    fn of(self, studio: &str) -> String {
        match self {
            Self::KeptWebhooks => grantonce_service::roblox::kept_shelf(studio),
            Self::DoneWebhooks => grantonce_service::roblox::done_shelf(studio),
        }
    }
}
