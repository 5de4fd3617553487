//! A player as support sees them: what became of each purchase.

use futures_util::future::try_join_all;
use grantonce_core::{
    Deferred, Details, Entry, Game, Json, Kind, PlayerId, Record, Result, Seq, Target,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::refund::{self, Tense};
use crate::view::{EntryView, time};

const PAGE: u64 = 25;

/// Deferred receipts in one answer.
const DEFERRED: usize = 500;

#[derive(Debug, Serialize, ToSchema)]
pub struct History {
    /// As text, since JavaScript rounds large numbers.
    pub player: String,
    #[schema(value_type = Value)]
    pub data: Json,
    /// Receipts that were not granted, newest first.
    pub deferred: Vec<DeferredView>,
    /// There are others, which show as these are settled. `audit` lists them all.
    pub more_deferred: bool,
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
    /// Its price, and the rest of the receipt.
    #[schema(value_type = Object)]
    pub receipt: Details,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Line {
    #[serde(flatten)]
    pub entry: EntryView,
    pub status: Status,
    /// Why it is owed, what a refund waits for, or what is left to do about a gift.
    pub error: Option<String>,
    /// What a refund took, in words.
    pub summary: Option<String>,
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
    /// Refund it again, under a policy that takes back.
    TakeBack,
    Dismiss,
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
        let deferred = game.deferred(&record, DEFERRED + 1).await?;
        Ok(Self {
            more_deferred: deferred.len() > DEFERRED,
            player: player.to_string(),
            data: record.data_text().clone(),
            deferred: deferred.iter().take(DEFERRED).map(Into::into).collect(),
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
            receipt: deferred.receipt.clone(),
        }
    }
}

async fn line(game: &Game, record: &Record, entry: Entry) -> Result<Line> {
    let player = record.player();
    let refund = game.refund_of(record, &entry.name).await?;
    let holdup = game.gift_holdup(player, &entry).await?;
    let error = holdup.or(record.owed_for(entry.seq).map(|owed| owed.error.clone()));
    let wait = wait_of(game, record, &entry).await?;
    let status = match &entry.kind {
        _ if refund.is_some() => Status::Refunded,
        _ if error.is_some() => Status::Owed,
        _ if wait.is_some() => Status::Waiting,
        Kind::GiftSent { .. } => Status::Delivered,
        Kind::Product(_) | Kind::GiftReceived { .. } | Kind::Effects(_) | Kind::Redelivery(_) => {
            if entry.in_game && !record.ledger().delivered().covers(entry.seq) {
                Status::Waiting
            } else {
                Status::Delivered
            }
        }
        _ => Status::Noted,
    };
    let partner = game.gift_partner(player, &entry).await?;
    // What a gift's refund took is on the recipient's ledger.
    let is_of_gift = |target: &Target| {
        target.product.is_none() && target.did.is_empty() && !target.only_records()
    };
    let summary = entry
        .reverses()
        .filter(|target| target.cancels || !is_of_gift(target));
    Ok(Line {
        actions: actions(record, &entry, status, refund.as_ref()),
        summary: summary.map(|_| refund::words(player, &entry, Tense::Past)),
        entry: entry.into(),
        status,
        error: error.or(wait.map(str::to_owned)),
        partner: partner.map(|player| player.to_string()),
    })
}

/// What an entry waits for, if it is a refund that still does.
async fn wait_of(game: &Game, record: &Record, entry: &Entry) -> Result<Option<&'static str>> {
    let Some(waiting) = entry.waiting() else {
        return Ok(None);
    };
    if record.unfinished().contains(&entry.seq) {
        return Ok(Some(match record.lease() {
            Some(_) => "it waits for the server that holds the data",
            None => "the data cannot take it, and it is tried again by itself",
        }));
    }
    let standing = game.refund_of(record, &waiting.name).await?;
    let waits = standing.is_some_and(|standing| standing.seq == entry.seq);
    Ok(waits.then_some("it waits for its grant, and cancels that if it comes"))
}

fn actions(record: &Record, entry: &Entry, status: Status, refund: Option<&Entry>) -> Vec<Action> {
    let mut actions = Vec::new();
    if status == Status::Delivered && entry.in_game && entry.grants().is_some() {
        actions.push(Action::Redeliver);
    }
    let can_refund = refund.is_none() && !entry.name.is_derived();
    if can_refund {
        actions.push(Action::Refund);
    }
    let only_recorded = refund
        .and_then(Entry::reverses)
        .filter(|target| target.only_records());
    if only_recorded.is_some_and(|target| target.product.is_none() || !entry.did.is_empty())
        && !entry.name.is_derived()
    {
        actions.push(Action::TakeBack);
    }
    let waits = status == Status::Waiting && entry.waiting().is_some();
    if waits || (record.owed_for(entry.seq).is_some() && !can_refund) {
        actions.push(Action::Dismiss);
    }
    actions
}
