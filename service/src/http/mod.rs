//! What every request goes through: an id, a deadline, one log line, and one shape for errors.

mod extract;
mod problem;

use std::time::{Duration, Instant};

use axum::{
    Json,
    extract::Request,
    http::{HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
pub use extract::{Body, LARGE, Params, Player, Raw, path_param};
use grantonce_core::Reason;
pub use problem::Problem;
use tracing::{Instrument, field::Empty};

use crate::logs::{self, Metric};

/// Roblox gives a webhook 5 s. The core gives up on storage after 3 s, so this is only the backstop.
const DEADLINE: Duration = Duration::from_millis(3_800);

pub type Answer<T> = Result<Json<T>, Problem>;

/// Lambda's id for the invocation, used in place of a random one.
#[derive(Clone)]
pub struct RequestId(pub String);

pub async fn envelope(mut request: Request, next: Next) -> Response {
    let given = request.extensions_mut().remove::<RequestId>();
    let id = given.map_or_else(
        || format!("{:016x}", grantonce_adapters::system().random()),
        |id| id.0,
    );
    let (method, path, start) = (
        request.method().clone(),
        request.uri().path().to_owned(),
        Instant::now(),
    );
    let span = tracing::info_span!("request", key = Empty);

    let mut response = tokio::time::timeout(DEADLINE, next.run(request).instrument(span.clone()))
        .await
        .unwrap_or_else(|_| {
            let reason = if method == Method::GET {
                Reason::Unavailable
            } else {
                Reason::Unresolved
            };
            Problem::from(reason.because("the request did not finish in time")).into_response()
        });

    let status = response.status();
    let mut problem = response.extensions_mut().remove::<Problem>();
    if let Some(problem) = &mut problem {
        if method == Method::POST && path.ends_with("/receipts") {
            problem.decision = Some("NotProcessedYet");
            // A stranger's request must not raise an alarm.
            logs::count(
                Metric::DeferredReceipts,
                usize::from(![StatusCode::UNAUTHORIZED, StatusCode::NOT_FOUND].contains(&status)),
            );
        }
        // Waiting for a hand-over is ordinary.
        logs::count(
            Metric::ServerErrors,
            usize::from(status.is_server_error() && problem.reason != "in_use"),
        );
        *response.body_mut() = serde_json::to_vec(problem).unwrap_or_default().into();
        response.headers_mut().remove(header::CONTENT_LENGTH);
        response.headers_mut().insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/json"),
        );
    }
    let (reason, cause) = problem
        .as_ref()
        .map(|problem| (problem.reason.as_str(), problem.message.as_str()))
        .unzip();
    let (status, micros) = (status.as_u16(), start.elapsed().as_micros() as u64);
    span.in_scope(|| {
        tracing::info!(
            request_id = id,
            method = method.as_str(),
            path,
            status,
            micros,
            reason,
            cause
        )
    });
    response.headers_mut().extend(
        HeaderValue::try_from(id).map(|id| (header::HeaderName::from_static("x-request-id"), id)),
    );
    response
        .headers_mut()
        .insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
