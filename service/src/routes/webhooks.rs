//! Roblox's webhooks, and those that were kept.

use std::sync::Arc;

use axum::{
    Json,
    extract::{FromRequest, Request, State},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Service,
    auth::{Caller, SUPPORT},
    config::Role,
    http::{Answer, Body, Params, Problem, Raw, path_param},
    roblox::{Inbox, Kept, KeptPage, signature},
};

/// A notification is a few hundred bytes, and a kept one must fit in one item.
const NOTIFICATION_BYTES: usize = 64 << 10;

#[derive(Serialize, ToSchema)]
pub struct Handled {
    /// Why the notification was kept; absent if it has been acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    kept: Option<String>,
}

/// Takes a notification signed in the `roblox-signature` header. 200 means that it is stored.
#[utoipa::path(
    post,
    path = "/v1/studios/{studio}/webhooks/roblox",
    request_body = Object,
    responses((status = OK, body = Handled)),
)]
pub async fn receive(State(service): State<Arc<Service>>, request: Request) -> Answer<Handled> {
    let (mut parts, body) = request.into_parts();
    let name = path_param(&mut parts, "studio").await?;
    let studio = service
        .config
        .studios
        .get(&name)
        .ok_or_else(|| Problem::not_found("there is no such studio"))?;
    let header = parts
        .headers
        .get("roblox-signature")
        .and_then(|header| header.to_str().ok())
        .unwrap_or_default();
    let signed = signature::parse(header, jiff::Timestamp::now().as_second())
        .map_err(Problem::unauthorized)?;
    let Raw(body) =
        Raw::<NOTIFICATION_BYTES>::from_request(Request::from_parts(parts, body), &()).await?;
    let mut unreadable = None;
    for secret in &studio.webhook_secrets {
        match service.secret(secret).await {
            Ok(secret) if signed.verifies(&secret, &body) => {
                return Ok(Json(Handled {
                    kept: service.inbox(&name).await.receive(&body).await?,
                }));
            }
            Ok(_) => {}
            Err(error) => unreadable = Some(error),
        }
    }
    Err(unreadable.map_or_else(
        || Problem::unauthorized("the signature matches none of the studio's `webhook_secrets`"),
        Problem::secret_unreadable,
    ))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct From {
    /// The `next` of the page before.
    from: Option<String>,
}

/// This game's kept notifications. An admin key also sees those that may be another game's.
#[utoipa::path(get, path = "/webhooks", params(From), responses((status = OK, body = KeptPage)))]
pub async fn kept(
    State(service): State<Arc<Service>>,
    caller: Caller<SUPPORT>,
    Params(page): Params<From>,
) -> Answer<KeptPage> {
    let game = caller.game.name();
    let inbox = service.inbox(service.studio_of(game)).await;
    let _slot = caller.slots.acquire().await;
    Ok(Json(
        inbox
            .page(&page.from.unwrap_or_default(), game, caller.role)
            .await?,
    ))
}

#[derive(Deserialize, ToSchema, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Which {
    /// The `id` of a kept notification.
    kept: String,
}

async fn find(inbox: &Inbox<'_>, caller: &Caller<SUPPORT>, which: Which) -> Result<Kept, Problem> {
    let kept = inbox.get(&which.kept).await?;
    kept.filter(|kept| inbox.shows(kept, caller.game.name(), caller.role))
        .ok_or_else(|| Problem::not_found("no such notification is kept"))
}

/// Acts on a kept notification again.
#[utoipa::path(
    post,
    path = "/webhooks/kept",
    request_body = Which,
    responses((status = OK, body = Handled)),
)]
pub async fn run_again(
    State(service): State<Arc<Service>>,
    caller: Caller<SUPPORT>,
    Body(which): Body<Which>,
) -> Answer<Handled> {
    let game = caller.game.name();
    let inbox = service.inbox(service.studio_of(game)).await;
    let still_kept = inbox.run(&find(&inbox, &caller, which).await?).await?;
    Ok(Json(Handled {
        kept: still_kept.map(|kept| kept.why),
    }))
}

/// Drops a kept notification, and any refund that it has left waiting. An erasure takes an admin key.
#[utoipa::path(
    delete,
    path = "/webhooks/kept",
    params(Which),
    responses((status = OK, body = Object)),
)]
pub async fn dismiss(
    State(service): State<Arc<Service>>,
    caller: Caller<SUPPORT>,
    Params(which): Params<Which>,
) -> Answer<Value> {
    let game = caller.game.name();
    let inbox = service.inbox(service.studio_of(game)).await;
    let kept = find(&inbox, &caller, which).await?;
    if kept.is_erasure() && caller.role != Role::Admin {
        return Err(Problem::forbidden(
            "only an admin key may drop a request for erasure",
        ));
    }
    inbox.withdraw(&kept, &caller.by(None)).await?;
    Ok(Json(json!({"dismissed": true})))
}
