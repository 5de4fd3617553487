//! A gift that was paid for is with exactly one player, and one that was refunded with none.

use super::{Entry, History, Item, Notes, read};

impl History {
    fn is_reversed(&self, entry: &Entry) -> bool {
        let mut targets = self
            .entries
            .iter()
            .filter_map(|(later, _)| later.target.as_ref());
        targets.any(|target| target.seq == entry.seq && target.is_undone())
    }

    /// How many standing entries hold the goods of a link.
    fn holds_gift(&self, link: &str) -> usize {
        let entries = self.entries.iter().map(|(entry, _)| entry);
        let received = entries.filter(|entry| entry.gift.received.as_deref() == Some(link));
        received.filter(|entry| !self.is_reversed(entry)).count()
    }
}

/// How many times a gift's goods are held.
#[derive(Default)]
struct Held {
    now: usize,
    /// By ledgers that have been erased.
    once: usize,
}

impl Notes {
    /// Something has been put on a shelf.
    pub fn shelved(&mut self, shelf: &str, id: &str, bytes: &[u8]) {
        if let Some(owner) = shelf.strip_prefix("gifts:sim/") {
            let Item { value: link } = read(bytes);
            self.links.insert((owner.parse().unwrap(), id.into()), link);
        }
    }

    /// The receipt of a gift has been acknowledged.
    pub fn gift_acknowledged(&mut self, buyer: i64, name: &str, since: u64) {
        let Some(ledger) = self.holds(buyer, name) else {
            return;
        };
        let mut buyers = self
            .histories
            .values()
            .filter(|history| history.player == buyer);
        if buyers.any(|history| history.erased_at >= Some(since)) {
            // The answer may have been about the ledger before.
            return;
        }
        let history = &self.histories[&ledger];
        let (bought, _) = &history.entries[history.seq_of[name] - 1];
        let Some(link) = &bought.gift.sent else {
            return;
        };
        let held = self.held(history, link);
        if held.now + held.once == 0 && !history.is_reversed(bought) {
            self.lost.push(format!(
                "player {buyer}: the gift {name} was acknowledged, and nobody has it"
            ));
        }
    }

    pub(super) fn check_gifts(&mut self, ledger: &str) {
        let history = &self.histories[ledger];
        for (bought, _) in &history.entries {
            let Some(link) = &bought.gift.sent else {
                continue;
            };
            let held = self.held(history, link);
            let gift = format!("player {}: the gift {}", history.player, bought.name);
            match (history.is_reversed(bought), held.now, held.once) {
                (true, 1.., _) => self
                    .doubled
                    .push(format!("{gift} was refunded, and is still held")),
                (false, 2.., _) => self.doubled.push(format!("{gift} is held twice")),
                (false, 0, 0) => self.lost.push(format!("{gift} reached nobody")),
                _ => {}
            }
        }
    }

    fn held(&self, buyer: &History, near: &str) -> Held {
        let link = &self.links[&(buyer.player, near.to_owned())];
        let mut held = Held {
            now: buyer.holds_gift(near),
            once: 0,
        };
        for recipient in self
            .histories
            .values()
            .filter(|history| history.player == link.other)
        {
            match recipient.erased_at {
                None => held.now += recipient.holds_gift(&link.far),
                Some(_) => held.once += recipient.holds_gift(&link.far),
            }
        }
        held
    }
}
