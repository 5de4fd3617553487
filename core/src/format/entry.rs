//! An entry as it is stored: one flat object, whatever its kind.

use serde::{Deserialize, Serialize};

use crate::{
    Awaits, Change, Choice, Details, Effect, Entry, Id, Json, Kind, OnceName, Order, ProductId,
    Seq, Target, Versioned, Waiting, model::json::is_default,
};

impl Versioned for Entry {
    const FORMAT: u32 = 2;
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StoredEntry {
    seq: Seq,
    id: Id,
    name: OnceName,
    terms: Terms,
    at: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    key: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    note: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    did: Vec<Change>,
    #[serde(default, skip_serializing_if = "is_default")]
    coded: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    in_game: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    receipt: Option<Details>,
    #[serde(default, skip_serializing_if = "is_default")]
    gives: Option<ProductId>,
    #[serde(default, skip_serializing_if = "is_default")]
    gift: Option<Gift>,
    #[serde(default, skip_serializing_if = "is_default")]
    target: Option<Box<Target>>,
    #[serde(default, skip_serializing_if = "is_default")]
    choice: Choice,
    #[serde(default, skip_serializing_if = "is_default")]
    awaits: Awaits,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Terms {
    Product {
        id: ProductId,
        #[serde(default, skip_serializing_if = "is_default")]
        args: Option<Json>,
    },
    Effects(Vec<Effect>),
    Refund(OnceName),
    Redelivery(Seq),
    Dismissal(Seq),
    Landing(Seq),
    Settled(ProductId),
    Imported,
    Fact(String),
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Gift {
    Sent(Id),
    Received(Id),
}

impl StoredEntry {
    fn set_order(&mut self, order: Order, gift: Option<Gift>) {
        self.terms = Terms::Product {
            id: order.product,
            args: order.args,
        };
        self.gives = order.gives;
        self.receipt = order.receipt;
        self.coded = order.coded;
        self.gift = gift;
    }
}

impl From<Entry> for StoredEntry {
    fn from(entry: Entry) -> Self {
        let mut stored = Self {
            seq: entry.seq,
            id: entry.id,
            name: entry.name,
            terms: Terms::Imported,
            at: entry.at,
            key: entry.key,
            note: entry.note,
            did: entry.did,
            coded: false,
            in_game: entry.in_game,
            receipt: None,
            gives: None,
            gift: None,
            target: None,
            choice: Choice::default(),
            awaits: Awaits::default(),
        };
        match entry.kind {
            Kind::Product(order) => stored.set_order(order, None),
            Kind::GiftSent { order, link } => stored.set_order(order, Some(Gift::Sent(link))),
            Kind::GiftReceived { order, link } => {
                stored.set_order(order, Some(Gift::Received(link)))
            }
            Kind::Effects(effects) => stored.terms = Terms::Effects(effects),
            Kind::WaitingRefund(waiting) => {
                stored.terms = Terms::Refund(waiting.name);
                stored.choice = waiting.choice;
                stored.awaits = waiting.awaits;
            }
            Kind::Dismissal(seq) => stored.terms = Terms::Dismissal(seq),
            Kind::Landing(seq) => stored.terms = Terms::Landing(seq),
            Kind::Settled(order) => {
                stored.terms = Terms::Settled(order.product);
                stored.gives = order.gives;
                stored.receipt = order.receipt;
            }
            Kind::Refund(target) => {
                stored.terms = Terms::Refund(target.name.clone());
                stored.target = Some(target);
            }
            Kind::Redelivery(target) => {
                stored.terms = Terms::Redelivery(target.seq);
                stored.target = Some(target);
            }
            Kind::Imported => stored.terms = Terms::Imported,
            Kind::Fact(what) => stored.terms = Terms::Fact(what),
        }
        stored
    }
}

impl TryFrom<StoredEntry> for Entry {
    type Error = String;

    fn try_from(stored: StoredEntry) -> Result<Self, String> {
        let kind = match (stored.terms, stored.gift, stored.target) {
            (Terms::Product { id, args }, gift, None) => {
                let order = Order {
                    product: id,
                    args,
                    gives: stored.gives,
                    receipt: stored.receipt,
                    coded: stored.coded,
                };
                match gift {
                    None => Kind::Product(order),
                    Some(Gift::Sent(link)) => Kind::GiftSent { order, link },
                    Some(Gift::Received(link)) => Kind::GiftReceived { order, link },
                }
            }
            (Terms::Effects(effects), None, None) => Kind::Effects(effects),
            (Terms::Refund(name), None, None) => Kind::WaitingRefund(Waiting {
                name,
                choice: stored.choice,
                awaits: stored.awaits,
            }),
            (Terms::Dismissal(seq), None, None) => Kind::Dismissal(seq),
            (Terms::Landing(seq), None, None) => Kind::Landing(seq),
            (Terms::Settled(product), None, None) => Kind::Settled(Order {
                gives: stored.gives,
                receipt: stored.receipt,
                ..Order::new(product)
            }),
            (Terms::Refund(_), None, Some(target)) => Kind::Refund(target),
            (Terms::Redelivery(_), None, Some(target)) => Kind::Redelivery(target),
            (Terms::Imported, None, None) => Kind::Imported,
            (Terms::Fact(what), None, None) => Kind::Fact(what),
            _ => return Err(format!("entry {} is of no known kind", stored.seq)),
        };
        Ok(Self {
            seq: stored.seq,
            id: stored.id,
            name: stored.name,
            kind,
            at: stored.at,
            key: stored.key,
            note: stored.note,
            did: stored.did,
            in_game: stored.in_game,
        })
    }
}
