//! One request for many players. Each has a result of its own, so one player's trouble does not
//! stop the rest.

use axum::Json;
use futures_util::{StreamExt, stream};
use grantonce_core::{PlayerId, Reason, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::document::AnyId;
use crate::{
    http::{Answer, Problem},
    logs::{self, Metric},
};

/// The largest Roblox server holds 700, and asks in several requests.
pub const PLAYERS: usize = 200;
const AT_ONCE: usize = 50;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Batch<T> {
    pub players: Vec<Each<T>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Each<T> {
    #[schema(value_type = AnyId)]
    pub player: PlayerId,
    #[serde(flatten)]
    pub part: T,
}

#[derive(Serialize, ToSchema)]
pub struct Results<T> {
    /// In the order asked.
    pub players: Vec<Part<T>>,
}

/// A result, or `reason` and `message`.
#[derive(Serialize, ToSchema)]
pub struct Part<T> {
    #[schema(value_type = i64)]
    pub player: PlayerId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ok: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl<T> Batch<T> {
    pub async fn answer<R, F: Future<Output = Result<R>>>(
        self,
        work: impl Fn(PlayerId, T) -> F,
    ) -> Answer<Results<R>> {
        if self.players.len() > PLAYERS {
            return Err(Problem::invalid(format!(
                "a request may name at most {PLAYERS} players"
            )));
        }
        let parts: Vec<_> = self
            .players
            .into_iter()
            .map(|Each { player, part }| part_of(player, work(player, part)))
            .collect();
        let players: Vec<_> = stream::iter(parts).buffered(AT_ONCE).collect().await;
        let failed = players
            .iter()
            .filter(|part| matches!(part.reason, Some(Reason::Unavailable | Reason::Unresolved)));
        if let Some(Part {
            player, message, ..
        }) = failed.clone().next()
        {
            tracing::warn!(
                players = failed.count(),
                first = player.0,
                cause = message,
                "storage failed within a batch"
            );
            logs::count(Metric::ServerErrors, 1);
        }
        Ok(Json(Results { players }))
    }
}

async fn part_of<R>(player: PlayerId, work: impl Future<Output = Result<R>>) -> Part<R> {
    match work.await {
        Ok(result) => Part {
            player,
            ok: Some(result),
            reason: None,
            message: None,
        },
        Err(error) => Part {
            player,
            ok: None,
            reason: Some(error.reason),
            message: Some(error.message),
        },
    }
}
