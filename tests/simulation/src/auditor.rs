//! Checks the promises from outside. It shares no code with the core: it reads the stored JSON as each write lands,
//! keeps its own copy of every history, and is told what callers were told.

use std::collections::{BTreeMap, BTreeSet};

use grantonce_core::Stored;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
struct Record {
    player: i64,
    data: BTreeMap<String, i64>,
    ledger: Ledger,
    #[serde(default)]
    owed: Vec<Numbered>,
    lease: Option<Lease>,
}

#[derive(Deserialize)]
struct Ledger {
    id: String,
    length: usize,
    recent: Vec<Entry>,
}

#[derive(Deserialize)]
struct Numbered {
    seq: usize,
}

#[derive(Deserialize)]
struct Lease {
    id: String,
}

#[derive(Deserialize)]
struct Entry {
    seq: usize,
    id: String,
    name: String,
    terms: Value,
    target: Option<Numbered>,
}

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
}

#[derive(Default)]
pub struct Notes {
    /// By ledger id, the erased ones too.
    histories: BTreeMap<String, History>,
    current: BTreeMap<i64, String>,
    revisions: BTreeSet<(String, String)>,
    events: BTreeMap<String, (i64, u64)>,
    denied: BTreeSet<(i64, String)>,
    pub doubled: Vec<String>,
    pub lost: Vec<String>,
    pub other: Vec<String>,
}

fn goods(entry: &Entry, earlier: &[(Entry, Goods)]) -> Goods {
    let effect = &entry.terms["effects"][0];
    match (entry.terms["product"]["id"].as_str(), &entry.target) {
        (Some("coins"), _) => [100, 0, 0],
        (Some("gems"), _) => [0, 7, 0],
        (Some("item"), _) => [0, 0, 1],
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
        } = serde_json::from_slice(&stored.bytes).unwrap();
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
        let lease = lease.map(|lease| lease.id);
        if history.leases.last() != Some(&lease) {
            self.other.extend(
                (lease.is_some() && history.leases.contains(&lease))
                    .then(|| format!("{key}: a lease that had ended is back")),
            );
            history.leases.push(lease);
        }
    }

    /// Whether the player's ledger has a name now, or had it when it was erased at `since` or later.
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
        if !self
            .find(player, name, since)
            .any(|entry| entry.terms["product"]["id"].as_str() == product)
        {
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

    /// Given all that the archive and the record hold of a live ledger once the outbox has been drained.
    pub fn check_kept(&mut self, ledger: &str, archived: &[Vec<u8>], record: &[u8]) {
        #[derive(Deserialize)]
        struct Sealed {
            value: Entry,
        }
        let (history, record) = (
            &self.histories[ledger],
            serde_json::from_slice::<Record>(record).unwrap(),
        );
        let archived = archived
            .iter()
            .map(|bytes| serde_json::from_slice::<Sealed>(bytes).unwrap().value);
        let kept: BTreeSet<_> = archived
            .chain(record.ledger.recent)
            .map(|entry| (entry.seq, entry.id))
            .collect();
        if !kept.iter().map(|(seq, id)| (*seq, id)).eq(history
            .entries
            .iter()
            .map(|(entry, _)| (entry.seq, &entry.id)))
        {
            self.lost.push(format!(
                "player {}: the archive and the record do not hold exactly the history",
                history.player
            ));
        }
        if history
            .entries
            .iter()
            .any(|(entry, _)| !self.events.contains_key(&format!("{ledger}-{}", entry.id)))
        {
            self.other
                .push(format!("player {}: an entry has no event", history.player));
        }
        self.lost.extend(record.owed.iter().map(|owed| {
            format!(
                "player {}: entry {} is still owed",
                history.player, owed.seq
            )
        }));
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
