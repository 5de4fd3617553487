//! The calls of a purchase, sent with the SDK's own endpoint rules, signer and connector but without its request
//! pipeline, which would double a purchase's CPU.

use std::time::{Duration, SystemTime};

use aws_sdk_dynamodb::config::{
    Credentials, ProvideCredentials,
    endpoint::{DefaultResolver, Params, ResolveEndpoint},
};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4,
};
use aws_smithy_http_client::Connector;
use aws_smithy_runtime_api::{
    box_error::BoxError,
    client::{http::HttpConnector, orchestrator::HttpRequest},
};
use aws_smithy_types::byte_stream::ByteStream;
use aws_types::service_config::ServiceConfigKey;
use grantonce_core::StoreError;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

use crate::{
    aws::{CALL_TIMEOUT, SdkConfig, TLS, describe},
    failure::Failure,
};

/// Credentials are fetched again this long before they expire, and at least this often.
const CREDENTIALS_MARGIN: Duration = Duration::from_secs(300);

pub(super) struct Direct {
    settings: SdkConfig,
    connector: Connector,
    url: OnceCell<String>,
    credentials: Mutex<Option<(Credentials, SystemTime)>>,
}

pub(super) fn cause(text: &str) -> StoreError {
    StoreError(format!("DynamoDB: {text}"))
}

impl Direct {
    pub fn new(settings: &SdkConfig) -> Self {
        let connector = Connector::builder().tls_provider(TLS).build();
        Self {
            settings: settings.clone(),
            connector,
            url: OnceCell::new(),
            credentials: Mutex::default(),
        }
    }

    pub async fn call(&self, operation: &str, input: &Value) -> Result<Value, Failure> {
        let request = self
            .signed(operation, input.to_string().into())
            .await
            .map_err(|error| Failure::Rejected(cause(&describe(&*error))))?;
        let exchange = async {
            let response = self.connector.call(request).await?;
            let status = response.status().as_u16();
            Ok::<_, BoxError>((
                status,
                ByteStream::new(response.into_body())
                    .collect()
                    .await?
                    .into_bytes(),
            ))
        };
        let answer = tokio::time::timeout(CALL_TIMEOUT, exchange)
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()));
        let (status, body) = answer.map_err(|error| Failure::Unknown(cause(&describe(&*error))))?;
        let output: Value = serde_json::from_slice(&body).unwrap_or_default();
        if status == 200 && output.is_object() {
            return Ok(output);
        }
        // The type alone: the message of a signature error quotes the request, with its session token.
        let kind = output["__type"]
            .as_str()
            .and_then(|kind| kind.rsplit('#').next());
        match kind {
            // A 400 is DynamoDB's own "no". After a 5xx, a write may have landed.
            Some(kind) if status == 400 => Err(Failure::Rejected(cause(kind))),
            _ => Err(Failure::Unknown(cause(&format!(
                "HTTP {status} {}",
                kind.unwrap_or_default()
            )))),
        }
    }

    async fn signed(&self, operation: &str, body: Vec<u8>) -> Result<HttpRequest, BoxError> {
        let (url, identity) = (
            self.url.get_or_try_init(|| self.endpoint()).await?,
            self.credentials().await?.into(),
        );
        let region = self
            .settings
            .region()
            .ok_or("no Region is set: set AWS_REGION")?
            .as_ref();
        let params = v4::SigningParams::builder()
            .identity(&identity)
            .region(region)
            .name("dynamodb")
            .time(SystemTime::now());
        let params = params.settings(SigningSettings::default()).build()?.into();
        let target = format!("DynamoDB_20120810.{operation}");
        let headers = [
            ("content-type", "application/x-amz-json-1.0"),
            ("x-amz-target", target.as_str()),
        ];
        let signature = sign(
            SignableRequest::new("POST", url, headers.into_iter(), SignableBody::Bytes(&body))?,
            &params,
        )?;
        let request = headers
            .into_iter()
            .chain(signature.output().headers())
            .fold(http::Request::post(url), |request, (name, value)| {
                request.header(name, value)
            });
        Ok(request.body(body.into())?.try_into()?)
    }

    async fn endpoint(&self) -> Result<String, BoxError> {
        let settings = &self.settings;
        let key = ServiceConfigKey::builder()
            .service_id("DynamoDB")
            .env("AWS_ENDPOINT_URL")
            .profile("endpoint_url")
            .build()?;
        let given = settings
            .service_config()
            .and_then(|config| config.load_config(key))
            .or(settings.endpoint_url().map(str::to_owned));
        let params = (Params::builder()
            .set_region(settings.region().map(ToString::to_string))
            .set_endpoint(given))
        .set_use_fips(settings.use_fips())
        .set_use_dual_stack(settings.use_dual_stack());
        Ok(format!(
            "{}/",
            DefaultResolver::new()
                .resolve_endpoint(&params.build()?)
                .await?
                .url()
                .trim_end_matches('/')
        ))
    }

    async fn credentials(&self) -> Result<Credentials, BoxError> {
        let (mut cached, now) = (self.credentials.lock().await, SystemTime::now());
        if let Some((credentials, _)) = cached.as_ref().filter(|(_, until)| *until > now) {
            return Ok(credentials.clone());
        }
        let fresh = self
            .settings
            .credentials_provider()
            .ok_or("no AWS credentials are set")?
            .provide_credentials()
            .await?;
        let until = fresh.expiry().map_or(now + CREDENTIALS_MARGIN, |expiry| {
            expiry - CREDENTIALS_MARGIN
        });
        Ok(cached.insert((fresh, until)).0.clone())
    }
}

#[cfg(test)]
mod tests {
    use aws_config::Region;

    use super::*;

    #[tokio::test]
    async fn the_endpoint_is_the_one_that_the_sdk_would_use() {
        for (region, url) in [
            ("eu-west-1", "https://dynamodb.eu-west-1.amazonaws.com/"),
            (
                "cn-north-1",
                "https://dynamodb.cn-north-1.amazonaws.com.cn/",
            ),
        ] {
            assert_eq!(
                Direct::new(&SdkConfig::builder().region(Region::new(region)).build())
                    .endpoint()
                    .await
                    .unwrap(),
                url
            );
        }
    }
}
