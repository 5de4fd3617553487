//! Checks the promises from outside. It shares no code with the core: it reads the stored JSON as
//! each write lands, keeps its own copy of every history, and is told what callers were told.

mod copies;
mod gifts;
mod stored;

use std::collections::{BTreeMap, BTreeSet};

use grantonce_core::Stored;

use self::stored::{Entry, Item, Link, Record, read};

/// Coins, gems and items.
type Goods = [i64; 3];

#[derive(Default)]
struct History {
    player: i64,
    entries: Vec<(Entry, Goods)>,
    seq_of: BTreeMap<String, usize>,
    total: Goods,
    earned: i64,
    leases: Vec<Option<String>>,
    erased_at: Option<u64>,
    /// The delivered mark, and how far the game has really saved.
    mark: usize,
    saved: usize,
}

#[derive(Default)]
pub struct Notes {
    /// By ledger id, the erased ones too.
    histories: BTreeMap<String, History>,
    current: BTreeMap<i64, String>,
    revisions: BTreeSet<(String, String)>,
    events: BTreeMap<String, (i64, u64)>,
    /// The events that each sink has taken.
    heard: BTreeMap<String, BTreeSet<String>>,
    /// Every link there has been, by its owner and its id.
    links: BTreeMap<(i64, String), Link>,
    denied: BTreeSet<(i64, String)>,
    pub doubled: Vec<String>,
    pub lost: Vec<String>,
    pub other: Vec<String>,
}

fn goods(entry: &Entry, earlier: &[(Entry, Goods)]) -> Goods {
    let effect = &entry.terms["effects"][0];
    let asked = entry.terms["product"]["id"].as_str();
    match (entry.gives.as_deref().or(asked), &entry.target) {
        _ if entry.gift.sent.is_some() => [0; 3],
        (Some("coins"), _) => [100, 0, 0],
        (Some("gems"), _) => [0, 7, 0],
        (Some("item"), _) => [0, 0, 1],
        (_, Some(target)) if !target.is_undone() => [0; 3],
        (_, Some(target)) => earlier
            .get(target.seq - 1)
            .map_or([0; 3], |(_, goods)| goods.map(|amount| -amount)),
        _ => [
            effect["amount"].as_i64().unwrap_or(0)
                * if effect["subtract"].is_string() {
                    -1
                } else {
                    1
                },
            0,
            0,
        ],
    }
}

impl Notes {
    /// A write has landed.
    pub fn stored(&mut self, key: &str, stored: &Stored, now: u64) {
        if !self
            .revisions
            .insert((key.to_owned(), stored.revision.to_string()))
        {
            self.other
                .push(format!("{key}: revision {} repeats", stored.revision));
        }
        let Record {
            player,
            data,
            ledger,
            owed,
            lease,
            ..
        } = read(&stored.bytes);
        if let Some(old) = self
            .current
            .insert(player, ledger.id.clone())
            .filter(|old| *old != ledger.id)
        {
            self.histories.get_mut(&old).unwrap().erased_at = Some(now);
        }
        let history = self.histories.entry(ledger.id).or_insert_with(|| History {
            player,
            ..History::default()
        });
        for entry in ledger.recent {
            if let Some((known, _)) = history.entries.get(entry.seq - 1) {
                self.lost.extend(
                    (known.id != entry.id)
                        .then(|| format!("{key}: entry {} was replaced", entry.seq)),
                );
                continue;
            }
            if entry.seq != history.entries.len() + 1 {
                // The gap is reported below.
                break;
            }
            if history
                .seq_of
                .insert(entry.name.clone(), entry.seq)
                .is_some()
            {
                self.doubled
                    .push(format!("{key}: {} is stored twice", entry.name));
            }
            if self.denied.contains(&(player, entry.name.clone())) {
                self.other
                    .push(format!("{key}: {} landed after a final no", entry.name));
            }
            let goods = goods(&entry, &history.entries);
            history.total = std::array::from_fn(|kind| history.total[kind] + goods[kind]);
            history.entries.push((entry, goods));
        }
        if history.entries.len() != ledger.length || history.erased_at.is_some() {
            return self.lost.push(format!(
                "{key}: {} entries were stored, and the record has {}",
                history.entries.len(),
                ledger.length
            ));
        }

        // Play spends nothing, and notes in `earned` each coin that it adds.
        let field = |name: &str| data.get(name).copied().unwrap_or(0);
        for (kind, held) in [
            field("coins") - field("earned"),
            field("gems"),
            field("items"),
        ]
        .into_iter()
        .enumerate()
        {
            let due = history.total[kind]
                - owed
                    .iter()
                    .map(|owed| history.entries[owed.seq - 1].1[kind])
                    .sum::<i64>();
            let list = if held > due {
                &mut self.doubled
            } else {
                &mut self.lost
            };
            list.extend((held != due).then(|| {
                format!(
                    "{key}: holds {held} of kind {kind} at entry {}, and its history gives {due}",
                    ledger.length
                )
            }));
        }
        if field("earned") < std::mem::replace(&mut history.earned, field("earned")) {
            self.other
                .push(format!("{key}: saved play was replaced by older play"));
        }
        let mark = ledger.delivered.seq;
        if mark > history.saved || mark < std::mem::replace(&mut history.mark, mark) {
            self.lost.push(format!(
                "{key}: the delivered mark {mark} is not what the game has saved"
            ));
        }
        let lease = lease.map(|lease| lease.id);
        if history.leases.last() != Some(&lease) {
            self.other.extend(
                (lease.is_some() && history.leases.contains(&lease))
                    .then(|| format!("{key}: a lease that had ended is back")),
            );
            history.leases.push(lease);
        }
    }

    /// Whether the player's ledger has a name now, or had it when it was erased at `since` or
    /// later.
    fn find(&self, player: i64, name: &str, since: u64) -> impl Iterator<Item = &Entry> {
        let live = move |history: &&History| {
            history.player == player && history.erased_at.is_none_or(|at| at >= since)
        };
        self.histories
            .values()
            .filter(live)
            .filter_map(move |history| Some(&history.entries[history.seq_of.get(name)? - 1].0))
    }

    /// A caller who began to ask at `since` was told that a name is granted, for a product.
    pub fn acknowledged(&mut self, player: i64, name: &str, product: Option<&str>, since: u64) {
        if !self.find(player, name, since).any(|entry| {
            let terms = &entry.terms;
            terms["product"]["id"]
                .as_str()
                .or(terms["settled"].as_str())
                == product
        }) {
            self.lost.push(format!(
                "player {player}: {name} was acknowledged, and is not stored with those terms"
            ));
        }
    }

    /// Whether a name is stored in the player's present ledger, and which ledger that is.
    pub fn holds(&self, player: i64, name: &str) -> Option<String> {
        self.current
            .get(&player)
            .filter(|id| self.histories[*id].seq_of.contains_key(name))
            .cloned()
    }

    /// A caller was told no for a name that `ledger` held before they asked.
    pub fn forgot(&mut self, player: i64, name: &str, ledger: Option<String>) {
        if ledger.is_some() && ledger.as_ref() == self.current.get(&player) {
            self.other.push(format!(
                "player {player}: {name} is stored, and was answered as if it were not"
            ));
        }
    }

    /// The only caller of a name was told no, and will not ask again.
    pub fn denied(&mut self, player: i64, name: &str) {
        self.forgot(player, name, self.holds(player, name));
        self.denied.insert((player, name.to_owned()));
    }

    pub fn event(&mut self, player: i64, id: &str, seq: u64) {
        let entry = id.split_once('-').and_then(|(ledger, entry)| {
            Some((
                self.histories
                    .get(ledger)?
                    .entries
                    .get((seq as usize).checked_sub(1)?)?,
                entry,
            ))
        });
        if entry.is_none_or(|((stored, _), entry)| stored.id != entry)
            || *self.events.entry(id.to_owned()).or_insert((player, seq)) != (player, seq)
        {
            self.other.push(format!(
                "player {player}: the event {id} is not that of stored entry {seq}"
            ));
        }
    }

    /// Every ledger there has been, with its player and its length; None where it was erased.
    pub fn ledgers(&self) -> Vec<(String, i64, Option<usize>)> {
        self.histories
            .iter()
            .map(|(id, it)| {
                (
                    id.clone(),
                    it.player,
                    it.erased_at.is_none().then_some(it.entries.len()),
                )
            })
            .collect()
    }

    /// An entry is on its way to the archive, where it will count as proof.
    pub fn archiving(&mut self, key: &str, ledger: &str, bytes: &[u8]) {
        let Item::<Entry> { value: entry } = read(bytes);
        let stored = self
            .histories
            .get(ledger)
            .and_then(|history| history.entries.get(entry.seq - 1));
        if stored.is_none_or(|(stored, _)| stored.id != entry.id) {
            self.other.push(format!(
                "{key}: entry {} is archived before it is stored",
                entry.seq
            ));
        }
    }

    /// A sink has taken an event.
    pub fn heard(&mut self, sink: &str, player: i64, id: &str, seq: u64) {
        self.event(player, id, seq);
        self.heard.entry(sink.into()).or_default().insert(id.into());
    }

    /// Given a live record, once the follower alone has had time to finish everything.
    pub fn check_finished(&mut self, record: &[u8], sinks: &[&str]) {
        let Record {
            player,
            ledger,
            unfinished,
            ..
        } = read(record);
        for seq in unfinished {
            self.other
                .push(format!("player {player}: entry {seq} is still unfinished"));
        }
        for (entry, _) in &self.histories[&ledger.id].entries {
            let id = format!("{}-{}", ledger.id, entry.id);
            for &sink in sinks {
                if !self
                    .heard
                    .get(sink)
                    .is_some_and(|heard| heard.contains(&id))
                {
                    self.other.push(format!(
                        "player {player}: entry {} never reached the sink {sink}",
                        entry.seq
                    ));
                }
            }
        }
        self.check_gifts(&ledger.id);
    }

    /// Given all that the archive and the record hold of a live ledger, at the very end.
    pub fn check_kept(&mut self, archived: &[Vec<u8>], record: &[u8]) {
        let record: Record = read(record);
        let player = record.player;
        for owed in &record.owed {
            self.lost
                .push(format!("player {player}: entry {} is still owed", owed.seq));
        }
        if !self.is_whole(archived, record) {
            self.lost.push(format!(
                "player {player}: the archive and the record do not hold exactly the history"
            ));
        }
    }

    /// Whether an archive and its record hold the history up to that record's length, and no more.
    fn is_whole(&self, archived: &[Vec<u8>], record: Record) -> bool {
        let ledger = record.ledger;
        let archived = archived
            .iter()
            .map(|bytes| read::<Item<Entry>>(bytes).value);
        let kept = archived
            .chain(ledger.recent)
            .map(|entry| (entry.seq, entry.id));
        let kept = BTreeSet::from_iter(kept);
        let history = self.histories[&ledger.id]
            .entries
            .iter()
            .take(ledger.length);
        kept.iter()
            .map(|(seq, id)| (*seq, id))
            .eq(history.map(|(entry, _)| (entry.seq, &entry.id)))
    }

    /// Changes with anything that was stored.
    pub fn fingerprint(&self) -> u64 {
        self.revisions
            .iter()
            .flat_map(|(_, revision)| revision.bytes())
            .fold(0, |hash, byte| {
                hash.wrapping_mul(31).wrapping_add(byte.into())
            })
    }
}
