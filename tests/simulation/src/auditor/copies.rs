//! The copies outside the live store: the game's own data, and a store that is imported into.

use super::{Notes, Record, read};

impl Notes {
    /// The game has saved a profile that holds these entries of a ledger, by id, in this order.
    pub fn profile_saved(&mut self, ledger: &str, entries: &[String]) {
        let history = self.histories.get_mut(ledger).unwrap();
        history.saved = history.saved.max(entries.len());
        let stored = history.entries.iter().map(|(entry, _)| &entry.id);
        if !stored.take(entries.len()).eq(entries) {
            self.lost.push(format!(
                "player {}: the feed skipped or repeated an entry",
                history.player
            ));
        }
    }

    /// The game has fetched, saved and reported, with no faults.
    pub fn check_delivered(&mut self, player: i64) {
        let Some(ledger) = self.current.get(&player) else {
            return;
        };
        let history = &self.histories[ledger];
        if history.mark != history.entries.len() {
            self.lost.push(format!(
                "player {player}: delivery stopped at entry {}",
                history.mark
            ));
        }
    }

    /// A write has landed in the mirror. Unless it defers every op, it must know every name.
    pub fn mirrored(&mut self, archived: &[Vec<u8>], record: &[u8]) {
        let record: Record = read(record);
        let player = record.player;
        if !record.importing && record.ledger.length > 0 && !self.is_whole(archived, record) {
            self.lost.push(format!(
                "player {player}: the mirror takes ops, and lacks part of the history"
            ));
        }
    }

    /// Given a player's record in the mirror, after an import with no faults.
    pub fn check_mirror(&mut self, player: i64, record: Option<&[u8]>) {
        // A record remembers four erasures, and an import refuses what it cannot relate.
        let ledgers = self
            .histories
            .values()
            .filter(|history| history.player == player);
        let Some(ledger) = self.current.get(&player).filter(|_| ledgers.count() <= 5) else {
            return;
        };
        let is_current = |record: Record| {
            let length = self.histories[ledger].entries.len();
            !record.importing && record.ledger.id == *ledger && record.ledger.length == length
        };
        if !record.map(read).is_some_and(is_current) {
            self.lost.push(format!(
                "player {player}: the mirror is behind after an import"
            ));
        }
    }

    /// The id of the ledger in a record.
    pub fn ledger_of(record: &[u8]) -> String {
        read::<Record>(record).ledger.id
    }
}
