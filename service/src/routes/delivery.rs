//! Delivery into a game's own data.

use axum::{Json, response::Response};
use grantonce_core::{Ask, Cursor, Feed, Report, Seq};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::batch::{Batch, Players, Results};
use crate::{
    auth::{Caller, GAME, SUPPORT},
    http::{Answer, Body, Player, Problem},
    logs::{self, Metric},
    view::{EntryView, GrantedView},
};

#[derive(Deserialize, ToSchema)]
pub struct AskBody {
    /// A random id that the profile got when it was first loaded.
    profile: Option<String>,
    /// The cursor in the live data, if it has one.
    #[schema(value_type = Option<Object>)]
    cursor: Option<Cursor>,
    /// `{cursor, owed: [{seq, error}]}` from the last saved copy.
    #[schema(value_type = Option<Object>)]
    saved: Option<Report>,
}

#[derive(Serialize, ToSchema)]
pub struct FeedView {
    /// The first cursor of a profile that sent none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    start: Option<Cursor>,
    /// Entries before `start` that no copy of the data has had.
    #[serde(skip_serializing_if = "Option::is_none")]
    owed: Option<Vec<EntryView>>,
    /// Replaces the cursor that was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    repair: Option<Cursor>,
    entries: Vec<Fed>,
    more: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Fed {
    entry: EntryView,
    /// The cursor to keep once the entry has been handled.
    #[schema(value_type = Object)]
    cursor: Cursor,
    /// A saved copy of the data has held it before: the profile was rolled back.
    again: bool,
}

impl From<Feed> for FeedView {
    fn from(
        Feed {
            start,
            repair,
            entries,
            more,
            delivered,
        }: Feed,
    ) -> Self {
        let (start, owed) = start
            .map(|start| {
                (
                    start.cursor,
                    start.owed.into_iter().map(Into::into).collect(),
                )
            })
            .unzip();
        let entries = entries.into_iter().map(|(entry, cursor)| Fed {
            again: delivered.covers(entry.seq),
            entry: entry.into(),
            cursor,
        });
        Self {
            start,
            owed,
            repair,
            entries: entries.collect(),
            more,
        }
    }
}

/// Reports saved cursors and fetches what follows the live ones, for all of a server's players.
#[utoipa::path(
    post,
    path = "/delivery",
    request_body = Players<AskBody>,
    responses((status = OK, body = Results<FeedView>)),
)]
pub async fn deliver(caller: Caller<GAME>, batch: Batch) -> Result<Response, Problem> {
    let game = &caller.game;
    let players = batch.each(&caller.slots, |player, ask: AskBody, seat| async move {
        seat.check_room()?;
        let ask = Ask {
            profile: ask.profile,
            cursor: ask.cursor,
            saved: ask.saved,
        };
        let feed = game.feed(player, &ask).await?;
        logs::count(Metric::OwedGrants, feed.delivered.owed.len());
        Ok(FeedView::from(feed))
    });
    Ok(batch.reply(&Results {
        players: players.await?,
    }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RedeliveryBody {
    seq: u64,
    /// Names this request, so that repeating it adds nothing.
    once: String,
    note: Option<String>,
}

/// Offers an entry again to a profile that skipped it after a wipe. A profile that has it passes it
/// over.
#[utoipa::path(
    post,
    path = "/players/{id}/redeliveries",
    request_body = RedeliveryBody,
    responses((status = OK, body = GrantedView)),
)]
pub async fn redeliver(
    caller: Caller<SUPPORT>,
    Player(player): Player,
    Body(body): Body<RedeliveryBody>,
) -> Answer<GrantedView> {
    Ok(Json(
        caller
            .game
            .redeliver(player, Seq(body.seq), &body.once, caller.by(body.note))
            .await?
            .into(),
    ))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Repair {
    /// The seq after which delivery resumes. By default, the last entry that is no newer than the
    /// cursor.
    after: Option<u64>,
}

/// Lets a cursor go on that this ledger never issued, after a restore from a backup.
#[utoipa::path(
    post,
    path = "/players/{id}/repair",
    request_body = Repair,
    responses((status = OK, body = Repair)),
)]
pub async fn repair(
    caller: Caller<SUPPORT>,
    Player(player): Player,
    Body(body): Body<Repair>,
) -> Answer<Repair> {
    Ok(Json(Repair {
        after: Some(
            caller
                .game
                .repair_cursor(player, body.after.map(Seq))
                .await?
                .0,
        ),
    }))
}
