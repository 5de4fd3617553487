//! Sessions for game servers that let the service hold their players' data.

use grantonce_core::{AfterSave, Held, Json, Position};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::batch::{Batch, Results};
use crate::{
    auth::{Caller, GAME},
    http::{Answer, Body, LARGE},
    logs::{self, Metric},
};

#[derive(Deserialize, ToSchema)]
pub struct Opening {
    /// Names the server, for people to read.
    holder: String,
}

#[derive(Deserialize, ToSchema)]
pub struct Working {
    /// The last position that came with this data. Raise its `count` before every request.
    #[schema(value_type = Object)]
    position: Position,
    #[schema(value_type = Object)]
    data: Json,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Held)]
pub struct HeldView {
    #[schema(value_type = Object)]
    position: Position,
    /// Present where it differs from what was sent. Take it and `position` together, or neither.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    data: Option<Json>,
    /// Another server waits for this player: close the session.
    asked: bool,
}

fn view(
    Held {
        position,
        data,
        asked,
    }: Held,
) -> HeldView {
    logs::count(Metric::OwedGrants, position.owed.len());
    HeldView {
        position,
        data,
        asked,
    }
}

type Bodies = Body<Batch<Working>, LARGE>;

/// Takes leases. A player whose holder lives gets `in_use`, and the holder is asked to let go: try
/// again.
#[utoipa::path(
    post,
    path = "/sessions/open",
    request_body = Batch<Opening>,
    responses((status = OK, body = Results<HeldView>)),
)]
pub async fn open(
    caller: Caller<GAME>,
    Body(batch): Body<Batch<Opening>>,
) -> Answer<Results<HeldView>> {
    let game = &caller.game;
    batch
        .answer(|player, opening| async move {
            game.open_remote(player, &opening.holder).await.map(view)
        })
        .await
}

/// Shows that the holder lives, and keeps its data in a snapshot; or saves it, where a snapshot
/// will not do.
#[utoipa::path(
    post,
    path = "/sessions/beat",
    request_body = Batch<Working>,
    responses((status = OK, body = Results<HeldView>)),
)]
pub async fn beat(caller: Caller<GAME>, Body(batch): Bodies) -> Answer<Results<HeldView>> {
    let game = &caller.game;
    batch
        .answer(|player, it| async move {
            game.beat_remote(player, it.position, it.data)
                .await
                .map(view)
        })
        .await
}

/// Stores the data durably, caught up with what was granted from outside.
#[utoipa::path(
    post,
    path = "/sessions/save",
    request_body = Batch<Working>,
    responses((status = OK, body = Results<HeldView>)),
)]
pub async fn save(caller: Caller<GAME>, Body(batch): Bodies) -> Answer<Results<HeldView>> {
    store(caller, batch, AfterSave::Hold).await
}

/// Saves, and ends the leases.
#[utoipa::path(
    post,
    path = "/sessions/close",
    request_body = Batch<Working>,
    responses((status = OK, body = Results<HeldView>)),
)]
pub async fn close(caller: Caller<GAME>, Body(batch): Bodies) -> Answer<Results<HeldView>> {
    store(caller, batch, AfterSave::LetGo).await
}

async fn store(
    caller: Caller<GAME>,
    batch: Batch<Working>,
    after: AfterSave,
) -> Answer<Results<HeldView>> {
    let game = &caller.game;
    batch
        .answer(|player, it| async move {
            game.save_remote(player, it.position, it.data, after)
                .await
                .map(view)
        })
        .await
}
