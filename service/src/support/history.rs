//! A player as support sees them: what became of each purchase.

use futures_util::future::try_join_all;
use grantonce_core::{Deferred, Entry, Game, Json, Kind, PlayerId, Record, Result, Seq};
use serde::Serialize;
use utoipa::ToSchema;

use crate::view::{EntryView, time};

const PAGE: u64 = 25;

#[derive(Debug, Serialize, ToSchema)]
pub struct History {
    /// As text, since JavaScript rounds large numbers.
    pub player: String,
    #[schema(value_type = Value)]
    pub data: Json,
    /// Receipts that were not granted, newest first.
    pub deferred: Vec<DeferredView>,
    /// Newest first.
    pub entries: Vec<Line>,
    pub more: bool,
    /// The server that holds a session.
    pub holder: Option<String>,
    /// The game shows a cursor that this ledger never issued, and gets nothing until it is
    /// repaired.
    pub needs_repair: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DeferredView {
    pub name: String,
    pub product: String,
    pub reason: String,
    pub message: String,
    pub time: String,
    pub key: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Line {
    #[serde(flatten)]
    pub entry: EntryView,
    pub status: Status,
    /// Why it is owed, or what is left to do about a gift.
    pub error: Option<String>,
    /// The other player of a gift.
    pub partner: Option<String>,
    /// What support can do about it.
    pub actions: Vec<Action>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Delivered,
    Waiting,
    Owed,
    Refunded,
    Noted,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Redeliver,
    Refund,
}

impl History {
    pub async fn read(game: &Game, player: PlayerId, before: Option<u64>) -> Result<Self> {
        let record = game.record(player).await?;
        let ledger = record.ledger();
        let newest_wanted = before.map_or(u64::MAX, |before| before.saturating_sub(1));
        let last = ledger.length().0.min(newest_wanted);
        let after = last.saturating_sub(PAGE);
        let entries = game
            .history(&record, Seq(after), (last - after) as usize)
            .await?;
        let lines = entries
            .into_iter()
            .rev()
            .map(|entry| line(game, &record, entry));
        Ok(Self {
            player: player.to_string(),
            data: record.data_text().clone(),
            deferred: record.deferred().iter().rev().map(Into::into).collect(),
            entries: try_join_all(lines).await?,
            more: after > 0,
            holder: record.lease().map(|lease| lease.holder.clone()),
            needs_repair: ledger.delivered().needs_repair(),
        })
    }
}

impl From<&Deferred> for DeferredView {
    fn from(deferred: &Deferred) -> Self {
        Self {
            name: deferred.name.to_string(),
            product: deferred.product.to_string(),
            reason: deferred.reason.to_string(),
            message: deferred.message.clone(),
            time: time(deferred.at),
            key: deferred.key.clone(),
        }
    }
}

async fn line(game: &Game, record: &Record, entry: Entry) -> Result<Line> {
    let mark = record.ledger().delivered();
    let mut all_owed = record.owed().iter().chain(&mark.owed);
    let owed = all_owed.find(|owed| owed.seq == entry.seq);
    let is_refunded = game.is_refunded(record, &entry).await?;
    let holdup = game.gift_holdup(record.player(), &entry).await?;
    let error = holdup.or(owed.map(|owed| owed.error.clone()));
    let status = match &entry.kind {
        _ if is_refunded => Status::Refunded,
        _ if error.is_some() => Status::Owed,
        Kind::Fact(_) | Kind::EarlyRefund(_) | Kind::Refund(_) | Kind::Imported => Status::Noted,
        Kind::GiftSent { .. } => Status::Delivered,
        _ if entry.in_game && !mark.covers(entry.seq) => Status::Waiting,
        _ => Status::Delivered,
    };
    let partner = game.gift_partner(record.player(), &entry).await?;
    Ok(Line {
        actions: actions(&entry, status),
        entry: entry.into(),
        status,
        error,
        partner: partner.map(|player| player.to_string()),
    })
}

fn actions(entry: &Entry, status: Status) -> Vec<Action> {
    let mut actions = Vec::new();
    if status == Status::Delivered && entry.in_game && entry.grants().is_some() {
        actions.push(Action::Redeliver);
    }
    if status != Status::Refunded && !entry.name.is_derived() {
        actions.push(Action::Refund);
    }
    actions
}
