//! Reading a request, within limits.

use axum::{
    body::{Bytes, HttpBody},
    extract::{FromRequest, FromRequestParts, Query, RawPathParams, Request},
    http::{StatusCode, header::CONTENT_ENCODING, request::Parts},
};
use grantonce_core::{PlayerId, Reason};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::timeout_at;

use super::{
    Began, LAST_START, Problem,
    memory::{SMALL, Share},
};

pub const USUAL: usize = 1 << 20;
/// For bodies that carry many players' data. In base64 it still fits Lambda's 6 MB.
pub const LARGE: usize = 4 << 20;

/// A body of at most `LIMIT` bytes, after any gunzip. A large one waits its turn.
pub struct Raw<const LIMIT: usize = USUAL>(pub Bytes);

impl<S: Sync, const LIMIT: usize> FromRequest<S> for Raw<LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        // The header is gone from a body that has been decoded.
        let encoding = request.headers().get(CONTENT_ENCODING);
        if encoding.is_some_and(|encoding| encoding != "identity") {
            return Err(Problem::invalid("the only Content-Encoding is gzip"));
        }
        let turn_ends = Began::of(&request) + LAST_START;
        let mut body = Limited::new(request.into_body(), LIMIT);
        let most = body.size_hint().upper().map_or(LIMIT, |most| most as usize);
        let mut bytes = Vec::new();
        let mut share = None;
        while let Some(chunk) = next_chunk::<LIMIT>(&mut body).await? {
            if bytes.len() + chunk.len() > SMALL && share.is_none() {
                let Ok(turn) = timeout_at(turn_ends, Share::for_body(most)).await else {
                    // A client that is still sending may not hear an answer.
                    while next_chunk::<LIMIT>(&mut body).await?.is_some() {}
                    let why = "other large requests have kept this one waiting: send it again";
                    return Err(Reason::Unavailable.because(why).into());
                };
                share = Some(turn);
                bytes.reserve_exact(most.saturating_sub(bytes.len()));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Self(share.unwrap_or_default().spent_on(bytes)))
    }
}

async fn next_chunk<const LIMIT: usize>(
    body: &mut Limited<axum::body::Body>,
) -> Result<Option<Bytes>, Problem> {
    match body.frame().await.transpose() {
        Ok(frame) => Ok(frame.map(|frame| frame.into_data().unwrap_or_default())),
        Err(error) if error.is::<LengthLimitError>() => {
            let why = format!("a body must be at most {LIMIT} bytes");
            Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "too_large",
                why,
            ))
        }
        Err(error) => Err(Problem::invalid(format!(
            "the body cannot be read: {error}"
        ))),
    }
}

/// A JSON object, whatever the Content-Type says.
pub struct Body<T, const LIMIT: usize = USUAL>(pub T);

impl<S: Sync, T: DeserializeOwned, const LIMIT: usize> FromRequest<S> for Body<T, LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let Raw(bytes) = Raw::<LIMIT>::from_request(request, state).await?;
        read_json(&bytes).map(Self)
    }
}

pub fn read_json<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Problem> {
    let bytes = without_bom(bytes);
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(Problem::invalid("the body must be a JSON object"));
    }
    serde_json::from_slice(bytes).map_err(|error| {
        // Tracking the path is slow, so only a body that has failed pays for it.
        let mut json = serde_json::Deserializer::from_slice(bytes);
        match serde_path_to_error::deserialize::<_, T>(&mut json) {
            Err(with_path) => Problem::invalid(with_path),
            Ok(_) => Problem::invalid(error),
        }
    })
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

pub async fn path_param(parts: &mut Parts, name: &str) -> Result<String, Problem> {
    let params = RawPathParams::from_request_parts(parts, &())
        .await
        .map_err(|error| Problem::invalid(error.body_text()))?;
    Ok(params
        .iter()
        .find(|(param, _)| *param == name)
        .map(|(_, value)| value.to_owned())
        .unwrap_or_default())
}

pub struct Player(pub PlayerId);

impl<S: Sync> FromRequestParts<S> for Player {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self(path_param(parts, "id").await?.parse()?))
    }
}

/// The query string.
pub struct Params<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Query::try_from_uri(&parts.uri)
            .map(|Query(params)| Self(params))
            .map_err(|error| Problem::invalid(error.body_text()))
    }
}
