//! Who is calling, and what their role allows.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{header::AUTHORIZATION, request::Parts},
};
use grantonce_core::{By, Game};
use tokio::sync::Semaphore;

use crate::{
    Service,
    config::{GameConfig, KeySecret, Role, Secret},
    http::{Problem, path_param},
    sha256,
};

pub const GAME: u8 = 1;
pub const SUPPORT: u8 = 2;
pub const ANY: u8 = GAME | SUPPORT;
/// An admin key may do everything, so this allows no other.
pub const ADMIN: u8 = 0;

/// A key of the game in the path, with one of the roles in `ALLOWED`.
pub struct Caller<const ALLOWED: u8> {
    pub game: Game,
    pub key: String,
    pub role: Role,
    /// For each player's record that a large read holds at once.
    pub slots: Arc<Semaphore>,
}

impl<const ALLOWED: u8> Caller<ALLOWED> {
    pub fn by(&self, note: Option<String>) -> By {
        By {
            key: Some(self.key.clone()),
            note,
        }
    }
}

impl<const ALLOWED: u8> FromRequestParts<Arc<Service>> for Caller<ALLOWED> {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Problem> {
        let name = path_param(parts, "game").await?;
        let config = service
            .config
            .game(&name)
            .ok_or_else(|| Problem::not_found("there is no such game"))?;
        let header = parts
            .headers
            .get(AUTHORIZATION)
            .and_then(|header| header.to_str().ok()?.split_once(' '));
        let Some((_, token)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Err(Problem::unauthorized(
                "send a key, as `Authorization: Bearer KEY`",
            ));
        };
        let (key, role) = identify(service, config, token.trim()).await?;
        tracing::Span::current().record("key", key);
        let allowed = match role {
            Role::Game => ALLOWED & GAME != 0,
            Role::Support => ALLOWED & SUPPORT != 0,
            Role::Admin => true,
        };
        if !allowed {
            return Err(Problem::forbidden(format!(
                "the role of the key {key} does not allow this"
            )));
        }
        Ok(Self {
            game: service.game(&name).await?.clone(),
            key: key.to_owned(),
            role,
            slots: service.slots(config.studio.get_ref()),
        })
    }
}

/// Digests are what is compared, so the time that it takes tells nothing about a key.
async fn identify<'a>(
    service: &Service,
    config: &'a GameConfig,
    token: &str,
) -> Result<(&'a str, Role), Problem> {
    let shown = sha256(token.as_bytes());
    let mut unreadable = None;
    let (remote, local): (Vec<_>, Vec<_>) = config
        .keys
        .iter()
        .partition(|(_, key)| matches!(key.secret, KeySecret::Kept(Secret::Ssm(_))));
    for (name, key) in local.into_iter().chain(remote) {
        match service.digest(&key.secret).await {
            Ok(digest) if digest == shown => return Ok((name, key.role)),
            Ok(_) => {}
            Err(error) => unreadable = Some(error),
        }
    }
    Err(unreadable.map_or_else(
        || Problem::unauthorized("that key is not one of this game's"),
        Problem::secret_unreadable,
    ))
}
