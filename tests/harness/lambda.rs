//! A stand-in for Lambda's Runtime API.

use std::{
    process::Command,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use axum::{
    Router,
    http::StatusCode,
    routing::{get, post},
};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc::UnboundedSender};

use crate::{Process, Reply, Site, binary, host};

pub struct Lambda {
    pub process: Process,
    pub spawned: Instant,
    events: UnboundedSender<String>,
    /// Each with when its event was handed over, and when it came back.
    results: mpsc::Receiver<(String, Instant, Instant)>,
}

impl Site {
    /// Runs one of our functions. Its standard output goes to the file `metrics`.
    pub fn lambda(&self, name: &str) -> Lambda {
        let mut command = self.command(binary(name));
        command
            .env("GRANTONCE_CONFIG", self.path("grantonce.toml"))
            .stdout(std::fs::File::create(self.path("metrics")).unwrap());
        Lambda::start(&mut command)
    }
}

impl Lambda {
    pub fn start(command: &mut Command) -> Self {
        let (events, queue) = tokio::sync::mpsc::unbounded_channel::<String>();
        let (sender, results) = mpsc::channel();
        let queue = Arc::new(Mutex::new(queue));
        let handed = Arc::new(Mutex::new(Instant::now()));
        let handing = handed.clone();
        let next = async move || {
            let Some(event) = queue.lock().await.recv().await else {
                return std::future::pending().await;
            };
            *handing.lock().await = Instant::now();
            let arn = "arn:aws:lambda:us-east-1:000000000000:function:test";
            (
                [
                    ("lambda-runtime-aws-request-id", "invocation-1"),
                    ("lambda-runtime-deadline-ms", "4102444800000"),
                    ("lambda-runtime-invoked-function-arn", arn),
                ],
                event,
            )
        };
        let done = async move |body: String| {
            let now = Instant::now();
            drop(sender.send((body, *handed.lock().await, now)));
            StatusCode::ACCEPTED
        };
        let router = Router::new()
            .route("/2018-06-01/runtime/invocation/next", get(next))
            .route("/2018-06-01/runtime/invocation/{id}/{how}", post(done));
        command.env("AWS_LAMBDA_RUNTIME_API", host(router)).envs([
            ("AWS_LAMBDA_FUNCTION_NAME", "test"),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "256"),
            ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
        ]);
        Self {
            spawned: Instant::now(),
            process: Process(command.spawn().unwrap()),
            events,
            results,
        }
    }

    /// Hands over an event without waiting for its result.
    pub fn send(&self, event: &Value) {
        self.events.send(event.to_string()).unwrap();
    }

    /// The result, how long the function had the event, and when it answered.
    pub fn timed(&self, event: &Value) -> (Value, Duration, Instant) {
        self.send(event);
        let (body, handed, answered) = self
            .results
            .recv_timeout(Duration::from_secs(60))
            .expect("the function did not answer");
        (
            serde_json::from_str(&body).unwrap(),
            answered - handed,
            answered,
        )
    }

    pub fn invoke(&self, event: &Value) -> Value {
        self.timed(event).0
    }

    /// Invokes it with an API Gateway event.
    pub fn request(&self, event: &Value) -> Reply {
        let result = self.invoke(event);
        let text = result["body"]
            .as_str()
            .unwrap_or_else(|| panic!("{result}"));
        let headers = result["headers"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| {
                (
                    name.parse().unwrap(),
                    value.as_str().unwrap().parse().unwrap(),
                )
            });
        Reply {
            status: result["statusCode"].as_u64().unwrap() as u16,
            headers: headers.collect(),
            body: serde_json::from_str(text).unwrap_or(text.into()),
        }
    }
}

/// An HTTP API event, payload 2.0, on the default stage.
pub fn http_event(key: &str, method: &str, path: &str, body: &Value) -> Value {
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    json!({
        "version": "2.0", "routeKey": "$default", "rawPath": path, "rawQueryString": query,
        "headers": {"authorization": format!("Bearer {key}-secret"), "content-type": "application/json", "host": "api.example.com"},
        "requestContext": {
            "accountId": "000000000000", "apiId": "api", "domainName": "api.example.com", "requestId": "1", "routeKey": "$default",
            "stage": "$default", "time": "01/Jan/2027:00:00:00 +0000", "timeEpoch": 1_798_761_600_000u64,
            "http": {"method": method, "path": path, "protocol": "HTTP/1.1", "sourceIp": "127.0.0.1", "userAgent": "Roblox/Linux"},
        },
        "body": body.to_string(), "isBase64Encoded": false,
    })
}
