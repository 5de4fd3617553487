//! Reading a request, within limits.

use axum::{
    body::{Bytes, to_bytes},
    extract::{FromRequest, FromRequestParts, Query, RawPathParams, Request},
    http::{StatusCode, header::CONTENT_ENCODING, request::Parts},
};
use grantonce_core::PlayerId;
use serde::de::DeserializeOwned;

use super::Problem;

const USUAL: usize = 1 << 20;
/// For bodies that carry many players' data. In base64 it still fits Lambda's 6 MB.
pub const LARGE: usize = 4 << 20;

/// A body of at most `LIMIT` bytes, after any gunzip.
pub struct Raw<const LIMIT: usize = USUAL>(pub Bytes);

impl<S: Sync, const LIMIT: usize> FromRequest<S> for Raw<LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        // The header is gone from a body that has been decoded.
        let encoding = request.headers().get(CONTENT_ENCODING);
        if encoding.is_some_and(|encoding| encoding != "identity") {
            return Err(Problem::invalid("the only Content-Encoding is gzip"));
        }
        match to_bytes(request.into_body(), LIMIT)
            .await
            .map_err(axum::Error::into_inner)
        {
            Ok(bytes) => Ok(Self(bytes)),
            Err(error) if error.is::<http_body_util::LengthLimitError>() => {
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
}

/// A JSON object, whatever the Content-Type says.
pub struct Body<T, const LIMIT: usize = USUAL>(pub T);

impl<S: Sync, T: DeserializeOwned, const LIMIT: usize> FromRequest<S> for Body<T, LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let Raw(bytes) = Raw::<LIMIT>::from_request(request, state).await?;
        if !bytes.trim_ascii_start().starts_with(b"{") {
            return Err(Problem::invalid("the body must be a JSON object"));
        }
        let mut json = serde_json::Deserializer::from_slice(&bytes);
        let body = serde_path_to_error::deserialize(&mut json).map_err(Problem::invalid)?;
        json.end().map(|()| Self(body)).map_err(Problem::invalid)
    }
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
