//! What a write tells the world: a notice in the same write, and from it an event for each entry.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Entry, Error, Id, PlayerId, Reason, Record, Result, Seq};

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// The same however often the event is sent.
    pub id: String,
    pub game: String,
    pub player: PlayerId,
    pub entry: Entry,
}

impl Event {
    pub(crate) fn new(game: &str, record: &Record, entry: Entry) -> Self {
        Self {
            id: format!("{}-{}", record.ledger().id(), entry.id),
            game: game.to_owned(),
            player: record.player(),
            entry,
        }
    }
}

/// Where an entry is. It holds none of the entry's content, so an erasure reaches work not yet
/// done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Address {
    pub player: PlayerId,
    pub ledger: Id,
    pub seq: Seq,
}

/// Far more entries than one write adds. It stops a damaged notice from filling memory.
const MOST_ADDED: u64 = 10_000;

/// Says which entries a write added, and which have unfinished work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredNotice", into = "StoredNotice")]
pub(crate) struct Notice {
    player: PlayerId,
    ledger: Id,
    after: Seq,
    through: Seq,
    unfinished: Vec<Seq>,
    /// The sinks that the writer had, where it said.
    sinks: Vec<String>,
}

/// An array, since every write pays for it. Format 1 has only the first four items.
#[derive(Serialize, Deserialize)]
struct StoredNotice(
    PlayerId,
    Id,
    Seq,
    Seq,
    #[serde(default)] Vec<Seq>,
    #[serde(default)] Vec<String>,
);

impl From<StoredNotice> for Notice {
    fn from(StoredNotice(player, ledger, after, through, unfinished, sinks): StoredNotice) -> Self {
        Self {
            player,
            ledger,
            after,
            through,
            unfinished,
            sinks,
        }
    }
}

impl From<Notice> for StoredNotice {
    fn from(notice: Notice) -> Self {
        Self(
            notice.player,
            notice.ledger,
            notice.after,
            notice.through,
            notice.unfinished,
            notice.sinks,
        )
    }
}

impl Notice {
    /// Announces a record's entries after a seq, and its unfinished work. `None` if it has neither.
    pub fn of(record: &Record, after: Seq, sinks: &[String]) -> Option<Self> {
        let notice = Self {
            player: record.player(),
            ledger: record.ledger().id(),
            after,
            through: record.ledger().length(),
            unfinished: record.unfinished().to_vec(),
            sinks: sinks.to_vec(),
        };
        (after < notice.through || !notice.unfinished.is_empty()).then_some(notice)
    }

    pub fn player(&self) -> PlayerId {
        self.player
    }

    pub fn ledger(&self) -> Id {
        self.ledger
    }

    pub fn sinks(&self) -> &[String] {
        &self.sinks
    }

    pub fn added(&self) -> impl Iterator<Item = Address> {
        self.after.until(self.through).map(|seq| self.address(seq))
    }

    pub fn unfinished(&self) -> impl Iterator<Item = Address> {
        self.unfinished.iter().map(|seq| self.address(*seq))
    }

    fn address(&self, seq: Seq) -> Address {
        Address {
            player: self.player,
            ledger: self.ledger,
            seq,
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl FromStr for Notice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unreadable =
            |why: String| Reason::Unavailable.because(format!("a notice cannot be read: {why}"));
        let notice: Self =
            serde_json::from_str(text).map_err(|error| unreadable(error.to_string()))?;
        if notice.through.0.saturating_sub(notice.after.0) > MOST_ADDED {
            return Err(unreadable(
                "it names more entries than a write can add".into(),
            ));
        }
        Ok(notice)
    }
}
