//! The proof that a name applied. A stored entry never changes.

use serde::{Deserialize, Serialize};

use crate::{
    Awaits, Change, Details, Effect, Id, Json, OnceName, ProductId, RefundPolicy, Seq, Target,
    Waiting, format::entry::StoredEntry, limits, model::json,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredEntry", into = "StoredEntry")]
pub struct Entry {
    /// Zero until a write stores the entry.
    pub seq: Seq,
    /// Tells this entry from a twin with the same name, or one with the same seq in a restored
    /// ledger.
    pub id: Id,
    pub name: OnceName,
    pub kind: Kind,
    /// Milliseconds since 1970, for people to read.
    pub at: u64,
    /// The name of the key that asked.
    pub key: Option<String>,
    pub note: Option<String>,
    /// What it did to the data that the service holds.
    pub did: Vec<Change>,
    /// It waits for a handler in the game.
    pub in_game: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A product that this player gets.
    Product(Order),
    /// The buyer's end of a gift. It holds a link and not the other player's id, so that erasure
    /// can cut the two apart.
    GiftSent {
        order: Order,
        link: Id,
    },
    GiftReceived {
        order: Order,
        link: Id,
    },
    Effects(Vec<Effect>),
    WaitingRefund(Waiting),
    Refund(Box<Target>),
    /// Offers an earlier entry to the game again.
    Redelivery(Box<Target>),
    /// Ends an earlier entry that was owed, or a refund that waited.
    Dismissal(Seq),
    /// Says what an earlier entry really did when it reached a session's copy of the data.
    Landing(Seq),
    /// A deferred receipt that is ended with no grant: it was refunded, or its name was taken before it came.
    Settled(Order),
    /// A purchase that another library granted.
    Imported,
    /// Something that happened and grants nothing, such as `Delivery.Skipped`.
    Fact(String),
}

/// A product that was asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    pub product: ProductId,
    pub args: Option<Json>,
    /// The product granted in its place.
    pub gives: Option<ProductId>,
    pub receipt: Option<Details>,
    /// A Rust closure granted it, so catching up runs that closure and not the entry's `did`.
    pub coded: bool,
}

/// What a name stands for.
#[derive(PartialEq)]
enum Terms<'a> {
    Product(&'a ProductId, Option<&'a Json>),
    Effects(&'a [Effect]),
    Refund(&'a OnceName),
    Redelivery(Seq),
    Dismissal(Seq),
    Landing(Seq),
    Fact(&'a str),
    /// Nobody knows which product an imported purchase was for.
    Unknown,
}

impl Order {
    pub(crate) fn new(product: ProductId) -> Self {
        Self {
            product,
            args: None,
            gives: None,
            receipt: None,
            coded: false,
        }
    }

    /// The product that somebody gets for this order.
    pub(crate) fn goods(&self) -> &ProductId {
        self.gives.as_ref().unwrap_or(&self.product)
    }
}

impl Kind {
    pub(crate) fn order(&self) -> Option<&Order> {
        match self {
            Self::Product(order)
            | Self::Settled(order)
            | Self::GiftSent { order, .. }
            | Self::GiftReceived { order, .. } => Some(order),
            _ => None,
        }
    }

    pub(crate) fn order_mut(&mut self) -> Option<&mut Order> {
        match self {
            Self::Product(order)
            | Self::Settled(order)
            | Self::GiftSent { order, .. }
            | Self::GiftReceived { order, .. } => Some(order),
            _ => None,
        }
    }

    fn terms(&self) -> Terms<'_> {
        match self {
            Self::Product(order)
            | Self::Settled(order)
            | Self::GiftSent { order, .. }
            | Self::GiftReceived { order, .. } => {
                Terms::Product(&order.product, order.args.as_ref())
            }
            Self::Effects(effects) => Terms::Effects(effects),
            Self::WaitingRefund(waiting) => Terms::Refund(&waiting.name),
            Self::Refund(target) => Terms::Refund(&target.name),
            Self::Redelivery(target) => Terms::Redelivery(target.seq),
            Self::Dismissal(seq) => Terms::Dismissal(*seq),
            Self::Landing(seq) => Terms::Landing(*seq),
            Self::Fact(what) => Terms::Fact(what),
            Self::Imported => Terms::Unknown,
        }
    }
}

impl Entry {
    pub(crate) fn new(id: Id, name: OnceName, kind: Kind, at: u64) -> Self {
        Self {
            seq: Seq(0),
            id,
            name,
            kind,
            at,
            key: None,
            note: None,
            did: Vec::new(),
            in_game: false,
        }
    }

    /// The kind as text: the type of the entry's event.
    pub fn kind(&self) -> &str {
        match &self.kind {
            Kind::Fact(what) => what,
            Kind::WaitingRefund(_) if self.awaits_data() => "Commerce.RefundAwaitsData",
            Kind::WaitingRefund(_) => "Commerce.RefundAwaitsGrant",
            Kind::Settled(_) => "Commerce.Settled",
            Kind::Dismissal(_) => "Ledger.Dismissed",
            Kind::Landing(_) => "Session.Landed",
            Kind::Refund(_) => "Commerce.Refunded",
            Kind::Redelivery(_) => "Delivery.Repeated",
            Kind::Imported => "Ledger.Imported",
            Kind::GiftReceived { .. } => "Commerce.GiftReceived",
            _ if self.name.purchase_id().is_some() => "Commerce.PurchaseGranted",
            _ => "Ledger.OpApplied",
        }
    }

    pub fn order(&self) -> Option<&Order> {
        self.kind.order()
    }

    /// The product that was asked for.
    pub fn product(&self) -> Option<&ProductId> {
        self.order().map(|order| &order.product)
    }

    /// The product that this player gets. The buyer of a gift gets none.
    pub fn grants(&self) -> Option<&ProductId> {
        match &self.kind {
            Kind::Product(order) | Kind::GiftReceived { order, .. } => Some(order.goods()),
            _ => None,
        }
    }

    pub fn args(&self) -> Option<&Json> {
        self.order()?.args.as_ref()
    }

    /// The rest of Roblox's receipt, for a purchase.
    pub fn receipt(&self) -> Option<&Details> {
        self.order()?.receipt.as_ref()
    }

    /// This player's end of a gift's link.
    pub fn link(&self) -> Option<Id> {
        match self.kind {
            Kind::GiftSent { link, .. } | Kind::GiftReceived { link, .. } => Some(link),
            _ => None,
        }
    }

    /// What a refund reverses.
    pub fn reverses(&self) -> Option<&Target> {
        match &self.kind {
            Kind::Refund(target) => Some(target),
            _ => None,
        }
    }

    /// For a refund that takes back, the changes of its target that it has left as they are.
    pub fn left(&self) -> Vec<Change> {
        self.reverses()
            .filter(|target| !target.cancels)
            .map_or_else(Vec::new, |target| {
                Change::not_undone(&target.did, &self.did)
            })
    }

    /// The name that a refund is for, whether it waits or has been made.
    pub fn refunds(&self) -> Option<&OnceName> {
        match self.kind.terms() {
            Terms::Refund(name) => Some(name),
            _ => None,
        }
    }

    /// What a waiting refund waits for.
    pub fn waiting(&self) -> Option<&Waiting> {
        match &self.kind {
            Kind::WaitingRefund(waiting) => Some(waiting),
            _ => None,
        }
    }

    pub(crate) fn awaits_data(&self) -> bool {
        self.waiting()
            .is_some_and(|waiting| waiting.awaits == Awaits::Data)
    }

    /// The earlier entry that no copy of the data may take any more.
    pub(crate) fn ends(&self) -> Option<Seq> {
        match &self.kind {
            Kind::Dismissal(seq) => Some(*seq),
            Kind::Refund(target) if target.cancels => Some(target.seq),
            _ => None,
        }
    }

    pub(crate) fn is_gift_sent(&self) -> bool {
        matches!(self.kind, Kind::GiftSent { .. })
    }

    pub(crate) fn is_coded(&self) -> bool {
        self.order().is_some_and(|order| order.coded)
    }

    pub(crate) fn as_target(&self, policy: RefundPolicy) -> Box<Target> {
        Box::new(Target {
            seq: self.seq,
            name: self.name.clone(),
            product: self.grants().cloned(),
            args: self.args().cloned(),
            did: Vec::new(),
            policy,
            named: false,
            gift: self.is_gift_sent(),
            cancels: false,
        })
    }

    /// Whether this stored entry answers a request under its name. If not, that is a mismatch.
    pub(crate) fn answers(&self, request: &Self) -> bool {
        let terms = self.kind.terms();
        terms == Terms::Unknown || terms == request.kind.terms() || self.settles(request)
    }

    /// A purchase that support has settled answers both its receipt and a repeat of support's grant.
    fn settles(&self, request: &Self) -> bool {
        let (Some(stored), Some(asked)) = (self.order(), request.order()) else {
            return false;
        };
        match (&stored.receipt, &asked.receipt) {
            (None, _) => false,
            (Some(_), Some(_)) => stored.product == asked.product,
            (Some(_), None) => stored.goods() == asked.goods() && stored.args == asked.args,
        }
    }

    /// Whether two entries of one name give the player the same.
    pub(crate) fn is_like(&self, twin: &Self) -> bool {
        self.kind.terms() == twin.kind.terms() && self.grants() == twin.grants()
    }

    /// Its bytes as JSON.
    pub fn size(&self) -> usize {
        json::to_bytes(self).len()
    }

    pub(crate) fn check_size(&self) -> Result<(), String> {
        let bytes = self.size();
        if bytes > limits::ENTRY_BYTES {
            return Err(format!(
                "the entry would take {bytes} bytes, past the limit of {}",
                limits::ENTRY_BYTES
            ));
        }
        Ok(())
    }
}
