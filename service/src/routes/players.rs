//! Reading and erasing a player.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
};
use grantonce_core::Seq;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Service,
    auth::{ADMIN, ANY, Caller},
    http::{Answer, Params, Player, Problem, path_param},
    view::EntryView,
};

#[derive(Serialize, ToSchema)]
pub struct PlayerData {
    #[schema(value_type = Object)]
    data: grantonce_core::Json,
}

/// The data that the service holds; the defaults for an unknown player.
#[utoipa::path(get, path = "/players/{id}", responses((status = OK, body = PlayerData)))]
pub async fn data(caller: Caller<ANY>, Player(player): Player) -> Answer<PlayerData> {
    Ok(Json(PlayerData {
        data: caller.game.record(player).await?.data_text().clone(),
    }))
}

/// Erases the player. Repeat it until it answers 200.
#[utoipa::path(delete, path = "/players/{id}", responses((status = OK, body = Object)))]
pub async fn erase(
    State(service): State<Arc<Service>>,
    caller: Caller<ADMIN>,
    Player(player): Player,
) -> Answer<Value> {
    crate::erase(&service, caller.game.name(), player).await?;
    Ok(Json(json!({"erased": true})))
}

#[derive(Serialize, ToSchema)]
pub struct Once {
    applied: bool,
}

/// Whether a name is stored now. 503 when that cannot be known.
#[utoipa::path(get, path = "/players/{id}/once/{name}", responses((status = OK, body = Once)))]
pub async fn once(caller: Caller<ANY>, Player(player): Player, request: Request) -> Answer<Once> {
    let name = path_param(&mut request.into_parts().0, "name").await?;
    Ok(Json(Once {
        applied: caller.game.did_apply(player, &name).await?,
    }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// A seq. Entries start at 1.
    after: Option<u64>,
    /// 100 by default. A page holds at most 200.
    #[param(minimum = 1)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct Entries {
    entries: Vec<EntryView>,
    more: bool,
}

/// The history, oldest first.
#[utoipa::path(
    get,
    path = "/players/{id}/entries",
    params(Paging),
    responses((status = OK, body = Entries)),
)]
pub async fn entries(
    caller: Caller<ANY>,
    Player(player): Player,
    Params(paging): Params<Paging>,
) -> Answer<Entries> {
    if paging.limit == Some(0) {
        return Err(Problem::invalid("`limit` must be at least 1"));
    }
    let page = caller
        .game
        .entries(
            player,
            Seq(paging.after.unwrap_or(0)),
            paging.limit.unwrap_or(100),
        )
        .await?;
    Ok(Json(Entries {
        entries: page.entries.into_iter().map(Into::into).collect(),
        more: page.more,
    }))
}
