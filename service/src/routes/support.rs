//! What the support page reads.

use std::sync::Arc;

use axum::{Json, extract::State};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Service,
    auth::{Caller, SUPPORT},
    history::History,
    http::{Answer, Params, Player},
};

#[derive(Serialize, ToSchema)]
pub struct About {
    /// The name of the key that asked.
    key: String,
    /// The products in the config.
    products: Vec<String>,
}

/// Checks a support key, and lists the game's products.
#[utoipa::path(get, path = "/about", responses((status = OK, body = About)))]
pub async fn about(State(service): State<Arc<Service>>, caller: Caller<SUPPORT>) -> Json<About> {
    Json(About {
        products: service.products(caller.game.name()),
        key: caller.key,
    })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Older {
    /// Only entries before this seq.
    before: Option<u64>,
}

/// All that support needs about a player, with a page of the history, newest first.
#[utoipa::path(get, path = "/players/{id}/history", params(Older), responses((status = OK, body = History)))]
pub async fn history(
    caller: Caller<SUPPORT>,
    Player(player): Player,
    Params(older): Params<Older>,
) -> Answer<History> {
    Ok(Json(
        History::read(&caller.game, player, older.before).await?,
    ))
}
