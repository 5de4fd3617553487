//! A player as support sees them: what became of each purchase.

use futures_util::future::try_join_all;
use grantonce_core::{Entry, Game, Gift, PlayerId, Record, Result, Seq, Terms};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::view::{EntryView, time};

const PAGE: u64 = 25;

#[derive(Debug, Serialize, ToSchema)]
pub struct History {
    /// As text, since JavaScript rounds large numbers.
    pub player: String,
    pub data: Value,
    /// Receipts that were not granted, newest first.
    pub deferred: Vec<DeferredView>,
    /// Newest first.
    pub entries: Vec<Line>,
    pub more: bool,
    /// The server that holds a session.
    pub holder: Option<String>,
    /// The game shows a cursor that this ledger never issued, and gets nothing until it is repaired.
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
    /// `delivered`, `waiting`, `owed`, `refunded` or `noted`.
    pub status: &'static str,
    /// Why it is owed.
    pub error: Option<String>,
    /// The other player of a gift.
    pub partner: Option<String>,
}

impl History {
    pub async fn read(game: &Game, player: PlayerId, before: Option<u64>) -> Result<Self> {
        let record = game.record(player).await?;
        let last = record
            .ledger
            .length
            .0
            .min(before.map_or(u64::MAX, |before| before.saturating_sub(1)));
        let after = last.saturating_sub(PAGE);
        let entries = game
            .history(&record, Seq(after), (last - after) as usize)
            .await?;
        let entries = try_join_all(
            entries
                .into_iter()
                .rev()
                .map(|entry| line(game, &record, entry)),
        )
        .await?;
        let deferred = record.deferred.into_iter().rev().map(|it| DeferredView {
            name: it.name.to_string(),
            product: it.product.to_string(),
            reason: it.reason.to_string(),
            message: it.message,
            time: time(it.at),
            key: it.key,
        });
        Ok(Self {
            player: player.to_string(),
            data: record.data,
            deferred: deferred.collect(),
            entries,
            more: after > 0,
            holder: record.lease.map(|lease| lease.holder),
            needs_repair: record.ledger.delivered.needs_repair(),
        })
    }
}

async fn line(game: &Game, record: &Record, entry: Entry) -> Result<Line> {
    let mark = &record.ledger.delivered;
    let owed = record
        .owed
        .iter()
        .chain(&mark.owed)
        .find(|owed| owed.seq == entry.seq);
    let is_refunded = game.is_refunded(record, &entry).await?;
    let holdup = if is_refunded {
        None
    } else {
        game.gift_holdup(record.player, &entry).await?
    };
    let error = holdup.or(owed.map(|owed| owed.error.clone()));
    let status = match &entry.terms {
        _ if is_refunded => "refunded",
        _ if error.is_some() => "owed",
        Terms::Fact(_) | Terms::Refund(_) | Terms::Imported => "noted",
        _ if matches!(entry.gift, Some(Gift::Sent(_))) => "delivered",
        _ if entry.in_game && !mark.covers(entry.seq) => "waiting",
        _ => "delivered",
    };
    let partner = if let Some(gift) = entry.gift {
        game.gift_partner(record.player, gift).await?
    } else {
        None
    };
    Ok(Line {
        entry: entry.into(),
        status,
        error,
        partner: partner.map(|it| it.to_string()),
    })
}
