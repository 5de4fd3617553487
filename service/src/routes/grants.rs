//! Receipts, ops and refunds.

use axum::Json;
use grantonce_core::{Effect, Op, ProductId, Receipt};
use serde::Deserialize;
use utoipa::ToSchema;

use super::document::AnyId;
use crate::{
    auth::{ANY, Caller, GAME, SUPPORT},
    config::Role,
    http::{Answer, Body, Player, Problem},
    support::{Refund, Refunded, read_args},
    view::GrantedView,
};

/// Roblox's receiptInfo. Its other fields are optional, and unknown ones are ignored.
#[derive(ToSchema)]
#[schema(rename_all = "PascalCase")]
#[expect(dead_code, reason = "it only describes the core's `Receipt`")]
struct ReceiptInfo {
    purchase_id: String,
    player_id: AnyId,
    product_id: AnyId,
}

#[derive(Deserialize, ToSchema)]
pub struct ReceiptBody {
    #[serde(flatten)]
    #[schema(value_type = ReceiptInfo)]
    receipt: Receipt,
    /// The game's own code grants the product.
    in_game: Option<bool>,
    /// The product is a gift that holds this one.
    #[schema(value_type = Option<AnyId>)]
    gives: Option<ProductId>,
}

/// Decides a receipt. 200 means that the grant is stored.
#[utoipa::path(
    post,
    path = "/receipts",
    request_body = ReceiptBody,
    responses((status = OK, body = GrantedView)),
)]
pub async fn receipt(caller: Caller<GAME>, Body(body): Body<ReceiptBody>) -> Answer<GrantedView> {
    let op = body
        .receipt
        .op()
        .in_game(body.in_game == Some(true))
        .gives(body.gives)
        .by(caller.by(None));
    let granted = caller.game.edit(body.receipt.player_id, op).await?;
    Ok(Json(GrantedView {
        decision: Some("PurchaseGranted"),
        ..granted.into()
    }))
}

/// Either `product`, with what goes with it, or `effects`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OpBody {
    once: String,
    #[schema(value_type = Option<AnyId>)]
    product: Option<ProductId>,
    #[schema(value_type = Option<Value>)]
    args: Option<grantonce_core::Json>,
    in_game: Option<bool>,
    /// A product to grant in place of `product`.
    #[schema(value_type = Option<AnyId>)]
    gives: Option<ProductId>,
    #[schema(value_type = Option<Vec<Object>>)]
    effects: Option<Vec<Effect>>,
    note: Option<String>,
}

/// Applies an op at most once under its name. A game key may grant products and spend; a support
/// key anything.
#[utoipa::path(
    post,
    path = "/players/{id}/ops",
    request_body = OpBody,
    responses((status = OK, body = GrantedView)),
)]
pub async fn op(
    caller: Caller<ANY>,
    Player(player): Player,
    Body(body): Body<OpBody>,
) -> Answer<GrantedView> {
    let op = match (
        body.product,
        body.effects,
        body.args,
        body.in_game == Some(true),
        body.gives,
    ) {
        (Some(product), None, args, in_game, gives) => Op::product(product)
            .args(read_args(&args.unwrap_or_default())?)
            .in_game(in_game)
            .gives(gives),
        (None, Some(effects), None, false, None) => {
            if caller.role == Role::Game && !effects.iter().all(Effect::is_spend) {
                return Err(Problem::forbidden(
                    "the only effect that a game key may send is `subtract`",
                ));
            }
            Op::effects(effects)
        }
        _ => {
            return Err(Problem::invalid(
                "an op has either `product` (with `args` and `in_game`, if any) or `effects`",
            ));
        }
    };
    Ok(Json(
        caller
            .game
            .edit(player, op.once(&body.once).by(caller.by(body.note)))
            .await?
            .into(),
    ))
}

/// Reverses the entry of a name, once. What has not been received or granted yet is cancelled.
#[utoipa::path(
    post,
    path = "/players/{id}/refunds",
    request_body = Refund,
    responses((status = OK, body = Refunded)),
)]
pub async fn refund(
    caller: Caller<SUPPORT>,
    Player(player): Player,
    Body(refund): Body<Refund>,
) -> Answer<Refunded> {
    Ok(Json(refund.make(&caller.game, player, &caller.key).await?))
}
