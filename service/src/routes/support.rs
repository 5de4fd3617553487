//! What the support page asks for.

use std::sync::Arc;

use axum::{Json, extract::State};
use grantonce_core::{ProductId, Seq, Settlement};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::document::AnyId;
use crate::{
    Service,
    auth::{Caller, SUPPORT},
    http::{Answer, Body, Params, Player},
    support::{self, HandGrant, history::History},
    view::GrantedView,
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
#[utoipa::path(
    get,
    path = "/players/{id}/history",
    params(Older),
    responses((status = OK, body = History)),
)]
pub async fn history(
    caller: Caller<SUPPORT>,
    Player(player): Player,
    Params(older): Params<Older>,
) -> Answer<History> {
    let _slot = caller.slots.acquire().await;
    Ok(Json(
        History::read(&caller.game, player, older.before).await?,
    ))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Typed {
    /// A user id, or the address of a profile.
    text: String,
}

#[derive(Serialize, ToSchema)]
pub struct Meant {
    /// As text, since JavaScript rounds large numbers.
    player: String,
}

/// Says which player someone means by what they typed.
#[utoipa::path(get, path = "/find", params(Typed), responses((status = OK, body = Meant)))]
pub async fn find(_: Caller<SUPPORT>, Params(typed): Params<Typed>) -> Answer<Meant> {
    let player = support::player_in(&typed.text)?.to_string();
    Ok(Json(Meant { player }))
}

/// Grants a product on support's word, at most once under its name.
#[utoipa::path(
    post,
    path = "/players/{id}/grants",
    request_body = HandGrant,
    responses((status = OK, body = GrantedView)),
)]
pub async fn grant_by_hand(
    caller: Caller<SUPPORT>,
    Player(player): Player,
    Body(grant): Body<HandGrant>,
) -> Answer<GrantedView> {
    let op = grant.checked(&caller.game, player, &caller.key).await?;
    let granted = caller.game.edit(player, op).await?;
    Ok(Json(granted.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SettlementBody {
    /// The deferred receipt's name, `receipt:<PurchaseId>`.
    once: String,
    /// A product to grant in place of the one that was bought.
    #[schema(value_type = Option<AnyId>)]
    gives: Option<ProductId>,
    /// The game's own code grants the product, unless the config lists it and so says how.
    #[serde(default)]
    in_game: bool,
    note: Option<String>,
}

/// Grants a deferred receipt, or another product in its place. Roblox's retry is then a replay.
#[utoipa::path(
    post,
    path = "/players/{id}/settlements",
    request_body = SettlementBody,
    responses((status = OK, body = GrantedView)),
)]
pub async fn settle(
    caller: Caller<SUPPORT>,
    Player(player): Player,
    Body(body): Body<SettlementBody>,
) -> Answer<GrantedView> {
    let settlement = Settlement {
        gives: body.gives,
        in_game: body.in_game,
    };
    let settled = caller
        .game
        .settle(player, &body.once, &settlement, caller.by(body.note));
    Ok(Json(settled.await?.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DismissalBody {
    seq: u64,
    note: Option<String>,
}

/// Withdraws a refund that waits, or gives up an entry that is owed. An owed grant is refunded.
#[utoipa::path(
    post,
    path = "/players/{id}/dismissals",
    request_body = DismissalBody,
    responses((status = OK, body = GrantedView)),
)]
pub async fn dismiss(
    caller: Caller<SUPPORT>,
    Player(player): Player,
    Body(body): Body<DismissalBody>,
) -> Answer<GrantedView> {
    let dismissed = caller
        .game
        .dismiss(player, Seq(body.seq), caller.by(body.note));
    Ok(Json(dismissed.await?.into()))
}
