//! What every request goes through: an id, a deadline, gunzip, one log line, and one shape for
//! errors.

mod extract;
pub mod memory;
mod problem;

use std::time::Duration;

use axum::{
    BoxError, Json, Router,
    body::{HttpBody, to_bytes},
    error_handling::HandleErrorLayer,
    extract::Request,
    http::{HeaderValue, Method, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use grantonce_core::Reason;
use tokio::time::Instant;
use tower::ServiceBuilder;
use tower_http::{
    decompression::RequestDecompressionLayer,
    request_id::{MakeRequestUuid, PropagateRequestIdLayer, RequestId, SetRequestIdLayer},
};
use tracing::{Instrument, field::Empty};

use self::memory::{Room, SMALL, Share};
pub use self::{
    extract::{Body, LARGE, Params, Player, Raw, USUAL, path_param, read_json},
    problem::Problem,
};
use crate::logs::{self, Metric};

/// Roblox gives a webhook 5 s. The core gives up on storage after 3 s, so this is only the
/// backstop.
const DEADLINE: Duration = Duration::from_millis(3_800);

/// Work that has not begun this long into its request is left for another.
pub const LAST_START: Duration = Duration::from_millis(2_500);

/// When a request came.
#[derive(Clone, Copy)]
pub struct Began(Instant);

impl Began {
    pub fn of(request: &Request) -> Instant {
        request
            .extensions()
            .get()
            .map_or_else(Instant::now, |Self(at)| *at)
    }
}

pub type Answer<T> = Result<Json<T>, Problem>;

/// Wraps a whole router once, which a cold start does sooner than wrapping each route.
pub fn wrap(router: Router) -> Router {
    let service = ServiceBuilder::new()
        .layer(SetRequestIdLayer::x_request_id(MakeRequestUuid))
        .layer(PropagateRequestIdLayer::x_request_id())
        .layer(middleware::from_fn(envelope))
        .layer(HandleErrorLayer::new(timed_out))
        .timeout(DEADLINE)
        // Any other encoding is left for the body's reader to refuse, in the shape of our errors.
        .layer(RequestDecompressionLayer::new().pass_through_unaccepted(true))
        .service(router);
    Router::new().fallback_service(service)
}

async fn timed_out(method: Method, _: BoxError) -> Problem {
    cut_short(&method, "the request did not finish in time")
}

fn cut_short(method: &Method, why: &str) -> Problem {
    let reason = if method == Method::GET {
        Reason::Unavailable
    } else {
        Reason::Unresolved
    };
    reason.because(why).into()
}

/// Makes a large reply hold a share of the memory until its client has read it.
async fn hold_until_read(method: &Method, mut response: Response) -> Response {
    let length = response.body().size_hint().lower() as usize;
    if length <= SMALL {
        return response;
    }
    let share = match response.extensions_mut().remove::<Room>() {
        Some(room) => Some(room.into_share()),
        None => Share::for_reply(length),
    };
    let (parts, body) = response.into_parts();
    match (share, to_bytes(body, length).await) {
        (Some(share), Ok(bytes)) => {
            Response::from_parts(parts, share.spent_on(bytes.into()).into())
        }
        _ => cut_short(method, "too many large replies are waiting to be read").into_response(),
    }
}

async fn envelope(mut request: Request, next: Next) -> Response {
    let id = request.extensions().get::<RequestId>().cloned();
    let method = request.method().clone();
    let path = request.uri().path().chars().take(1_000).collect::<String>();
    let start = Instant::now();
    let span = tracing::info_span!("request", key = Empty);
    request.extensions_mut().insert(Began(start));
    let response = next.run(request).instrument(span.clone()).await;
    let mut response = hold_until_read(&method, response).await;

    let mut problem = response.extensions_mut().remove::<Problem>();
    if let Some(problem) = &mut problem {
        if method == Method::POST && path.ends_with("/receipts") {
            defer_receipt(problem, response.status());
        }
        write_problem(&mut response, problem);
    }
    let no_store = HeaderValue::from_static("no-store");
    response
        .headers_mut()
        .insert(header::CACHE_CONTROL, no_store);

    let _entered = span.enter();
    tracing::info!(
        request_id = id.as_ref().and_then(|id| id.header_value().to_str().ok()),
        method = method.as_str(),
        path,
        status = response.status().as_u16(),
        micros = start.elapsed().as_micros() as u64,
        reason = problem.as_ref().map(|problem| problem.reason.as_str()),
        cause = problem.as_ref().map(|problem| problem.message.as_str()),
    );
    response
}

fn defer_receipt(problem: &mut Problem, status: StatusCode) {
    problem.decision = Some("NotProcessedYet");
    // A stranger's request must not raise an alarm.
    if ![StatusCode::UNAUTHORIZED, StatusCode::NOT_FOUND].contains(&status) {
        logs::count(Metric::DeferredReceipts, 1);
    }
}

fn write_problem(response: &mut Response, problem: &Problem) {
    // Waiting for a hand-over is ordinary.
    if response.status().is_server_error() && problem.reason != "in_use" {
        logs::count(Metric::ServerErrors, 1);
    }
    *response.body_mut() = serde_json::to_vec(problem).unwrap_or_default().into();
    let headers = response.headers_mut();
    headers.remove(header::CONTENT_LENGTH);
    headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    );
}
