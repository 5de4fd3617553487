//! One loopback endpoint for AWS. DynamoDB is dynoxide, behind a proxy that counts calls and
//! injects faults; SSM, STS and EventBridge are stand-ins.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use ring::{digest, hmac};
use serde_json::{Value, json};

use crate::{Api, RUNTIME, host, listen};

#[derive(Clone, Debug)]
pub struct Call {
    /// As IAM names it, such as `dynamodb:GetItem`.
    pub action: String,
    /// The capacity that the server charged.
    pub units: f64,
    /// The `Authorization` header, which names the credentials and the Region.
    pub signature: String,
    pub request: Value,
}

#[derive(Default)]
pub struct Behaviour {
    /// The share of DynamoDB calls that are refused, throttled, landed late or landed with the
    /// reply lost.
    pub fault_rate: f64,
    pub faults_made: usize,
    /// DynamoDB calls never answer.
    pub hang: bool,
    /// Calls of this operation land, and never answer.
    pub hang_after: Option<&'static str>,
    /// `PutItem` is throttled for this partition key.
    pub refuse_puts_of: Option<&'static str>,
    /// The first of each so many calls, to any service, gets a 500.
    pub fail_every: Option<usize>,
    answered: usize,
    pub parameters: BTreeMap<String, String>,
    /// The share of `PutEvents` entries that fail inside a 200.
    pub event_failure_rate: f64,
    pub events: Vec<Value>,
    calls: Vec<Call>,
    random: Option<fastrand::Rng>,
}

#[derive(Clone)]
pub struct Aws {
    pub url: String,
    /// Of the DynamoDB server itself.
    pub dynamodb_port: u16,
    direct: Api,
    behaviour: Arc<Mutex<Behaviour>>,
}

type Answer = (StatusCode, String);

fn error(status: u16, kind: &str) -> Answer {
    (
        StatusCode::from_u16(status).unwrap(),
        json!({"__type": kind, "message": "injected"}).to_string(),
    )
}

impl Behaviour {
    fn is_struck(&mut self) -> bool {
        self.roll() < self.fault_rate
    }

    fn refuses(&mut self, request: &Value) -> Option<Answer> {
        if self
            .refuse_puts_of
            .is_some_and(|key| request["Item"]["pk"]["S"] == key)
        {
            return Some(error(400, "ProvisionedThroughputExceededException"));
        }
        let is_due = self.answered.is_multiple_of(self.fail_every?);
        self.answered += 1;
        is_due.then(|| error(500, "InternalServerError"))
    }

    fn roll(&mut self) -> f64 {
        self.random
            .get_or_insert_with(|| fastrand::Rng::with_seed(1))
            .f64()
    }
}

impl Aws {
    pub fn start() -> Self {
        let (listener, dynamodb_port) = listen();
        RUNTIME.spawn(dynoxide::server::serve_on(
            listener,
            dynoxide::Database::memory().unwrap(),
        ));
        let direct = Api::new(&format!("http://127.0.0.1:{dynamodb_port}"));
        let aws = Self {
            url: String::new(),
            dynamodb_port,
            direct,
            behaviour: Arc::default(),
        };
        Self {
            url: format!(
                "http://{}",
                host(Router::new().fallback(answer).with_state(aws.clone()))
            ),
            ..aws
        }
    }

    pub fn behaviour(&self) -> MutexGuard<'_, Behaviour> {
        self.behaviour.lock().unwrap()
    }

    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.behaviour().calls)
    }

    /// The calls about players' records and archives, without those of `serve`'s follower.
    pub fn take_player_calls(&self) -> Vec<Call> {
        let mut calls = self.take_calls();
        calls.retain(|call| call.request.to_string().contains("obby/"));
        calls
    }

    fn forward(&self, target: &str, body: &Value) -> crate::Reply {
        let signature = "AWS4-HMAC-SHA256 Credential=dummy/20270101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0";
        let headers = [
            ("x-amz-target", target),
            ("content-type", "application/x-amz-json-1.0"),
            ("authorization", signature),
            ("x-amz-date", "20270101T000000Z"),
        ];
        self.direct
            .raw("POST", "/", &headers, body.to_string().as_bytes())
    }

    /// Calls the DynamoDB server with no fault and no count.
    pub fn dynamodb(&self, operation: &str, body: Value) -> Value {
        self.forward(&format!("DynamoDB_20120810.{operation}"), &body)
            .ok()
    }

    /// Every record of the table's stream so far.
    pub fn stream(&self) -> Vec<Value> {
        let streams = |operation: &str, body| {
            self.forward(&format!("DynamoDBStreams_20120810.{operation}"), &body)
                .ok()
        };
        let arn = self.dynamodb("DescribeTable", json!({"TableName": "purchases"}))["Table"]["LatestStreamArn"].clone();
        let shard =
            streams("DescribeStream", json!({"StreamArn": arn}))["StreamDescription"]["Shards"][0]
                ["ShardId"]
                .clone();
        let start =
            json!({"StreamArn": arn, "ShardId": shard, "ShardIteratorType": "TRIM_HORIZON"});
        let mut iterator = streams("GetShardIterator", start)["ShardIterator"].clone();
        let mut records = Vec::new();
        loop {
            let page = streams("GetRecords", json!({"ShardIterator": iterator}));
            match page["Records"].as_array().unwrap().as_slice() {
                [] => return records,
                page => records.extend_from_slice(page),
            }
            iterator = page["NextShardIterator"].clone();
        }
    }

    async fn proxy(&self, target: String, mut request: Value) -> (Answer, f64) {
        let (fault, hang, hang_after) = {
            let mut behaviour = self.behaviour();
            let fault = behaviour
                .is_struck()
                .then(|| (behaviour.roll() * 4.0) as u8);
            behaviour.faults_made += usize::from(fault.is_some());
            (
                fault,
                behaviour.hang,
                behaviour
                    .hang_after
                    .is_some_and(|operation| target.ends_with(operation)),
            )
        };
        if hang {
            std::future::pending::<()>().await;
        }
        if !target.contains("Streams")
            && !target.contains("Table")
            && !target.contains("TimeToLive")
        {
            request["ReturnConsumedCapacity"] = json!("TOTAL");
        }
        // Under load DynamoDB answers 200 and hands part of a batch back.
        let batch = request
            .pointer_mut("/RequestItems/purchases")
            .and_then(Value::as_array_mut);
        let unprocessed = batch
            .filter(|batch| batch.len() > 1 && self.behaviour().is_struck())
            .and_then(Vec::pop);
        let aws = self.clone();
        let land = move |delay| {
            tokio::task::spawn_blocking(move || {
                std::thread::sleep(delay);
                aws.forward(&target, &request)
            })
        };
        let mut reply = match fault {
            Some(0) => return (error(500, "InternalServerError"), 0.0),
            Some(1) => return (error(400, "ProvisionedThroughputExceededException"), 0.0),
            Some(2) => {
                drop(land(Duration::from_millis(fastrand::u64(1..150))));
                return (error(503, "ServiceUnavailable"), 0.0);
            }
            _ => land(Duration::ZERO).await.unwrap(),
        };
        if hang_after {
            std::future::pending::<()>().await;
        }
        if let Some(item) = unprocessed {
            reply.body["UnprocessedItems"] = json!({"purchases": [item]});
        }
        let capacity = &reply.body["ConsumedCapacity"];
        let units = capacity["CapacityUnits"]
            .as_f64()
            .or(capacity[0]["CapacityUnits"].as_f64())
            .unwrap_or(0.0);
        (
            if fault.is_some() {
                error(500, "InternalServerError")
            } else {
                (
                    StatusCode::from_u16(reply.status).unwrap(),
                    reply.body.to_string(),
                )
            },
            units,
        )
    }

    fn put_events(&self, request: &Value) -> Answer {
        let mut behaviour = self.behaviour();
        let entries = request["Entries"].as_array().unwrap();
        assert!(entries.len() <= 10, "PutEvents takes at most 10 entries");
        let results = entries.iter().map(|entry| {
            if behaviour.roll() < behaviour.event_failure_rate {
                return json!({"ErrorCode": "ThrottlingException"});
            }
            behaviour.events.push(entry.clone());
            json!({"EventId": "1"})
        });
        (
            StatusCode::OK,
            json!({"Entries": results.collect::<Vec<_>>()}).to_string(),
        )
    }
}

const ASSUMED: &str = "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>assumed</AccessKeyId>\
    <SecretAccessKey>dummy</SecretAccessKey><SessionToken>dummy</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>\
    </Credentials></AssumeRoleResult></AssumeRoleResponse>";

/// Checks Signature Version 4 as AWS would. The SDK's own requests pass through here too, which
/// shows the check to be right.
fn is_signed(headers: &HeaderMap, body: &[u8]) -> Option<bool> {
    let hex = |bytes: &[u8]| {
        bytes
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
    };
    let hash = |bytes: &[u8]| hex(digest::digest(&digest::SHA256, bytes).as_ref());
    let mac = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes())
            .as_ref()
            .to_vec()
    };
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let field = |name| {
        header("authorization")?
            .split([' ', ','])
            .find_map(|field| field.strip_prefix(name))
    };
    let (key, scope) = field("Credential=")?.split_once('/')?;
    let names = field("SignedHeaders=")?;
    let lines = names
        .split(';')
        .map(|name| Some(format!("{name}:{}\n", header(name)?)))
        .collect::<Option<String>>()?;
    let request = hash(format!("POST\n/\n\n{lines}\n{names}\n{}", hash(body)).as_bytes());
    let signature = mac(
        scope.split('/').fold(b"AWS4dummy".to_vec(), mac),
        &format!(
            "AWS4-HMAC-SHA256\n{}\n{scope}\n{request}",
            header("x-amz-date")?
        ),
    );
    let all_signed = headers
        .keys()
        .map(|name| name.as_str())
        .filter(|name| ["host", "x-amz-target", "x-amz-security-token"].contains(name))
        .all(|name| names.contains(name));
    Some(
        hex(&signature) == field("Signature=")?
            && all_signed
            && (key == "assumed") == header("x-amz-security-token").is_some(),
    )
}

async fn answer(State(aws): State<Aws>, headers: HeaderMap, body: Bytes) -> Answer {
    if is_signed(&headers, &body) != Some(true) {
        return error(400, "InvalidSignatureException");
    }
    let header = |name| {
        headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
            .to_owned()
    };
    let target = header("x-amz-target");
    let request = serde_json::from_slice(&body).unwrap_or(Value::Null);
    if let Some(refusal) = aws.behaviour().refuses(&request) {
        return refusal;
    }
    let operation = target
        .rsplit('.')
        .next()
        .filter(|it| !it.is_empty())
        .unwrap_or("AssumeRole")
        .to_owned();
    let (service, (answer, units)) = match operation.as_str() {
        "AssumeRole" => ("sts", ((StatusCode::OK, ASSUMED.to_owned()), 0.0)),
        "PutEvents" => ("events", (aws.put_events(&request), 0.0)),
        "GetParameter" => match aws
            .behaviour()
            .parameters
            .get(request["Name"].as_str().unwrap())
        {
            Some(value) => (
                "ssm",
                (
                    (
                        StatusCode::OK,
                        json!({"Parameter": {"Value": value}}).to_string(),
                    ),
                    0.0,
                ),
            ),
            None => ("ssm", (error(400, "ParameterNotFound"), 0.0)),
        },
        _ => ("dynamodb", aws.proxy(target, request.clone()).await),
    };
    aws.behaviour().calls.push(Call {
        action: format!("{service}:{operation}"),
        units,
        signature: header("authorization"),
        request,
    });
    answer
}
