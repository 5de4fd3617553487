//! An answer that is not 2xx. Its status says what the caller should do.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use grantonce_core::{Error, Reason};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Problem {
    #[serde(skip)]
    status: StatusCode,
    /// `NotProcessedYet`, on `/receipts`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<&'static str>,
    pub reason: String,
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, reason: impl ToString, message: impl ToString) -> Self {
        // A parser's message may quote its input, which can be as large as the body.
        let message = message.to_string().chars().take(4_000).collect();
        Self {
            status,
            decision: None,
            reason: reason.to_string(),
            message,
        }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Reason::Invalid.because(message).into()
    }

    pub fn unauthorized(message: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
    }

    pub fn forbidden(message: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    pub fn not_found(message: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }

    /// The caller is not known yet, so the cause goes to the log only.
    pub fn secret_unreadable(error: Error) -> Self {
        tracing::error!(cause = error.message, "a secret cannot be read");
        Reason::Unavailable
            .because("a secret cannot be read, so the request cannot be checked")
            .into()
    }
}

impl From<Error> for Problem {
    fn from(Error { reason, message }: Error) -> Self {
        let status = match reason {
            Reason::Unavailable | Reason::Unresolved | Reason::InUse => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            Reason::UnknownProduct | Reason::Refused | Reason::Ended | Reason::ForeignCursor => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            Reason::Mismatch => StatusCode::CONFLICT,
            Reason::Invalid => StatusCode::BAD_REQUEST,
        };
        Self::new(status, reason, message)
    }
}

impl IntoResponse for Problem {
    /// The envelope around every route writes the body.
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}
