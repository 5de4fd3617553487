//! The events of an HTTP API or a REST API, as requests to the router.

use axum::{
    Router,
    body::{Body, to_bytes},
    http::{HeaderMap, Method, Request},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use lambda_http::{LambdaEvent, request::LambdaRequest};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value, json};
use tower::ServiceExt;

/// What would end a URI, or spoil it.
const NOT_IN_URI: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'#')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'`')
    .add(b'\\');

/// An HTTP API has decoded the path already, and the router will decode it again.
const IN_DECODED_PATH: &AsciiSet = &NOT_IN_URI.add(b'%').add(b'?');

struct Call {
    method: Method,
    path: String,
    query: String,
    headers: HeaderMap,
    body: Option<String>,
    is_base64: bool,
}

/// `lambda_http` reads the events. Its own conversion to a request keeps the stage in the path, and
/// panics on bad base64.
fn call(event: LambdaRequest) -> Result<Call, &'static str> {
    match event {
        LambdaRequest::ApiGatewayV2(event) => {
            let path = event.raw_path.unwrap_or_default();
            let stage = event.request_context.stage.unwrap_or_default();
            let unstaged = path.strip_prefix(&format!("/{stage}"));
            let path = unstaged
                .filter(|rest| rest.starts_with('/'))
                .unwrap_or(&path);
            Ok(Call {
                method: event.request_context.http.method,
                path: utf8_percent_encode(path, IN_DECODED_PATH).to_string(),
                query: event.raw_query_string.unwrap_or_default(),
                headers: event.headers,
                body: event.body,
                is_base64: event.is_base64_encoded,
            })
        }
        LambdaRequest::ApiGatewayV1(event) => {
            let mut headers = event.multi_value_headers;
            headers.extend(event.headers);
            let several = event.multi_value_query_string_parameters;
            let single = event.query_string_parameters;
            let query = if several.is_empty() { single } else { several }.to_query_string();
            let path = event.path.unwrap_or_default();
            Ok(Call {
                method: event.http_method,
                path,
                query,
                headers,
                body: event.body,
                is_base64: event.is_base64_encoded,
            })
        }
        _ => Err("the event is not from API Gateway"),
    }
}

pub async fn invoke(
    router: Router,
    event: LambdaEvent<LambdaRequest>,
) -> Result<Value, lambda_http::Error> {
    let Call {
        method,
        path,
        query,
        headers,
        body,
        is_base64,
    } = call(event.payload)?;
    let body = body.unwrap_or_default();
    let body = if is_base64 {
        BASE64_STANDARD.decode(body)
    } else {
        Ok(body.into_bytes())
    };
    // Bad base64 reaches the router as a body that cannot be read, and a bad path as one with no
    // route.
    let mut request = Request::new(body.map_or_else(
        |error| Body::from_stream(futures_util::stream::iter([Err::<Vec<u8>, _>(error)])),
        Body::from,
    ));
    *request.uri_mut() = format!(
        "{}?{}",
        utf8_percent_encode(&path, NOT_IN_URI),
        utf8_percent_encode(&query, NOT_IN_URI)
    )
    .parse()
    .unwrap_or_default();
    *request.method_mut() = method;
    *request.headers_mut() = headers;
    // With the invocation's id, a log line can be matched to Lambda's own.
    request
        .headers_mut()
        .insert("x-request-id", event.context.request_id.parse()?);

    let (parts, body) = router.oneshot(request).await?.into_parts();
    let headers: Map<_, _> = parts
        .headers
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_str().unwrap_or_default().into()))
        .collect();
    let body = String::from_utf8(to_bytes(body, usize::MAX).await?.into())?;
    Ok(json!({
        "statusCode": parts.status.as_u16(),
        "headers": headers,
        "body": body,
        "isBase64Encoded": false,
    }))
}
