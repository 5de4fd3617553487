use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use grantonce_tests::*;

const RECEIPTS: &str = "/v1/games/obby/receipts";

fn rest_event(method: &str, path: &str, body: &Value) -> Value {
    json!({
        "resource": "/{proxy+}", "path": path, "httpMethod": method, "body": body.to_string(), "isBase64Encoded": false,
        "headers": {"Authorization": "Bearer live-secret", "Host": "api.example.com"},
        "multiValueHeaders": {"Authorization": ["Bearer live-secret"], "Host": ["api.example.com"]},
        "queryStringParameters": null, "multiValueQueryStringParameters": null, "pathParameters": {"proxy": &path[1..]},
        "requestContext": {"stage": "prod", "path": format!("/prod{path}"), "httpMethod": method, "requestId": "1", "identity": {}},
    })
}

fn on_stage(stage: &str, mut event: Value) -> Value {
    event["rawPath"] = json!(format!("/{stage}{}", event["rawPath"].as_str().unwrap()));
    event["requestContext"]["stage"] = json!(stage);
    event
}

fn encoded(zipped: bool, mut event: Value) -> Value {
    let body = event["body"].as_str().unwrap().as_bytes();
    event["body"] = json!(BASE64_STANDARD.encode(if zipped { gzip(body) } else { body.to_vec() }));
    event["isBase64Encoded"] = json!(true);
    if zipped {
        event["headers"]["Content-Encoding"] = json!("gzip");
    }
    event
}

#[test]
fn the_function_grants_once_from_every_kind_of_event_a_named_stage_included() {
    let site = Site::on_dynamodb(CONFIG, &Aws::start());
    let lambda = site.lambda("grantonce-webhook");
    let http = |id| http_event("live", "POST", RECEIPTS, &receipt(7, id));
    let rest = |id| rest_event("POST", RECEIPTS, &receipt(7, id));
    let events = [
        http(1),
        on_stage("prod", http(2)),
        on_stage("v1", http(3)),
        encoded(false, http(4)),
        encoded(true, http(5)),
        rest(6),
        encoded(false, rest(7)),
        encoded(true, rest(8)),
    ];
    for event in &events {
        assert_eq!(
            [lambda.request(event).brief(), lambda.request(event).brief()],
            ["200 applied", "200 replayed"],
            "{event}"
        );
    }
    let mut page = rest_event("GET", "/v1/games/obby/players/7/entries", &Value::Null);
    page["multiValueQueryStringParameters"] = json!({"after": ["6"], "limit": ["1"]});
    for event in [
        page,
        http_event(
            "live",
            "GET",
            "/v1/games/obby/players/7/entries?after=6&limit=1",
            &Value::Null,
        ),
    ] {
        assert_eq!(
            lambda.request(&event).ok()["entries"]
                .as_array()
                .unwrap()
                .iter()
                .map(|entry| &entry["name"])
                .collect::<Vec<_>>(),
            ["receipt:7"]
        );
    }
    assert_eq!(site.serve().coins(7), 800);
    assert!(site.read("log").contains(r#""request_id":"invocation-1""#));
    let console = lambda.request(&on_stage(
        "prod",
        http_event("", "GET", "/console", &Value::Null),
    ));
    assert!(console.status == 200 && console.headers.contains_key("content-security-policy"));
}

#[test]
fn a_bad_event_does_not_kill_the_function() {
    let site = Site::on_dynamodb(CONFIG, &Aws::start());
    let lambda = site.lambda("grantonce-webhook");
    let mut event = http_event("live", "POST", RECEIPTS, &receipt(7, "a"));
    event["isBase64Encoded"] = json!(true);
    assert_eq!(lambda.request(&event).brief(), "400 invalid");
    assert_eq!(
        lambda
            .request(&http_event("live", "GET", "/\u{0}<>", &Value::Null))
            .status,
        404
    );
    assert!(lambda.invoke(&json!({"not": "an event"}))["errorMessage"].is_string());
    let overflow = json!({"once": "a", "effects": [{"add": "coins", "amount": i64::MAX}, {"add": "coins", "amount": 1}]});
    assert_eq!(
        lambda
            .request(&http_event(
                "desk",
                "POST",
                "/v1/games/obby/players/7/ops",
                &overflow
            ))
            .brief(),
        "422 refused"
    );
    event["isBase64Encoded"] = json!(false);
    assert_eq!(lambda.request(&event).brief(), "200 applied");
}

#[test]
fn the_function_refuses_to_start_on_storage_that_would_lose_purchases() {
    for storage in ["sqlite:acme.db", "memory:"] {
        let site = Site::new(&CONFIG.replace("sqlite:acme.db", storage));
        assert!(
            !site
                .lambda("grantonce-webhook")
                .process
                .0
                .wait()
                .unwrap()
                .success()
        );
        assert!(site.read("log").contains("would lose purchases"));
    }
}

#[test]
fn the_function_reaches_dynamodb_over_https_with_ssl_cert_file() {
    let aws = Aws::start();
    let certificate = Certificate::generate();
    let mut site = Site::on_dynamodb(CONFIG, &aws);
    site.env.push((
        "AWS_ENDPOINT_URL",
        certificate.in_front_of(aws.dynamodb_port),
    ));
    let event = http_event("live", "POST", RECEIPTS, &receipt(7, "a"));
    assert_eq!(
        site.lambda("grantonce-webhook").request(&event).brief(),
        "503 unavailable"
    );
    site.env
        .push(("SSL_CERT_FILE", certificate.file.display().to_string()));
    assert_eq!(
        site.lambda("grantonce-webhook").request(&event).brief(),
        "200 applied"
    );
}

/// Every string under a key of this name, anywhere below.
fn strings_under(yaml: &yaml_rust2::Yaml, wanted: &str, inside: bool) -> BTreeSet<String> {
    use yaml_rust2::Yaml;
    match yaml {
        Yaml::Hash(fields) => fields
            .iter()
            .flat_map(|(key, value)| strings_under(value, wanted, key.as_str() == Some(wanted)))
            .collect(),
        Yaml::Array(items) => items
            .iter()
            .flat_map(|item| strings_under(item, wanted, inside))
            .collect(),
        Yaml::String(text) if inside => [text.clone()].into(),
        _ => BTreeSet::new(),
    }
}

#[test]
fn iam_allows_exactly_the_calls_that_each_function_makes_and_alarms_watch_the_metrics_that_they_print()
 {
    let template = std::fs::read_to_string(root().join("infra/template.yaml")).unwrap();
    let resources = &yaml_rust2::YamlLoader::load_from_str(&template).unwrap()[0]["Resources"];
    let aws = Aws::start();
    aws.behaviour().parameters.extend([
        ("/owner".into(), "owner-secret".into()),
        ("/hook".into(), "whsec_AAAA".into()),
    ]);
    let config = CONFIG.replace("env:OWNER", "ssm:/owner").replace(
        "webhook_secrets",
        "role = \"arn:aws:iam::000000000000:role/x\"\nwebhook_secrets",
    ) + "[games.obby.events]\neventbridge = \"default\"\nwebhook = { url = \"http://127.0.0.1:9\", secret = \"ssm:/hook\" }";
    let site = Site::on_dynamodb(&config, &aws);
    let made = || {
        aws.take_calls()
            .into_iter()
            .map(|call| call.action)
            .collect::<BTreeSet<_>>()
    };

    let api = site.lambda("grantonce-webhook");
    let call = |method, path: &str, body: Value| {
        api.request(&http_event(
            "owner",
            method,
            &format!("/v1/games/obby{path}"),
            &body,
        ))
    };
    (0..6).for_each(|id| drop(call("POST", "/receipts", receipt(7, id)).ok()));
    call("POST", "/receipts", receipt(8, "a")).ok();
    call(
        "PUT",
        "/players/7/gifts/1",
        json!({"to": 8, "product": 999}),
    )
    .ok();
    let ask = |path, part: Value| {
        call("POST", path, json!({"players": [part]})).ok()["players"][0]["ok"].clone()
    };
    let cursor = &ask("/delivery", json!({"player": 7}))["entries"][0]["cursor"];
    ask(
        "/delivery",
        json!({"player": 7, "saved": {"cursor": cursor, "owed": [{"seq": 1}]}}),
    );
    let position = &ask("/sessions/open", json!({"player": 7, "holder": "a"}))["position"];
    let without_redis = Site::on_dynamodb(
        &CONFIG.replace(
            "webhook_secrets",
            "snapshots = \"redis://127.0.0.1:9\"\nwebhook_secrets",
        ),
        &Aws::start(),
    );
    let beat = json!({"players": [{"player": 7, "position": position, "data": {}}]});
    without_redis
        .lambda("grantonce-webhook")
        .request(&http_event(
            "live",
            "POST",
            "/v1/games/obby/sessions/beat",
            &beat,
        ))
        .ok();
    for path in ["/players/7/history", "/players/7/once/a", "/webhooks"] {
        call("GET", path, Value::Null).ok();
    }
    call("DELETE", "/players/7", Value::Null).ok();
    let body = notification(
        "n",
        "RightToErasureRequest",
        json!({"UserId": 9, "GameIds": [222]}),
    );
    let mut webhook = http_event("", "POST", "/v1/studios/acme/webhooks/roblox", &body);
    webhook["headers"]["roblox-signature"] = json!(sign("new_hook-secret", 0, &body.to_string()));
    // With the record unreadable the erasure is kept, which leaves the relay's chores something to
    // do.
    let key = json!({"pk": {"S": "obby/9"}, "sk": {"S": "record"}});
    aws.dynamodb("PutItem", json!({"TableName": "purchases", "Item": key}));
    assert!(api.request(&webhook).ok()["kept"].is_string());
    assert_eq!(call("POST", "/receipts", receipt(9, "a")).status, 503);
    aws.dynamodb("DeleteItem", json!({"TableName": "purchases", "Key": key}));
    assert_eq!(
        made(),
        strings_under(
            &resources["ApiRole"]["Properties"]["Policies"],
            "Action",
            false
        )
        .into_iter()
        .filter(|it| !it.starts_with("logs:"))
        .collect()
    );
    let mut metrics = site.read("metrics") + &without_redis.read("metrics");

    let relay = site.lambda("grantonce-relay");
    relay.invoke(&json!({"Records": aws.stream()}));
    eventually(|| {
        relay.invoke(&json!({"detail-type": "Scheduled Event"}));
        let record = aws.dynamodb("GetItem", json!({"TableName": "purchases", "Key": key}));
        record["Item"]["ttl"].is_object().then_some(())
    });
    // Lambda itself makes these with the relay's role, to log, to read the stream and to report a
    // batch given up.
    let lambdas = |action: &String| {
        action.starts_with("logs:")
            || action.starts_with("sqs:")
            || ["Stream", "Records", "Shard"]
                .iter()
                .any(|part| action.contains(part))
    };
    assert_eq!(
        made(),
        strings_under(
            &resources["RelayRole"]["Properties"]["Policies"],
            "Action",
            false
        )
        .into_iter()
        .filter(|it| !lambdas(it))
        .collect()
    );
    metrics += &site.read("metrics");

    let printed = metrics.lines().map(|line| {
        let line: Value = serde_json::from_str(line).unwrap();
        let directive = &line["_aws"]["CloudWatchMetrics"][0];
        let name = directive["Metrics"][0]["Name"].as_str().unwrap();
        assert!(
            line[name].is_u64()
                && directive["Dimensions"] == json!([["Function"]])
                && line["Function"] == "test"
        );
        name.to_owned()
    });
    let ours = resources
        .as_hash()
        .unwrap()
        .values()
        .filter(|resource| resource["Properties"]["Namespace"].as_str() == Some("grantonce"));
    assert_eq!(
        printed.collect::<BTreeSet<_>>(),
        ours.flat_map(|alarm| strings_under(alarm, "MetricName", false))
            .collect()
    );
}
