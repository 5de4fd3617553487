//! Reading and erasing a player.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
};
use grantonce_core::{Seq, limits};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Service,
    auth::{ADMIN, ANY, Caller},
    http::{Answer, Params, Player, Problem, path_param},
    view::EntryView,
};

/// A page of entries ends with the one that passes this.
const PAGE_BYTES: usize = 1 << 20;
const READ_AT_ONCE: usize = 50;

#[derive(Serialize, ToSchema)]
pub struct PlayerData {
    #[schema(value_type = Object)]
    data: grantonce_core::Json,
}

/// The data that the service holds; the defaults for an unknown player.
#[utoipa::path(get, path = "/players/{id}", responses((status = OK, body = PlayerData)))]
pub async fn data(caller: Caller<ANY>, Player(player): Player) -> Answer<PlayerData> {
    let _slot = caller.slots.acquire().await;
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

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Named {
    name: String,
}

/// Whether a name is stored now. 503 when that cannot be known.
#[utoipa::path(get, path = "/players/{id}/once", params(Named), responses((status = OK, body = Once)))]
pub async fn once(
    caller: Caller<ANY>,
    Player(player): Player,
    Params(Named { name }): Params<Named>,
) -> Answer<Once> {
    Ok(Json(Once {
        applied: caller.game.did_apply(player, &name).await?,
    }))
}

/// The same, for a name with no `?` in it, at which API Gateway would cut the path.
#[utoipa::path(get, path = "/players/{id}/once/{name}", responses((status = OK, body = Once)))]
pub async fn once_in_path(
    caller: Caller<ANY>,
    Player(player): Player,
    request: Request,
) -> Answer<Once> {
    let name = path_param(&mut request.into_parts().0, "name").await?;
    once(caller, Player(player), Params(Named { name })).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// A seq. Entries start at 1.
    after: Option<u64>,
    /// 100 by default. A page holds at most 200, and fewer if they are large.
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
    let _slot = caller.slots.acquire().await;
    let record = caller.game.record(player).await?;
    let limit = paging.limit.unwrap_or(100).min(limits::PAGE);
    let mut reached = Seq(paging.after.unwrap_or(0));
    let mut entries = Vec::new();
    let mut bytes = 0;
    while entries.len() < limit && bytes < PAGE_BYTES && reached < record.ledger().length() {
        let wanted = READ_AT_ONCE.min(limit - entries.len());
        for entry in caller.game.history(&record, reached, wanted).await? {
            if bytes < PAGE_BYTES {
                bytes += entry.size();
                reached = entry.seq;
                entries.push(entry.into());
            }
        }
    }
    Ok(Json(Entries {
        entries,
        more: reached < record.ledger().length(),
    }))
}
