//! Gift intents.

use axum::{Json, extract::FromRequestParts, http::request::Parts};
use grantonce_core::{Id, Op, PlayerId, ProductId};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::document::AnyId;
use crate::{
    auth::{Caller, GAME},
    http::{Answer, Body, Player, Problem, path_param},
};

/// Sixteen random hexadecimal digits, chosen by the caller.
pub struct Link(Id);

impl<S: Sync> FromRequestParts<S> for Link {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self(path_param(parts, "gift").await?.parse()?))
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct IntentBody {
    #[schema(value_type = AnyId)]
    to: PlayerId,
    /// The gift product that is about to be prompted.
    #[schema(value_type = AnyId)]
    product: ProductId,
    /// What it holds, unless the config says.
    #[schema(value_type = Option<AnyId>)]
    gives: Option<ProductId>,
    in_game: Option<bool>,
}

/// Stores who the player's next purchase of a gift product is for. `gift` is 16 fresh random
/// hexadecimal digits.
#[utoipa::path(
    put,
    path = "/players/{id}/gifts/{gift}",
    request_body = IntentBody,
    responses((status = OK, body = Object)),
)]
pub async fn intend(
    caller: Caller<GAME>,
    Player(buyer): Player,
    Link(link): Link,
    Body(body): Body<IntentBody>,
) -> Answer<Value> {
    let gift = Op::product(body.product)
        .gives(body.gives)
        .in_game(body.in_game == Some(true));
    caller.game.intend_gift(buyer, body.to, link, gift).await?;
    Ok(Json(json!({"stored": true})))
}

/// Withdraws an intent whose prompt was dismissed.
#[utoipa::path(
    delete,
    path = "/players/{id}/gifts/{gift}",
    responses((status = OK, body = Object)),
)]
pub async fn cancel(
    caller: Caller<GAME>,
    Player(buyer): Player,
    Link(link): Link,
) -> Answer<Value> {
    caller.game.cancel_gift(buyer, link).await?;
    Ok(Json(json!({"stored": false})))
}
