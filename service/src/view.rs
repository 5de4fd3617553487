//! An entry as callers see it, in answers, events and the commands' JSON.

use grantonce_core::{
    Change, Details, Effect, Entry, Granted, Id, Json, Kind, Outcome, ProductId, RefundPolicy, Seq,
};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Entry)]
pub struct EntryView {
    #[schema(value_type = u64)]
    pub seq: Seq,
    #[schema(value_type = String)]
    pub id: Id,
    pub name: String,
    /// The service made the name. A caller's name that reads the same is another name.
    pub derived: bool,
    /// The type of its event.
    pub kind: String,
    pub time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub product: Option<ProductId>,
    /// The product that this player gets: for a gift, not the one that was bought.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub grants: Option<ProductId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    pub args: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Object>>)]
    pub effects: Option<Vec<Effect>>,
    /// What it did to the data that the service holds.
    #[schema(value_type = Vec<Object>)]
    pub did: Vec<Change>,
    /// It needs a handler in the game.
    pub in_game: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub receipt: Option<Details>,
    /// For a refund, the name that it refunds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refunds: Option<String>,
    /// The entry that a refund reverses or a redelivery repeats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<TargetView>,
    /// The seq of the owed entry or waiting refund that it ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dismisses: Option<u64>,
    /// The seq of an entry that did this entry's `did`, and not its own, in a session's data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lands: Option<u64>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Target)]
pub struct TargetView {
    pub seq: u64,
    pub name: String,
    /// A refund's policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub policy: Option<RefundPolicy>,
    /// The refund cancels an entry that the data never had.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub cancels: bool,
    /// The product whose handler the game must run.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub grants: Option<ProductId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    pub args: Option<Json>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Granted)]
pub struct GrantedView {
    /// `PurchaseGranted`, on `/receipts`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<&'static str>,
    /// `applied` or `replayed`.
    #[schema(value_type = String)]
    pub outcome: Outcome,
    pub entry: EntryView,
}

/// RFC 3339, from milliseconds since 1970.
pub fn time(millis: u64) -> String {
    format!(
        "{:.3}",
        jiff::Timestamp::from_millisecond(millis as i64).unwrap_or_default()
    )
}

impl From<Entry> for EntryView {
    fn from(entry: Entry) -> Self {
        Self {
            seq: entry.seq,
            id: entry.id,
            name: entry.name.to_string(),
            derived: entry.name.is_derived(),
            kind: entry.kind().to_owned(),
            time: time(entry.at),
            product: entry.product().cloned(),
            grants: entry.grants().cloned(),
            args: entry.args().cloned(),
            receipt: entry.receipt().cloned(),
            refunds: entry.refunds().map(ToString::to_string),
            target: match &entry.kind {
                Kind::Refund(target) | Kind::Redelivery(target) => Some(TargetView {
                    seq: target.seq.0,
                    name: target.name.to_string(),
                    policy: entry.reverses().map(|target| target.policy),
                    cancels: target.cancels,
                    grants: target.product.clone(),
                    args: target.args.clone(),
                }),
                _ => None,
            },
            dismisses: match entry.kind {
                Kind::Dismissal(seq) => Some(seq.0),
                _ => None,
            },
            lands: match entry.kind {
                Kind::Landing(seq) => Some(seq.0),
                _ => None,
            },
            effects: match entry.kind {
                Kind::Effects(effects) => Some(effects),
                _ => None,
            },
            did: entry.did,
            in_game: entry.in_game,
            key: entry.key,
            note: entry.note,
        }
    }
}

impl From<Granted> for GrantedView {
    fn from(Granted { outcome, entry }: Granted) -> Self {
        Self {
            decision: None,
            outcome,
            entry: entry.into(),
        }
    }
}
