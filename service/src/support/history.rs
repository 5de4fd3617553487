//! A player as support sees them: what became of each purchase.

use futures_util::future::try_join_all;
use grantonce_core::{
    Deferred, Details, Entry, Game, Json, Kind, PlayerId, Received, Record, Result, Seq, Target,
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

/// An entry on one ledger, with its refund there.
struct Standing<'a> {
    record: &'a Record,
    entry: &'a Entry,
    refund: Option<Entry>,
}

impl<'a> Standing<'a> {
    async fn read(game: &Game, record: &'a Record, entry: &'a Entry) -> Result<Self> {
        let refund = game.refund_of(record, &entry.name).await?;
        Ok(Self {
            record,
            entry,
            refund,
        })
    }

    fn status(&self) -> Status {
        let Self { record, entry, .. } = self;
        match &entry.kind {
            _ if self.refund.is_some() => Status::Refunded,
            _ if record.owed_for(entry.seq).is_some() => Status::Owed,
            Kind::GiftSent { .. } => Status::Delivered,
            Kind::Product(_)
            | Kind::GiftReceived { .. }
            | Kind::Effects(_)
            | Kind::Redelivery(_) => {
                if entry.in_game && !record.ledger().delivered().covers(entry.seq) {
                    Status::Waiting
                } else {
                    Status::Delivered
                }
            }
            _ => Status::Noted,
        }
    }

    fn error(&self) -> Option<String> {
        if self
            .refund
            .as_ref()
            .is_some_and(|refund| refund.waiting().is_some())
        {
            return Some("its refund waits, and has taken nothing yet".into());
        }
        Some(self.record.owed_for(self.entry.seq)?.error.clone())
    }

    /// Whether another refund could take something back.
    fn has_goods_left(&self) -> bool {
        let Some(refund) = &self.refund else {
            return true;
        };
        let could_take = |target: &Target| {
            !self.entry.did.is_empty() || (self.entry.in_game && target.product.is_none())
        };
        refund
            .reverses()
            .is_some_and(|target| target.only_records() && could_take(target))
    }
}

async fn line(game: &Game, record: &Record, entry: Entry) -> Result<Line> {
    let player = record.player();
    let own = Standing::read(game, record, &entry).await?;
    let received = game.gift_received(player, &entry).await?;
    let far = match &received {
        Some(Received { record, entry }) => Some(Standing::read(game, record, entry).await?),
        None => None,
    };
    // What has become of a gift is on its recipient's ledger.
    let goods = far.as_ref().unwrap_or(&own);
    let holdup = game.gift_holdup(player, &entry).await?;
    let wait = wait_of(game, record, &entry).await?;
    let status = match own.status() {
        Status::Refunded => Status::Refunded,
        _ if holdup.is_some() => Status::Owed,
        _ if wait.is_some() => Status::Waiting,
        _ => goods.status(),
    };
    let partner = game.gift_partner(player, &entry).await?;
    Ok(Line {
        actions: actions(&own, far.as_ref(), status),
        summary: summary(&own, far.as_ref()),
        error: holdup.or(goods.error()).or(wait.map(str::to_owned)),
        entry: entry.into(),
        status,
        partner: partner.map(|player| player.to_string()),
    })
}

/// What a refund took: on its own line, or for a gift on the gift's.
fn summary(own: &Standing, far: Option<&Standing>) -> Option<String> {
    let words = |record: &Record, refund| refund::words(record.player(), refund, Tense::Past);
    let Some(far) = far else {
        own.entry.reverses().filter(|target| !target.gift)?;
        return Some(words(own.record, own.entry));
    };
    match &far.refund {
        Some(refund) => refund.reverses().map(|_| words(far.record, refund)),
        None => own
            .refund
            .as_ref()
            .map(|_| format!("Player {} still has it.", far.record.player())),
    }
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

fn actions(own: &Standing, far: Option<&Standing>, status: Status) -> Vec<Action> {
    let Standing {
        record,
        entry,
        refund,
    } = own;
    let mut actions = Vec::new();
    if status == Status::Delivered && entry.in_game && entry.grants().is_some() {
        actions.push(Action::Redeliver);
    }
    let can_refund = refund.is_none() && !entry.name.is_derived();
    let has_goods_left = match entry.kind {
        Kind::GiftSent { .. } => far.is_some_and(Standing::has_goods_left),
        _ => own.has_goods_left(),
    };
    if can_refund {
        actions.push(Action::Refund);
    } else if has_goods_left && !entry.name.is_derived() {
        actions.push(Action::TakeBack);
    }
    let waits = status == Status::Waiting && entry.waiting().is_some();
    if waits || (record.owed_for(entry.seq).is_some() && !can_refund) {
        actions.push(Action::Dismiss);
    }
    actions
}
