//! What every request goes through: an id, a deadline, gunzip, one log line, and one shape for
//! errors.

mod extract;
mod problem;

use std::time::{Duration, Instant};

use axum::{
    BoxError, Json, Router,
    error_handling::HandleErrorLayer,
    extract::Request,
    http::{HeaderValue, Method, StatusCode, header},
    middleware::{self, Next},
    response::Response,
};
use grantonce_core::Reason;
use tower::ServiceBuilder;
use tower_http::{
    decompression::RequestDecompressionLayer,
    request_id::{MakeRequestUuid, PropagateRequestIdLayer, RequestId, SetRequestIdLayer},
};
use tracing::{Instrument, field::Empty};

pub use self::{
    extract::{Body, LARGE, Params, Player, Raw, path_param},
    problem::Problem,
};
use crate::logs::{self, Metric};

/// Roblox gives a webhook 5 s. The core gives up on storage after 3 s, so this is only the
/// backstop.
const DEADLINE: Duration = Duration::from_millis(3_800);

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
    let reason = if method == Method::GET {
        Reason::Unavailable
    } else {
        Reason::Unresolved
    };
    reason.because("the request did not finish in time").into()
}

async fn envelope(request: Request, next: Next) -> Response {
    let id = request.extensions().get::<RequestId>().cloned();
    let method = request.method().clone();
    let path = request.uri().path().to_owned();
    let start = Instant::now();
    let span = tracing::info_span!("request", key = Empty);
    let mut response = next.run(request).instrument(span.clone()).await;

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
