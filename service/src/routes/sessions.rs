//! Sessions for game servers that let the service hold their players' data.

use std::sync::Arc;

use axum::{extract::FromRequestParts, http::request::Parts, response::Response};
use grantonce_core::{AfterSave, Held, Json, Position};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::batch::{Batch, Players, Results};
use crate::{
    Service,
    auth::{Caller, GAME},
    http::{LARGE, Problem},
    logs::{self, Metric},
};

/// A game key of a game that has sessions. A holder may store any data, with no entry to show for
/// it, so a game must ask for that.
pub struct Holder(Caller<GAME>);

impl FromRequestParts<Arc<Service>> for Holder {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Problem> {
        let caller = Caller::from_request_parts(parts, service).await?;
        let name = caller.game.name();
        if service.config.game(name).is_some_and(|game| game.sessions) {
            return Ok(Self(caller));
        }
        Err(Problem::forbidden(format!(
            "sessions are off: set `sessions = true` under [games.{name}]"
        )))
    }
}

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

impl From<Held> for HeldView {
    fn from(
        Held {
            position,
            data,
            asked,
        }: Held,
    ) -> Self {
        Self {
            position,
            data,
            asked,
        }
    }
}

fn counted(held: Held) -> HeldView {
    logs::count(Metric::OwedGrants, held.position.owed.len());
    held.into()
}

type Reply = Result<Response, Problem>;

/// Takes leases. A player whose holder lives gets `in_use`, and the holder is asked to let go: try
/// again.
#[utoipa::path(
    post,
    path = "/sessions/open",
    request_body = Players<Opening>,
    responses((status = OK, body = Results<HeldView>)),
)]
pub async fn open(Holder(caller): Holder, batch: Batch) -> Reply {
    let game = &caller.game;
    let players = batch.each(&caller.slots, |player, opening: Opening, seat| async move {
        seat.check_room()?;
        let fits = |held: &Held| seat.holds(&HeldView::from(held.clone()));
        game.open_remote_if(player, &opening.holder, fits)
            .await
            .map(counted)
    });
    Ok(batch.reply(&Results {
        players: players.await?,
    }))
}

/// Shows that the holder lives, and keeps its data in a snapshot; or saves it, where a snapshot
/// will not do.
#[utoipa::path(
    post,
    path = "/sessions/beat",
    request_body = Players<Working>,
    responses((status = OK, body = Results<HeldView>)),
)]
pub async fn beat(Holder(caller): Holder, batch: Batch<LARGE>) -> Reply {
    let game = &caller.game;
    let players = batch.each(&caller.slots, |player, copy: Working, _| async move {
        game.beat_remote(player, copy.position, copy.data)
            .await
            .map(counted)
    });
    Ok(batch.reply(&Results {
        players: players.await?,
    }))
}

/// Stores the data durably, caught up with what was granted from outside.
#[utoipa::path(
    post,
    path = "/sessions/save",
    request_body = Players<Working>,
    responses((status = OK, body = Results<HeldView>)),
)]
pub async fn save(Holder(caller): Holder, batch: Batch<LARGE>) -> Reply {
    let game = &caller.game;
    let players = batch.each(&caller.slots, |player, copy: Working, _| async move {
        game.save_remote(player, copy.position, copy.data, AfterSave::Hold)
            .await
            .map(counted)
    });
    Ok(batch.reply(&Results {
        players: players.await?,
    }))
}

/// Saves, and ends the leases.
#[utoipa::path(
    post,
    path = "/sessions/close",
    request_body = Players<Working>,
    responses((status = OK, body = Results<HeldView>)),
)]
pub async fn close(Holder(caller): Holder, batch: Batch<LARGE>) -> Reply {
    let game = &caller.game;
    let players = batch.each(&caller.slots, |player, copy: Working, seat| async move {
        let sent = Position {
            owed: Vec::new(),
            ..copy.position
        };
        let closed = counted(
            game.save_remote(player, copy.position, copy.data, AfterSave::LetGo)
                .await?,
        );
        if seat.holds(&closed) {
            return Ok(closed);
        }
        // A closed session cannot be asked again, and its holder has no more use for the data.
        Ok(HeldView {
            position: sent,
            data: None,
            asked: false,
        })
    });
    Ok(batch.reply(&Results {
        players: players.await?,
    }))
}
